"""Live progress, on standard error."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping

import rich.progress
from rich.console import Console, RenderableType
from rich.text import Text

from drcompile.cli.output import print_err
from drcompile.measure.progress import Progress
from drcompile.render import numbers
from drcompile.text import counted, one_line

_MAX_PROVISIONAL = 8


@contextlib.contextmanager
def live_progress() -> Iterator[Progress]:
    """Show progress as a bar on a terminal, and as plain lines in a log."""
    if not sys.stderr.isatty():
        yield _Lines()
        return
    with _Display(
        rich.progress.SpinnerColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(bar_width=16),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.fields[last]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
    ) as display:
        yield _Bar(display)


def _describe(name: str, side: str, count: int | None) -> str:
    return f"{side} {one_line(name, 80)}" + (f" {numbers.count(count)}" if count else "")


def _so_far(name: str, percent: float, pairs: int) -> str:
    return f"  {one_line(name, 80)}: {percent:+z.2f}% so far, from {counted(pairs, 'pair')}"


class _Lines(Progress):
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._lock = threading.Lock()
        self._done = self._samples = 0

    def stage(self, text: str, samples: int = 0) -> None:
        self._done, self._samples = 0, samples
        self._print(text)

    def sampled(self, name: str, side: str, count: int | None) -> None:
        with self._lock:
            self._done += 1
            self._print(f"  {self._done}/{self._samples} {_describe(name, side, count)}")

    def provisional(self, name: str, percent: float, pairs: int) -> None:
        with self._lock:
            self._print(_so_far(name, percent, pairs))

    def _print(self, line: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        print_err(f"[{minutes}:{seconds:02}] {line}")


class _Display(rich.progress.Progress):
    """A progress bar, with the largest changes so far below it."""

    changes: Mapping[str, tuple[float, int]] = {}
    """By benchmark, its change and pairs. It is replaced whole, since another thread draws it."""

    def get_renderables(self) -> Iterable[RenderableType]:
        yield from super().get_renderables()
        largest = sorted(self.changes.items(), key=lambda item: -abs(item[1][0]))
        for name, (percent, pairs) in largest[:_MAX_PROVISIONAL]:
            yield Text(_so_far(name, percent, pairs))


class _Bar(Progress):
    def __init__(self, display: _Display) -> None:
        self._display = display
        self._task = display.add_task("Starting", total=None, last="")

    def stage(self, text: str, samples: int = 0) -> None:
        self._display.remove_task(self._task)
        self._task = self._display.add_task(text, total=samples or None, last="")

    def sampled(self, name: str, side: str, count: int | None) -> None:
        self._display.update(self._task, advance=1, last=_describe(name, side, count))

    def provisional(self, name: str, percent: float, pairs: int) -> None:
        self._display.changes = {**self._display.changes, name: (percent, pairs)}
