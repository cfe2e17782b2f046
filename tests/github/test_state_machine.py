"""Random orders of pushes, comments, labels, finishing runs and faults.

Jobs also run in the middle of each other. The model of what is right is kept apart from the gate:
it goes by what people did and what the code costs.
"""

import os
import random

import pytest

from drcompile.gate.facts import subject_of
from tests.fake_github.server import FAULTS

LABEL = "benchmark -f"
SEEDS = int(os.environ.get("DRCOMPILE_TEST_SEEDS", "12"))


class Story:
    def __init__(self, make_world, seed):
        self.random = random.Random(seed)
        auto = self.random.choice(["true", "false"])
        self.world = make_world(f'paths = ["src/**"]\noverride-role = "maintain"\nauto = {auto}')
        self.hub = self.world.hub
        self.hub.branches["release"] = self.hub.branches["main"]
        self.pull = self.hub.open({"src/a": 106}, fork=self.random.random() < 0.3)
        self.heads, self.running = [self.pull.head], []
        self.measured = set()
        """Each comparison whose counts have reached a report job."""
        self.accepted = []
        """What the maintainer has overridden since the label was last taken off."""

    def comparison(self):
        pull = self.pull
        return (
            pull.head,
            pull.base,
            self.hub.origin.merge_base(self.hub.branches[pull.base], pull.head),
        )

    def changes(self):
        head, _, base = self.comparison()
        before, after = (self.hub.origin.numbers_in(each, "src") for each in (base, head))
        return {name: round(100 * (after[name] / before[name] - 1), 2) for name in before}

    # What people do

    def push(self):
        cost = self.random.choice([100, 106, 106.5, 112])
        file = self.random.choice(["src/a", "src/a", "src/b", "notes.txt"])
        self.heads.append(self.hub.push(self.pull, {file: cost}))

    def go_back(self):
        if (head := self.random.choice(self.heads)) != self.pull.head:
            self.hub.set_head(self.pull, head)

    def rebase(self):
        self.hub.land({"other.txt": self.hub.now}, self.pull.base)
        self.heads.append(self.hub.rebase(self.pull))

    def retarget(self):
        self.hub.retarget(self.pull, "release" if self.pull.base == "main" else "main")

    def ask(self):
        command = self.random.choice(["benchmark", "benchmark", "benchmark -k b", "help"])
        self.hub.comment(
            self.pull, f"@bot {command}", self.random.choice(["write", "write", "read"])
        )

    def force(self):
        by = self.random.choice(["maintain", "maintain", "write"])
        if self.random.random() < 0.5:
            self.hub.comment(self.pull, '@bot benchmark -f "worth it"', by)
        elif LABEL not in self.pull.labels:
            self.hub.label(self.pull, LABEL, by)
        else:
            return
        if by == "maintain":
            comparison = self.comparison()
            seen = self.changes() if comparison in self.measured else None
            self.accepted.append((comparison, seen))

    def unforce(self):
        if LABEL in self.pull.labels:
            self.hub.unlabel(self.pull, LABEL, "triage")
            self.accepted.clear()

    def toggle_label(self):
        toggle = self.hub.unlabel if "benchmark" in self.pull.labels else self.hub.label
        toggle(self.pull, "benchmark", self.random.choice(["write", "triage"]))

    # What GitHub does

    def deliver(self):
        if waiting := self.hub.deliveries:
            run = self.world.start(waiting.pop(self.random.randrange(len(waiting))))
            self.running.append(run) if run.plan else run.end()

    def finish(self, ending="counts"):
        if not self.running:
            return
        run = self.running.pop(self.random.randrange(len(self.running)))
        if ending == "counts" and not run.plan.patterns:
            for base in ("main", "release"):
                if run.plan.subject == subject_of(base, run.plan.base):
                    self.measured.add((run.plan.head, base, run.plan.base))
        {"counts": run.finish, "crash": run.report_job, "vanish": run.end}[ending]()

    def crash(self):
        self.finish(self.random.choice(["crash", "vanish"]))

    def fault(self):
        fault = self.random.choice([*FAULTS, "502 after", "502 after", "dropped after"])
        where = self.random.choice(["^GET", "^POST /statuses", "^(POST|PATCH|DELETE) /issues"])
        self.world.server.on(where, fault, skip=self.random.randrange(4))

    def interleave(self):
        step = self.random.choice(
            [self.deliver, self.deliver, self.finish, self.push, self.force, self.unforce]
        )
        where = self.random.choice(
            ["^GET /(pulls|issues|commits)", "^(POST|PATCH|DELETE) /(?!api)"]
        )
        self.world.server.on(where, step, skip=self.random.randrange(4))

    def step(self):
        weights = {
            **dict.fromkeys([self.go_back, self.rebase, self.retarget, self.toggle_label], 1),
            **dict.fromkeys([self.crash, self.unforce], 1),
            **dict.fromkeys([self.push, self.fault, self.interleave, self.force], 3),
            **dict.fromkeys([self.ask, self.finish], 4),
            self.deliver: 9,
        }
        self.random.choices(list(weights), list(weights.values()))[0]()

    def rest(self):
        while self.hub.deliveries or self.running:
            self.deliver()
            self.finish()
        self.world.server.traps.clear()

    # What must hold

    def covered(self):
        worse = {name: change for name, change in self.changes().items() if change > 1}
        comparison = self.comparison()
        return any(
            given_for == comparison
            or (
                seen is not None
                and comparison in self.measured
                and all(seen[name] > 1 and size <= seen[name] + 1 for name, size in worse.items())
            )
            for given_for, seen in self.accepted
        )

    def check(self):
        self.rest()
        if "Measuring" in self.world.status(self.pull)[1]:
            self.world.refresh()  # A run vanished, which no event tells of.
        (state, said), comparison = self.world.status(self.pull), self.comparison()
        assert "Measuring" not in said
        passes = max(self.changes().values()) <= 1
        unwatched = not any(self.changes().values())
        if said.startswith("Overridden"):
            assert (state, LABEL in self.pull.labels) == ("success", True)
            assert self.covered()
        elif comparison in self.measured:
            assert state == ("success" if passes else "failure")
        elif state != "error":
            assert state == ("success" if unwatched else "pending")
        keys = [c.body.split()[2] for c in self.pull.comments if c.by == self.world.bot]
        assert len(keys) == len(set(keys))

    def check_that_an_override_takes(self):
        self.hub.comment(self.pull, '@bot benchmark -f "worth it"', "maintain")
        comparison = self.comparison()
        for _ in range(2):
            self.fault()
        self.accepted.append((comparison, self.changes() if comparison in self.measured else None))
        self.check()
        assert self.world.state(self.pull) == "success"

    def check_that_it_covers_just_what_was_seen(self):
        if self.comparison() not in self.measured or max(self.changes().values()) <= 1:
            return
        name, size = max(self.changes().items(), key=lambda change: change[1])
        more = self.random.choice([-0.5, 0.5, 1.5])
        self.heads.append(self.hub.push(self.pull, {f"src/{name}": 100 + size + more}))
        for _ in range(2):
            self.fault()
        self.check()
        found = (self.world.state(self.pull), LABEL in self.pull.labels)
        assert found == (("success", True) if more < 1 else ("failure", False))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_at_rest_green_means_passed_unwatched_or_overridden(make_world, seed):
    story = Story(make_world, seed)
    for _ in range(3):
        for _ in range(12):
            story.step()
        story.check()
        if story.random.random() < 0.5:
            story.check_that_an_override_takes()
            story.check_that_it_covers_just_what_was_seen()
