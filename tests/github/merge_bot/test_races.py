"""Random orders of pushes, checks, merges, reverts and faults, with jobs inside each other.

Whatever happens, only what was asked for lands, it lands once, and every pull request is told.
"""

import os
import random
import re
from collections import Counter

import pytest

from tests.support.fake_github import ghstack
from tests.support.fake_github.ci import PASS, PENDING, failing
from tests.support.fake_github.server import FAULTS, LATE_FAULTS

SEEDS = int(os.environ.get("DRCOMPILE_TEST_SEEDS", "4"))
PLACES = ("git push", "^PUT", "^POST /(statuses|pulls)", "^(POST|PATCH) /(issues|pulls)", "query")


class Story:
    def __init__(self, world, seed):
        self.world, self.hub, self.random = world, world.hub, random.Random(seed)
        world.ignore_replies()
        world.configure('other-checks = true\nmerge = "squash"\npaths = ["src/**"]')
        self.start, self.pending, self.failing = self.hub.branches["main"], [], set()
        self.asked = {}
        """The heads that a command has covered, and whether any such ignored failures."""
        self.commands = []
        self.stack = ghstack.submit(self.hub, {"1.txt": 0}, {"2.txt": 0}, {"3.txt": 0})
        self.single = self.hub.open({"single.txt": 0})
        for pull in (*self.stack, self.single):
            self.run_checks(pull)

    def run_checks(self, pull):
        outcome = self.random.choice([PASS, PASS, PASS, PENDING, PENDING, failing("test_it")])
        suite = self.hub.ci(pull, {"test": outcome})
        self.pending += [suite] * (outcome is PENDING)
        self.failing |= {pull.head} if outcome.conclusion == "failure" else set()

    def some_pull(self):
        return self.random.choice([*self.hub.pulls.values()])

    # What people do

    def push(self):
        if self.random.random() < 0.5 and all(pull.state == "open" for pull in self.stack):
            changes = ({f"{pull.number}.txt": self.hub.now} for pull in self.stack)
            pushed = ghstack.submit(self.hub, *changes, pulls=self.stack)
        elif (pull := self.random.choice([self.single, self.stack[-1]])).state == "open":
            self.hub.push(pull, {f"later-{pull.number}.txt": self.hub.now})
            pushed = [pull]
        else:
            return
        for pull in pushed:
            self.run_checks(pull)

    def merge(self):
        pull = self.some_pull()
        option = self.random.choice(["", "", "", " -i", ' -f "it is urgent"'])
        self.commands.append((pull, self.hub.comment(pull, f"@bot merge{option}")))
        for each in self.stack[: pull.number] if pull in self.stack else [pull]:
            self.asked[each.head] = self.asked.get(each.head) or bool(option)

    def cancel(self):
        self.hub.comment(self.some_pull(), "@bot merge --cancel")

    def revert(self):
        closed = [pull for pull in (*self.stack, self.single) if pull.state == "closed"]
        if closed:
            self.hub.comment(self.random.choice(closed), '@bot revert -m "it broke" -c weird')

    def land_elsewhere(self):
        self.hub.land({"other.txt": self.hub.now})

    # What GitHub does

    def end_checks(self):
        if self.pending:
            self.hub.finish(
                self.pending.pop(self.random.randrange(len(self.pending))), {"test": PASS}
            )

    def deliver(self):
        if waiting := self.hub.deliveries:
            self.world.start(waiting.pop(self.random.randrange(len(waiting)))).finish()

    def fault(self):
        fault = self.random.choice([*FAULTS, *LATE_FAULTS, *LATE_FAULTS])
        self.world.server.on(self.random.choice(PLACES), fault, skip=self.random.randrange(2))

    def interleave(self):
        step = self.random.choice([self.deliver, self.deliver, self.push, self.land_elsewhere])
        self.world.server.on(self.random.choice(PLACES), step, skip=self.random.randrange(2))

    def step(self):
        weights = {self.deliver: 10, self.merge: 5, self.end_checks: 3, self.revert: 3}
        weights |= {self.fault: 3, self.interleave: 3, self.push: 1, self.cancel: 1}
        self.random.choices(list(weights), list(weights.values()))[0]()

    def settle(self):
        while self.hub.deliveries or self.pending:
            self.end_checks()
            self.deliver()

    def check(self):
        self.settle()
        self.check_what_landed()
        self.check_what_was_said()

    def check_what_landed(self):
        hub, on_main = self.hub, Counter()
        reverts = {x.merge_commit: x for x in hub.pulls.values() if "revert" in x.branch}
        for commit in hub.origin.commits(self.start, hub.branches["main"]):
            if landed := re.search(r"Landed: (\d+) (\w+)", hub.origin.message(commit)):
                number, head = int(landed[1]), landed[2]
                self.check_asked_for(head)
                assert on_main[number] == 0, "landed twice"
                assert all(on_main[lower] for lower in range(1, number)), "landed out of order"
                on_main[number] += 1
                assert commit[:12] in "".join(self.world.replies(hub.pulls[number]))
            elif commit in reverts:
                on_main.subtract(map(int, re.findall(r"-(\d+)(?=-)", reverts[commit].branch)))
        for head in hub.merges:
            self.check_asked_for(head)
        branches = [pull.branch for pull in hub.pulls.values()]
        assert len(branches) == len(set(branches)), "reverted twice"

    def check_asked_for(self, head):
        assert head in self.asked
        assert self.asked[head] or head not in self.failing

    def check_what_was_said(self):
        for pull, command in self.commands:
            about = [x.body for x in pull.comments if f"comment-{command.id} " in x.body]
            later = (x.body for x in pull.comments if x.id > command.id)
            answered = any("will be merged if" not in body for body in about)
            assert answered or "@bot merge --cancel" in later, about
        for pull in self.hub.pulls.values():
            keys = [x.body.split()[2] for x in pull.comments if x.by == self.world.bot]
            assert (len(keys), "merging" in pull.labels) == (len(set(keys)), False)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_what_was_asked_for_lands_once_and_is_announced(merge_bot, seed):
    story = Story(merge_bot, seed)
    for _ in range(3):
        for _ in range(12):
            story.step()
        story.check()
