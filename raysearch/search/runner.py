"""Runs a cohort in this process and tells what happens. It knows nothing of Ray or the study."""

import copy
import gc
import os
import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import ValidationError

from raysearch.errors import InputError, RaysearchError
from raysearch.intervals import summarise
from raysearch.loading import load_trainable, users_traceback
from raysearch.search.cohort import Aborted, Cohort, Ended, Event, Member, Progressed, Reported, Tested
from raysearch.spec.document import nearest
from raysearch.spec.domains import rule_of
from raysearch.trainable import Trainable
from raysearch.trial import Point, Trial, first_non_finite

DATA_VARIANTS_HELD = 2
PROGRESS_SECONDS = 2
OUT_OF_MEMORY = "out of memory: lower the batch size or the model's size, or run fewer workers (resources.workers)"


class Runner:
    """Lives as long as its worker, so that the trainable and its data are loaded once."""

    def __init__(self, debug: bool = False) -> None:
        self.debug = debug  # lets exceptions through
        self._trainable: Trainable | None = None
        self._loaded: dict[str, Any] = {}

    def run(self, cohort: Cohort, emit: Callable[[Event], None]) -> None:
        try:
            self._trainable = self._trainable or load_trainable(cohort.trainable, cohort.code_folder)
            _Run(self._trainable, cohort, emit, self.debug).all(lambda member: self._load(cohort, member))
        except RaysearchError as error:
            emit(Aborted(error))
        except Exception as error:
            if self.debug:
                raise
            emit(Aborted(RaysearchError(f"the trainable failed outside any trial:\n{users_traceback(error)}")))

    def _load(self, cohort: Cohort, member: Member) -> Any:
        assert self._trainable is not None
        if member.data not in self._loaded:
            if len(self._loaded) >= DATA_VARIANTS_HELD:
                del self._loaded[next(iter(self._loaded))]
            data = self._trainable.Data.model_validate_json(member.data)
            self._loaded[member.data] = self._trainable.load(data, cohort.prepared[member.data], cohort.cache)
        return self._loaded[member.data]


@dataclass(eq=False)
class _Open:
    member: Member
    trial: Trial
    seconds: float = 0


@dataclass
class _Run:
    trainable: Trainable
    cohort: Cohort
    emit: Callable[[Event], None]
    debug: bool
    _open: list[_Open] = field(default_factory=list)
    _clock: float = 0

    def all(self, load: Callable[[Member], Any]) -> None:
        if self.cohort.test_files is not None:
            return self._test(load(self.cohort.members[0]), self.cohort.members[0])
        groups: dict[tuple[str, Hashable], list[Member]] = defaultdict(list)
        for member in self.cohort.members:
            try:
                key = self.trainable.fuse_key(self.trainable.Params(**member.params))
            except ValidationError as error:
                self.emit(
                    Ended(member.key, "failed", {}, f"these params do not go together: {rule_of(error.errors()[0])}")
                )
            else:
                groups[member.data, member.key if key is None else key].append(member)
        for _, members in sorted(groups.items(), key=lambda group: group[0][0]):
            self._train(load(members[0]), members)

    def _train(self, loaded: Any, members: list[Member]) -> None:
        trials = [self._trial(member) for member in members]
        self._open = [_Open(member, trial) for member, trial in zip(members, trials, strict=True)]
        rungs, self._clock = copy.deepcopy(self.cohort.rungs), time.perf_counter()
        _seed_libraries(members[0].seed)
        try:
            if len(trials) == 1:
                self.trainable.train(loaded, trials[0])
            else:
                self.trainable.train_fused(loaded, trials)
        except RaysearchError:
            raise
        except (Exception, SystemExit) as error:
            if self.debug:
                raise
            if len(trials) == 1:
                trials[0].fail(_reason(error))
        else:
            return self._end(self._open)
        gc.collect()
        self._end([each for each in self._open if each.trial.state != "running"])
        self.cohort.rungs = rungs
        for each in list(self._open):  # only running each alone tells whose fault it was
            self._train(loaded, [each.member])

    def _end(self, ended: list[_Open]) -> None:
        now = time.perf_counter()
        for each in self._open:
            each.seconds += (now - self._clock) / len(self._open)
        self._clock, self._open = now, [each for each in self._open if each not in ended]
        for each, trial in ((each, each.trial) for each in ended):
            self._judge(trial)
            self.emit(Ended(each.member.key, trial.state, trial.metrics, trial.reason, trial.files, each.seconds))

    def _trial(self, member: Member) -> Trial:
        def on_report(trial: Trial, point: Point) -> None:
            rungs = self.cohort.rungs
            # Fused trials that are over are recorded now, not when the slowest is.
            self._end([each for each in self._open if each.trial.state != "running" and each.trial is not trial])
            self.emit(Reported(member.key, len(trial.curve), point))
            if name := first_non_finite(point.metrics, self.cohort.objectives + ([rungs.rule.metric] if rungs else [])):
                trial.fail(f"{name} is {point.metrics[name]} at step {point.step}")
            elif rungs:
                rungs.note(len(trial.curve), point)

        def is_behind(trial: Trial) -> bool:
            return self.cohort.rungs is not None and self.cohort.rungs.is_behind(trial.curve)

        told = time.monotonic()

        def on_progress(fraction_done: float) -> None:
            nonlocal told
            if time.monotonic() - told > PROGRESS_SECONDS:
                told = time.monotonic()
                self.emit(Progressed(member.key, fraction_done))

        params = self.trainable.Params(**member.params)
        return Trial(params, member.seed, member.folder, on_report, is_behind, on_progress)

    def _judge(self, trial: Trial) -> None:
        trial.finish(trial.metrics)
        if trial.state != "complete":
            return
        rule = self.cohort.rungs and self.cohort.rungs.rule.metric
        reported = trial.metrics.keys() | {name for point in trial.curve for name in point.metrics}
        missing = [name for name in self.cohort.objectives if name not in trial.metrics]
        for name in missing + ([rule] if rule and rule not in reported else []):
            if self.cohort.names_are_proven:
                return trial.fail(f"it ended without reporting {name}")
            raise InputError(
                f"the search needs the metric {name}, which the trainable did not report{nearest(name, reported)}"
            )
        if bad := first_non_finite(trial.metrics, self.cohort.objectives):
            trial.fail(f"{bad} is {trial.metrics[bad]}")

    def _test(self, loaded: Any, member: Member) -> None:
        files = member.folder.read_all(self.cohort.test_files or [])
        _seed_libraries(member.seed)
        scores = self.trainable.test(loaded, self.trainable.Params(**member.params), files)
        for name, content in scores.artifacts.items() if scores else ():
            (member.folder / "test" / name).write(content)
        self.emit(Tested(summarise(scores) if scores else None))


def _reason(error: BaseException) -> str:
    is_memory = isinstance(error, MemoryError) or "out of memory" in str(error) or "allocate memory" in str(error)
    return OUT_OF_MEMORY if is_memory else users_traceback(error)


def _seed_libraries(seed: int) -> None:
    """So that a trial which draws from the global generators is repeatable, whichever worker it lands on."""
    os.environ["RAYSEARCH_SEED"] = str(seed)
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
