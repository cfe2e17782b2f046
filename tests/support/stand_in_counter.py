"""A cheap and exact stand-in for the counter: it counts the lines and calls that Python runs."""

import atexit
import contextlib
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from drcompile.git.run import merge_base
from drcompile.git.settings_files import settings_at
from drcompile.judge.report import judge
from drcompile.measure import compare, single_tree
from drcompile.measure.counter.choose import Counter, CounterChoice, SelfTestResult
from drcompile.measure.progress import Progress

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
# Enough of torch for a shared fork server, which only benchmarks that import torch get.
TINY_TORCH = {
    "torch/__init__.py": """
import os
IMPORTED_BY = os.getpid()
def anything(*args, **kwargs):
    return anything
ones = compile = manual_seed = anything.sum = anything.backward = anything
""",
    "torch/_dynamo.py": """
from collections import Counter
from types import SimpleNamespace
utils, reset = SimpleNamespace(counters={"stats": Counter()}), dict
""",
}


@functools.cache
def counter():
    """Build the stand-in counter, once."""
    folder = Path(tempfile.mkdtemp(prefix="stand-in-"))
    atexit.register(shutil.rmtree, folder)
    library = str(folder / "events.so")
    command = ["cc", "-O2", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return Counter("Python events", {"kind": "valgrind", "library": library})


@contextlib.contextmanager
def standing_in():
    """Make measurements in this process use the stand-in counter."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (compare, single_tree):
            patch.setattr(
                module, "choose_counter", lambda: CounterChoice(counter(), SelfTestResult(1, 1))
            )
        yield


def compare_natively(repo, target="main", settings_from=None, directory="", **fields):
    """Compare as CI does, but with the stand-in counter. Settings default to the target's."""
    base, tip = merge_base(repo.path, target, "HEAD"), repo.git("rev-parse", target)
    source = settings_from or tip
    settings = settings_at(repo.path, source, directory)
    request = compare.Request(
        repo.path, base, "HEAD", settings, tip, settings_from=source, **fields
    )
    with standing_in():
        return judge(compare.measure_environments(request, Progress()), settings)


def verdicts(report):
    """Each benchmark's verdict, by name."""
    return {row.name: row.verdict for row in report.rows}
