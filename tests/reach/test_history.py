"""History and bisect count only the commits that reach a benchmark."""

import pytest

from drcompile.config_file import parse_settings
from drcompile.history.bisect import bisect
from drcompile.history.record import measure_record
from drcompile.history.store import Store
from drcompile.measure.progress import Progress
from drcompile.render.terminal.bisect import findings
from tests.support.repos import SETTINGS, library
from tests.support.stand_in_counter import standing_in

PARSED = parse_settings(SETTINGS.encode())


def test_an_unaffected_commit_is_a_step_of_exactly_zero(make_repo):
    repo = make_repo()
    store, steps = Store(repo.path), []
    for text in ("first", "second"):
        with standing_in():
            record = measure_record(store, repo.commit({"README.md": text}), PARSED, Progress())
        store.append(record)
        steps.append(record.steps["area"])
    first, second = steps
    assert first.verdict == "unchanged", "A benchmark is counted until the history has its count."
    assert (second.verdict, second.change_percent, second.head_count) == ("unaffected", 0, None)
    trend = store.summary().benchmarks["area"]
    assert (trend.count, trend.last) == (first.head_count, record.at)


@pytest.mark.long
def test_bisect_takes_an_unaffected_commit_for_level_with_the_good_one(make_repo):
    repo = make_repo()
    repo.commit({"README.md": "A library."})
    slow = repo.commit({"shapes.py": library(24_000)})
    with standing_in():
        (found,) = bisect(repo.path, "main~2", "main", "area", PARSED, Progress())
        nothing = bisect(repo.path, "main~2", "main~1", "area", PARSED, Progress())
    assert (found.levels[1], found.suspects[-1].commit) == (0, slow)
    assert "runs nothing that changed" in findings(nothing)[0]
