"""Serves the MLflow UI on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from contextlib import suppress

from raysearch.console import redact, say
from raysearch.errors import InputError, RaysearchError
from raysearch.search.database import database_errors, search_names
from raysearch.search.study import Study
from raysearch.settings import Settings
from raysearch.signals import stopping_on_signals
from raysearch.tracking.entries import VIEW
from raysearch.tracking.store import open_client

HOST = "127.0.0.1"
PORTS = range(5000, 5100)


def serve(settings: Settings, name: str | None, port: int | None) -> None:
    page = _page(settings, name)
    if settings.mlflow_uri.startswith("http"):  # a server has its own UI
        return _announce(redact(settings.mlflow_uri.rstrip("/")) + page)
    port = next((candidate for candidate in ([port] if port else PORTS) if not _is_taken(candidate)), None)
    if port is None:
        raise InputError("that port is in use; choose another with --port")
    open_client(settings)  # creates the store, if no search has yet
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    command += ["--default-artifact-root", (settings.home / "artifacts").as_uri(), "--no-serve-artifacts"]
    command += ["--uvicorn-opts", "--log-level warning"]
    variables = {"MLFLOW_BACKEND_STORE_URI": settings.mlflow_uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    variables |= {"MLFLOW_LOGGING_LEVEL": "WARNING", "PYTHONWARNINGS": "ignore"}
    # The server logs tracebacks for features that the page merely asks about.
    with stopping_on_signals(), tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log, process_group=0)
        try:
            while server.poll() is None and not _is_taken(port):
                time.sleep(0.2)
            if server.poll() is None:
                _announce(f"http://{HOST}:{port}{page}")
                say("The + beside a search shows its trials. Press Ctrl-C to stop the MLflow UI.")
            status, _ = server.wait(), log.seek(0)
            raise RaysearchError(f"the MLflow server ended with status {status}:\n{log.read()[-2000:]}")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def _page(settings: Settings, name: str | None) -> str:
    with database_errors():
        studies = [Study.open(settings, each) for each in ([name] if name else search_names(settings))]
    tracked = sorted(
        (study for study in studies if "mlflow" in study.attributes), key=lambda s: s.definition["created"]
    )
    if not tracked:
        return "/"
    experiment = tracked[-1].attributes["mlflow"]["experiment"]
    return f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={VIEW}"


def _announce(address: str) -> None:
    print(address, flush=True)
    if sys.stdout.isatty() and (sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
        webbrowser.open(address)


def _is_taken(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return True
    return False
