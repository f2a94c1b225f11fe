"""The Tune actor that runs one cohort after another."""

import queue
import threading
import time
from typing import Any

from ray import tune

from raysearch.search.cohort import Cohort, Event
from raysearch.search.runner import Runner

GATHER_SECONDS = 0.2  # Tune spends milliseconds on each result, so events travel in batches


class Worker(tune.Trainable):
    """Training runs in a thread of its own and never waits for the driver; each step collects what it has told."""

    def setup(self, config: dict[str, Any]) -> None:
        self._cohorts: queue.SimpleQueue[Cohort] = queue.SimpleQueue()
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._next: Cohort | None = config["cohort"]
        threading.Thread(target=self._work, daemon=True).start()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._next = new_config["cohort"]
        return True

    def step(self) -> dict[str, Any]:
        if self._next is not None:
            self._cohorts.put(self._next)
            self._next = None
        events: list[Event] = []
        deadline = time.monotonic() + GATHER_SECONDS
        while True:
            try:
                event = self._events.get(timeout=max(0, deadline - time.monotonic()) if events else 5)
            except queue.Empty:
                return {"events": Sealed(events), "done": False}
            if event is None:
                return {"events": Sealed(events), "done": True}
            events.append(event)

    def _work(self) -> None:
        runner = Runner()
        while True:
            cohort = self._cohorts.get()
            try:
                runner.run(cohort, self._events.put)
            finally:
                self._events.put(None)


class Sealed:
    """Keeps Tune from copying, flattening and storing a result's events."""

    def __init__(self, events: list[Event]) -> None:
        self._events = events

    def __deepcopy__(self, _memo: object) -> Sealed:
        return self

    def take(self) -> list[Event]:
        events, self._events = self._events, []
        return events
