"""Writes finished runs straight into the embedded store's tables, many to a transaction.

MLflow's client takes seven transactions for one run, which is slower than a quick trial.
"""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlflow.store.tracking.dbmodels.models import SqlLatestMetric, SqlMetric, SqlParam, SqlRun, SqlTag
from mlflow.utils.file_utils import local_file_uri_to_path

from raysearch.storage import write_folder
from raysearch.tracking.entries import Entry, Heading

Whole = tuple[Heading, Entry]


def insert_runs(client: Any, experiment: str, runs: Sequence[Whole]) -> list[str]:
    """Their ids. A kill leaves all of them or none."""
    store, root = client._tracking_client.store, client.get_experiment(experiment).artifact_location
    ids = [uuid.uuid4().hex for _ in runs]
    tables: dict[Any, list[dict[str, Any]]] = defaultdict(list)
    for run_id, (heading, entry) in zip(ids, runs, strict=True):
        artifacts = f"{root}/{run_id}/artifacts"
        write_folder(Path(local_file_uri_to_path(artifacts)), entry.files)
        about = {"name": heading.name, "start_time": heading.started, "end_time": entry.ended, "status": entry.status}
        place = {"experiment_id": int(experiment), "artifact_uri": artifacts}
        source = {"user_id": "unknown", "source_type": "UNKNOWN", "source_name": "", "source_version": ""}
        tags = {**heading.tags, **entry.tags, "mlflow.runName": heading.name}
        distinct = {repr(metric): metric for metric in entry.metrics}  # by text, since NaN equals nothing
        points = [_point(store, *metric) for metric in distinct.values()]
        latest = {p["key"]: p for p in sorted(points, key=lambda p: (p["step"], p["timestamp"], p["value"]))}
        rows: dict[Any, list[dict[str, Any]]] = {
            SqlRun: [about | place | source],
            SqlTag: [{"key": key, "value": value} for key, value in tags.items()],
            SqlParam: [{"key": key, "value": value} for key, value in entry.params.items()],
            SqlMetric: points,
            SqlLatestMetric: list(latest.values()),
        }
        for table, own in rows.items():
            tables[table] += [{"run_uuid": run_id, **row} for row in own]
    with store.ManagedSessionMaker(read_only=False) as session:
        for table, own in tables.items():
            if own:
                session.execute(table.__table__.insert(), own)
    return ids


def _point(store: Any, key: str, value: float, timestamp: int, step: int) -> dict[str, Any]:
    is_nan, stored = store.sanitize_metric_value(value)
    return {"key": key, "value": stored, "timestamp": timestamp, "step": step, "is_nan": is_nan}
