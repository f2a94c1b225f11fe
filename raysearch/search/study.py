"""The one durable record of a search: an Optuna study of its trials, and a second one of its finals."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any, get_args

import optuna
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from raysearch.errors import InputError, RaysearchError
from raysearch.identity import digest
from raysearch.objectives import Objective, read_objectives
from raysearch.search.database import Database, search_names
from raysearch.search.record import Key, Record, Stage
from raysearch.settings import Settings
from raysearch.spec.document import nearest
from raysearch.storage import Location
from raysearch.trial import Point, State

FORMAT = 1
STATES: dict[State, TrialState] = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}
PLAN = ("config", "seed", "origin", "started")
RESULT = ("metrics", "reason", "files", "seconds", "ended")
Params = dict[str, tuple[Any, BaseDistribution]]


class Study:
    """Each write is one transaction, so a kill leaves a trial absent, running or finished, and nothing between.

    Its attributes: `search` (the definition), `prepared`, `seconds`, `outcome`, and MLflow's ids under `mlflow...`.
    """

    def __init__(self, settings: Settings, name: str, storage: optuna.storages.RDBStorage) -> None:
        self.settings, self.name, self.storage = settings, name, storage
        self._ids: dict[Stage, int] = {s: storage.get_study_id_from_name(_study_name(name, s)) for s in get_args(Stage)}
        self.attributes = storage.get_study_user_attrs(self._ids["search"])
        self.definition = self.attributes["search"]
        if self.definition["format"] > FORMAT:
            raise RaysearchError(f"{name} was stored by a newer raysearch; upgrade to open it")
        self.objectives = read_objectives(self.definition["file"])
        self.running: dict[Key, Record] = {}  # of this process, with their curves so far
        self._distributions: dict[str, BaseDistribution] = {}

    @classmethod
    def find(cls, settings: Settings, name: str) -> "Study | None":
        storage = Database(settings, name).open(create=False)
        try:
            return cls(settings, name, storage) if storage else None
        except KeyError:  # no such study, or its creation was cut short
            return None

    @classmethod
    def open(cls, settings: Settings, name: str) -> "Study":
        study = cls.find(settings, name)
        if study is None:
            place = settings.study_url or settings.home
            raise InputError(f"there is no search named {name} in {place}{nearest(name, search_names(settings))}")
        return study

    @classmethod
    def create(
        cls, settings: Settings, name: str, definition: dict[str, Any], objectives: Sequence[Objective]
    ) -> "Study":
        """Replaces whatever has this name."""
        storage = Database(settings, name).open(create=True)
        assert storage is not None
        _delete_studies(storage, name)
        directions = [StudyDirection[objective.direction.upper()] for objective in objectives]
        ids = {stage: storage.create_new_study(directions, _study_name(name, stage)) for stage in get_args(Stage)}
        storage.set_study_user_attr(ids["search"], "search", {**definition, "format": FORMAT})
        return cls(settings, name, storage)

    def delete(self) -> None:
        self.folder.remove()
        _delete_studies(self.storage, self.name)

    def set(self, name: str, value: Any) -> None:
        self.storage.set_study_user_attr(self._ids["search"], name, value)
        self.attributes[name] = value

    def add(self, record: Record, params: Params) -> None:
        named = {
            self._column(label, distribution): (value, distribution) for label, (value, distribution) in params.items()
        }
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params={column: value for column, (value, _) in named.items()},
            distributions={column: distribution for column, (_, distribution) in named.items()},
            user_attrs={"plan": {name: getattr(record, name) for name in PLAN}},
        )
        template.datetime_start = datetime.fromtimestamp(record.started)
        record.number = self.storage._create_new_trial(self._ids[record.stage], template).number
        self.running[record.key] = record

    def finish(self, record: Record) -> None:
        record.ended = time.time()
        result = {name: getattr(record, name) for name in RESULT} | {"curve": [asdict(p) for p in record.curve]}
        values = [record.metrics[o.metric] for o in self.objectives] if record.state == "complete" else None
        trial_id = self._trial_id(record.key)
        self.storage.set_trial_user_attr(trial_id, "result", result)  # counts only once the state says so
        self.storage.set_trial_state_values(trial_id, STATES[record.state], values)
        self.running.pop(record.key, None)

    def is_over(self, record: Record) -> bool:
        """For other threads: the driver's goes on changing a record until its end is stored."""
        return record.ended is not None and record.key not in self.running

    def record(self, key: Key) -> Record:
        return self.running.get(key) or _to_record(key[0], self.storage.get_trial(self._trial_id(key)))

    def records(self, stage: Stage = "search") -> Iterator[Record]:
        for trial in self.storage.get_all_trials(self._ids[stage], deepcopy=False):
            self._distributions = trial.distributions | self._distributions
            yield _to_record(stage, trial)

    @property
    def folder(self) -> Location:
        return self.settings.storage / "trials" / self.definition["id"]

    def folder_of(self, key: Key) -> Location:
        return self.folder / f"{key[0]}-{key[1]}"

    def as_optuna(self) -> optuna.Study:
        return optuna.load_study(study_name=self.name, storage=self.storage)

    def _trial_id(self, key: Key) -> int:
        return self.storage.get_trial_id_from_study_id_trial_number(self._ids[key[0]], key[1])

    def _column(self, label: str, distribution: BaseDistribution) -> str:
        """Optuna refuses new choices or a new scale under an old name, so an edited param gets a second column."""
        try:
            first = self._distributions.setdefault(label, distribution)
            optuna.distributions.check_distribution_compatibility(first, distribution)
        except ValueError:
            return f"{label}@{digest(repr(distribution))[:4]}"
        return label


def _study_name(name: str, stage: Stage) -> str:
    return name if stage == "search" else f"{name}/{stage}"


def _delete_studies(storage: optuna.storages.RDBStorage, name: str) -> None:
    for stage in get_args(Stage):
        try:
            storage.delete_study(storage.get_study_id_from_name(_study_name(name, stage)))
        except KeyError:
            continue


def _to_record(stage: Stage, trial: FrozenTrial) -> Record:
    state = next(name for name, optuna_state in STATES.items() if optuna_state == trial.state)
    result = dict(trial.user_attrs["result"]) if state != "running" else {}
    curve = [Point(**point) for point in result.pop("curve", [])]
    return Record(stage, number=trial.number, state=state, curve=curve, **trial.user_attrs["plan"], **result)
