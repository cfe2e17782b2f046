"""The bisect search, and telling a small change from noise."""

import itertools
import math
import random

from hypothesis import given
from hypothesis import strategies as st

from drcompile.config import Rules
from drcompile.judge.verdict import judge_row
from drcompile.trend.bisect_search import probe, smallest_step, suspect
from drcompile.trend.records import result_of
from drcompile.trend.small_changes import CLOSE_PERCENT, needs_confirmation
from tests.support.history.modelled import NOISES, sampled


def search(steps, broken=()):
    true = [100 * (math.prod(1 + s / 100 for s in steps[:n]) - 1) for n in range(len(steps) + 1)]
    levels, skipped = {0: 0, len(steps): true[-1]}, set()
    while commit_range := suspect(levels, smallest_step(true[-1], 1), ()):
        if (index := probe(commit_range, skipped)) is None:
            break
        if index in broken:
            skipped.add(index)
        else:
            levels[index] = true[index]
    return commit_range, len(levels) - 2 + len(skipped)


@given(st.integers(1, 30), st.sets(st.integers(1, 30), max_size=7), st.sets(st.integers(1, 29)))
def test_the_step_is_found_among_small_ones_and_broken_commits(index, small, broken):
    steps = [4 if n == index else 0.6 if n in small else 0 for n in range(1, 31)]
    assert search(steps)[0] == (index - 1, index)
    before, after = search(steps, broken)[0]
    assert set(range(before + 1, after)) <= broken
    # Small steps among broken commits can add up to one, which then names no single commit.
    assert before < index <= after or len(small & set(range(before + 1, after + 1))) > 2


def test_one_step_in_a_thousand_commits_takes_ten_measurements():
    assert search([0] * 700 + [2] + [0] * 299) == ((700, 701), 10)


def test_a_gradual_increase_blames_no_commit():
    assert search([0.6] * 20) == (None, 3)
    assert search([2] * 6)[0] is None


def _measured(percent, threshold, noise, chance):
    rules = Rules(threshold=threshold)
    run = sampled((1e9, 1e7 * (100 + percent)), rules, noise, chance)
    return result_of(judge_row(run, rules, 1), run, quarantined=False)


def _named(percent, noise, chance):
    step = _measured(percent, 1, noise, chance)
    if needs_confirmation(step):
        step = _measured(percent, CLOSE_PERCENT, noise, chance)
    return step.clear and step.change_percent > 0


def _times_named(percent, commits, chance):
    noises = itertools.islice(itertools.cycle(NOISES), commits)
    return sum(_named(percent, noise, chance) for noise in noises)


def test_steps_of_six_tenths_of_a_percent_stand_out_from_real_noise():
    chance = random.Random(0)
    found, false = _times_named(0.6, 500, chance), _times_named(0, 2000, chance)
    print(f"Named: {found} of 500 steps, and {false} of 2,000 harmless commits")
    # About 95% are found on average, and as few as 89% on the noisiest benchmark.
    assert found >= 450
    assert false <= 2
