"""A running search on standard error: a table of its best trials, or a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.text import Text

from raysearch.console import LOG_EVERY_SECONDS, console, duration, printable, say
from raysearch.search.coordinator import Coordinator
from raysearch.tables import counts, describe, failures, trial_table

REDRAW_SECONDS = 0.5
BEST_SHOWN = 5
CAUSES_SHOWN = 3


@contextmanager
def watching(coordinator: Coordinator) -> Iterator[Callable[[], None]]:
    """Yields a function to call often."""
    agenda, spec = coordinator.agenda, coordinator.spec
    metrics = [objective.metric for objective in spec.objectives]
    started, done_before = time.monotonic(), len(agenda.finished)
    shown, shown_stage, causes = started - LOG_EVERY_SECONDS, "", set(failures(agenda.finished))

    def status() -> str:
        if coordinator.stage == "finals":
            return f"Finals: {sum(run.state != 'running' for run in coordinator.finals)}/{len(coordinator.finals)} runs"
        if coordinator.stage == "test":
            return "Testing the winner"
        under_way = sum(coordinator.fraction_done.values())
        done, left = len(agenda.finished) - done_before + under_way, agenda.remaining + len(coordinator.study.running)
        expected = f"; about {duration((time.monotonic() - started) / done * (left - under_way))} left" if done else ""
        states = counts(record.state for record in [*agenda.finished, *coordinator.study.running.values()])
        return f"Trials: {len(agenda.finished)}/{len(agenda.finished) + left} ({states}){expected}"

    def refresh() -> None:
        nonlocal shown, shown_stage
        due = time.monotonic() - shown > (REDRAW_SECONDS if console.is_terminal else LOG_EVERY_SECONDS)
        if coordinator.stage == "done" or not (due or coordinator.stage != shown_stage):
            return
        shown, shown_stage = time.monotonic(), coordinator.stage
        for cause, failed in failures(agenda.finished).items():
            if cause not in causes and len(causes) < CAUSES_SHOWN:
                causes.add(cause)
                say(f"Trial {failed[0].number} failed: {failed[0].reason}")
        best = coordinator.best(BEST_SHOWN) or [r for r in coordinator.study.running.values() if r.metrics][:BEST_SHOWN]
        if console.is_terminal:
            live.update(Group(Text(printable(status())), trial_table(best, metrics, spec.space.searched)), refresh=True)
        else:
            scores = {name: best[0].metrics.get(name) for name in metrics} if best else {}
            say(status() + (f"; trial {best[0].number} has {describe(scores)}" if best else ""))

    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield refresh
