"""Trials as rows of Optuna's own tables. Its storage class takes longer to write one than a quick trial runs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from optuna.distributions import BaseDistribution, distribution_to_json, json_to_distribution
from optuna.storages._rdb import models
from optuna.trial import TrialState
from sqlalchemy import Engine, bindparam, delete, func, insert, select, update

from raysearch.errors import StorageError

Params = dict[str, tuple[Any, BaseDistribution]]
TRIALS, PARAMS, VALUES = models.TrialModel.__table__, models.TrialParamModel.__table__, models.TrialValueModel.__table__
ATTRIBUTES, STUDY_ATTRIBUTES = models.TrialUserAttributeModel.__table__, models.StudyUserAttributeModel.__table__
END = update(TRIALS).where(TRIALS.c.trial_id == bindparam("id"), TRIALS.c.state == TrialState.RUNNING)


class Rows:
    """One study's. Only the holder of the search's lock may write."""

    def __init__(self, engine: Engine, study_id: int) -> None:
        self._engine, self._study_id, self._is_own = engine, study_id, TRIALS.c.study_id == study_id
        self._ids: dict[int, int] = {}  # by number; read at the first write

    def add(self, started: float, params: Params, plan: Any) -> int:
        """A running trial. Returns its number."""
        number = len(self._trial_ids())
        trial = {"number": number, "study_id": self._study_id, "state": TrialState.RUNNING}
        with self._engine.begin() as connection:
            added: Any = connection.execute(insert(TRIALS), {**trial, "datetime_start": _utc(started)})
            own = {"trial_id": added.inserted_primary_key[0]}
            connection.execute(insert(ATTRIBUTES), {**own, "key": "plan", "value_json": json.dumps(plan)})
            if params:
                connection.execute(insert(PARAMS), [own | _param(name, *param) for name, param in params.items()])
        self._ids[number] = own["trial_id"]
        return number

    def finish(self, number: int, state: TrialState, ended: float, values: Sequence[float], result: Any) -> None:
        own = {"trial_id": self._trial_ids()[number]}
        with self._engine.begin() as connection:
            end = {"id": own["trial_id"], "state": state, "datetime_complete": _utc(ended)}
            if connection.execute(END, end).rowcount != 1:
                raise StorageError(f"trial {number} has been ended by another process")
            connection.execute(insert(ATTRIBUTES), {**own, "key": "result", "value_json": json.dumps(result)})
            if values:
                connection.execute(insert(VALUES), [own | _value(*each) for each in enumerate(values)])

    def read(self, number: int | None = None) -> Iterator[tuple[int, TrialState, dict[str, Any]]]:
        """The number, state and user attributes of one trial, or of all in order."""
        query = select(TRIALS.c.number, TRIALS.c.state, ATTRIBUTES.c.key, ATTRIBUTES.c.value_json).join(ATTRIBUTES)
        query = query.where(self._is_own, *([] if number is None else [TRIALS.c.number == number]))
        with self._engine.connect() as connection:
            found = connection.execute(query.order_by(TRIALS.c.number)).all()
        for (own_number, state), rows in groupby(found, lambda row: row[:2]):
            yield own_number, state, {row.key: json.loads(row.value_json) for row in rows}

    def first_distributions(self) -> dict[str, BaseDistribution]:
        first = select(func.min(PARAMS.c.param_id)).join(TRIALS).where(self._is_own).group_by(PARAMS.c.param_name)
        query = select(PARAMS.c.param_name, PARAMS.c.distribution_json).where(PARAMS.c.param_id.in_(first))
        with self._engine.connect() as connection:
            return {name: json_to_distribution(text) for name, text in connection.execute(query)}

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        """Of the study."""
        table, own = STUDY_ATTRIBUTES, {"study_id": self._study_id}
        with self._engine.begin() as connection:
            connection.execute(delete(table).filter_by(**own).where(table.c.key.in_(attributes)))
            rows = [{**own, "key": key, "value_json": json.dumps(value)} for key, value in attributes.items()]
            connection.execute(insert(table), rows)

    def _trial_ids(self) -> dict[int, int]:
        if not self._ids:
            with self._engine.connect() as connection:
                found = connection.execute(select(TRIALS.c.number, TRIALS.c.trial_id).where(self._is_own))
                self._ids = {row.number: row.trial_id for row in found}
        return self._ids


def _param(name: str, value: Any, distribution: BaseDistribution) -> dict[str, Any]:
    stored = distribution.to_internal_repr(value)
    return {"param_name": name, "param_value": stored, "distribution_json": distribution_to_json(distribution)}


def _value(objective: int, value: float) -> dict[str, Any]:
    stored, kind = models.TrialValueModel.value_to_stored_repr(value)
    return {"objective": objective, "value": stored, "value_type": kind}


def _utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
