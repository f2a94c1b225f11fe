import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import servers
from tests.support.running import staged

PASSWORD = "hunter2-not-for-logs"


@pytest.fixture(scope="package")
def services():
    with ExitStack() as cleanup:

        def folder():  # short, for Ray's sockets, and outside pytest's, which only its owner may enter
            return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="rs", ignore_cleanup_errors=True)))

        started, env = {}, {}
        for name, arguments in {"postgres": [PASSWORD], "seaweed": [PASSWORD], "mlflow_server": []}.items():
            started[name], own = getattr(servers, name)(folder(), *arguments)
            cleanup.callback(started[name].kill)
            env |= own
        cluster = servers.Cluster(folder(), {name: value for name, value in env.items() if name.startswith("AWS")})
        cleanup.callback(cluster.kill)
        yield SimpleNamespace(env=env, cluster=cluster, password=PASSWORD, **started)


@pytest.fixture
def lab(services, monkeypatch, tmp_path):
    """One search on the cluster, with every store shared. This process stands for the laptop."""
    name = f"search-{uuid.uuid4().hex[:6]}"
    for variable, value in {**services.env, "RAYSEARCH_STORAGE": f"s3://bucket/{name}"}.items():
        monkeypatch.setenv(variable, value)
    services.cluster.restore_workers()
    file = staged(tmp_path)
    yield SimpleNamespace(
        **vars(services), name=name, file=file, gates=tmp_path / "gates", tune=["tune", file, "--name", name]
    )
    for hold in tmp_path.glob("gates/hold-*"):
        hold.unlink()
