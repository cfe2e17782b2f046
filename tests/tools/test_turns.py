"""The speed table's ratios rest on jobs that never run at once, and clocks that know it."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from tools.speed import processes
from tools.speed.turns import Job, take_turns

pytestmark = pytest.mark.skipif(not processes.can_list(), reason="needs Linux's lists of children")

# Writes its letter until both letters have had a few turns.
SCRIBE = """
import itertools, os, sys, time
letter, file = sys.argv[1:]
log = os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
while os.write(log, letter.encode()) and len(list(itertools.groupby(open(file).read()))) < 8:
    time.sleep(0.002)
"""


def scribble(letter, file, _):
    subprocess.run([sys.executable, "-c", SCRIBE, letter, file], start_new_session=True, check=True)


class Noted(Job):
    def __init__(self, letter, file, turns, in_a_row=1):
        super().__init__(partial(scribble, letter, file), 0.1, in_a_row)
        self.letter, self.file, self.turns = letter, file, turns

    def take_turn(self):
        before = len(self.file.read_text())
        more = super().take_turn()
        self.turns.append((self.letter, set(self.file.read_text()[before:])))
        return more


def test_a_grandchild_in_its_own_session_runs_only_in_its_jobs_turns(tmp_path):
    file, turns = tmp_path / "letters", []
    file.touch()
    take_turns(Noted("a", file, turns), Noted("b", file, turns))
    assert all(written <= {letter} for letter, written in turns)
    assert len(list(itertools.groupby(file.read_text()))) >= 8


class Scripted(Job):
    def __init__(self, letter, turns, log, in_a_row=1):
        super().__init__(None, 0, in_a_row)
        self.letter, self.turns, self.log = letter, turns, log

    def take_turn(self):
        self.log.append(self.letter)
        return self.log.count(self.letter) < self.turns


def test_a_job_takes_as_many_turns_in_a_row_as_it_is_given():
    log = []
    take_turns(Scripted("a", 3, log), Scripted("b", 7, log, in_a_row=3))
    assert "".join(log) == "abbbabbbab"


def test_a_clock_runs_in_its_jobs_turns_and_stands_still_between_them(monkeypatch):
    clock = SimpleNamespace(perf_counter=lambda: now)
    monkeypatch.setattr("tools.speed.turns.time", clock)
    job = Job(lambda _: signal.pause(), 0.01)
    try:
        now = 10
        job.take_turn()
        now = 70
        job.take_turn()
        assert job.clock() == 10
        now = 75
        assert job.clock() == 15
    finally:
        job.end()


def test_a_job_that_fails_ends_the_others():
    before = processes.family(os.getpid())
    with pytest.raises(SystemExit, match="without a result"):
        take_turns(Job(lambda _: time.sleep(600), 0.05), Job(lambda _: sys.exit(1), 0.05))
    assert set(processes.family(os.getpid())) <= set(before)


def deaf(file, _):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as child:
        file.with_suffix(".new").write_text(f"/proc/{child.pid}/cmdline")
        file.with_suffix(".new").rename(file)


def fail_after(file, _):
    while not file.exists():
        time.sleep(0.01)
    sys.exit(1)


def test_a_job_that_will_not_end_is_killed_with_its_workers(tmp_path, monkeypatch):
    monkeypatch.setattr("tools.speed.turns._CLEAN_UP_SECONDS", 0.1)
    file = tmp_path / "worker"
    with pytest.raises(SystemExit):
        take_turns(Job(partial(deaf, file), 0.5), Job(partial(fail_after, file), 0.05))
    worker = Path(file.read_text())
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        deadline = time.monotonic() + 300
        while worker.read_text():
            assert time.monotonic() < deadline, "The worker lives on."
            time.sleep(0.01)


def test_memory_that_forks_share_counts_once():
    holder = "import os, sys; held = b'x' * 2**27; os.fork(); os.fork(); print(); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", holder], **pipes) as process:
        assert process.stdout.read(4) == b"\n" * 4
        assert 2**27 < processes.memory(process.pid) < 2**28
