"""Cleaning up, whatever signal ends the run."""

import contextlib
import signal
import threading
from collections.abc import Iterator

_ENDING = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


def treat_signals_as_interrupts() -> None:
    """A cancelled job or a closed terminal then unwinds as Ctrl-C does."""
    for number in _ENDING[1:]:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back a second Ctrl-C, which would stop the clean-up half-way."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    before = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in _ENDING}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
