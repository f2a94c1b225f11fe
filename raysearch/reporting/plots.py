"""The report's pictures, as PNG: pixels cannot carry a user's text into the page as markup."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from raysearch.console import printable
from raysearch.objectives import Objective
from raysearch.reporting.analysis import is_number
from raysearch.search.record import Record
from raysearch.spec.space import Range, Space
from raysearch.tables import short

COLOURS = {"complete": "#2563a8", "pruned": "#b6bcc6", "winner": "#d9730d"}
STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
}
MOST_CURVES = 300
PLAIN = FuncFormatter(lambda value, _: f"{value:g}")


def _picture(draw: Callable[..., None]) -> Callable[..., bytes]:
    @wraps(draw)
    def as_png(*arguments: Any) -> bytes:
        with matplotlib.rc_context(STYLE):
            figure, picture = Figure((8.4, 2.9), dpi=140, layout="constrained"), io.BytesIO()
            draw(figure, *arguments)
            figure.savefig(picture, format="png")
        return picture.getvalue()

    return as_png


def _label(text: object) -> str:
    return printable(text)[:40]


def _scatter(axes: Any, records: Sequence[Record], xs: Sequence[float], metric: str, winner: int | None) -> None:
    for kind, colour in (
        ("pruned", COLOURS["pruned"]),
        ("complete", COLOURS["complete"]),
        ("winner", COLOURS["winner"]),
    ):
        own = [
            (x, r.metrics[metric])
            for x, r in zip(xs, records, strict=True)
            if ("winner" if r.number == winner else r.state) == kind
        ]
        if own:
            axes.scatter(
                *zip(*own, strict=True), s=45 if kind == "winner" else 12, color=colour, label=kind, linewidths=0
            )


def _zoom(axes: Any, values: Sequence[float], objective: Objective) -> int:
    """Shows the good trials apart, and returns how many far worse ones that leaves out."""
    sign = -1 if objective.direction == "maximize" else 1
    losses = sign * np.array(values)
    best, middle = losses.min(), np.median(losses)
    limit = middle + 4 * (middle - best)
    if limit >= losses.max() or limit == best:
        return 0
    axes.set_ylim(sorted([sign * (best - 0.08 * (limit - best)), sign * limit]))
    return int((losses > limit).sum())


@_picture
def progress(figure: Figure, records: Sequence[Record], objective: Objective, winner: int | None) -> None:
    axes, complete = figure.subplots(), [record for record in records if record.state == "complete"]
    _scatter(axes, records, [record.number for record in records], objective.metric, winner)
    running_best = np.maximum.accumulate if objective.direction == "maximize" else np.minimum.accumulate
    best = running_best([record.metrics[objective.metric] for record in complete])
    axes.step([record.number for record in complete], best, where="post", color="#222", lw=1, label="best so far")
    hidden = _zoom(axes, [record.metrics[objective.metric] for record in records], objective)
    axes.set(
        xlabel="trial" + (f" ({hidden} far worse ones are off the scale)" if hidden else ""),
        ylabel=_label(objective.metric),
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper")


@_picture
def importance(figure: Figure, shares: Mapping[str, float]) -> None:
    figure.set_figheight(0.6 + 0.26 * len(shares))
    axes = figure.subplots()
    bars = axes.barh(
        range(len(shares)), list(shares.values()), color=COLOURS["complete"], tick_label=list(map(_label, shares))
    )
    axes.bar_label(bars, fmt="{:.0%}", padding=3)
    axes.invert_yaxis()
    axes.xaxis.set_visible(False)
    axes.spines.bottom.set_visible(False)


@_picture
def effects(
    figure: Figure,
    records: Sequence[Record],
    objective: Objective,
    winner: int | None,
    space: Space,
    names: Sequence[str],
) -> None:
    columns = min(3, len(names))
    rows, jitter = math.ceil(len(names) / columns), np.random.default_rng(0)
    figure.set_figheight(2.2 * rows)
    grid = figure.subplots(rows, columns, squeeze=False, sharey=True)
    for axes, name in zip(grid.flat, names, strict=False):
        own = [record for record in records if name in record.config]
        values = [record.config[name] for record in own]
        ranges = [d.domain for d in space.dimensions if d.name == name and isinstance(d.domain, Range)]
        if ranges and all(map(is_number, values)):
            _scatter(axes, own, values, objective.metric, winner)
            if all(domain.log for domain in ranges) and min(values, default=0) > 0:
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter(PLAIN)
                axes.tick_params(which="minor", labelbottom=False)
            elif ranges[0].whole:
                axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        else:
            order = sorted(values, key=lambda value: (0, value) if is_number(value) else (1, short(value)))
            levels = list(dict.fromkeys(map(short, order)))
            _scatter(
                axes,
                own,
                [levels.index(short(v)) + jitter.uniform(-0.15, 0.15) for v in values],
                objective.metric,
                winner,
            )
            axes.set_xticks(range(len(levels)), list(map(_label, levels)), rotation=30 * (sum(map(len, levels)) > 28))
        axes.set_xlabel(_label(name))
    _zoom(grid[0, 0], [record.metrics[objective.metric] for record in records], objective)
    for axes in grid.flat[len(names) :]:
        axes.set_visible(False)
    figure.supylabel(_label(objective.metric), fontsize=9)


@_picture
def curves(figure: Figure, records: Sequence[Record], metric: str, winner: int | None) -> None:
    axes = figure.subplots()
    shown = [*records[:: len(records) // MOST_CURVES + 1], *(record for record in records if record.number == winner)]
    for kind, width in (("pruned", 0.7), ("complete", 0.7), ("winner", 2.2)):
        own = (record for record in shown if ("winner" if record.number == winner else record.state) == kind)
        lines = [[(point.step, point.metrics[metric]) for point in r.curve if metric in point.metrics] for r in own]
        if lines := [line for line in lines if line]:
            axes.add_collection(
                LineCollection(
                    lines, colors=COLOURS[kind], linewidths=width, alpha=0.5 + 0.5 * (kind == "winner"), label=kind
                )
            )
    steps = [point.step for record in shown for point in record.curve]
    if min(steps) > 0 and max(steps) >= 32 * min(steps):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(PLAIN)
    axes.autoscale()
    axes.set(xlabel="step", ylabel=_label(metric))
    figure.legend(loc="outside right upper")


@_picture
def front(
    figure: Figure,
    records: Sequence[Record],
    objectives: Sequence[Objective],
    on_front: Sequence[int],
    winner: int | None,
) -> None:
    axes, (first, second) = figure.subplots(), (objective.metric for objective in objectives[:2])
    complete = [record for record in records if record.state == "complete"]
    _scatter(axes, complete, [record.metrics[second] for record in complete], first, winner)
    points = sorted((r.metrics[second], r.metrics[first]) for r in complete if r.number in on_front)
    axes.plot(*zip(*points, strict=True), color="#222", lw=1, label="Pareto front")
    axes.set(xlabel=_label(second), ylabel=_label(first))
    figure.legend(loc="outside right upper")
