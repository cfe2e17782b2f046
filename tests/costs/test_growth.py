"""Telling a cost that grows faster than the size from one that does not."""

import math

import pytest

from drcompile.judge.growth import LARGER, confirm_growth, estimate_growth, may_grow, sizes_for
from drcompile.models.costs import Part, Place
from tests.support.reports import cycling, sampled
from tests.support.repos import BENCHMARK

SIZE = 100
LINEAR = {"trace": lambda n: 1e7 * n}


def run_of(base, head):
    counts = (round(sum(cost(SIZE) for cost in side.values())) for side in (base, head))
    return sampled("model", *map(cycling, counts)).model_copy(update={"size": SIZE})


def growth_of(base, head):
    sides = (
        [[Part(key, Place(name=key), side[key](n)) for key in side] for n in sizes_for(SIZE)]
        for side in (base, head)
    )
    return estimate_growth(run_of(base, head), *sides)


def test_half_a_percent_of_quadratic_work_is_five_at_ten_times_the_size():
    head = LINEAR | {"scan": lambda n: 500 * n * n}
    growth = growth_of(LINEAR, head)
    assert (growth.base, growth.head) == pytest.approx((1e10, 1.05e10))
    assert [each.name for each in growth.evidence] == ["scan"]
    assert may_grow(run_of(LINEAR, head))
    assert not may_grow(run_of(LINEAR, LINEAR))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"check": lambda n: 1e6 * n}),
        ({}, {"sort": lambda n: 1e6 * n * math.log2(n)}),
        ({}, {"past_a_limit": lambda n: 1e8 * (n > 60)}),
        ({"old_name": lambda n: 1e4 * n * n}, {"new_name": lambda n: 1e4 * n * n}),
        ({"fuse": lambda n: 1e4 * n * n}, {"fuse": lambda n: 1e4 * (1.2 * n) ** 2}),
    ],
    ids=["linear", "sorting", "a step", "renamed", "more nodes for a quadratic pass"],
)
def test_other_changes_are_not_growth(old, new):
    growth = growth_of(LINEAR | old, LINEAR | new)
    assert (growth.head, growth.evidence) == (growth.base, [])


@pytest.mark.parametrize(
    ("added", "expected"), [(lambda n: 500 * n * n, 5e8), (lambda n: 5e4 * n, 0)]
)
def test_a_count_at_a_larger_size_confirms_only_what_is_quadratic(added, expected):
    run = run_of(LINEAR, LINEAR | {"new": added})
    assert confirm_growth(run, added(LARGER * SIZE)) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.long
def test_a_search_in_native_code_is_named_while_under_the_threshold(make_repo):
    library = """
        def add(name, used):
            assert name not in used
        def work(count):
            used = {}
            for index in range(count):
                add(name := f"n{index}", used)
                used[name] = sum(range(4000))
    """
    suite = BENCHMARK.replace('count")', 'count", scale="count")').replace("()", "(count=40)")
    suite = suite.replace("shapes.work", "lambda: shapes.work(count)")
    repo = make_repo({"shapes.py": library, "benchmarks/plain.py": suite})
    repo.branch({"shapes.py": library.replace("not in used", "not in list(used)")})
    result = repo.compare()
    row = result.rows["area"]
    assert (row["verdict"], row["warnings"]) == ("unchanged", ["growth"]), row["change_percent"]
    assert "add at shapes.py:2 now grows faster than the size" in " ".join(result.out.split())
