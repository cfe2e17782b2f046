import errno
import filecmp
import json
import mmap
import os
import platform
import re
import shutil
import subprocess
import sys

import pytest

from drcompile.errors import UserError
from drcompile.measure.counter.choose import (
    HARDWARE,
    Counter,
    choose_counter,
    self_test,
    valgrind_counter,
)
from drcompile.measure.counter.valgrind import TOOL, build_tool, find_valgrind
from drcompile.worker.errors import UnsupportedEnvironment
from drcompile.worker.sampling.counter import open_counter, why_refused

PAGE_FAULTS = [1, 2]

# Callgrind writes a part each time getppid is entered, so its second part is the same region.
REGION = """
import ast, ctypes, gc, os, sys, textwrap
read = ctypes.PyDLL(sys.argv[1]).drcompile_count
read.restype = ctypes.c_uint64
source = open(textwrap.__file__).read()
gc.disable()
os.getppid()
before = read()
for _ in range(3):
    compile(ast.unparse(ast.parse(source)), "x", "exec")
after = read()
os.getppid()
print(after - before)
"""


def test_our_tool_agrees_with_callgrind_on_the_same_region(tmp_path):
    counter = valgrind_counter()
    program = [sys.executable, "-S", "-c", REGION, counter.spec["library"]]
    pinned = {"PYTHONHASHSEED": "1"}
    ours = int(
        subprocess.check_output([*counter.launcher, *program], env=pinned | counter.variables)
    )
    callgrind = [counter.launcher[0], "-q", "--tool=callgrind", "--dump-before=getppid"]
    subprocess.run(
        [*callgrind, f"--callgrind-out-file={tmp_path}/out", *program], env=pinned, check=True
    )
    theirs = int(re.search(r"^totals: (\d+)", (tmp_path / "out.2").read_text(), re.M)[1])
    print(f"ours {ours:,}, Callgrind {theirs:,}")
    assert theirs > 10**7
    assert ours == pytest.approx(theirs, rel=0.005)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has shortcuts")
def test_the_shortcuts_change_no_count(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    counter = valgrind_counter()
    fast, portable = (build_tool(find_valgrind(), shortcuts=on) for on in (True, False))

    def count(folder):
        program = [sys.executable, "-S", "-c", REGION, folder / "client.so"]
        variables = counter.variables | {"PYTHONHASHSEED": "1", "VALGRIND_LIB": str(folder)}
        return int(subprocess.check_output([*counter.launcher, *program], env=variables))

    binary = f"{TOOL}-amd64-linux"
    assert not filecmp.cmp(fast / binary, portable / binary, shallow=False)
    assert count(fast) == count(portable) > 10**7


def test_the_tool_is_built_once_and_counts_a_known_loop(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = self_test(valgrind_counter())
    assert result.counted == pytest.approx(result.expected, abs=2000)
    (built,) = (tmp_path / "drcompile").iterdir()
    valgrind = find_valgrind()
    monkeypatch.setenv("PATH", "")  # No compiler is left.
    assert build_tool(valgrind) == built


def test_a_counter_that_reads_zero_is_refused():
    outside_valgrind = Counter("idle", valgrind_counter().spec)
    with pytest.raises(UserError, match="it read 0 for a loop of 10,000,000"):
        self_test(outside_valgrind)


def test_valgrind_takes_over_from_hardware_that_reads_zero(monkeypatch):
    monkeypatch.delenv("DRCOMPILE_COUNTER", raising=False)
    choice = choose_counter(Counter("hardware", valgrind_counter().spec))
    assert choice.counter.name.startswith("Valgrind")
    assert "it read 0" in choice.why_not_hardware


def test_hardware_is_chosen_when_it_really_counts(monkeypatch):
    monkeypatch.delenv("DRCOMPILE_COUNTER", raising=False)
    ours = valgrind_counter()
    counting = Counter("hardware", ours.spec, ours.launcher, ours.variables)
    assert choose_counter(counting).counter is counting


def test_the_system_call_path_reads_a_software_event():
    try:
        read = open_counter(HARDWARE.spec | {"event": PAGE_FAULTS})
    except UnsupportedEnvironment:
        pytest.skip("perf_event_open is not allowed here")
    with mmap.mmap(-1, 100 * mmap.PAGESIZE) as memory:
        first = read()
        memory[:: mmap.PAGESIZE] = b"." * 100
        assert 0 <= first < read() < 2**62


def test_an_event_that_the_kernel_refuses_is_an_error():
    with pytest.raises(UserError, match="perf_event_open failed"):
        self_test(Counter("hardware", HARDWARE.spec | {"event": [0, 9999]}))


@pytest.mark.parametrize(("present", "package"), [([], "valgrind"), (["valgrind"], "gcc")])
def test_a_missing_package_is_named(present, package, tmp_path, monkeypatch):
    for name in present:
        os.symlink(shutil.which(name), tmp_path / name)
    for name, value in {"PATH": tmp_path, "XDG_CACHE_HOME": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.delenv("DRCOMPILE_VALGRIND", raising=False)
    monkeypatch.setenv("DRCOMPILE_COUNTER", "valgrind")
    with pytest.raises(UserError, match=f"apt-get install {package}"):
        choose_counter()


def test_a_shim_is_resolved_to_the_real_interpreter(make_repo, tmp_path):
    shim = tmp_path / "python-shim"
    shim.write_text(f'#!/bin/sh\nexec {json.dumps(sys.executable)} "$@"\n')
    shim.chmod(0o755)
    result = make_repo().run("run", "--samples", "1", env={"DRCOMPILE_PYTHON": str(shim)})
    assert result.status == 0, result.err
    assert re.search(r"area +\d+\.\d+ M", result.out)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
def test_a_counter_that_works_on_only_some_cores_is_not_chosen(monkeypatch):
    monkeypatch.delenv("DRCOMPILE_COUNTER", raising=False)
    one_core = HARDWARE.spec | {"event": [*PAGE_FAULTS, min(os.sched_getaffinity(0))]}
    choice = choose_counter(Counter("hardware", one_core))
    if "perf_event_open failed" in choice.why_not_hardware:
        pytest.skip("perf_event_open is not allowed here")
    assert choice.counter.name.startswith("Valgrind")
    assert "ran only part of the time" in choice.why_not_hardware


def test_a_permission_error_names_the_kernel_setting():
    assert "kernel.perf_event_paranoid is 4" in why_refused(errno.EACCES, 4)
    assert "paranoid" not in why_refused(errno.ENOENT, 4) + why_refused(errno.EACCES, 2)
