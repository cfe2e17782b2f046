"""A prepared comparison can be sampled several times, and each time starts from the same state."""

from drcompile.config_file import parse_settings
from drcompile.measure.compare import Request, prepare
from drcompile.measure.progress import Progress
from tests.support.repos import SETTINGS, benchmark, library
from tests.support.stand_in_counter import standing_in


def prepare_change(repo):
    request = Request(repo.path, "main", "HEAD", parse_settings(SETTINGS.encode()))
    return prepare(request, Progress())


def counts(side):
    return {sample.count for sample in side.samples}


def test_names_and_precision_choose_what_is_sampled(make_repo):
    repo = make_repo({"benchmarks/more.py": benchmark(name="volume")})
    repo.branch({"shapes.py": library(30_000)})
    with standing_in(), prepare_change(repo) as comparison:
        assert "matches no benchmark" in comparison.sample(["length"]).error
        rough, precise = (comparison.sample(["area"], percent) for percent in (200, 1))
    assert (rough.selected, rough.suite_size) == (["area"], 2)
    assert [len(result.runs[0].head.samples) for result in (rough, precise)] == [2, 7]


def test_a_file_left_by_an_edited_benchmark_does_not_reach_the_next_sampling(make_repo):
    skips_if_cached = "lambda: os.path.exists(__file__ + '.cache') or shapes.work()"
    writes_cache = "lambda: open(__file__ + '.cache', 'w').close()"
    repo = make_repo({"benchmarks/plain.py": benchmark(skips_if_cached, "import os, shapes")})
    repo.branch({"benchmarks/plain.py": benchmark(writes_cache)})
    with standing_in(), prepare_change(repo) as comparison:
        (first,), (second,) = comparison.sample().runs, comparison.sample().runs
    assert first.edited is not None
    assert counts(second.head) == counts(second.base) == counts(first.head)


def test_a_file_overwritten_by_an_edited_benchmark_does_not_reach_the_next_sampling(make_repo):
    repeats = "lambda: [shapes.work() for _ in SIZE.read_text()]"
    header = "import pathlib, shapes; SIZE = pathlib.Path(__file__).parents[1] / 'size.txt'"
    repo = make_repo({"benchmarks/plain.py": benchmark(repeats, header), "size.txt": "x"})
    repo.branch({"benchmarks/plain.py": benchmark("lambda: SIZE.write_text('xxx')", header)})
    with standing_in(), prepare_change(repo) as comparison:
        (first,), (second,) = comparison.sample().runs, comparison.sample().runs
    assert first.edited is not None
    assert counts(second.head) == counts(second.base) == counts(first.head)
