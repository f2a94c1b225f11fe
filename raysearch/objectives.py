"""What a search wants, and how trials compare under it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Objective:
    metric: str
    direction: str  # maximize or minimize

    def loss(self, metrics: Mapping[str, float]) -> float:
        """Lower is better."""
        return -metrics[self.metric] if self.direction == "maximize" else metrics[self.metric]


def read_objectives(content: Mapping[str, Any]) -> list[Objective]:
    """In the order written, since the first picks the winner."""
    return [
        Objective(metric, direction)
        for direction, named in content.items()
        if direction in ("maximize", "minimize")
        for metric in ([named] if isinstance(named, str) else named)
    ]


def losses(objectives: Sequence[Objective], metrics: Mapping[str, float]) -> tuple[float, ...]:
    """Sorting by these puts a point of the Pareto front first."""
    return tuple(objective.loss(metrics) for objective in objectives)


def pareto_front(points: Sequence[tuple[float, ...]]) -> list[int]:
    """Indices of the points that no other is at least as good as in every loss and better in one."""
    front: list[int] = []
    for index in sorted(range(len(points)), key=points.__getitem__):
        point, rivals = points[index], (points[kept] for kept in front)
        if not any(rival != point and all(a <= b for a, b in zip(rival, point, strict=True)) for rival in rivals):
            front.append(index)
    return front
