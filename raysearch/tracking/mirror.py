"""A background thread that keeps MLflow up with the study, and never holds up a trial."""

import threading
import time
from itertools import batched
from types import TracebackType

from raysearch.console import say
from raysearch.errors import Stopped
from raysearch.search.record import Record
from raysearch.search.study import Study

PASS_SECONDS = 1.0
QUICK_SECONDS = 5  # a trial that is quicker than this is written once, not at each report
TRIALS_PER_WRITE = 32
PATIENCE_SECONDS = 20  # at the end, for a store that is failing
PATIENCE_WHEN_STOPPED_SECONDS = 2


class Mirror:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._changed: dict[int, Record] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._problem: str | None = None
        self._abandoned = False

    def __enter__(self) -> Mirror:
        return self

    def start(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def notice(self, record: Record) -> None:
        if record.stage == "search":  # finals appear on the parent run
            self._changed[record.number] = record

    def __exit__(self, _kind: object, error: BaseException | None, _trace: TracebackType | None) -> None:
        self._closing.set()
        self.start()
        closed = time.monotonic()
        while self._thread.is_alive():
            waited = time.monotonic() - closed
            is_hurried = isinstance(error, Stopped) and waited > PATIENCE_WHEN_STOPPED_SECONDS
            if is_hurried or (self._problem and waited > PATIENCE_SECONDS):
                self._abandoned = True
                say(f"MLflow is behind ({self._problem or 'still writing'}). The same command catches it up.")
                return
            self._thread.join(0.1)

    def _work(self) -> None:
        from raysearch.tracking.runs import Runs

        runs = None
        while not self._abandoned:
            last_pass = self._closing.is_set()
            try:
                if runs is None:  # after a failure too, since the call that failed may have taken effect
                    self._changed.clear()
                    runs = Runs(self._study)
                    for record in runs.behind():
                        self._changed.setdefault(record.number, record)
                due = [number for number, record in self._changed.copy().items() if last_pass or _is_due(record)]
                for numbers in batched(due, TRIALS_PER_WRITE, strict=False):
                    runs.write_trials([self._changed.pop(number) for number in numbers])
                    self._problem = None
                if last_pass:
                    return runs.close()
            except Exception as error:
                problem = f"{error!s:.300}".partition("\n")[0] or repr(error)
                if self._problem is None and not last_pass:
                    say(f"MLflow is not answering; the search goes on, and MLflow will catch up. {problem}")
                runs, self._problem = None, problem
                time.sleep(PASS_SECONDS)
            self._closing.wait(PASS_SECONDS)


def _is_due(record: Record) -> bool:
    return record.ended is not None or time.time() - record.started > QUICK_SECONDS
