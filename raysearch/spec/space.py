"""The set of configurations that a search may try."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

Config = dict[str, Any]  # params by name, and searched data keys as "data.KEY"
DATA_PREFIX = "data."


def same(a: Any, b: Any) -> bool:
    """Equality as a search file means it: 1 is 1.0, but is not true."""
    return a == b and isinstance(a, bool) == isinstance(b, bool)


@dataclass(frozen=True)
class Choice:
    values: list[Any]

    def __contains__(self, value: Any) -> bool:
        return any(same(value, own) for own in self.values)

    @property
    def size(self) -> float:
        return len(self.values)

    @property
    def examples(self) -> list[Any]:
        return self.values

    def every_value(self) -> Iterator[Any]:
        return iter(self.values)


@dataclass(frozen=True)
class Range:
    min: float
    max: float
    whole: bool
    log: bool = False
    step: float | None = None

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | float) or not self.min <= value <= self.max:
            return False
        steps = (value - self.min) / self._spacing if self._spacing else 0
        return abs(steps - round(steps)) < 1e-8

    @property
    def size(self) -> float:
        return round((self.max - self.min) / self._spacing) + 1 if self._spacing else math.inf

    @property
    def examples(self) -> list[Any]:
        return [self.min, self.max]

    def every_value(self) -> Iterator[Any]:
        return (self._nth(n) for n in range(int(self.size)))

    def snap(self, value: float) -> float:
        """0.30000000000000004 and 0.3 are one point of a stepped range."""
        return self._nth(round((value - self.min) / self._spacing)) if self._spacing else value

    def _nth(self, n: int) -> float:
        value = Decimal(str(self.min)) + n * Decimal(str(self._spacing))
        return int(value) if self.whole else float(value)

    @property
    def _spacing(self) -> float | None:
        return self.step or (1 if self.whole else None)


Domain = Choice | Range


@dataclass(frozen=True)
class Dimension:
    """One domain of one param. A param with a domain per optimiser, say, has several, and the first to apply counts."""

    name: str
    domain: Domain
    when: dict[str, Choice] = field(default_factory=dict)
    label: str = ""  # unique among dimensions

    def applies_to(self, config: Config) -> bool:
        return all(name in config and config[name] in values for name, values in self.when.items())


@dataclass(frozen=True)
class Space:
    dimensions: list[Dimension]  # each after those that it depends on

    def build(self, choose: Callable[[Dimension], Any], pinned: Config | None = None) -> Config:
        config = dict(pinned or {})
        for dimension in self.dimensions:
            if dimension.name not in config and dimension.applies_to(config):
                fixed = dimension.domain.size == 1
                config[dimension.name] = dimension.domain.examples[0] if fixed else choose(dimension)
        return config

    def grid(self, config: Config | None = None, start: int = 0) -> Iterator[Config]:
        config = config or {}
        for index, dimension in enumerate(self.dimensions[start:], start):
            if dimension.name not in config and dimension.applies_to(config):
                for value in dimension.domain.every_value():
                    yield from self.grid({**config, dimension.name: value}, index + 1)
                return
        yield config

    def active(self, config: Config) -> list[Dimension]:
        """The dimension that governs each param of a configuration."""
        governing = {d.name: d for d in reversed(self.dimensions) if d.applies_to(config)}
        return list(governing.values())[::-1]

    @property
    def is_finite(self) -> bool:
        return all(math.isfinite(dimension.domain.size) for dimension in self.dimensions)

    @property
    def searched(self) -> list[str]:
        names = [dimension.name for dimension in self.dimensions]
        varying = (d.name for d in self.dimensions if d.domain.size > 1 or names.count(d.name) > 1)
        return list(dict.fromkeys(varying))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
