"""What the driver sends to a worker, and the events that come back."""

from dataclasses import dataclass, field
from typing import Any

from raysearch.errors import RaysearchError
from raysearch.search.pruning import Rungs
from raysearch.search.record import Key
from raysearch.storage import Location
from raysearch.trainable import Prepared
from raysearch.trial import Metrics, Point, State


@dataclass(frozen=True)
class Member:
    key: Key
    params: dict[str, Any]
    data: str  # the trainable's `Data`, as JSON
    seed: int
    folder: Location


@dataclass(repr=False)
class Cohort:
    trainable: str
    code_folder: str | None
    cache: Location
    prepared: dict[str, Prepared]  # by `Member.data`
    objectives: list[str]
    members: list[Member]
    rungs: Rungs | None = None
    names_are_proven: bool = False  # some trial has reported every metric that the search file names
    test_files: list[str] | None = None  # if given, the one member is not trained but tested, with these files


@dataclass(frozen=True)
class Reported:
    key: Key
    reports: int  # so far; it starts again at 1 if the trial does
    point: Point


@dataclass(frozen=True)
class Progressed:
    key: Key
    fraction_done: float


@dataclass(frozen=True)
class Ended:
    key: Key
    state: State
    metrics: Metrics
    reason: str | None
    files: list[str] = field(default_factory=list)
    seconds: float = 0


@dataclass(frozen=True)
class Tested:
    summary: dict[str, Any] | None  # None if the trainable has no test


@dataclass(frozen=True)
class Aborted:
    """No trial is to blame, so the search stops and its trials stay open."""

    error: RaysearchError


Event = Reported | Progressed | Ended | Tested | Aborted
