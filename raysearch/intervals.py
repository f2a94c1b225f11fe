"""95% intervals for means over examples that come in groups, such as questions on one passage."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from raysearch.trainable import Scores


def mean_and_error(values: ArrayLike, groups: Sequence[Hashable] | None) -> tuple[float, float, int, int]:
    """The mean, its cluster-robust standard error, the degrees of freedom, and the count. NaN is left out."""
    values = np.asarray(values, dtype=float)
    kept = ~np.isnan(values)
    ids: dict[Hashable, int] = {}
    labels = range(len(values)) if groups is None else groups
    group = [ids.setdefault(label, len(ids)) for label, keep in zip(labels, kept, strict=True) if keep]
    mean, count = float(values[kept].mean()), int(kept.sum())
    if len(ids) < 2:
        return mean, float("inf"), 1, count
    totals = np.bincount(group, values[kept] - mean)
    return mean, float(np.sqrt((totals**2).sum() * len(ids) / (len(ids) - 1)) / count), len(ids) - 1, count


def interval(values: ArrayLike, groups: Sequence[Hashable] | None, bounds: tuple[float, float]) -> dict[str, Any]:
    mean, error, freedom, count = mean_and_error(values, groups)
    margin = float(stdtrit(freedom, 0.975)) * error
    low, high = max(mean - margin, bounds[0]), min(mean + margin, bounds[1])
    if mean in bounds:  # a perfect score shows no spread, yet proves only this much: the exact binomial bound
        reach = (bounds[1] - bounds[0]) * (1 - 0.025 ** (1 / (freedom + 1)))
        low, high = max(mean - reach, bounds[0]), min(mean + reach, bounds[1])
    return {
        "value": mean,
        "low": low if np.isfinite(low) else None,
        "high": high if np.isfinite(high) else None,
        "n": count,
    }


def paired(ours: ArrayLike, theirs: ArrayLike, groups: Sequence[Hashable] | None) -> dict[str, Any]:
    """The difference on the same examples, with a two-sided p-value."""
    differences = np.asarray(ours, float) - np.asarray(theirs, float)
    mean, error, freedom, _ = mean_and_error(differences, groups)
    p_value = float(2 * stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)
    return {**interval(differences, groups, (-np.inf, np.inf)), "p": p_value}


def summarise(scores: Scores) -> dict[str, Any]:
    def defined(metrics: Mapping[str, Sequence[float]]) -> dict[str, Sequence[float]]:
        return {name: values for name, values in metrics.items() if not np.isnan(np.asarray(values, dtype=float)).all()}

    def intervals(metrics: Mapping[str, Sequence[float]]) -> dict[str, Any]:
        return {name: interval(values, scores.groups, scores.bounds) for name, values in metrics.items()}

    ours = defined(scores.metrics)
    baselines = {name: own for name, metrics in scores.baselines.items() if (own := defined(metrics))}
    return {
        "test": intervals(ours),
        "baselines": {name: intervals(metrics) for name, metrics in baselines.items()},
        "differences": {
            name: {
                metric: paired(ours[metric], values, scores.groups)
                for metric, values in metrics.items()
                if metric in ours
            }
            for name, metrics in baselines.items()
        },
        "notes": list(scores.notes),
        "artifacts": list(scores.artifacts),
    }
