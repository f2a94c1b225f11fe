"""A background thread that keeps MLflow up with the study, and never holds up a trial."""

import threading
import time
from types import TracebackType

from raysearch.console import say
from raysearch.errors import Stopped
from raysearch.search.record import Key
from raysearch.search.study import Study

PASS_SECONDS = 1.0  # a trial that is quicker than this is written once, not at each report
PATIENCE_SECONDS = 20  # at the end, for a store that is failing
PATIENCE_WHEN_STOPPED_SECONDS = 2


class Mirror:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._changed: dict[Key, None] = {}  # an ordered set
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._problem: str | None = None
        self._abandoned = False

    def __enter__(self) -> "Mirror":
        return self

    def start(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def notice(self, key: Key) -> None:
        if key[0] == "search":  # finals appear on the parent run
            self._changed[key] = None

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
                    runs = Runs(self._study)
                    self._changed.update(dict.fromkeys(runs.behind()))
                for key in list(self._changed):
                    del self._changed[key]
                    runs.write_trial(self._study.record(key))
                    self._problem = None
                if last_pass:
                    return runs.close()
            except Exception as error:
                if self._problem is None and not last_pass:
                    say(f"MLflow is not answering; the search goes on, and MLflow will catch up. {error!s:.300}")
                runs, self._problem = None, f"{error!s:.300}"
                time.sleep(PASS_SECONDS)
            self._closing.wait(PASS_SECONDS)
