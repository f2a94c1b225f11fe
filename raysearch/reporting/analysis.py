"""What the trials say about the params."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median, stdev
from typing import Any

import numpy as np
from scipy import stats
from sklearn.ensemble import RandomForestRegressor

from raysearch.objectives import Objective
from raysearch.search.finals import Finalist
from raysearch.search.record import Record
from raysearch.spec.domains import FieldChecker
from raysearch.spec.space import Choice, Dimension, Range, Space, as_text
from raysearch.tables import short

FEWEST_FOR_IMPORTANCE = 10
EDGE = 0.1  # of a range


def scored(records: Sequence[Record], objective: Objective) -> list[Record]:
    """Pruned trials count, with the score they had: leaving them out would hide what is bad."""
    ended = (record for record in records if record.state in ("complete", "pruned"))
    return [record for record in ended if math.isfinite(record.metrics.get(objective.metric, math.nan))]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def importance(records: Sequence[Record], objective: Objective, names: Sequence[str]) -> dict[str, float]:
    """A random forest's share of explained variance per param. On ranks, so that a few disasters do not decide."""
    if len(records) < FEWEST_FOR_IMPORTANCE or len(names) < 2:
        return {}
    columns = []
    for values in ([record.config.get(name) for record in records] for name in names):
        numeric = all(value is None or is_number(value) for value in values)
        codes = values if numeric else np.unique(list(map(as_text, values)), return_inverse=True)[1]
        columns.append(np.array(codes, float))
    ranks = stats.rankdata([objective.loss(record.metrics) for record in records])
    forest = RandomForestRegressor(64, min_samples_leaf=3, max_samples=min(len(records), 1000), random_state=0)
    shares = forest.fit(np.stack(columns, 1), ranks).feature_importances_
    return dict(sorted(zip(names, map(float, shares), strict=True), key=lambda item: -item[1]))


def seed_noise_verdict(finalists: Sequence[Finalist], objective: Objective) -> str:
    scores = [[run.metrics[objective.metric] for run in finalist.completed] for finalist in finalists]
    if len(scores) < 2 or min(map(len, scores[:2])) < 2:
        return "There were too few finals runs to tell the finalists' differences from seed noise."
    winner, second = (finalist.trial.number for finalist in finalists[:2])
    gap = abs(np.mean(scores[0]) - np.mean(scores[1]))
    spreads = [stdev(own) for own in scores[:2]]
    summaries = [
        part for own, spread in zip(scores, spreads, strict=False) for part in (np.mean(own), spread, len(own))
    ]
    p = stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue if any(spreads) else float(gap == 0)
    verdict = "more than seed noise explains" if p < 0.05 else "which seed noise can explain, so either would do"
    return f"Trial {winner} leads trial {second} by {short(float(gap))}, {verdict} (Welch's t-test, p = {p:.2g})."


@dataclass(frozen=True)
class Edge:
    name: str
    side: str
    setting: str  # for --set


def edges(space: Space, best: Sequence[Record], checker: FieldChecker, written: dict[str, Any]) -> list[Edge]:
    """Where the best trials crowd at one end, and the trainable allows more."""
    found = []
    for dimension in space.dimensions:
        values = [
            r.config[dimension.name] for r in best if dimension in space.active(r.config) and dimension.name in r.config
        ]
        if dimension.name in written and len(values) * 2 > len(best) and (wider := _wider(dimension, values)):
            side, key, value, limit = wider
            if checker.broken_rule(dimension.name, limit) is None:
                entry = written[dimension.name]
                if isinstance(entry, list):  # one of several domains
                    own = [d for d in space.dimensions if d.name == dimension.name].index(dimension)
                    amended = [{**each, key: value} if index == own else each for index, each in enumerate(entry)]
                    setting = f"params.{dimension.name}={as_text(amended)}"
                else:
                    setting = f"params.{dimension.name}.{key}={as_text(value)}"
                found.append(Edge(dimension.name, side, setting))
    return found


def _wider(dimension: Dimension, values: list[Any]) -> tuple[str, str, Any, Any] | None:
    """The side, the key to change, its new value, and the new extreme."""
    domain = dimension.domain
    if isinstance(domain, Choice):
        if domain.size < 3 or not all(map(is_number, domain.values)):
            return None
        low, high = min(domain.values), max(domain.values)
        if median(values) == high and high > 0:
            return "upper", "values", [*domain.values, high * 2], high * 2
        half = low // 2 if isinstance(low, int) else low / 2
        return ("lower", "values", [half, *domain.values], half) if median(values) == low and half > 0 else None
    scale = math.log if domain.log else float
    place = (scale(median(values)) - scale(domain.min)) / (scale(domain.max) - scale(domain.min))
    if EDGE < place < 1 - EDGE:
        return None
    limit = _beyond(domain, upwards=place > 0.5)
    return None if limit is None else ("upper", "max", limit, limit) if place > 0.5 else ("lower", "min", limit, limit)


def _beyond(domain: Range, upwards: bool) -> float | None:
    if domain.log:
        limit = float(f"{domain.max * 10 if upwards else domain.min / 10:.3g}")
        limit = max(1, round(limit)) if domain.whole else limit
    else:
        reach = max((domain.max - domain.min) / 2, domain.step or int(domain.whole))
        limit = domain.snap(round(domain.max + reach if upwards else domain.min - reach, 10))
        if (not upwards and limit < 0 <= domain.min) or (upwards and domain.max < 0 <= limit):
            return None  # a change of sign is seldom just more of the same
    return None if limit in domain else limit
