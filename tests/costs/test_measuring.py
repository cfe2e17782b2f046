"""Each cost in a real process, with its evidence."""

import pytest

from drcompile.worker.collect.decorator import benchmark as declare
from tests.reach.test_no_count import NO_VALGRIND
from tests.support.repos import SETTINGS, benchmark
from tests.support.stand_in_counter import compare_natively
from tests.support.torch_process import with_torch

LIBRARY = """
    import functools, gc, mmap, subprocess, sys, time
    KEPT = []

    def spin(turns=2000):
        return [abs(turn) for turn in range(turns)][-1]

    def child():
        pass  # subprocess.run([sys.executable, "-Sc", "from time import process_time as t\\nwhile t() < 0.2: 0"])
        return spin()

    def buffers():
        pass  # KEPT.append(bytearray(b"x") * 50_000_000)
        return spin()

    def objects():
        pass  # KEPT.extend(map(float, range(5000)))
        return spin()

    def collects():
        pass  # gc.collect()
        return spin()

    def sleeps():
        pass  # time.sleep(0.15)
        return spin()
"""  # noqa: E501
EXPECTED = {
    "child": ("child_cpu", "while t() < 0.2"),
    "buffers": ("memory", "bytearray"),
    "objects": ("memory", "KEPT.extend"),
    "collects": ("gc", "gc.collect()"),
    "sleeps": ("waiting", "time.sleep"),
}
EVERY_ROW = {"kernels", "cache_misses", "child_cpu", "memory", "gc", "waiting", "startup"}


def test_each_cost_of_a_call_warns_with_its_evidence_and_needs_no_counter(make_repo):
    suite = "".join(benchmark(f"shapes.{name}", name=name) for name in EXPECTED)
    settings = SETTINGS + 'block-on = ["gc"]\n'
    repo = make_repo(
        {"pyproject.toml": settings, "shapes.py": LIBRARY, "benchmarks/plain.py": suite}
    )
    repo.branch({"shapes.py": LIBRARY.replace("pass  # ", "")})
    result = repo.compare("--no-count", env=NO_VALGRIND)
    assert result.status == 1, result.err
    for name, (cost, words) in EXPECTED.items():
        row = result.rows[name]
        assert row["verdict"] == ("regression" if cost == "gc" else "not_counted")
        assert cost in row["warnings"]
        assert row["costs"].keys() >= EVERY_ROW
        assert row["costs"][cost]["head"] > row["costs"][cost]["base"]
        rise = next(rise for rise in row["rises"] if rise["cost"] == cost)
        assert words in rise["evidence"][0]["detail"]


def test_a_new_import_raises_start_up_and_is_named(make_repo):
    plots = {"plots/__init__.py": "from . import fonts\n"}
    plots["plots/fonts.py"] = "for size in range(200_000):\n    abs(size)\n"
    repo = make_repo(plots | {"shapes.py": "def work():\n    return abs(1)\n"})
    repo.branch({"shapes.py": "import plots\ndef work():\n    return abs(1)\n"})
    (row,) = compare_natively(repo).rows
    assert (row.verdict, row.warnings) == ("unchanged", ["startup"])
    assert row.costs.keys() >= EVERY_ROW
    found = [(each.name, each.file, each.line) for each in row.rises[0].evidence]
    assert found == [("importing `plots`", "shapes.py", 1)]


def test_a_slower_first_use_names_its_function_with_its_share_of_start_up(make_repo):
    source = "import functools\n@functools.cache\ndef table():\n    for n in range(ROWS): abs(n)\n"
    source += "def work():\n    return table(), [abs(n) for n in range(500)]\n"
    repo = make_repo({"shapes.py": source.replace("ROWS", "10")})
    repo.branch({"shapes.py": source.replace("ROWS", "200_000")})
    ((rise,),) = (row.rises for row in compare_natively(repo).rows)
    found = rise.evidence[1]
    assert (found.name, found.file) == ("`table` in the warm-up", "shapes.py")
    assert 0.9 * rise.head < found.head <= rise.head


def test_a_new_import_from_the_standard_library_is_not_skipped(make_repo):
    repo = make_repo({"shapes.py": "def work():\n    return abs(1)\n"})
    repo.branch({"shapes.py": "import xml.dom\ndef work():\n    return abs(1)\n"})
    assert [*repo.compare("--no-count", env=NO_VALGRIND).verdicts.values()] == ["not_counted"]


def test_memory_that_an_import_takes_is_seen(make_repo):
    repo = make_repo(
        {"shapes.py": "def work():\n    return abs(1)\n", "table.py": "ALL = b'x' * 10**8"}
    )
    repo.branch({"shapes.py": "import table\ndef work():\n    return abs(1)\n"})
    rises = repo.compare("--no-count", env=NO_VALGRIND).rows["area"]["rises"]
    (found,) = (rise["evidence"] for rise in rises if rise["measure"] == "startup_memory")
    assert (found[0]["name"], found[0]["file"]) == ("importing `table`", "shapes.py")


def test_work_that_moved_to_the_import_is_no_improvement(make_repo):
    table = "def table():\n    return [abs(n) for n in range(5000)]\n"
    repo = make_repo({"shapes.py": f"{table}def work():\n    return table(), table()\n"})
    repo.branch({"shapes.py": f"{table}ONCE = table()\ndef work():\n    return ONCE, table()\n"})
    (row,) = compare_natively(repo).rows
    assert (row.verdict, row.warnings) == ("unchanged", [])
    assert row.note == "The count fell, but work may have moved into `startup`."


RESTARTING = """
    import functools, os, random
    from pathlib import Path
    DRAWN = random.random()

    @functools.cache
    def load(folder):
        file = Path(folder, f"model-{SALT}")
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(str([abs(n) for n in range(20_000)]))
        return [abs(n) for n in range(2000)]
"""


@pytest.mark.parametrize(
    ("folder", "salt"),
    [("os.environ['TORCHINDUCTOR_CACHE_DIR']", "hash('a')"), ("Path.home() / '.shapes'", "DRAWN")],
)
def test_a_restart_catches_a_key_that_differs_between_processes(make_repo, folder, salt):
    imports = "import os, shapes\nfrom pathlib import Path"
    suite = benchmark(f"lambda: shapes.load({folder})", imports, options="restart=True")
    repo = make_repo({"shapes.py": RESTARTING.replace("SALT", "1"), "benchmarks/plain.py": suite})
    repo.branch({"shapes.py": RESTARTING.replace("SALT", salt)})
    (row,) = compare_natively(repo).rows
    assert row.verdict == "regression"
    assert row.head_count > 5 * row.base_count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "depth"}, "scale='depth' is not an argument"),
        ({"scale": "rate"}, "must name a positive whole number"),
        ({"scale": "layers", "variants": {"none": {"layers": 0}}}, "positive whole number"),
        ({"restart": "yes"}, "restart takes True or False"),
    ],
)
def test_a_bad_scale_or_restart_is_explained(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        declare(**options)(lambda layers=2, rate=0.5: abs)


def compiled_twice(change):
    """Fill the caches, make a change, and read the costs of compiling again."""
    import torch

    from drcompile.worker import torch_adapter
    from drcompile.worker.costs import cache_misses, kernels
    from drcompile.worker.costs.readings import Readings

    def call():
        torch.compile(lambda x: x.sin() + x.sum())(torch.ones(8))

    with cache_misses.storing_keys():
        call()
    torch_adapter.reset()
    changes = {"bypass": {"post_grad_custom_post_pass": lambda graph: None}}
    changes |= {"key": {"max_fusion_size": 63}, "none": {}}
    readings = Readings(["cache_miss_count"])
    with torch._inductor.config.patch(changes[change]):  # noqa: SIM117
        with cache_misses.watch(readings), kernels.watch(readings):
            call()
    return {
        name: (reading["amount"], [part["name"] for part in reading["parts"]])
        for name, reading in readings.by_measure.items()
    }


def kernels_with_and_without_fusion():
    import torch

    from drcompile.worker.costs import kernels
    from drcompile.worker.costs.readings import Readings

    model = torch.nn.Sequential(torch.nn.LayerNorm(32), torch.nn.Softmax(-1))
    numbers = []
    for largest in (64, 1):
        torch._dynamo.reset()
        with torch.no_grad(), kernels.watch(readings := Readings()):
            torch.compile(model, options={"max_fusion_size": largest})(torch.ones(4, 32))
        numbers.append(readings.by_measure["kernel_count"]["amount"])
    return numbers


@pytest.mark.slow
def test_fusion_lowers_the_number_of_kernels():
    fused, separate = with_torch(kernels_with_and_without_fusion)
    assert 0 < fused < separate


@pytest.mark.slow
def test_a_cache_miss_comes_with_its_reason():
    assert with_torch(compiled_twice, "none")["cache_miss_count"] == (0, [])

    costs = with_torch(compiled_twice, "key")
    reason = "the key differs from the stored one in `inductor_config[max_fusion_size]`"
    assert costs["cache_miss_count"][0] == 2
    assert {*costs["cache_miss_count"][1]} == {
        f"{cache} cache: {reason}" for cache in ("FX graph", "AOTAutograd")
    }
    assert costs["kernel_count"] == (2, ["cpp_fused_add_sin_sum"])
    assert costs["kernel_source"][0] > 500

    bypasses, reasons = with_torch(compiled_twice, "bypass")["cache_bypasses"]
    assert bypasses
    assert "Unsupported post grad custom pass" in " ".join(reasons)
