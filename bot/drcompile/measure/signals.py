"""Making sure that clean-up runs, whichever signal ends the program."""

import contextlib
import signal
import threading
from collections.abc import Iterator

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")
_STOP_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


def treat_signals_as_interrupts() -> None:
    """Make a cancelled job or a closed terminal raise KeyboardInterrupt, as Ctrl-C does."""
    for number in _STOP_SIGNALS[1:]:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Delay signals until the block ends, so that a second Ctrl-C cannot stop a clean-up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
