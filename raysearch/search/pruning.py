"""Asynchronous successive halving, in a form that a cohort can carry to its worker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from raysearch.objectives import Objective
from raysearch.trial import Point

FEWEST_RIVALS = 5
MOST_RIVALS = 200


@dataclass
class Rungs:
    """At its 1st, 2nd, 4th, 8th... report, a trial goes on only if it is among the best `keep` to get there."""

    rule: Objective
    keep: float
    after: int
    losses: dict[int, list[float]] = field(default_factory=dict)  # the latest, by the count of reports

    def note(self, reports: int, point: Point) -> None:
        if self._is_rung(reports) and math.isfinite(point.metrics.get(self.rule.metric, math.nan)):
            rung = self.losses.setdefault(reports, [])
            rung.append(self.rule.loss(point.metrics))
            del rung[:-MOST_RIVALS]

    def is_behind(self, curve: Sequence[Point]) -> bool:
        rivals = self.losses.get(len(curve), [])
        if len(rivals) < FEWEST_RIVALS or self.rule.metric not in curve[-1].metrics:
            return False
        own = self.rule.loss(curve[-1].metrics)
        return sum(rival < own for rival in rivals) >= self.keep * len(rivals)

    def _is_rung(self, reports: int) -> bool:
        return reports >= self.after and reports.bit_count() == 1
