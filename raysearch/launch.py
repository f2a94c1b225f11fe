"""Starts a private, quiet Ray on this machine, or joins the cluster that RAY_ADDRESS names."""

import logging
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from raysearch.errors import InputError, RaysearchError, StorageError
from raysearch.loading import Code
from raysearch.signals import keeping_handlers
from raysearch.storage import Location

OBJECT_STORE_BYTES = 500_000_000  # only questions and events pass through it
OPTIONS = {"logging_level": logging.ERROR, "log_to_driver": False}
STORAGE_CHECK_SECONDS = 600  # a node may first have to install the job's packages


def is_local() -> bool:
    is_callers = "ray" in sys.modules and getattr(sys.modules["ray"], "is_initialized", bool)()
    return os.environ.get("RAY_ADDRESS", "") in ("", "local") and not is_callers


def is_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


@contextmanager
def connected(code: Code) -> Iterator[Any]:
    local = is_local()
    private = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    defaults = {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0", **(private if local else {})}
    for name, value in defaults.items():  # for good, since Ray reads some only once in a process
        os.environ.setdefault(name, value)
    import ray

    with ExitStack() as cleanup:
        if not ray.is_initialized():  # otherwise it is the caller's, to use and to leave running
            cleanup.callback(_shut_down, ray, set(psutil.Process().children(recursive=True)))
            with keeping_handlers():
                _start(ray) if local else _join(ray, code, cleanup)
        yield ray


def check_storage(ray: Any, storage: Location, nodes: list[dict[str, Any]]) -> None:
    """Each node must read back a file that the driver has just written."""
    token = storage / f".check-{secrets.token_hex(8)}"
    token.write(token.name.encode())
    try:
        pins = (ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(n["NodeID"], soft=False) for n in nodes)
        read = ray.remote(_read_token)
        answers = [read.options(num_cpus=0, max_retries=0, scheduling_strategy=pin).remote(token) for pin in pins]
        for node, answer in zip(nodes, answers, strict=True):
            try:
                problem = ray.get(answer, timeout=STORAGE_CHECK_SECONDS)
            except (ray.exceptions.RayTaskError, ray.exceptions.RuntimeEnvSetupError) as error:
                raise RaysearchError(
                    f"node {node['NodeManagerAddress']} cannot run raysearch; install it there: {error}"
                ) from error
            except ray.exceptions.RayError:
                continue  # the node has gone
            if problem:
                raise InputError(
                    f"node {node['NodeManagerAddress']} does not share {storage} ({problem}). Set RAYSEARCH_STORAGE "
                    "to a folder that all nodes mount, or to s3://BUCKET/PREFIX with the AWS_* variables on each node"
                )
    finally:
        token.remove()


def _read_token(token: Location) -> str | None:
    try:
        return None if token.read() == token.name.encode() else "it cannot see the driver's files"
    except StorageError as error:
        return str(error)


def _start(ray: Any) -> None:
    # Read on import, which may have happened before raysearch could set the variable.
    ray._private.ray_constants.ENABLE_RAY_CLUSTER = os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "1"
    # The API server asks cloud metadata addresses who the provider is, even with usage stats off, and has no switch.
    # The two monitors serve an autoscaler and workers' logs, and would only slow the start.
    unwanted = dict.fromkeys(["start_api_server", "start_monitor", "start_log_monitor"], mock.DEFAULT)
    with mock.patch.multiple("ray._private.node.Node", **unwanted):
        ray.init("local", include_dashboard=False, object_store_memory=OBJECT_STORE_BYTES, **OPTIONS)


def _join(ray: Any, code: Code, cleanup: ExitStack) -> None:
    address, options = os.environ["RAY_ADDRESS"], dict[str, Any](OPTIONS)
    if address.startswith(("http://", "https://")):
        raise InputError(f"RAY_ADDRESS={address} is a Jobs API; use `ray job submit -- raysearch ...`, or unset it")
    if code.folder and code.files and not is_job():  # a job has brought its own folder along
        parcel = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        for name in code.files:
            (parcel / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(Path(code.folder, name), parcel / name)
        options["runtime_env"] = {"working_dir": str(parcel)}
    try:
        ray.init(**options)
    except ConnectionError as error:
        raise RaysearchError(f"cannot join the cluster at RAY_ADDRESS={address}: {error}") from error


def _shut_down(ray: Any, bystanders: set[psutil.Process]) -> None:
    """Ray's agents and workers outlive `shutdown` by some seconds, so end them too."""
    ours = []
    for process in set(psutil.Process().children(recursive=True)) - bystanders:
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
