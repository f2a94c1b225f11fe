import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings as hypothesis_settings

import raysearch  # noqa: F401  silences the libraries before any test imports them
from raysearch.settings import Settings
from tests.support import models

hypothesis_settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
hypothesis_settings.load_profile("quick")
torch.backends.cudnn.allow_tf32 = False  # the references are in true fp32
for name in [name for name in os.environ if name.startswith(("RAYSEARCH_", "RAY_ADDRESS", "MLFLOW_TRACKING"))]:
    del os.environ[name]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYSEARCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def settings(home):
    return Settings.from_environment()


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Folders of real architectures with small random weights, by kind."""
    return models.save_all(tmp_path_factory.mktemp("models"))
