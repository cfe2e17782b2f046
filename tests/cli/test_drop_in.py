"""A folder of scripts in the style of PyTorch's, from `suite` to `drcompile check`."""

import re
from textwrap import dedent

import pytest
from typer.testing import CliRunner

from drcompile.cli.app import app
from drcompile.pytorch_compat.csv_files import read_results
from tests.support.repos import Repo, library
from tests.support.stand_in_counter import standing_in

BASE = """
    class BenchmarkBase:
        def __init__(self, category, device):
            self._category, self._device = category, device

        def name(self):
            return self._category

        def device(self):
            return self._device

        def with_iterations(self, number):
            return self

        def enable_instruction_count(self):
            return self

        def enable_compile_time_instruction_count(self):
            return self

        def _prepare_once(self):
            pass

        def _prepare(self):
            pass

        def collect_all(self):
            raise RuntimeError("There is no hardware counter here.")

        def append_results(self, path):
            open(path, "a").write(self.results[0])
"""
PLAIN = """
    import contextlib, os, sys
    from benchmark_base import BenchmarkBase
    import shapes

    class Area(BenchmarkBase):
        def _prepare_once(self):
            assert not hasattr(self, "steps"), "prepared once, twice"
            self.steps = []

        def _prepare(self):
            self.steps.append(sum(range(1_000_000)))

        def _work(self):
            assert os.environ["GROUP"] == "open" and self.steps.pop()
            shapes.work()

    class Once(BenchmarkBase):
        def _work(self):
            import fractions

    @contextlib.contextmanager
    def group():
        os.environ["GROUP"] = "open"
        try:
            yield
        finally:
            del os.environ["GROUP"]

    def main():
        path = sys.argv[1]
        with group():
            Area("area", "cpu").enable_instruction_count().collect_all().append_results(path)
        Once("once", "cpu").with_iterations(1).enable_instruction_count().collect_all()

    if __name__ == "__main__":
        sys.exit(main())
"""
COMPILING = """
    import os, pathlib, sys
    from benchmark_base import BenchmarkBase
    import torch

    class Compile(BenchmarkBase):
        iteration = 0

        def _prepare_once(self):
            self.x = torch.ones(3, device=self.device())

        def _prepare(self):
            torch._dynamo.reset()
            cache = pathlib.Path(os.environ["TORCHINDUCTOR_CACHE_DIR"])
            cache.mkdir(exist_ok=True)
            with open(cache / "uses", "a") as file:
                assert file.tell() == self.iteration, "not the warm-up's cache, and that alone"
                self.iteration += file.write(".")

        def _work(self):
            torch.compile(lambda x: x + 1, backend="eager")(self.x)

    class Call(BenchmarkBase):
        def _prepare_once(self):
            self.model = torch.compile(lambda x: x + 1, backend="eager")
            self.model(torch.ones(3))

        def _work(self):
            with torch.compiler.set_stance("fail_on_recompile"):
                self.model(torch.ones(3))

    if __name__ == "__main__":
        for case in (Compile("add_gpu", "cuda"), Compile("add_cpu", "cpu")):
            case.enable_compile_time_instruction_count().collect_all().append_results(sys.argv[1])
        Call("call", "cpu").enable_instruction_count().collect_all().append_results(sys.argv[1])
"""
DECLARED = """
    import torch
    from drcompile import benchmark

    @benchmark(metric="guard_instruction_count")
    def guards():
        return lambda: torch.compile(torch.nn.Linear(2, 2), backend="eager")(torch.ones(2))

    @benchmark
    def idle():
        return lambda: None
"""


def folder_of(path, **scripts):
    files = {
        f"timing/{name}.py": text for name, text in {"benchmark_base": BASE, **scripts}.items()
    }
    settings = '[tool.drcompile]\nsuite = ["timing"]\n'
    return Repo(path, {"pyproject.toml": settings, "benchmarks/plain.py": None, **files})


def test_scripts_are_counted_logged_and_checked_as_pytorch_does(tmp_path):
    repo, csv = folder_of(tmp_path / "project", plain=PLAIN), tmp_path / "result.csv"
    csv.write_text("stale,instruction_count,1\n")
    result = repo.run("run", "--csv", csv, "--verbose")
    assert result.status == 0, result.out + result.err
    log = re.match(
        r"collecting instruction count for area\n"
        r"instruction count for iteration 0 is (\d+)\n"
        r"instruction count for iteration 1 is (\d+)\n"
        r"collecting instruction count for once\n",
        result.out,
    )
    counts = read_results(csv.read_bytes(), "result.csv")
    area = min(map(int, log.groups()))
    assert csv.read_text().startswith(f"area,instruction_count,{area}\nonce,instruction_count,")
    assert 5e6 < area < 3e7, "_work alone, without the far slower _prepare"
    assert counts["once", "instruction_count"] > 1e6, "one iteration is a cold one"
    assert repo.git("status", "--porcelain") == ""

    expected = tmp_path / "expected.csv"
    expected.write_text(f"area,instruction_count,{area},0.1\n")
    repo.write({"shapes.py": library(30_000)})
    repo.run("run", "--csv", csv, "--samples", "1", "-k", "area")
    checked = repo.run("check", expected, csv, tmp_path / "new.csv")
    assert checked.status == 1
    assert checked.out.startswith("REGRESSION: benchmark ('area', 'instruction_count')")


@pytest.mark.slow
@pytest.mark.long
def test_a_gpu_benchmark_is_skipped_and_the_rest_of_the_folder_runs(tmp_path, monkeypatch):
    repo = folder_of(tmp_path / "project", compiling=COMPILING, declared=DECLARED)
    monkeypatch.chdir(repo.path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    csv = tmp_path / "result.csv"
    with standing_in():
        command = ["run", "--csv", str(csv), "--verbose"]
        done = CliRunner().invoke(app, command, catch_exceptions=False)
    assert list(read_results(csv.read_bytes(), "result.csv")) == [
        ("add_cpu", "compile_time_instruction_count"),
        ("call", "instruction_count"),
        ("guards", "guard_instruction_count"),
    ], done.stdout
    assert "compile time instruction count for iteration 1 is " in done.stdout
    assert re.search(r"add_gpu +skipped", done.stdout)
    assert "It needs a CUDA GPU" in done.stdout
    assert re.search(r"guards +[\d.]+( k)? per call, [\d.]+ µs", done.stdout)
    assert (done.exit_code, "It compiled nothing" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ('Idle("", "cpu").enable_instruction_count().collect_all()', "Idle in .* has no name"),
        (
            'Idle("a", "cpu").enable_instruction_count().enable_compile_time_instruction_count()'
            ".collect_all()",
            "enables both metrics",
        ),
        ('open(sys.argv[1], "w").write("a,m,1")', "results that .* did not count"),
        (
            'own = Idle("a", "cpu"); own.results = ["a,m,1"]; own.append_results(sys.argv[1])',
            "results that .* did not count",
        ),
        ("sys.exit(3)", "SystemExit: 3"),
    ],
)
def test_a_script_that_cannot_be_counted_gives_the_reason(tmp_path, main, message):
    script = """
        import sys
        from benchmark_base import BenchmarkBase

        class Idle(BenchmarkBase):
            _work = print
    """
    result = folder_of(tmp_path / "project", odd=f"{dedent(script)}\n{main}\n").run("list")
    assert result.status == 2
    assert re.search(f"(?s)timing/odd.py .*{message}", result.err)
