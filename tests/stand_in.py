"""A cheap and exact stand-in for the counter: it counts the lines and calls that Python runs."""

import atexit
import contextlib
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from drcompile.config import parse_settings
from drcompile.judge.report import judge
from drcompile.measure import comparison, single
from drcompile.measure.counters import Choice, Counter, Proof
from drcompile.measure.git import merge_base

# It is read as the Valgrind tool is. It has no `drcompile_wake`, so it gives no profiles.
SOURCE = """
typedef int Hook(void *, void *, int, void *);
void PyEval_SetTrace(Hook *, void *), PyEval_SetProfile(Hook *, void *);

static unsigned long long events;
static int count(void *self, void *frame, int kind, void *argument) { return !++events; }

unsigned long long drcompile_count(void) {
  if (!events++) {
    PyEval_SetTrace(count, 0);
    PyEval_SetProfile(count, 0);
  }
  return 100 * events;
}
"""


@functools.cache
def counter():
    folder = Path(tempfile.mkdtemp(prefix="stand-in-"))
    atexit.register(shutil.rmtree, folder)
    library = str(folder / "events.so")
    command = ["cc", "-O2", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return Counter("Python events", {"kind": "valgrind", "library": library})


@contextlib.contextmanager
def standing_in():
    with pytest.MonkeyPatch.context() as patch:
        for module in (comparison, single):
            patch.setattr(module, "choose_counter", lambda: Choice(counter(), Proof(1, 1)))
        yield


def compare_natively(repo, target="main", **fields):
    """As CI compares, with the target branch's settings, and ten times as fast."""
    settings = parse_settings(repo.git("show", f"{target}:pyproject.toml").encode())
    base, tip = merge_base(repo.path, target, "HEAD"), repo.git("rev-parse", target)
    with standing_in():
        request = comparison.Request(
            repo.path, base, "HEAD", settings, tip, settings_from=tip, **fields
        )
        return judge([comparison.measure(request)], settings)
