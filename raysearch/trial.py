"""One trial, as its trainable sees it."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from raysearch.errors import InputError
from raysearch.storage import Location

State = Literal["running", "complete", "pruned", "failed"]
Metrics = dict[str, float]
CHECKPOINT = ".checkpoint"
DIGEST_BYTES = 32


@dataclass(frozen=True)
class Point:
    step: int
    time: float
    metrics: Metrics


@dataclass
class Trial:
    params: Any  # an instance of the trainable's `Params`
    seed: int
    folder: Location
    on_report: Callable[[Trial, Point], None] = lambda trial, point: None
    is_behind: Callable[[Trial], bool] = lambda trial: False
    on_progress: Callable[[float], None] = lambda fraction_done: None
    curve: list[Point] = field(default_factory=list)
    state: State = "running"
    metrics: Metrics = field(default_factory=dict)
    reason: str | None = None
    files: list[str] = field(default_factory=list)

    def report(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        """Adds a point to the learning curve. Pruning compares trials at their 1st, 2nd, 4th, 8th... report."""
        self.metrics = _numbers(metrics)
        self.curve.append(Point(len(self.curve) + 1 if step is None else step, time.time(), self.metrics))
        self.on_report(self, self.curve[-1])

    def progress(self, fraction_done: float) -> None:
        """Cheap enough for every step. With it, a search of long trials can tell its duration early."""
        self.on_progress(fraction_done)

    def should_stop(self) -> bool:
        """Whether the trial has failed or is now pruned. Fused trials all report first, and then ask."""
        if self.state == "running" and self.is_behind(self):
            self.state = "pruned"
        return self.state != "running"

    def finish(self, metrics: Mapping[str, Any]) -> None:
        if self.state == "running":
            self.state, self.metrics = "complete", _numbers(metrics)

    def fail(self, reason: str) -> None:
        self.state, self.reason = "failed", reason

    def save(self, name: str, content: bytes) -> None:
        """Keeps a file, such as the weights, for `test` and as an MLflow artifact."""
        (self.folder / name).write(content)
        if name not in self.files:
            self.files.append(name)

    def checkpoint(self, content: bytes) -> None:
        """Keeps what `restore` returns after an interruption. The curve so far is kept with it."""
        curve = json.dumps([[point.step, point.time, point.metrics] for point in self.curve]).encode()
        body = curve + b"\n" + content
        (self.folder / CHECKPOINT).write(hashlib.sha256(body).digest() + body)

    def restore(self) -> bytes | None:
        """The last checkpoint, or None if there is none or it is damaged."""
        stored = (self.folder / CHECKPOINT).read() or b""
        body = stored[DIGEST_BYTES:]
        if hashlib.sha256(body).digest() != stored[:DIGEST_BYTES]:
            return None
        curve, _, content = body.partition(b"\n")
        for step, _, metrics in json.loads(curve):
            self.report(metrics, step)
        return content


def first_non_finite(metrics: Metrics, names: list[str]) -> str | None:
    return next((name for name in names if not math.isfinite(metrics.get(name, 0))), None)


def _numbers(metrics: Mapping[str, Any]) -> Metrics:
    numbers = {}
    for name, value in metrics.items():
        try:
            numbers[str(name)] = float(value)
        except TypeError, ValueError:
            raise InputError(f"the trainable reported {name} = {value!r:.80}, which is not a number") from None
    return numbers
