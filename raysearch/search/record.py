"""One trial, as the study keeps it."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from raysearch.spec.space import Config
from raysearch.trial import Metrics, Point, State

Stage = Literal["search", "finals"]
Key = tuple[Stage, int]


@dataclass
class Record:
    stage: Stage
    config: Config
    seed: int
    origin: dict[str, Any] = field(default_factory=dict)  # {point: index}, {retries: number} or {repeats: number}
    number: int = -1
    started: float = field(default_factory=time.time)
    state: State = "running"
    metrics: Metrics = field(default_factory=dict)
    curve: list[Point] = field(default_factory=list)
    reason: str | None = None
    files: list[str] = field(default_factory=list)
    seconds: float = 0  # of a worker's time; fused trials share theirs equally
    ended: float | None = None

    @property
    def key(self) -> Key:
        return self.stage, self.number

    @property
    def title(self) -> str:
        return f"trial {self.number}" if self.stage == "search" else f"a finals run of trial {self.origin['repeats']}"
