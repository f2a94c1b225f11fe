"""Real servers on loopback, each in a process group of its own, which is how it is ended."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.running import ROOT, wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(*names):
    debian = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], *debian])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None) or pytest.skip(
        f"needs {names[0]} on PATH"
    )


class Server:
    def __init__(self, arguments, ready, env=None, **options):
        self.arguments, self.ready, self.options = (
            list(map(str, arguments)),
            ready,
            {"env": os.environ | (env or {}), **options},
        )
        self.start()

    def start(self):
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            self.arguments, stdout=self.log, stderr=self.log, start_new_session=True, **self.options
        )
        try:
            wait_for(lambda: self.process.poll() is not None or self.ready(self))
            assert self.process.poll() is None, self.output()
        except BaseException:
            self.kill()
            raise

    def output(self):
        return os.pread(self.log.fileno(), 100_000, 0).decode(errors="replace")

    def kill(self):
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def postgres(folder, password):
    """PostgreSQL refuses to run as root."""
    port, options = free_port(), {"cwd": folder, **({"user": "nobody"} if os.getuid() == 0 else {})}
    (folder / "password").write_text(password)
    if "user" in options:
        shutil.chown(folder, "nobody")
    initdb = [
        program("initdb"),
        "-D",
        "data",
        "-U",
        "raysearch",
        "--pwfile=password",
        "-A",
        "scram-sha-256",
        "--no-sync",
    ]
    subprocess.run(initdb, check=True, capture_output=True, **options)
    arguments = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
    server = Server(arguments, lambda server: "ready to accept" in server.output(), **options)
    return server, {"RAYSEARCH_STUDY_URL": f"postgresql://raysearch:{password}@127.0.0.1:{port}/postgres"}


def seaweed(folder, password):
    import pyarrow.fs

    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    keys = {"AWS_ACCESS_KEY_ID": "raysearch", "AWS_SECRET_ACCESS_KEY": password, "AWS_EC2_METADATA_DISABLED": "true"}
    address = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}", "AWS_REGION": "us-east-1"}
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # before the AWS library starts in this process

    def takes_files(_):
        with suppress(OSError):
            if is_listening(ports["s3.port"]):
                options = {
                    "endpoint_override": address["AWS_ENDPOINT_URL"],
                    "region": "us-east-1",
                    "allow_bucket_creation": True,
                }
                filesystem = pyarrow.fs.S3FileSystem(access_key="raysearch", secret_key=password, **options)
                filesystem.create_dir("bucket")
                with filesystem.open_output_stream("bucket/ready") as stream:
                    stream.write(b"ready")
                return True

    arguments = [
        program("weed"),
        "server",
        "-s3",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]
    arguments += [
        "-master.volumeSizeLimitMB=64",
        "-volume.max=32",
        "-s3.port.iceberg=0",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    return Server(arguments, takes_files, keys, cwd=folder), {**keys, **address}


def mlflow_server(folder):
    port = free_port()
    arguments = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    arguments += [
        "--backend-store-uri",
        f"sqlite:///{folder}/mlflow.db",
        "--artifacts-destination",
        folder / "artifacts",
    ]
    server = Server(
        arguments, lambda _: is_listening(port), {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, cwd=folder
    )
    return server, {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}


class Cluster:
    """A head that runs no trials, and two workers with a logical GPU each."""

    def __init__(self, folder, env):
        (folder / "ray_bootstrap_config.yaml").write_text("{}")  # or the head asks cloud metadata addresses
        port, dashboard = free_port(), free_port()
        self.jobs = f"http://127.0.0.1:{dashboard}"
        self.env = {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": os.urandom(32).hex(),
        }
        self.env["RAY_ADDRESS"] = f"127.0.0.1:{port}"
        quick = {
            "RAY_health_check_period_ms": "500",
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_failure_threshold": "8",
        }
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._env = {
            **env,
            **self.env,
            **quick,
            "HOME": str(folder),
            "PYTHONPATH": str(ROOT),
            "PATH": path,
            "RAY_TMPDIR": str(folder),
        }
        ports = {"port": port, "dashboard-port": dashboard, "min-worker-port": 0, "max-worker-port": 0}
        ports |= {"ray-client-server-port": free_port(), "dashboard-agent-listen-port": free_port()}
        options = ["--num-cpus=0", "--object-store-memory=200000000", *(f"--{name}={n}" for name, n in ports.items())]
        self.head, self.workers = self._node(program("ray"), "start", "--block", "--head", *options), []

    def restore_workers(self):
        self.workers = [worker for worker in self.workers if worker.process.poll() is None]
        while len(self.workers) < 2:
            self.workers.append(self._node(sys.executable, "-m", "tests.support.worker_node"))

    def kill(self):
        for node in (*self.workers, self.head):
            node.kill()

    def _node(self, *arguments):
        return Server(
            arguments, lambda node: "runtime started" in node.output(), {**self._env, "PYTHONUNBUFFERED": "1"}
        )
