"""Hands out cohorts and records what comes back, through trials, finals and the test. It knows nothing of Ray."""

import copy
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from statistics import fmean

from raysearch.errors import RaysearchError
from raysearch.search.agenda import Agenda
from raysearch.search.cohort import Aborted, Cohort, Ended, Event, Member, Progressed, Reported, Tested
from raysearch.search.finals import Finalist, finalists, missing_runs, ranked
from raysearch.search.record import Key, Record
from raysearch.search.study import Study
from raysearch.spec.spec import Spec
from raysearch.trainable import Prepared, Trainable
from raysearch.trial import CHECKPOINT

COHORT_SECONDS = 1.0  # quick trials travel together until dispatch is a small part of their time
LARGEST_COHORT = 32
MOST_DEATHS = 3  # a lost node kills innocent trials too


class Coordinator:
    def __init__(self, spec: Spec, study: Study, agenda: Agenda, on_change: Callable[[Record], None]) -> None:
        self.spec, self.study, self.agenda, self.on_change = spec, study, agenda, on_change
        self.prepared: dict[str, Prepared] = {}
        self.code_folder = spec.document.code_folder  # as workers find it
        self.stage = "search"
        self.error: Exception | None = None
        self.fraction_done: dict[Key, float] = {}
        self.finals = list(study.records("finals"))
        self._waiting = deque(agenda.interrupted + [run for run in self.finals if run.state == "running"])
        self._out: dict[str, Cohort] = {}
        self._deaths: Counter[Key] = Counter()
        self._clock = time.monotonic()
        self._proven = False
        study.running.update({record.key: record for record in self._waiting})

    @property
    def jobs_left(self) -> int:
        """The most that could run side by side from here on."""
        finals = self.spec.file.finals
        finals_left = min(finals.top, self.spec.file.trials) * finals.seeds if self.stage == "search" else 0
        return max(self.agenda.remaining + len(self.study.running), finals_left, 1)

    @property
    def cohorts_out(self) -> int:
        return len(self._out)

    def is_done(self) -> bool:
        """Moves on to the next stage when nothing of this one is left."""
        while self.stage != "done" and not (self._out or self._waiting or self.agenda.remaining):
            self._advance()
        return self.stage == "done"

    def next_cohort(self, name: str, workers: int) -> Cohort | None:
        """None if there is nothing to hand out just now."""
        while not self.is_done():
            if records := self._take(self._cohort_size(workers)):
                self._out[name] = self._cohort(records)
                return self._out[name]
            if self._out:
                break
        return None

    def handle(self, event: Event) -> None:
        if isinstance(event, Aborted):
            self.error = event.error
        elif isinstance(event, Tested):
            self._record_test(event)
        elif isinstance(event, Progressed):
            self.fraction_done[event.key] = event.fraction_done
        elif record := self.study.running.get(event.key):
            if isinstance(event, Reported):
                self._record_point(record, event)
            else:
                self._record_end(record, event)
            self.on_change(record)

    def end_cohort(self, name: str) -> None:
        """Members that are still open have lost their worker."""
        cohort = self._out.pop(name)
        if cohort.test_files is not None and not self._is_tested():
            self._deaths[cohort.members[0].key] += 1
            self._waiting.append(self._winning_run())
            if self._deaths[cohort.members[0].key] >= MOST_DEATHS:
                self.error = self.error or RaysearchError("the worker died each time it tested the winner")
        for key in (member.key for member in cohort.members if member.key in self.study.running and not self.error):
            self._deaths[key] += 1
            if self._deaths[key] < MOST_DEATHS:
                self._waiting.appendleft(self.study.running[key])
            else:
                reason = f"its worker process died {MOST_DEATHS} times: a crash, or out of memory (try a smaller batch)"
                self.handle(Ended(key, "failed", {}, reason))

    def book_time(self, stage: str | None = None) -> None:
        seconds, now = self.study.attributes.get("seconds", {}), time.monotonic()
        stage = stage or self.stage
        self.study.set("seconds", {**seconds, stage: seconds.get(stage, 0) + now - self._clock})
        self._clock = now

    def best(self, count: int) -> list[Record]:
        return ranked(self.agenda.finished, self.spec.objectives)[:count]

    def _finalists(self) -> list[Finalist]:
        runs = self.finals if self.spec.file.finals.seeds else []
        return finalists(self.best(self.spec.file.finals.top), runs, self.spec.objectives)

    def _winning_run(self) -> Record:
        return self._finalists()[0].best_run(self.spec.objectives)

    def _advance(self) -> None:
        self.book_time()
        if self.stage == "search":
            self.stage = "finals" if self.best(1) else "done"
            for run in missing_runs(self.best(self.spec.file.finals.top), self.finals, self.spec.file.finals.seeds):
                self.study.add(run, {})
                self.finals.append(run)
                self._waiting.append(run)
        elif self.stage == "finals":
            self.stage = "test"
            if not self._is_tested():
                self._waiting.append(self._winning_run())
        else:
            run, order = self._winning_run(), [finalist.trial.number for finalist in self._finalists()]
            winner = {"finalists": order, "run": list(run.key), "data": self._member(run).data}
            self.study.set("outcome", {**winner, "because": self.agenda.ended_because})
            self.stage = "done"

    def _is_tested(self) -> bool:
        has_test = type(self.spec.trainable).test is not Trainable.test
        tested = [tuple(test["run"]) for test in self.study.attributes.get("tests", [])]
        return not has_test or self._winning_run().key in tested

    def _record_test(self, event: Tested) -> None:
        test = {"run": list(self._winning_run().key), **(event.summary or {})}
        self.study.set("tests", [*self.study.attributes.get("tests", []), test])

    def _record_point(self, record: Record, event: Reported) -> None:
        record.curve[event.reports - 1 :] = [event.point]
        record.metrics = event.point.metrics
        if self.agenda.rungs and record.stage == "search":
            self.agenda.rungs.note(event.reports, event.point)

    def _record_end(self, record: Record, event: Ended) -> None:
        record.state, record.metrics, record.reason = event.state, event.metrics, event.reason
        record.files, record.seconds = event.files, event.seconds
        self.study.finish(record)
        (self.study.folder_of(record.key) / CHECKPOINT).remove()
        self.fraction_done.pop(record.key, None)
        self._proven |= record.state == "complete"
        if record.stage == "search":
            self.agenda.tell(record)

    def _take(self, size: int) -> list[Record]:
        if self._waiting and self._deaths[self._waiting[0].key]:
            return [self._waiting.popleft()]  # whatever may have killed a worker runs alone
        records: list[Record] = []
        while len(records) < size and (
            record := self._waiting.popleft() if self._waiting else self.agenda.next_trial()
        ):
            records.append(record)
            self.on_change(record)
        return records

    def _cohort_size(self, workers: int) -> int:
        recent = [record.seconds for record in self.agenda.finished[-50:] if record.state != "failed"]
        quick = min(int(COHORT_SECONDS / max(fmean(recent), 1e-6)), LARGEST_COHORT) if recent else 1
        if self.spec.file.sampler == "tpe":  # it learns nothing from trials that are still out
            quick = min(quick, len(self.agenda.finished) // (4 * workers))
        share = math.ceil(
            (len(self._waiting) + self.agenda.remaining) / max(1, workers - len(self._out) + bool(self._out))
        )
        return max(1, min(max(self.spec.trainable.cohort_size, quick), share))

    def _cohort(self, records: list[Record]) -> Cohort:
        members = [self._member(record) for record in records]
        return Cohort(
            trainable=self.spec.file.trainable,
            code_folder=self.code_folder,
            cache=self.study.settings.cache,
            prepared={member.data: self.prepared[member.data] for member in members},
            objectives=[objective.metric for objective in self.spec.objectives],
            members=members,
            rungs=copy.deepcopy(self.agenda.rungs) if all(record.stage == "search" for record in records) else None,
            names_are_proven=self._proven,
            test_files=records[0].files if self.stage == "test" else None,
        )

    def _member(self, record: Record) -> Member:
        data = self.spec.data_of(record.config).model_dump_json()
        return Member(
            record.key, self.spec.params_of(record.config), data, record.seed, self.study.folder_of(record.key)
        )
