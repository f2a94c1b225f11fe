"""Chooses the next configuration, and never one that the search has had."""

import itertools
import json
import math
import warnings
from collections.abc import Iterator
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState
from pydantic import ValidationError

from raysearch.identity import digest, seed_from
from raysearch.objectives import losses
from raysearch.search.record import Record
from raysearch.search.rows import Params
from raysearch.spec.space import Choice, Config, Dimension, Domain
from raysearch.spec.spec import Spec

# TPE's cost per proposal grows with its history, so it sees the best trials, the latest, and a sample of the rest.
BEST_KEPT, LATEST_KEPT, OTHERS_KEPT, TRIM_ABOVE = 20, 80, 100, 300
SAMPLER_DRAWS, RANDOM_DRAWS = 3, 50


class Proposer:
    """Asks an in-memory copy of the study, since a sampler on the database would reread it for every param."""

    def __init__(self, spec: Spec, history: list[Record]) -> None:
        self.spec = spec
        self._seen = {self.identity(record.config) for record in history}
        seed = seed_from(spec.file.seed, len(history))  # a resumed search must not replay its first draws
        self._random = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        self._sampler = self._random.sampler
        if spec.file.sampler == "tpe":
            with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
                self._sampler = optuna.samplers.TPESampler(
                    seed=seed + 1, multivariate=True, group=True, constant_liar=True
                )
        self._grid: Iterator[Config] = spec.space.grid() if spec.space.is_finite else iter(())
        self._open: dict[str, tuple[Config, int]] = {}  # by identity, with its number in the copy
        self._finished = [self._frozen(record) for record in history if record.state != "running"]
        self._rebuild()

    def identity(self, config: Config) -> str:
        """Configurations that differ only in spelling out a default, or in 1 against 1.0, are one."""
        try:
            params = self.spec.trainable.Params(**self.spec.params_of(config)).model_dump(mode="json")
        except ValidationError:
            params = config
        whole = {name: int(v) if isinstance(v, float) and v.is_integer() else v for name, v in params.items()}
        return digest(whole, self.spec.data_of(config).model_dump(mode="json"))

    def complete(self, point: Config) -> Config | None:
        """A given point, with what it leaves open drawn at random."""
        config = self._draw_at_random(point)
        return config if self._claim(config) else None

    def propose(self) -> Config | None:
        """None once every configuration has been tried."""
        draws = self.spec.file.sampler != "grid"
        for _ in range(SAMPLER_DRAWS if self.spec.file.sampler == "tpe" else 0):
            trial = self._copy.ask()
            config = self.spec.space.build(lambda dimension, trial=trial: _suggest(trial, dimension))  # type: ignore[misc]
            if self._claim(config, trial.number):
                return config
            self._copy.tell(trial, state=TrialState.FAIL)
        random = (self._draw_at_random({}) for _ in range(RANDOM_DRAWS if draws else 0))
        return next(filter(self._claim, itertools.chain(random, self._grid)), None)

    def tell(self, record: Record) -> None:
        if self.spec.file.sampler != "tpe":
            return
        if asked := self._open.pop(self.identity(record.config), None):
            self._copy.tell(asked[1], state=TrialState.FAIL)  # ends its turn as a running trial; samplers ignore it
        self._finished.append(self._frozen(record))
        self._copy.add_trial(self._finished[-1])
        if len(self._finished) > TRIM_ABOVE:
            self._rebuild()

    def params(self, config: Config) -> Params:
        """The searched values as Optuna stores them. A point may lie outside the space, and then has fewer."""
        inside = (d for d in self.spec.space.active(config) if d.name in config and config[d.name] in d.domain)
        return {d.label: _encode(d.domain, config[d.name]) for d in inside if d.domain.size > 1}

    def _claim(self, config: Config, number: int | None = None) -> bool:
        identity = self.identity(config)
        if identity in self._seen:
            return False
        self._seen.add(identity)
        if number is not None:
            self._open[identity] = config, number
        return True

    def _draw_at_random(self, pinned: Config) -> Config:
        def draw(dimension: Dimension) -> Any:
            distribution = _distribution(dimension.domain)
            value = self._random.sampler.sample_independent(self._random, None, dimension.label, distribution)  # type: ignore[arg-type]
            return _decode(dimension.domain, value)

        return self.spec.space.build(draw, pinned)

    def _rebuild(self) -> None:
        if len(self._finished) > TRIM_ABOVE:
            older = sorted(self._finished[:-LATEST_KEPT], key=lambda trial: trial.values or [math.inf])
            others = older[BEST_KEPT :: math.ceil((len(older) - BEST_KEPT) / OTHERS_KEPT)]
            self._finished = older[:BEST_KEPT] + others + self._finished[-LATEST_KEPT:]
        self._copy = optuna.create_study(directions=["minimize"] * len(self.spec.objectives), sampler=self._sampler)
        self._copy.add_trials(self._finished)
        for number, (identity, (config, _)) in enumerate(self._open.items(), len(self._finished)):
            self._copy.add_trial(self._trial(config, state=TrialState.RUNNING))
            self._open[identity] = config, number

    def _frozen(self, record: Record) -> FrozenTrial:
        if record.state == "complete":
            return self._trial(record.config, values=losses(self.spec.objectives, record.metrics))
        # TPE would ignore a failed trial and try its like again; as one pruned at once, it ranks last.
        rule = self.spec.prune_on
        known = record.state == "pruned" and rule and rule.metric in record.metrics
        reached = {len(record.curve): rule.loss(record.metrics)} if rule and known else {}
        return self._trial(record.config, state=TrialState.PRUNED, intermediate_values=reached)

    def _trial(self, config: Config, **outcome: Any) -> FrozenTrial:
        params = self.params(config)
        values = {label: value for label, (value, _) in params.items()}
        distributions = {label: distribution for label, (_, distribution) in params.items()}
        return optuna.trial.create_trial(params=values, distributions=distributions, **outcome)


def _suggest(trial: optuna.Trial, dimension: Dimension) -> Any:
    return _decode(dimension.domain, trial._suggest(dimension.label, _distribution(dimension.domain)))


def _distribution(domain: Domain) -> BaseDistribution:
    if isinstance(domain, Choice):
        return CategoricalDistribution(_labels(domain))
    if domain.whole:
        return IntDistribution(int(domain.min), int(domain.max), domain.log, int(domain.step or 1))
    return FloatDistribution(domain.min, domain.max, domain.log, domain.step)


def _labels(choice: Choice) -> list[Any]:
    """Optuna stores no lists or mappings, and takes true for 1."""
    kinds = {type(value) for value in choice.values}
    plain = not kinds & {list, dict} and not (bool in kinds and kinds & {int, float})
    return choice.values if plain else [json.dumps(value) for value in choice.values]


def _encode(domain: Domain, value: Any) -> tuple[Any, BaseDistribution]:
    if isinstance(domain, Choice):
        value = _labels(domain)[[value in Choice([own]) for own in domain.values].index(True)]
    return value, _distribution(domain)


def _decode(domain: Domain, value: Any) -> Any:
    return domain.values[_labels(domain).index(value)] if isinstance(domain, Choice) else domain.snap(value)
