"""The one durable record of a search: an Optuna study of its trials, and a second one of its finals."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, get_args

import optuna
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import TrialState

from raysearch.errors import InputError, RaysearchError
from raysearch.identity import digest
from raysearch.objectives import Objective, read_objectives
from raysearch.search.database import Database, search_names
from raysearch.search.record import Key, Record, Stage
from raysearch.search.rows import Params, Rows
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


class Study:
    """Each write is one transaction, so a kill leaves a trial absent, running or finished, and nothing between.

    Its attributes: `search` (the definition), `prepared`, `seconds`, `outcome`, and MLflow's ids under `mlflow...`.
    """

    def __init__(self, settings: Settings, name: str, storage: optuna.storages.RDBStorage) -> None:
        self.settings, self.name, self.storage = settings, name, storage
        ids = {stage: storage.get_study_id_from_name(_study_name(name, stage)) for stage in get_args(Stage)}
        self._rows = {stage: Rows(storage.engine, study_id) for stage, study_id in ids.items()}
        self.attributes = storage.get_study_user_attrs(ids["search"])
        self.definition = self.attributes["search"]
        if self.definition["format"] > FORMAT:
            raise RaysearchError(f"{name} was stored by a newer raysearch; upgrade to open it")
        self.objectives = read_objectives(self.definition["file"])
        self.running: dict[Key, Record] = {}  # of this process, with their curves so far

    @classmethod
    def find(cls, settings: Settings, name: str) -> Study | None:
        storage = Database(settings, name).open(create=False)
        try:
            return cls(settings, name, storage) if storage else None
        except KeyError:  # no such study, or its creation was cut short
            return None

    @classmethod
    def open(cls, settings: Settings, name: str) -> Study:
        study = cls.find(settings, name)
        if study is None:
            place = settings.study_url or settings.home
            raise InputError(f"there is no search named {name} in {place}{nearest(name, search_names(settings))}")
        return study

    @classmethod
    def create(
        cls, settings: Settings, name: str, definition: dict[str, Any], objectives: Sequence[Objective]
    ) -> Study:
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
        self.update({name: value})

    def update(self, attributes: Mapping[str, Any]) -> None:
        self._rows["search"].set_attributes(attributes)
        self.attributes.update(attributes)

    def add(self, record: Record, params: Params) -> None:
        named = {self._column(label, param[1]): param for label, param in params.items()}
        plan = {name: getattr(record, name) for name in PLAN}
        record.number = self._rows[record.stage].add(record.started, named, plan)
        self.running[record.key] = record

    def finish(self, record: Record) -> None:
        record.ended = time.time()
        result = {name: getattr(record, name) for name in RESULT} | {"curve": list(map(vars, record.curve))}
        values = [record.metrics[o.metric] for o in self.objectives] if record.state == "complete" else []
        self._rows[record.stage].finish(record.number, STATES[record.state], record.ended, values, result)
        self.running.pop(record.key, None)

    def is_over(self, record: Record) -> bool:
        """For other threads: the driver's goes on changing a record until its end is stored."""
        return record.ended is not None and record.key not in self.running

    def record(self, key: Key) -> Record:
        return self.running.get(key) or _to_record(key[0], *next(self._rows[key[0]].read(key[1])))

    def records(self, stage: Stage = "search") -> Iterator[Record]:
        return (_to_record(stage, *row) for row in self._rows[stage].read())

    @property
    def folder(self) -> Location:
        return self.settings.storage / "trials" / self.definition["id"]

    def folder_of(self, key: Key) -> Location:
        return self.folder / f"{key[0]}-{key[1]}"

    def as_optuna(self) -> optuna.Study:
        return optuna.load_study(study_name=self.name, storage=self.storage)

    @cached_property
    def _distributions(self) -> dict[str, BaseDistribution]:
        return self._rows["search"].first_distributions()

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


def _to_record(stage: Stage, number: int, stored_state: TrialState, attributes: dict[str, Any]) -> Record:
    state = next(name for name, optuna_state in STATES.items() if optuna_state == stored_state)
    result = attributes.get("result", {})
    curve = [Point(**point) for point in result.pop("curve", [])]
    return Record(stage, number=number, state=state, curve=curve, **attributes["plan"], **result)
