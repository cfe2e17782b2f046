"""When a pull request should be green, by the docs alone. It uses nothing of the gate's."""

from dataclasses import dataclass, field

# Each of these holds `override-role` in doubt, so that only an admin may override.
TYPOS = ("\n[[[", '\noveride-role = "admin"')
# No event tells of a run that vanished, so it stays pending until a later job notices.
_STATES_WITHOUT_RESULT = {
    "running": {"pending"},
    "crash": {"error"},
    "vanish": {"pending", "error"},
}


@dataclass(frozen=True)
class Rules:
    """What the default branch's settings say."""

    auto: bool
    watched: str = "src/"
    threshold: int = 1
    quarantined: bool = False
    role: str = "maintain"
    mode: str = "block"
    typo: str = ""

    @property
    def text(self):
        lines = [
            f"auto = {str(self.auto).lower()}",
            f'paths = ["{self.watched}*"]',
            f'threshold = "{self.threshold}%"',
            f'override-role = "{self.role}"',
            f'mode = "{self.mode}"',
            *(["benchmarks.a.unstable = true"] if self.quarantined else []),
        ]
        return "\n".join(lines) + self.typo

    @property
    def judging(self):
        """A result holds for as long as this stays the same."""
        return None if self.typo else (self.watched, self.threshold, self.quarantined)

    @property
    def blocks(self):
        return self.mode == "block" or self.typo == TYPOS[0]

    def lets_override(self, by):
        return by == "maintain" == self.role and not self.typo


@dataclass(frozen=True)
class Comparison:
    head: str
    branch: str
    merge_base: str
    files: tuple = field(compare=False)
    changes: dict = field(compare=False)
    """In percent, by benchmark."""
    trees: tuple = field(compare=False)
    """Of the merge base and of head."""


class Expected:
    def __init__(self, rules):
        self.rules = rules
        self.measured = set()
        """Comparisons with a result, each with the rules that its run was planned under."""
        self.last_run = {}
        """For such a pair, its newest run: "running", or how it failed, "crash" or "vanish"."""
        self.reused = {}
        """For such a pair, the comparison whose run it has taken over."""
        self.end_override()

    def _run_of(self, comparison):
        judging = self.rules.judging
        return self.reused.get((comparison, judging), comparison), judging

    def may_reuse(self, comparison):
        """The comparisons with the same trees that have had a run under these rules."""
        return [
            other
            for other, judging in [*self.measured, *self.last_run]
            if judging == self.rules.judging
            and (other.branch, other.trees) == (comparison.branch, comparison.trees)
        ]

    def end_override(self):
        self.given_for, self.accepted = set(), {}

    def result(self, comparison):
        """The percentage of each row that blocks. None if it is not measured under these rules."""
        rules = self.rules
        if self._run_of(comparison) not in self.measured:
            return None
        return {
            name: size
            for name, size in comparison.changes.items()
            if size > rules.threshold and not (rules.quarantined and name == "a")
        }

    def override(self, comparison, seen):
        self.given_for.add(comparison)
        for name, size in (seen or {}).items():
            self.accepted[name] = max(size, self.accepted.get(name, 0))

    def is_overridden(self, comparison):
        if not self.rules.typo and self.rules.role != "maintain":
            return False
        if comparison in self.given_for:
            return True
        rows = self.result(comparison)
        return bool(rows) and all(
            name in self.accepted and size <= self.accepted[name] + self.rules.threshold
            for name, size in rows.items()
        )

    def review_override(self, comparison):
        """End it if the pull request has gone beyond it, or the role has been raised."""
        if self.is_overridden(comparison):
            return
        demoted = not self.rules.typo and self.rules.role != "maintain"
        if demoted or not self.accepted or self.result(comparison):
            self.end_override()

    def states(self, comparison):
        """What the status may be without an override. Green never goes with another state."""
        rules, rows = self.rules, self.result(comparison)
        if not rules.blocks:
            return {"success"}
        if rules.typo:
            return {"error"}
        if rows is not None:
            return {"failure" if rows else "success"}
        if run := self.last_run.get(self._run_of(comparison)):
            return _STATES_WITHOUT_RESULT[run]
        watched = (rules.watched, "pyproject.toml")
        return {"pending" if any(f.startswith(watched) for f in comparison.files) else "success"}
