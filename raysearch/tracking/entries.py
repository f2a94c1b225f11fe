"""What a search's runs hold, in the names and units that MLflow takes."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from raysearch.console import redact
from raysearch.identity import digest
from raysearch.result import Result
from raysearch.search.record import Record
from raysearch.search.study import Study
from raysearch.spec.space import as_text
from raysearch.trial import Point

STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
PARENT = -1  # in place of a trial's number
VIEW = "raysearch"
LONGEST_VALUE = 5000
Metric = tuple[str, float, int, int]  # key, value, milliseconds, step


@dataclass(frozen=True)
class Heading:
    """What a run is created with. Its tags find it again."""

    name: str
    started: int
    tags: dict[str, str]


@dataclass(frozen=True)
class Entry:
    """One addition to a run."""

    metrics: list[Metric]
    params: dict[str, str]
    tags: dict[str, str]
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    status: str = "RUNNING"
    ended: int | None = None


def parent_heading(study: Study) -> Heading:
    return Heading(study.name, _milliseconds(study.definition["created"]), _identity(study, PARENT))


def trial_heading(study: Study, record: Record, parent: str) -> Heading:
    tags = {**_identity(study, record.number), "mlflow.parentRunId": parent}
    return Heading(record.title, _milliseconds(record.started), tags)


def progress_entry(record: Record, points: Sequence[Point]) -> Entry:
    return Entry(_metrics(points), _params(record), {"state": "running"})


def final_entry(study: Study, record: Record, points_written: int) -> Entry:
    ended, last = record.ended or 0, record.curve[-1] if record.curve else Point(0, 0, {})
    new = {name: value for name, value in record.metrics.items() if last.metrics.get(name) != value}
    metrics = _metrics([*record.curve[points_written:], Point(last.step, ended, new)])
    tags = _texts({"state": record.state} | ({"reason": record.reason} if record.reason else {}))
    files = {name: (study.folder_of(record.key) / name).read() for name in record.files}
    return Entry(metrics, _params(record), tags, files, STATUS[record.state], _milliseconds(ended))


def outcome_entry(result: Result) -> Entry:
    summary, definition = result.summary(), result.store.definition
    scores = {f"best/{name}": value for name, value in summary["best"]["metrics"].items()}
    tested = {"test": result.test, **{f"baseline/{name}": metrics for name, metrics in result.baselines.items()}}
    for prefix, metrics in tested.items():
        for name, score in metrics.items():
            ends = {"": score["value"], "_low": score["low"], "_high": score["high"]}
            scores |= {f"{prefix}/{name}{end}": value for end, value in ends.items()}
    known = {name: value for name, value in scores.items() if value is not None}
    point = Point(len(result.records), max(record.ended or 0 for record in result.records), known)
    tags = {f"version.{name}": version for name, version in definition["versions"].items()}
    tags |= {f"best.{name}": value for name, value in summary["best"]["params"].items()}
    tags |= {"best_trial": summary["best"]["number"], "origin": definition["origin"]}
    tags |= {"trainable": f"{definition['file']['trainable']} ({definition['fingerprint']})"}
    files = {f"winner/{name}": content for name, content in result.winner_files().items()}
    files["result.json"] = redact(json.dumps(summary, indent=2)).encode()
    return Entry(_metrics([point]), _texts({"seed": definition["file"].get("seed", 0)}), _texts(tags), files)


def saved_view(study: Study) -> tuple[str, str]:
    """The experiment tag that makes the UI's table show the objectives and the searched params."""
    params = study.definition["file"].get("params") or {}
    searched = [name for name, value in params.items() if isinstance(value, dict | list)]
    columns = [f"metrics.`{key(objective.metric)}`" for objective in study.objectives]
    columns += ["tags.`state`", *(f"params.`{key(name)}`" for name in searched)]
    return f"mlflow.sharedViewState.{VIEW}", json.dumps({"selectedColumns": columns[:20]})


def key(name: str) -> str:
    """MLflow refuses most punctuation, and anything that is not a tidy relative path."""
    parts = (re.sub(r"[^\w. -]", "_", part) for part in name.split("/"))
    tidy = "/".join(part if part.strip(".") and not part.startswith("..") else "_" for part in parts)
    return name if tidy == name and len(name) <= 250 else f"{tidy[:240].rstrip('/')}_{digest(name)[:4]}"


def _identity(study: Study, number: int) -> dict[str, str]:
    return {"raysearch.search": study.definition["id"], "raysearch.trial": str(number)}


def _params(record: Record) -> dict[str, str]:
    return _texts({**record.config, "trial.seed": record.seed})


def _metrics(points: Sequence[Point]) -> list[Metric]:
    return [(key(name), value, _milliseconds(p.time), p.step) for p in points for name, value in p.metrics.items()]


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {key(name): redact(as_text(value))[-LONGEST_VALUE:] for name, value in values.items()}


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)
