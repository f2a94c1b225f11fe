"""Starts or joins Ray on first need, and sizes work to the cluster."""

import logging
import os
import secrets
import site
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from raysearch.errors import InputError, RaysearchError
from raysearch.quiet import QUIET
from raysearch.signals import keeping_handlers
from raysearch.storage import Location

NODES_FRESH_SECONDS = 2
OBJECT_STORE_BYTES = 500_000_000  # only questions and events pass through it


@dataclass(frozen=True)
class Share:
    """What one worker holds, how many fit now, and how many may run if the cluster grows."""

    cpus: float
    gpus: float
    size: int
    limit: int


class Runtime:
    def __init__(self, code_folder: str | None, storage: Location) -> None:
        self.code_folder, self.storage = code_folder, storage
        self.is_local = not os.environ.get("RAY_ADDRESS") or os.environ["RAY_ADDRESS"] == "local"
        self._ray: Any = None
        self._cleanup = ExitStack()
        self._nodes: list[dict[str, float]] = []
        self._nodes_read = -float("inf")

    def __enter__(self) -> "Runtime":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def ray(self) -> Any:
        if self._ray is None:
            self._ray = self._start()
        return self._ray

    def nodes(self) -> list[dict[str, float]]:
        if time.monotonic() - self._nodes_read > NODES_FRESH_SECONDS:
            self._nodes = [node["Resources"] for node in self.ray.nodes() if node["Alive"]]
            self._nodes_read = time.monotonic()
        return self._nodes

    def capacity(self, cpus: float, gpus: float) -> int:
        """How many such workers fit on the nodes that are alive."""
        wanted = {name: amount for name, amount in (("CPU", cpus), ("GPU", gpus)) if amount}
        return sum(min(int(node.get(name, 0) / each + 1e-6) for name, each in wanted.items()) for node in self.nodes())

    def share(self, jobs: int, gpus_if_any: float, cpus: float | None = None, gpus: float | None = None) -> Share:
        """One CPU each, which is the most efficient, unless there are fewer jobs than CPUs."""
        if gpus is None:
            gpus = gpus_if_any if self.capacity(0, 1) else 0
        if cpus is None:
            smallest = min((int(node["CPU"]) for node in self.nodes() if node.get("CPU")), default=1)
            cpus = 1 if gpus else max(1, min(smallest, self.capacity(1, 0) // max(jobs, 1)))
        if not self.capacity(cpus, gpus):
            sizes = sorted({f"{node.get('CPU', 0):g} CPUs and {node.get('GPU', 0):g} GPUs" for node in self.nodes()})
            raise InputError(
                f"resources: no node has {cpus:g} CPUs and {gpus:g} GPUs for one worker; nodes have {'; '.join(sizes)}"
            )
        size = max(1, min(jobs, self.capacity(cpus, gpus)))
        return Share(cpus, gpus, size, size if self.is_local else max(jobs, 1))

    def model_pool(self, shards: int) -> Share:
        return self.share(shards, gpus_if_any=1)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        task = self.ray.remote(function).options(num_cpus=0.01, num_gpus=0.01 if self.capacity(0, 1) else 0)
        return self.ray.get(task.remote(*arguments))

    def _start(self) -> Any:
        loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        # Ray's C++ core prints harmless "errors" about Ray Data's own actors.
        defaults = {
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            "RAY_BACKEND_LOG_LEVEL": "fatal",
            **(loopback if self.is_local else {}),
        }
        self._cleanup.enter_context(environment(**{k: v for k, v in defaults.items() if k not in os.environ}))
        import ray

        if ray.is_initialized():  # the caller's own, to use and to leave running
            self.is_local = False
            return ray
        self._cleanup.callback(_shut_down, ray, set(psutil.Process().children(recursive=True)))
        options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        with keeping_handlers():
            if self.is_local:
                _start_locally(ray, options)
            else:
                _join(ray, options)
        return ray


def _start_locally(ray: Any, options: dict[str, Any]) -> None:
    # Read on import, which may have happened before raysearch could set the variable.
    ray._private.ray_constants.ENABLE_RAY_CLUSTER = os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "1"
    workers = {"env_vars": {"HOME": str(Path.home())}}
    # A Ray head asks cloud metadata addresses who its provider is, unless it finds this file in its home.
    home = Path(tempfile.gettempdir()) / f"raysearch-{os.getuid()}"
    home.mkdir(mode=0o700, exist_ok=True)
    if home.stat().st_uid != os.getuid():
        raise RaysearchError(f"{home} belongs to another user; set TMPDIR to a folder of your own")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with environment(HOME=str(home), PYTHONUSERBASE=site.getuserbase()):
        ray.init(
            "local", include_dashboard=False, object_store_memory=OBJECT_STORE_BYTES, runtime_env=workers, **options
        )


def _join(ray: Any, options: dict[str, Any]) -> None:
    try:
        ray.init(runtime_env={"env_vars": {name: os.environ[name] for name in QUIET}}, **options)
    except ConnectionError as error:
        raise RaysearchError(f"cannot join the cluster at RAY_ADDRESS={os.environ['RAY_ADDRESS']}: {error}") from error


def _shut_down(ray: Any, bystanders: set[psutil.Process]) -> None:
    """Ray's agents and workers outlive `shutdown` by some seconds, so end them too."""
    started = set(psutil.Process().children(recursive=True)) - bystanders
    ours = []
    for process in started:
        with suppress(psutil.Error):
            if any("ray::" in word or f"{os.sep}ray{os.sep}" in word for word in process.cmdline()[:3]):
                ours.append(process)
    ray.shutdown()
    for process in ours:
        with suppress(psutil.Error):
            process.kill()


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
