"""Turns Ctrl-C and SIGTERM into `Stopped`. Nothing depends on it: a SIGKILL loses no more."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from raysearch.errors import Stopped

SIGNALS = (signal.SIGINT, signal.SIGTERM)
_received: list[int] = []


@contextmanager
def keeping_handlers() -> Iterator[None]:
    """Undoes whatever the block does to the handlers; `ray.init` installs its own."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in SIGNALS if in_main_thread}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    def stop(number: int, _frame: object) -> None:
        _received.append(number)
        raise Stopped(number)

    with keeping_handlers():
        for number in SIGNALS if threading.current_thread() is threading.main_thread() else ():
            signal.signal(number, stop)
        try:
            yield
        except BaseException:
            raise_if_stopped()  # libraries wrap the exception in their own
            raise
        finally:
            _received.clear()


def raise_if_stopped() -> None:
    """For long loops: Python drops an exception that a handler raises inside a finalizer."""
    if _received:
        raise Stopped(_received[0]) from None
