"""A count covers the work that users pay for, or the benchmark is refused."""

import platform
import statistics
import subprocess
import sys
from textwrap import dedent

import pytest

from drcompile.measure.counter.choose import HARDWARE, valgrind_counter
from drcompile.measure.counter.compiler_shim import portable_compiler
from drcompile.pytorch_compat.csv_files import read_results
from drcompile.worker.sampling.lazy_results import lazy_kind
from tests.support.projects import prepared
from tests.support.repos import SETTINGS, benchmark, library, settings
from tests.support.stand_in_counter import compare_natively, verdicts

VALGRIND = {"DRCOMPILE_COUNTER": "valgrind"}


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("map(str, [])", "map"),
        ("filter(None, [])", "filter"),
        ("zip([], [])", "zip"),
        ("__import__('itertools').starmap(pow, [])", "starmap"),
        ("[(x for x in []), map(str, [])]", "generator"),
        ("{'rows': enumerate([])}", "enumerate"),
        ("3, map(str, [1])", "map"),
        ("[3, map(str, [])]", None),
        ("type('Series', (dict,), {'values': [1]})(a=1)", None),
        ("[]", None),
        ("iter([1])", None),
        ("__import__('io').StringIO()", None),
    ],
)
def test_which_results_are_lazy(source, kind):
    assert lazy_kind(eval(source)) == kind


LAZY = benchmark("lambda: map(lambda _: shapes.work(), range(3))", name="lazy")


def test_a_lazy_benchmark_is_an_error_even_beside_one_that_works(make_repo):
    report = compare_natively(make_repo({"benchmarks/lazy.py": LAZY}))
    assert (report.outcome, verdicts(report)["area"]) == ("error", "unaffected")
    assert "Cannot count lazy. The counted function returned a map" in report.error


@pytest.mark.parametrize(
    ("on_main", "change"),
    [
        ({}, {"benchmarks/lazy.py": benchmark(name="lazy")}),
        ({"pyproject.toml": f"{SETTINGS}benchmarks.lazy.unstable = true"}, {}),
    ],
    ids=["the fix", "unstable"],
)
def test_a_lazy_benchmark_does_not_block_once_fixed_or_unstable(make_repo, on_main, change):
    repo = make_repo({"benchmarks/lazy.py": LAZY} | on_main)
    repo.branch(change)
    assert compare_natively(repo).outcome == "pass"


IMPORTS = "import argparse, dataclasses, json, random, socket, subprocess, tempfile, typing"


def test_a_cold_import_pays_for_modules_that_the_worker_uses_too(make_repo, tmp_path):
    cold = benchmark("lambda: __import__('shapes')", "", options="warmup=False")
    repo = make_repo({"benchmarks/plain.py": cold, "shapes.py": IMPORTS})
    repo.run("run", "--samples", "1", "--csv", tmp_path / "counts.csv", env=VALGRIND)
    (counted,) = read_results((tmp_path / "counts.csv").read_bytes(), "counts.csv").values()

    def whole_process(code):
        command = ["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null", sys.executable]
        done = subprocess.run([*command, "-c", f"import gc, os; gc.disable()\n{code}\nos._exit(0)"],
                              capture_output=True, text=True)  # fmt: skip
        return int(done.stderr.rpartition("refs:")[2].replace(",", ""))

    assert counted == pytest.approx(whole_process(IMPORTS) - whole_process(""), rel=0.15)


def test_a_cold_benchmark_is_still_seeded_and_watched(make_repo):
    source = """
        def work():
            import random, subprocess, threading
            assert random.random() == 0.8444218515250481
            threading.Thread(name="helper").start()
            subprocess.run(["true"]), subprocess.run(["true"])
    """
    repo = make_repo({"benchmarks/plain.py": benchmark(options="warmup=False")})
    repo.branch({"shapes.py": source})
    (row,) = compare_natively(repo).rows
    assert [(stat.kind, stat.head) for stat in row.work] == [("child_processes", 2)]


BASE_CLASS = """
    import shapes
    class BenchmarkBase:
        def enable_instruction_count(self):
            return self
        def collect_all(self):
            self._prepare_once()
            shapes.PINNED = True
            for _ in range(2):
                self._prepare()
                {before}
                self._work()
                {after}
            shapes.PINNED = False
            return self
"""
SCRIPT = """
    import shapes
    from benchmark_base import BenchmarkBase
    class Area(BenchmarkBase):
        def name(self):
            return "area"
        def _prepare_once(self):
            assert not hasattr(self, "ready")
            self.ready = True
        def _prepare(self):
            pass
        def _work(self):
            assert shapes.PINNED
            shapes.work()
    Area().enable_instruction_count().collect_all()
"""


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_script_runs_in_the_loop_of_its_base_class(make_repo, when):
    def cached(turns):
        return f"import functools\n@functools.cache\n{library(turns)}"

    steps = {"before": "pass", "after": "pass", when: "shapes.work.cache_clear()"}
    files = {"perf/benchmark_base.py": BASE_CLASS.format(**steps), "perf/area.py": SCRIPT}
    repo = make_repo(files | {"pyproject.toml": settings("perf"), "shapes.py": cached(1000)})
    repo.branch({"shapes.py": cached(2000)})
    assert verdicts(compare_natively(repo)) == {"area": "regression"}
    assert repo.run("run", "--no-count").status == 0


@pytest.mark.long
def test_code_that_allocates_counts_the_same_in_every_layout(make_repo):
    source = """
        def work():
            seen, text = {}, ""
            for i in range(4000):
                key = ("%s-%d" % ("row", i * 7919 % 1009)).upper().replace("-", "_")
                seen[key] = seen.get(key, 0) + 1
                text += key.ljust(i % 700)
    """
    result = make_repo({"shapes.py": source}).run("run", "--samples=6", "--verbose", env=VALGRIND)
    counts = [int(line.split()[-1]) for line in result.out.splitlines() if "iteration" in line]
    assert len(counts) == 6
    # The median, since a collision in the type cache can strike any one process.
    middle = statistics.median(counts)
    assert statistics.median(abs(count / middle - 1) for count in counts) < 0.0005


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the instruction is one of x86's")
@pytest.mark.long
def test_an_instruction_that_valgrind_lacks_is_an_error_that_names_the_cause(make_repo):
    source = """
        import ctypes, mmap
        def work():
            page = mmap.mmap(-1, 4096, prot=7)
            page.write(bytes.fromhex("62f17c4857c0 c3"))  # vxorps on a 512-bit register
            ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
    """
    files = {
        "kernel.py": source,
        "benchmarks/kernel_speed.py": benchmark("kernel.work", "import kernel", "wide"),
    }
    result = make_repo(files).compare("--all", env=VALGRIND)
    assert (result.status, result.verdicts["area"]) == (2, "unchanged")
    assert "Valgrind lacks an instruction" in result.report["error"]


def test_under_valgrind_the_compiler_never_gets_march_native(make_repo, tmp_path):
    compiler = tmp_path / "clang++"
    compiler.write_text(dedent("""\
        #!/bin/sh
        printf '%s\\n' "$@"
    """))  # fmt: skip
    compiler.chmod(0o755)
    counter = valgrind_counter()
    with prepared(make_repo({"pyproject.toml": f'{SETTINGS}env.CXX = "{compiler}"'})) as (side, *_):
        shim = portable_compiler(side, counter)["CXX"]
        printed = subprocess.check_output([shim, "a b.cpp", "-march=native", "-O3"], text=True)
        assert portable_compiler(side, HARDWARE) == {}
    assert shim.endswith("/clang++")
    assert printed.splitlines() == ["a b.cpp", f"-march={counter.march}", "-O3"]
