"""Opens the MLflow store."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from raysearch.settings import Settings
from raysearch.storage import create_once

# The mirror does its own retrying, and rereads the store first: a blind retry could create a run twice.
CLIENT_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


def open_client(settings: Settings) -> Any:
    for name, value in CLIENT_SETTINGS.items():
        os.environ.setdefault(name, value)
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # its errors are also raised
    if settings.tracking_uri is None:
        create_once(settings.mlflow_file, lambda file: _build(file, settings.home / "artifacts"))
    return mlflow.MlflowClient(settings.mlflow_uri)


def _build(file: Path, artifacts: Path) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(f"sqlite:///{file}", artifacts.as_uri()).engine.dispose()
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")  # so that the UI and the driver do not block each other
