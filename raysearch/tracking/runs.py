"""A search's MLflow runs: one parent, and a child for each trial. Every write is safe to repeat."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunTag, ViewType

from raysearch.console import redact
from raysearch.identity import digest
from raysearch.loading import Code
from raysearch.result import Result
from raysearch.search.record import Key, Record
from raysearch.search.study import Study
from raysearch.spec.document import dump
from raysearch.spec.space import as_text
from raysearch.storage import write_folder
from raysearch.tracking.export import save_model
from raysearch.tracking.store import open_client

STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
WAITING = "SCHEDULED"  # of a trial that a stopped search will resume
PARENT = -1
LONGEST_VALUE = 5000


@dataclass
class _Run:
    id: str
    status: str
    has_params: bool = False
    points_written: int | None = 0  # None: ask the store


class Runs:
    def __init__(self, study: Study) -> None:
        self.study, self.client = study, open_client(study.settings)
        self.experiment = self._experiment()
        self._runs: dict[int, _Run] = {}
        self._read_runs()
        definition = study.definition
        self.parent = self._run(PARENT, study.name, definition["created"], {}).id
        study.set("mlflow", {"experiment": self.experiment, "run": self.parent})
        self.client.update_run(self.parent, "RUNNING")
        self._upload(self.parent, {"search.yaml": redact(dump(definition["file"])).encode()})

    def behind(self) -> Iterator[Key]:
        for record in self.study.records():
            run = self._runs.get(record.number)
            if run is None or run.status != STATUS.get(record.state):
                yield record.key

    def write_trial(self, record: Record) -> None:
        """The status comes last, so a run that has its final status has everything."""
        # The driver's thread goes on changing a record until the study has stored its end.
        is_over, curve = record.key not in self.study.running and record.ended is not None, list(record.curve)
        run = self._run(record.number, f"trial {record.number}", record.started, {"mlflow.parentRunId": self.parent})
        if run.status in STATUS.values():
            return
        if run.points_written is None:
            history = (
                self.client.get_metric_history(run.id, _key(next(iter(curve[0].metrics), "none"))) if curve else []
            )
            run.points_written = len(history) if curve else None
        points = [(point.metrics, point.time, point.step) for point in curve[run.points_written :]]
        if is_over:
            last = curve[-1].metrics if curve else {}
            new = {name: value for name, value in record.metrics.items() if last.get(name) != value}
            points.append((new, record.ended or 0, curve[-1].step if curve else 0))
        tags = {"state": record.state if is_over else "running"} | ({"reason": record.reason} if record.reason else {})
        params = {} if run.has_params else {**record.config, "trial.seed": record.seed}
        self._log(run.id, points, params, tags)
        run.has_params = True
        if run.points_written is not None:
            run.points_written = max(run.points_written, len(curve))
        if is_over:
            folder = self.study.folder_of(record.key)
            self._upload(run.id, {name: (folder / name).read() for name in record.files})
            self.client.set_terminated(run.id, STATUS[record.state], _milliseconds(record.ended or 0))
            run.status = STATUS[record.state]
        elif run.status != "RUNNING":
            self.client.update_run(run.id, "RUNNING")
            run.status = "RUNNING"

    def close(self) -> None:
        for number, run in self._runs.items():
            if number != PARENT and run.status == "RUNNING":
                self.client.set_tag(run.id, "state", "interrupted")
                self.client.update_run(run.id, WAITING)
        result = Result(self.study, is_running=False)
        if result.state == "finished":
            self._write_outcome(result)
        self.client.set_terminated(
            self.parent, {"finished": "FINISHED", "failed": "FAILED"}.get(result.state, "KILLED")
        )

    def _write_outcome(self, result: Result) -> None:
        summary, definition = result.summary(), self.study.definition
        scores = {f"best/{name}": value for name, value in summary["best"]["metrics"].items()}
        for prefix, metrics in {
            "test": result.test,
            **{f"baseline/{n}": m for n, m in result.baselines.items()},
        }.items():
            for name, score in metrics.items():
                ends = {"": score["value"], "_low": score["low"], "_high": score["high"]}
                scores |= {f"{prefix}/{name}{end}": value for end, value in ends.items() if value is not None}
        last_end = max(record.ended or 0 for record in result.records)
        tags = {f"version.{name}": version for name, version in definition["versions"].items()}
        tags |= {f"best.{name}": value for name, value in summary["best"]["params"].items()}
        tags |= {"best_trial": summary["best"]["number"], "origin": definition["origin"]}
        tags |= {"trainable": f"{definition['file']['trainable']} ({definition['fingerprint']})"}
        params = {"seed": definition["file"].get("seed", 0)}
        self._log(self.parent, [(scores, last_end, len(result.records))], params, tags)
        files = {f"winner/{name}": content for name, content in result.winner_files().items()}
        self._upload(self.parent, {**files, "result.json": redact(json.dumps(summary, indent=2)).encode()})
        if result.winner.trainable.inputs and self.study.attributes.get("mlflow_model") != (
            key := [self.parent, result.outcome["run"]]
        ):
            with tempfile.TemporaryDirectory() as scratch:
                code = Code.of(definition["file"]["trainable"], definition["code_folder"])
                save_model(result.winner, code, definition["versions"], Path(scratch, "model"))
                self.client.log_artifacts(self.parent, scratch)
            self.study.set("mlflow_model", key)

    def _experiment(self) -> str:
        name, settings = self.study.name, self.study.settings
        found = self.client.get_experiment_by_name(name)
        if found is None:
            is_server = settings.mlflow_uri.startswith("http")  # which keeps artifacts where it likes
            artifacts = None if is_server else (settings.home / "artifacts" / name).as_uri()
            # Without the tag, the UI opens on its view for language-model traces.
            return str(
                self.client.create_experiment(name, artifacts, {"mlflow.experimentKind": "custom_model_development"})
            )
        if found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def _read_runs(self) -> None:
        for found in _search_runs(self.client, self.experiment, self.study):
            number = int(found.data.tags["raysearch.trial"])
            if number in self._runs:  # a creation that timed out, was repeated, and then took effect after all
                self.client.delete_run(found.info.run_id)
                continue
            self._runs[number] = _Run(found.info.run_id, found.info.status, points_written=None)
            self._remember(number)

    def _run(self, number: int, name: str, started: float, tags: dict[str, str]) -> _Run:
        if number not in self._runs:
            tags = {**tags, "raysearch.search": self.study.definition["id"], "raysearch.trial": str(number)}
            created = self.client.create_run(self.experiment, _milliseconds(started), tags, name)
            self._runs[number] = _Run(created.info.run_id, "RUNNING")
            self._remember(number)
        return self._runs[number]

    def _remember(self, number: int) -> None:
        if number != PARENT and self.study.attributes.get(f"mlflow/{number}") != self._runs[number].id:
            self.study.set(f"mlflow/{number}", self._runs[number].id)

    def _log(self, run: str, points: list[Any], params: Mapping[str, Any], tags: Mapping[str, Any]) -> None:
        metrics = [
            Metric(_key(n), v, _milliseconds(at), step) for values, at, step in points for n, v in values.items()
        ]
        as_params = [Param(_key(name), _value(value)) for name, value in params.items()]
        self.client.log_batch(
            run, metrics, as_params, [RunTag(_key(name), _value(value)) for name, value in tags.items()]
        )

    def _upload(self, run: str, files: Mapping[str, bytes | None]) -> None:
        if not files:
            return
        with tempfile.TemporaryDirectory() as scratch:
            write_folder(Path(scratch), files)
            self.client.log_artifacts(run, scratch)


def delete_runs(study: Study) -> None:
    """MLflow only marks a run as deleted; the embedded store's copies of its files are removed too."""
    if "mlflow" not in study.attributes:
        return
    client = open_client(study.settings)
    for run in list(_search_runs(client, study.attributes["mlflow"]["experiment"], study)):
        shutil.rmtree(study.settings.home / "artifacts" / study.name / run.info.run_id, ignore_errors=True)
        client.delete_run(run.info.run_id)


def attach(study: Study, file: Path) -> None:
    """To the parent run."""
    if "mlflow" in study.attributes:
        open_client(study.settings).log_artifact(study.attributes["mlflow"]["run"], str(file))


def _search_runs(client: Any, experiment: str, study: Study) -> Iterator[Any]:
    query, token = f"tags.`raysearch.search` = '{study.definition['id']}'", None
    while True:
        page = client.search_runs([experiment], query, ViewType.ACTIVE_ONLY, 1000, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _key(name: str) -> str:
    """MLflow refuses most punctuation, and anything that is not a tidy relative path."""
    parts = (re.sub(r"[^\w. -]", "_", part) for part in name.split("/"))
    tidy = "/".join(part if part.strip(".") and not part.startswith("..") else "_" for part in parts)
    return name if tidy == name and len(name) <= 250 else f"{tidy[:240].rstrip('/')}_{digest(name)[:4]}"


def _value(value: Any) -> str:
    return redact(as_text(value))[-LONGEST_VALUE:]


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)
