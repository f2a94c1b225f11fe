"""Files on a disk or in S3, which are either whole or absent."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from raysearch.errors import StorageError


@dataclass(frozen=True)
class Location:
    """An absolute path or an s3:// address."""

    uri: str

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.uri}/{name}")

    def __str__(self) -> str:
        return self.uri

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def is_remote(self) -> bool:
        return self.uri.startswith("s3://")

    def open(self) -> Any:
        return self._filesystem.open_input_file(self._path)

    def read(self) -> bytes | None:
        """None if there is no such file."""
        with self._failing_to("read"), suppress(FileNotFoundError), self.open() as file:
            return file.read()
        return None

    def read_all(self, names: Iterable[str]) -> dict[str, bytes]:
        """Files in this folder that must be there."""
        files = {}
        for name in names:
            if (content := (self / name).read()) is None:
                raise StorageError(f"{self / name} is gone; is RAYSEARCH_STORAGE as it was when the search ran?")
            files[name] = content
        return files

    def write(self, content: bytes) -> None:
        with self._failing_to("write"):
            if self.is_remote:  # an object appears only when its upload ends
                with self._filesystem.open_output_stream(self._path, compression=None) as stream:
                    stream.write(content)
                return
            with _draft_of(Path(self.uri)) as draft:
                with draft.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(self.uri)

    def sizes(self) -> dict[str, int]:
        """The bytes in each file below this folder, by relative path."""
        from pyarrow.fs import FileSelector

        with self._failing_to("list"):
            found = self._filesystem.get_file_info(FileSelector(self._path, allow_not_found=True, recursive=True))
        files = (info for info in found if info.is_file and not info.base_name.startswith("."))
        return {info.path[len(self._path) + 1 :]: info.size for info in files}

    def remove(self) -> None:
        with self._failing_to("remove"), suppress(FileNotFoundError):
            is_file = self._filesystem.get_file_info(self._path).is_file
            (self._filesystem.delete_file if is_file else self._filesystem.delete_dir)(self._path)

    @property
    def _path(self) -> str:
        return self.uri.removeprefix("s3://")

    @property
    def _filesystem(self) -> Any:
        return _filesystem(self.is_remote)

    @contextmanager
    def _failing_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"cannot {verb} {self}: {error.strerror or error}") from error


def write_folder(folder: Path, files: Mapping[str, bytes | None]) -> None:
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def create_once(path: Path, build: Callable[[Path], None]) -> None:
    """Builds a database aside, since one whose first migration is killed half way never opens again."""
    if not path.exists():
        with _draft_of(path) as draft, suppress(FileExistsError):
            build(draft)
            path.hardlink_to(draft)  # unlike a rename, this leaves another process's file alone


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@cache
def _filesystem(remote: bool) -> Any:
    from pyarrow import fs

    if not remote:
        return fs.LocalFileSystem()
    return fs.S3FileSystem(region=os.environ.get("AWS_REGION"), endpoint_override=os.environ.get("AWS_ENDPOINT_URL"))
