"""Maps shards of rows to Parquet files that are named by everything that shapes them, and so computed once."""

import json
import logging
import os
import pkgutil
import platform
import sys
import time
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from raysearch.console import progress, say
from raysearch.errors import InputError, RaysearchError, StorageError
from raysearch.identity import digest
from raysearch.loading import add_to_path, users_traceback
from raysearch.runtime import NODES_FRESH_SECONDS, Runtime
from raysearch.storage import Location

FORMAT = 1
MOST_DEATHS = 3  # in a row, with no shard written between
Rows = Sequence[dict[str, Any]]


class Cache:
    """What a trainable's `prepare` works with. Without a runtime, all work happens in this process."""

    def __init__(
        self, folder: Location, data_folder: Path | None, runtime: Runtime | None = None, beside: Path | None = None
    ) -> None:
        self._places = [place for place in (beside, Path.cwd(), data_folder) if place]
        self.folder = folder
        self.data_folder = data_folder
        self._runtime = runtime

    def map(
        self, worker: str, options: dict[str, Any], shards: Sequence[Rows], label: str, version: int = 1
    ) -> list[str]:
        """The name of each shard's file, in order.

        `worker` is the import path of a class, built once per GPU or CPU share from `options`, whose instances
        turn a shard's rows into an Arrow table. Raise `version` when its output changes.
        """
        recipe = digest(FORMAT, worker, version, options)
        names = [f"{recipe[:16]}/{digest(recipe, rows)}.parquet" for rows in shards]
        missing = {name: rows for name, rows in zip(names, shards, strict=True) if not self._is_whole(name)}
        if missing:
            (self.folder / recipe[:16] / ".label").write(label.encode())
            total = sum(map(len, shards))
            with progress(label, total, total - sum(map(len, missing.values()))) as advance:
                for name in self._compute(worker, options, missing):
                    advance(len(missing[name]))
        return names

    def put(self, table: pa.Table) -> str:
        """Stores a table under a name derived from its content."""
        name = f"tables/{digest(FORMAT, table.to_pydict())}.parquet"
        if not self._is_whole(name):
            _write(self.folder / name, table)
        return name

    def remember(self, key: Any, compute: Callable[[], Any]) -> Any:
        """For quick work in the driver whose result is JSON. `key` must hold everything that shapes it."""
        place = self.folder / "tables" / f"{digest(FORMAT, key)}.json.z"
        with suppress(zlib.error):
            return json.loads(zlib.decompress(place.read() or b""))
        text = json.dumps(compute())
        place.write(zlib.compress(text.encode(), 1))
        return json.loads(text)

    def find(self, key: str, path: str, hint: str = "") -> Path:
        """A user's file or folder: beside the search file, in the current folder, or in the data folder."""
        candidates = dict.fromkeys((place / Path(path).expanduser()).resolve() for place in self._places)
        found = next((candidate for candidate in candidates if candidate.exists()), None)
        if found is None:
            raise InputError(f"{key} = {path}: there is no {' and no '.join(map(str, candidates))}{hint}")
        return found

    def ask_worker(self, function: str) -> Any:
        """Asks a function, by import path, about the hardware where the work will run: the driver's may differ."""
        if (runtime := self._runtime) and not runtime.is_local:
            return runtime.call(_call, function)
        machine = [platform.node(), round(psutil.boot_time()), os.environ.get("CUDA_VISIBLE_DEVICES"), sys.prefix]
        return self.remember([function, machine], lambda: runtime.call(_call, function) if runtime else _call(function))

    def _is_whole(self, name: str) -> bool:
        try:
            with (self.folder / name).open() as file:
                pq.read_metadata(file)  # the footer comes last, so a file that was cut short has none
        except OSError, pa.ArrowInvalid:
            return False
        return True

    def _compute(self, worker: str, options: dict[str, Any], shards: dict[str, Rows]) -> Iterator[str]:
        if self._runtime is None:
            compute = pkgutil.resolve_name(worker)(**options)
            for name, rows in shards.items():
                _write(self.folder / name, compute(rows))
                yield name
            return
        left, fruitless = dict(shards), 0
        while left:
            try:
                for name in self._on_ray(self._runtime, worker, options, left):
                    fruitless = 0
                    if left.pop(name, None) is not None:
                        yield name
            except self._runtime.start().exceptions.RayError as error:
                fruitless += 1
                if fruitless == MOST_DEATHS:
                    raise RaysearchError(f"the workers keep dying, perhaps for lack of memory: {error}") from error
                say("A worker died; going on with the nodes that are left.")
                time.sleep(NODES_FRESH_SECONDS)

    def _on_ray(self, runtime: Runtime, worker: str, options: dict[str, Any], shards: dict[str, Rows]) -> Iterator[str]:
        pool = runtime.share(len(shards), gpus_if_any=1)
        import ray.data

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        items = [{"name": name, "rows": json.dumps(rows)} for name, rows in shards.items()]
        written = ray.data.from_items(items, override_num_blocks=len(items)).map(
            _ShardWriter,
            fn_constructor_args=(worker, options, self.folder, runtime.workers_code_folder),
            compute=ray.data.ActorPoolStrategy(min_size=pool.size, max_size=pool.limit),
            num_cpus=pool.cpus,
            num_gpus=pool.gpus,
            max_restarts=0,  # an actor whose node is gone would wait for room, and hold its shards meanwhile
        )
        for batch in written.iter_batches(batch_size=None, prefetch_batches=0, batch_format="pyarrow"):
            for row in batch.to_pylist():
                if row["error"]:
                    raise (InputError if row["bad_input"] else RaysearchError)(row["error"])
                yield row["name"]


class _ShardWriter:
    """Writes from the worker, so that activations never pass through the driver."""

    def __init__(self, worker: str, options: dict[str, Any], folder: Location, code_folder: str | None) -> None:
        add_to_path(code_folder)
        self.worker, self.options, self.folder = worker, options, folder
        self.compute: Any = None

    def __call__(self, item: dict[str, Any]) -> dict[str, Any]:
        outcome = {"name": item["name"], "error": "", "bad_input": False}
        try:
            # Built here because Ray Data restarts an actor whose constructor raises, and hides why.
            self.compute = self.compute or pkgutil.resolve_name(self.worker)(**self.options)
            _write(self.folder / item["name"], self.compute(json.loads(item["rows"])))
        except (InputError, StorageError) as error:
            outcome.update(error=str(error), bad_input=isinstance(error, InputError))
        except Exception as error:
            outcome.update(error=f"preparing the data failed:\n{users_traceback(error)}")
        return outcome


def _call(function: str) -> Any:
    return pkgutil.resolve_name(function)()


def _write(location: Location, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, use_dictionary=False)
    location.write(buffer.getvalue().to_pybytes())
