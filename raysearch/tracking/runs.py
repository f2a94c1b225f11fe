"""A search's MLflow runs: one parent, and a child for each trial. Every write is safe to repeat."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunTag, ViewType

from raysearch.console import redact
from raysearch.loading import Code
from raysearch.result import Result
from raysearch.search.record import Record
from raysearch.search.study import Study
from raysearch.spec.document import dump
from raysearch.storage import write_folder
from raysearch.tracking import entries
from raysearch.tracking.bulk import insert_runs
from raysearch.tracking.entries import PARENT, STATUS, Entry, Heading
from raysearch.tracking.export import save_model
from raysearch.tracking.store import open_client

WAITING = "SCHEDULED"  # of a trial that a stopped search will resume


@dataclass
class _Run:
    id: str
    status: str
    points_written: int | None = 0  # None: ask the store


class Runs:
    def __init__(self, study: Study) -> None:
        self.study, self.client = study, open_client(study.settings)
        self.experiment = self._experiment()
        self.client.set_experiment_tag(self.experiment, *entries.saved_view(study))
        self._runs: dict[int, _Run] = {}
        self._read_runs()
        self.parent = self._run(PARENT, entries.parent_heading(study)).id
        study.set("mlflow", {"experiment": self.experiment, "run": self.parent})
        self.client.update_run(self.parent, "RUNNING")
        self._upload(self.parent, {"search.yaml": redact(dump(study.definition["file"])).encode()})

    def behind(self) -> Iterator[Record]:
        for record in self.study.records():
            run = self._runs.get(record.number)
            if run is None or run.status != STATUS.get(record.state):
                yield self.study.running.get(record.key, record)

    def write_trials(self, records: Sequence[Record]) -> None:
        is_embedded = self.study.settings.tracking_uri is None
        whole = [r for r in records if is_embedded and r.number not in self._runs and self.study.is_over(r)]
        if whole:
            runs = [(self._heading(record), entries.final_entry(self.study, record, 0)) for record in whole]
            ids = insert_runs(self.client, self.experiment, runs)
            self._keep({r.number: _Run(run_id, STATUS[r.state]) for r, run_id in zip(whole, ids, strict=True)})
        for record in records:
            self._write_trial(record)

    def close(self) -> None:
        for number, run in self._runs.items():
            if number != PARENT and run.status == "RUNNING":
                self.client.set_tag(run.id, "state", "interrupted")
                self.client.update_run(run.id, WAITING)
        result = Result(self.study, is_running=False)
        if result.state == "finished":
            self._log(self.parent, entries.outcome_entry(result))
            self._write_model(result)
        status = {"finished": "FINISHED", "failed": "FAILED"}.get(result.state, "KILLED")
        self.client.set_terminated(self.parent, status)

    def _write_trial(self, record: Record) -> None:
        """The status comes last, so a run that has its final status has everything."""
        is_over, curve = self.study.is_over(record), list(record.curve)
        run = self._run(record.number, self._heading(record))
        if run.status in STATUS.values():
            return
        if run.points_written is None and curve:
            first_metric = entries.key(next(iter(curve[0].metrics), "none"))
            run.points_written = len(self.client.get_metric_history(run.id, first_metric))
        written = run.points_written or 0
        if is_over:
            entry = entries.final_entry(self.study, record, written)
        else:
            entry = entries.progress_entry(record, curve[written:])
        self._log(run.id, entry)
        if curve:
            run.points_written = max(written, len(curve))
        if is_over:
            self.client.set_terminated(run.id, entry.status, entry.ended)
        elif run.status != entry.status:
            self.client.update_run(run.id, entry.status)
        run.status = entry.status

    def _write_model(self, result: Result) -> None:
        definition, written_for = self.study.definition, [self.parent, result.outcome["run"]]
        if not result.winner.trainable.inputs or self.study.attributes.get("mlflow_model") == written_for:
            return
        with tempfile.TemporaryDirectory() as scratch:
            code = Code.of(definition["file"]["trainable"], definition["code_folder"])
            save_model(result.winner, code, definition["versions"], Path(scratch, "model"))
            self.client.log_artifacts(self.parent, scratch)
        self.study.set("mlflow_model", written_for)

    def _experiment(self) -> str:
        name, settings = self.study.name, self.study.settings
        found = self.client.get_experiment_by_name(name)
        if found is None:
            is_server = settings.mlflow_uri.startswith("http")  # which keeps artifacts where it likes
            artifacts = None if is_server else (settings.home / "artifacts" / name).as_uri()
            # Without the tag, the UI opens on its view for language-model traces.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return str(self.client.create_experiment(name, artifacts, tags))
        if found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def _read_runs(self) -> None:
        for found in _search_runs(self.client, self.experiment, self.study):
            number = int(found.data.tags["raysearch.trial"])
            if number in self._runs:  # a creation that timed out, was repeated, and then took effect after all
                self.client.delete_run(found.info.run_id)
            else:
                self._keep({number: _Run(found.info.run_id, found.info.status, points_written=None)})

    def _heading(self, record: Record) -> Heading:
        return entries.trial_heading(self.study, record, self.parent)

    def _run(self, number: int, heading: Heading) -> _Run:
        if number not in self._runs:
            created = self.client.create_run(self.experiment, heading.started, heading.tags, heading.name)
            self._keep({number: _Run(created.info.run_id, "RUNNING")})
        return self._runs[number]

    def _keep(self, runs: dict[int, _Run]) -> None:
        self._runs.update(runs)
        ids = {f"mlflow/{number}": run.id for number, run in runs.items() if number != PARENT}
        if new := {name: run_id for name, run_id in ids.items() if self.study.attributes.get(name) != run_id}:
            self.study.update(new)

    def _log(self, run: str, entry: Entry) -> None:
        params, tags = [Param(*each) for each in entry.params.items()], [RunTag(*each) for each in entry.tags.items()]
        self.client.log_batch(run, [Metric(*each) for each in entry.metrics], params, tags)
        self._upload(run, entry.files)

    def _upload(self, run: str, files: Mapping[str, bytes | None]) -> None:
        if files:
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
