"""Random orders of pushes, comments, labels, changes of settings, finishing runs and faults.

In an orderly story each event is delivered before the next thing happens, so the model knows
exactly which override stands. In a racing story jobs also run late, and in the middle of each
other. A command can then lose a race, so the model knows only which overrides may stand.

A few seeds seldom meet a given change of settings in a given state, so a tour makes each in each.
"""

import os
import random
import re
from dataclasses import replace

import pytest

from drcompile.gate.state.log import base_key_of
from tests.support.expected_status import TYPOS, Comparison, Expected, Rules
from tests.support.fake_github.server import FAULTS

LABEL, FORCE = "benchmark -f", '@bot benchmark -f "worth it"'
SEEDS = int(os.environ.get("DRCOMPILE_TEST_SEEDS", "5"))
CHOICES = {
    "watched": ("src/", "src/b"),
    "threshold": (1, 10),
    "quarantined": (False, True),
    "role": ("maintain", "admin"),
    "mode": ("block", "report"),
    "typo": ("", *TYPOS),
}


class Story:
    def __init__(self, make_world, seed):
        self.random = random.Random(seed)
        self.usual = Rules(auto=self.random.random() < 0.5)
        self.world, self.expected = make_world(self.usual.text), Expected(self.usual)
        self.world.ignore_replies()
        self.hub = self.world.hub
        self.hub.branches["release"] = self.hub.branches["main"]
        self.rules_at = {self.hub.branches["main"]: self.usual}
        self.pull = self.hub.open({"src/a": 106}, fork=self.random.random() < 0.3)
        self.heads, self.running, self.newest_run = [self.pull.head], [], {}

    def compare(self, head, branch, base):
        origin = self.hub.origin
        before, after = (origin.numbers_in(each, "src") for each in (base, head))
        changes = {name: round(100 * (after[name] / before[name] - 1), 2) for name in before}
        files = tuple(names[-1] for names in origin.changes(base, head))
        return Comparison(
            head, branch, base, files, changes, (origin.tree(base), origin.tree(head))
        )

    @property
    def comparison(self):
        head, branch = self.pull.head, self.pull.base
        base = self.hub.origin.merge_base(self.hub.branches[branch], head)
        return self.compare(head, branch, base)

    def planned(self, plan):
        (branch,) = (b for b in ("main", "release") if plan.base_key == base_key_of(b, plan.base))
        judging = self.rules_at[plan.settings_commit].judging
        return self.compare(plan.head, branch, plan.base), judging

    def is_superseded(self, run):
        return f"POST /actions/runs/{run.record.id}/cancel" in self.world.server.requests

    def note_runs(self):
        """Forget the cancelled runs. If the bot says that it reuses one, check that it may."""
        expected, comparison = self.expected, self.comparison
        for key, run in self.newest_run.items():
            if self.is_superseded(run):
                expected.last_run.pop(key, None)
        key = (comparison, expected.rules.judging)
        expected.reused.pop(key, None)
        comments = "".join(comment.body for comment in self.pull.comments)
        if said := re.search(rf"`{comparison.head[:7]}` reuses the run of `(\w+)`", comments):
            sources = [c for c in expected.may_reuse(comparison) if c.head.startswith(said[1])]
            assert sources
            expected.reused[key] = sources[0]

    # What people do

    def push(self):
        cost = self.random.choice([100, 106, 106.5, 112])
        file = self.random.choice(["src/a", "src/a", "src/b", "notes.txt"])
        self.heads.append(self.hub.push(self.pull, {file: cost}))

    def amend(self):
        self.heads.append(self.hub.amend(self.pull))

    def rebase(self):
        self.hub.land({"other.txt": self.hub.now}, self.pull.base)
        self.rules_at[self.hub.branches["main"]] = self.expected.rules
        self.heads.append(self.hub.rebase(self.pull))

    def retarget(self):
        self.hub.retarget(self.pull, "release" if self.pull.base == "main" else "main")

    def change_settings(self):
        """Half of the time one goes back to its usual value, or few stories would ever block."""
        rules = self.expected.rules
        unusual = [key for key in CHOICES if getattr(rules, key) != getattr(self.usual, key)]
        if unusual and self.random.random() < 0.5:
            key = self.random.choice(unusual)
            value = getattr(self.usual, key)
        else:
            key = self.random.choice(list(CHOICES))
            value = self.random.choice([v for v in CHOICES[key] if v != getattr(rules, key)])
        self.set_rules(replace(rules, **{key: value}))

    def set_rules(self, rules):
        self.world.push_settings(rules.text)
        self.rules_at[self.hub.branches["main"]] = self.expected.rules = rules

    def ask(self):
        command = self.random.choice(["benchmark", "benchmark", "benchmark -k b", "help"])
        by = self.random.choice(["write", "write", "read"])
        self.hub.comment(self.pull, f"@bot {command}", by)

    def force(self):
        by = self.random.choice(["maintain", "maintain", "write"])
        if self.random.random() < 0.5 or LABEL in self.pull.labels:
            self.hub.comment(self.pull, FORCE, by)
        else:
            self.hub.label(self.pull, LABEL, by)
        self.note_override(by)

    def unforce(self):
        if LABEL in self.pull.labels:
            self.hub.unlabel(self.pull, LABEL, "triage")
            self.expected.end_override()

    def toggle_label(self):
        toggle = self.hub.unlabel if "benchmark" in self.pull.labels else self.hub.label
        toggle(self.pull, "benchmark", self.random.choice(["write", "triage"]))

    # What GitHub does

    def deliver(self):
        if waiting := self.hub.deliveries:
            run = self.world.start(waiting.pop(self.random.randrange(len(waiting))))
            self.running.append(run) if run.plan else run.end()
            if run.plan and not run.plan.patterns:
                self.expected.last_run[self.planned(run.plan)] = "running"
                self.newest_run[self.planned(run.plan)] = run

    def finish(self, ending="counts"):
        if not self.running:
            return
        run = self.running.pop(self.random.randrange(len(self.running)))
        if not run.plan.patterns and not self.is_superseded(run):
            if ending == "counts":
                self.expected.measured.add(self.planned(run.plan))
            else:
                self.expected.last_run[self.planned(run.plan)] = ending
        {"counts": run.finish, "crash": run.report_job, "vanish": run.end}[ending]()

    def crash(self):
        self.finish(self.random.choice(["crash", "vanish"]))

    def fault(self):
        fault = self.random.choice([*FAULTS, "502 after", "502 after", "dropped after"])
        where = self.random.choice(
            ["^GET|query ", "^POST /(statuses|actions)", "^(POST|PATCH|DELETE) /issues"]
        )
        self.world.server.on(where, fault, skip=self.random.randrange(4))

    def weights(self):
        return {
            **dict.fromkeys([self.rebase, self.retarget, self.toggle_label], 1),
            **dict.fromkeys([self.crash, self.unforce], 1),
            self.amend: 2,
            **dict.fromkeys([self.push, self.fault, self.force, self.change_settings], 3),
            **dict.fromkeys([self.ask, self.finish], 4),
        }

    def step(self):
        weights = self.weights()
        self.random.choices(list(weights), list(weights.values()))[0]()


class OrderlyStory(Story):
    def note_override(self, by):
        if self.expected.rules.lets_override(by):
            self.expected.override(self.comparison, self.expected.result(self.comparison))

    def check(self):
        while self.hub.deliveries:
            self.deliver()
        self.note_runs()
        expected, comparison = self.expected, self.comparison
        expected.review_override(comparison)
        states = {"success"} if expected.is_overridden(comparison) else expected.states(comparison)
        assert self.world.state(self.pull) in states
        assert (LABEL in self.pull.labels) == bool(expected.given_for)

    def lose_event(self):
        self.random.choice([self.retarget, self.unforce, self.push])()
        self.hub.deliveries[:] = [("workflow_dispatch",)]

    def weights(self):
        return super().weights() | {self.lose_event: 2}

    def rest(self):
        self.check()
        while self.running:
            self.finish()
            self.check()

    def measure(self, files):
        self.hub.push(self.pull, files)
        self.hub.comment(self.pull, f"@bot benchmark {self.pull.head}")
        self.rest()

    def accept(self):
        self.hub.comment(self.pull, FORCE, "maintain")
        self.note_override("maintain")
        self.rest()

    def tour(self, *keys):
        for key in keys:
            for value in CHOICES[key][1:]:
                for rules in (replace(self.usual, **{key: value}), self.usual):
                    self.set_rules(rules)
                    self.check()


class RacingStory(Story):
    def note_override(self, by):
        comparison = self.comparison
        if by == "maintain":
            seen = any(each.trees == comparison.trees for each, _ in self.expected.measured)
            self.expected.override(comparison, comparison.changes if seen else None)

    def go_back(self):
        if (head := self.random.choice(self.heads)) != self.pull.head:
            self.hub.set_head(self.pull, head)

    def interleave(self):
        steps = [self.deliver, self.deliver, self.finish, self.push, self.force, self.unforce]
        step = self.random.choice([*steps, self.amend, self.change_settings])
        where = self.random.choice(
            ["^GET /(issues|commits)|query (OnePull|PullsFrom)", "^(POST|PATCH|DELETE) /(?!api)"]
        )
        self.world.server.on(where, step, skip=self.random.randrange(4))

    def weights(self):
        return super().weights() | {self.go_back: 1, self.interleave: 3, self.deliver: 9}

    def check(self):
        while self.hub.deliveries or self.running:
            self.deliver()
            self.finish()
        self.world.server.traps.clear()
        if "Measuring" in self.world.status(self.pull)[1]:
            self.world.refresh()  # A run vanished, which no event tells of.
        self.note_runs()
        state, description = self.world.status(self.pull)
        assert "Measuring" not in description
        if "Overridden" in description:
            assert (state, LABEL in self.pull.labels) == ("success", True)
            assert self.expected.is_overridden(self.comparison)
        else:
            assert state in self.expected.states(self.comparison)
        keys = [c.body.split()[2] for c in self.pull.comments if c.by == self.world.bot]
        assert len(keys) == len(set(keys))

    def check_that_an_override_takes(self):
        """Whatever went before. The label comes off first, so that only this one counts."""
        self.set_rules(self.usual)
        self.unforce()
        self.check()
        if self.random.random() < 0.7:
            self.hub.comment(self.pull, f"@bot benchmark {self.pull.head}")
            self.check()
        seen = self.expected.result(self.comparison)
        self.hub.comment(self.pull, FORCE, "maintain")
        self.note_override("maintain")
        for _ in range(2):
            self.fault()
        self.check()
        assert self.world.state(self.pull) == "success"
        if seen:
            self.check_that_it_covers_just(seen)

    def check_that_it_covers_just(self, rows):
        name, size = max(rows.items(), key=lambda row: row[1])
        more = self.random.choice([-0.5, 0.5, 1.5])
        self.heads.append(self.hub.push(self.pull, {f"src/{name}": 100 + size + more}))
        for _ in range(2):
            self.fault()
        self.check()
        found = (self.world.state(self.pull), LABEL in self.pull.labels)
        assert found == (("success", True) if more < 1 else ("failure", False))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_status_is_right_after_each_event(make_world, seed):
    story = OrderlyStory(make_world, seed)
    story.hub.lag = seed % 2
    story.check()
    for _ in range(25):
        story.step()
        story.check()


def test_the_status_is_right_after_each_change_of_settings(make_world):
    story = OrderlyStory(make_world, 0)
    story.hub.push(story.pull, {"src/a": 100, "notes.txt": 1})
    story.check()
    story.tour("watched", "mode", "typo")  # No run is needed.
    story.measure({"src/a": 100.5})
    story.tour("watched", "threshold", "typo")  # It passes.
    story.measure({"src/a": 106})
    story.tour("threshold", "quarantined", "mode")  # It is blocked.
    story.accept()
    story.tour("threshold", "typo")  # It is overridden.
    story.measure({"src/a": 103})
    story.accept()
    story.measure({"src/a": 106.5})
    story.tour("threshold", "typo", "role")  # The override was carried here.
    story.accept()
    story.measure({"src/a": 108})


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_status_ends_up_right_after_jobs_race(make_world, seed):
    story = RacingStory(make_world, seed)
    for _ in range(3):
        for _ in range(12):
            story.step()
        story.check()
        if story.random.random() < 0.5:
            story.check_that_an_override_takes()
