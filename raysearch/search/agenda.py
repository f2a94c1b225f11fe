"""Which trials a search still owes: interrupted ones, retries, given points, and then the sampler's."""

import time
from collections import deque
from dataclasses import replace
from functools import cached_property

from raysearch.identity import seed_from
from raysearch.search.finals import ranked
from raysearch.search.proposer import Proposer
from raysearch.search.pruning import Rungs
from raysearch.search.record import Record
from raysearch.search.study import Study
from raysearch.spec.space import Config
from raysearch.spec.spec import Spec

WARM_START_TRIALS = 10


class Agenda:
    def __init__(self, spec: Spec, study: Study, retry_failed: bool = False, seconds: float | None = None) -> None:
        self.spec, self.study = spec, study
        history = list(study.records())
        self.proposer = Proposer(spec, history)
        self.interrupted = [record for record in history if record.state == "running"]
        self.finished: list[Record] = []
        self.ended_because: str | None = None
        self.rungs = (
            Rungs(spec.prune_on, spec.file.prune.keep, spec.file.prune.after)
            if spec.file.prune and spec.prune_on
            else None
        )
        self._seconds = seconds
        self._numbered = len(history)
        self._counted = sum("retries" not in record.origin for record in history)
        self._best_loss, self._since_best = float("inf"), 0
        retried = {record.origin.get("retries") for record in history}
        self._retries = deque(r for r in history if retry_failed and r.state == "failed" and r.number not in retried)
        tried = [record.origin.get("point") for record in history]
        self._points = deque(point for point in [*spec.points, *self._warm_start()] if point not in tried)
        for record in history:
            if record.state != "running":
                self._note(record)
                for reports, point in enumerate(record.curve, 1) if self.rungs else ():
                    self.rungs.note(reports, point)  # type: ignore[union-attr]

    @property
    def remaining(self) -> int:
        """At most this many trials are yet to start."""
        return len(self._retries) + (0 if self.ended_because else max(0, self.spec.file.trials - self._counted))

    def next_trial(self) -> Record | None:
        """Adds it to the study."""
        record = self._retry() or self._fresh()
        if record:
            self.study.add(record, self.proposer.params(record.config))
            self._numbered += 1
        return record

    def tell(self, record: Record) -> None:
        self.proposer.tell(record)
        self._note(record)

    @cached_property
    def _deadline(self) -> float:
        """The clock starts with the first trial, not with the preparation."""
        return time.monotonic() + (self._seconds or float("inf"))

    def _note(self, record: Record) -> None:
        self.finished.append(replace(record, curve=[]))  # curves stay in the study, to keep memory flat
        self._since_best += 1
        if record.state == "complete" and (loss := self.spec.objectives[0].loss(record.metrics)) < self._best_loss:
            self._best_loss, self._since_best = loss, 0

    def _retry(self) -> Record | None:
        if not self._retries:
            return None
        failed = self._retries.popleft()
        return Record("search", failed.config, failed.seed, {**failed.origin, "retries": failed.number})

    def _fresh(self) -> Record | None:
        patience = self.spec.file.patience
        if self.remaining and patience and self._since_best >= patience:
            self.ended_because = f"nothing improved in {patience} trials"
        if self.remaining and time.monotonic() > self._deadline:
            self.ended_because = "the time was up"
        if not self.remaining:
            return None
        config, origin = None, {}
        while config is None and self._points:
            origin = {"point": self._points.popleft()}
            config = self.proposer.complete(origin["point"])
        if config is None:
            config, origin = self.proposer.propose(), {}
        if config is None:
            self.ended_because = "every configuration has been tried"
            return None
        self._counted += 1
        return Record("search", config, seed_from(self.spec.file.seed, self._numbered), origin)

    def _warm_start(self) -> list[Config]:
        """The other search's best, as far as they fit this space. Its scores, maybe of other data, stay behind."""
        if self.spec.file.warm_start is None:
            return []
        other = Study.open(self.study.settings, self.spec.file.warm_start)
        points = []
        for record in ranked(other.records(), other.objectives)[:WARM_START_TRIALS]:
            point: Config = {}
            for dimension in self.spec.space.dimensions:
                value = record.config.get(dimension.name)
                if dimension.domain.size == 1 and dimension.applies_to(point):
                    point.setdefault(dimension.name, dimension.domain.examples[0])
                elif dimension.name in record.config and dimension.applies_to(point) and value in dimension.domain:
                    point.setdefault(dimension.name, value)
            points.append(point)
        return points
