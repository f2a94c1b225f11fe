"""Progress and messages, on standard error: redrawn on a terminal, plain lines in a log."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_EVERY_SECONDS = 15
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def redact(text: str) -> str:
    """Hides the password of every address in the text."""
    return re.sub(r"(?i)(password=)[^&\s\"']+", r"\1***", re.sub(r"(://[^:/@\s]*:)[^\s\"]*@", r"\1***@", text))


def printable(text: object) -> str:
    """Users' text, with nothing left in it that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], redact(str(text)))


def say(message: str) -> None:
    console.print(printable(message), soft_wrap=True)


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def progress(label: str, total: int, done: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the count."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    logged = time.monotonic()
    with Progress(*columns, console=console, disable=not console.is_terminal, speed_estimate_period=300) as bar:
        task = bar.add_task(printable(label), total=total, completed=done)

        def advance(count: int) -> None:
            nonlocal logged
            bar.advance(task, count)
            state = bar.tasks[0]
            if not console.is_terminal and (state.finished or time.monotonic() - logged > LOG_EVERY_SECONDS):
                logged = time.monotonic()
                left = f", {duration(state.time_remaining)} left" if state.time_remaining else ""
                say(f"{label}: {state.completed:.0f}/{total}{left}")

        if not console.is_terminal:
            say(f"{label}: {done}/{total}")
        yield advance
