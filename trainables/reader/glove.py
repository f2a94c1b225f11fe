"""Word vectors from a file in GloVe's format: plain, gzipped or zipped."""

import gzip
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from raysearch.errors import InputError


class Glove:
    def __init__(self, file: Path, only: Collection[str] = ()) -> None:
        wanted = {form.encode() for word in only for form in (word, word.lower())}
        self.file, self.width = file, 0
        self._numbers: dict[bytes, bytes] = {}
        with _lines(file) as lines:
            for line in lines:
                line = line.removeprefix(b"\xef\xbb\xbf").strip()
                if not self.width and (len(parts := line.split()) < 2 or _is_heading(parts)):
                    continue
                self.width = self.width or len(line.split()) - 1
                word, _, numbers = line.replace(b"\t", b" ").partition(b" ")
                # A few entries of the 840B file are several words, which no token here can be.
                if word and (not wanted or word in wanted) and not _goes_on(numbers, self.width):
                    self._numbers.setdefault(word, numbers)
        if not self.width:
            raise InputError(f"{file} has no word vectors")

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        """A word that is missing in both its own and lower case gets zeros."""
        table = np.zeros((len(words), self.width), np.float32)
        for row, word in zip(table, words, strict=True):
            if numbers := self._numbers.get(word.encode()) or self._numbers.get(word.lower().encode()):
                try:
                    row[:] = np.array(numbers.split(), np.float32).reshape(self.width)
                except ValueError:
                    raise InputError(f"{self.file}: {word!r} is not followed by {self.width} numbers") from None
        if words and not table.any() and not self._numbers:
            raise InputError(f"{self.file} has none of the data's words; each line must be a word and its numbers")
        return table


def _is_heading(parts: list[bytes]) -> bool:
    """word2vec's count and width, or a title."""
    return (len(parts) == 2 and parts[0].isdigit()) or not parts[-1][-1:].isdigit()


def _goes_on(numbers: bytes, width: int) -> bool:
    return numbers.count(b" ") >= width and len(numbers.split()) > width


class VocabularyReader:
    """For the cache: turns rows with a word into rows with its vector."""

    def __init__(self, file: str, content: str) -> None:
        self.file = Path(file)

    def __call__(self, rows: list[dict[str, Any]]) -> pa.Table:
        words = [row["word"] for row in rows]
        vectors = Glove(self.file, words).vectors(words)
        return pa.table({"word": words, "vector": pa.FixedShapeTensorArray.from_numpy_ndarray(vectors)})


@contextmanager
def _lines(file: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:  # the authors' archives hold several widths; take the widest
                yield archive.open(max(archive.infolist(), key=lambda member: member.file_size))
        else:
            with (gzip.open if file.suffix.lower() == ".gz" else open)(file, "rb") as stream:
                yield stream
    except (OSError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {file}: {error}") from error
