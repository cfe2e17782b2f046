"""The verdicts. `--json` writes a `Report`; docs/reference.md lists the fields that are public."""

from typing import Literal

from drcompile.models.base import FrozenModel
from drcompile.models.measurements import BreakOrRecompile, CompileStat, Environment, Unmeasured

Verdict = Literal[
    "regression",
    "failure",
    "changed",
    "flaky",
    "broken_trunk",
    "fixed",
    "unstable",
    "new",
    "removed",
    "unchanged",
    "improvement",
    "skipped",
]
Outcome = Literal["pass", "blocked", "error"]
CauseKind = Literal[
    "new_call", "more_calls", "dearer_calls", "gone", "fewer_calls", "cheaper_calls"
]

BLOCKING: frozenset[Verdict] = frozenset({"regression", "failure", "changed"})


class Cause(FrozenModel):
    """A function where the two sides part."""

    function: str
    """Its qualified name."""
    file: str
    """Relative if the file is in the repository, else absolute."""
    instructions: int
    """Head minus base, callees included."""
    line: int | None = None
    kind: CauseKind
    base_calls: int
    head_calls: int
    changed: bool = False
    """Whether the pull request edits it."""
    caller: str | None = None
    caller_file: str | None = None
    caller_line: int | None = None
    caller_changed: bool = False


class CompileStatChange(FrozenModel):
    kind: CompileStat
    base: int
    head: int
    sites: list[BreakOrRecompile] = []
    """Those that only head has."""
    blocks: bool = False


class Row(FrozenModel):
    name: str
    metric: str
    verdict: Verdict
    base_count: int | None = None
    head_count: int | None = None
    change_percent: float | None = None
    interval: tuple[float, float] | None = None
    """95% bounds of `change_percent`."""
    causes: list[Cause] = []
    phases: dict[str, int] = {}
    """Head minus base, by compiler phase."""
    unprofiled: list[Literal["base", "head"]] = []
    """The sides whose profile failed, where a regression has no causes for that reason."""
    threshold_percent: float
    pairs: int = 0
    pairs_slower: int = 0
    base_samples: list[int] = []
    head_samples: list[int] = []
    work: list[CompileStatChange] = []
    gates: bool = False
    """Whether a slowdown in this row could have blocked."""
    note: str | None = None
    """Plain text: why this verdict, where the numbers do not say."""
    error: str | None = None
    base_guard_latency_us: float | None = None
    head_guard_latency_us: float | None = None

    @property
    def blocks(self) -> bool:
        return self.verdict in BLOCKING


class PackageChange(FrozenModel):
    name: str
    base: str | None
    head: str | None


class Drift(FrozenModel):
    """A rise across most of the suite that is under every row's threshold."""

    percent: float
    rising: int
    rows: int


class Report(FrozenModel):
    format: Literal[1] = 1
    base: str | None
    head: str | None
    outcome: Outcome
    rows: list[Row] = []
    """Worst first."""
    error: str | None = None
    dirty: bool = False
    suite_size: int = 0
    environment: Environment | None = None
    packages: list[PackageChange] = []
    drift: Drift | None = None
    changed_suite: list[str] = []
    unmeasured: list[Unmeasured] = []
    changed_settings: list[str] = []
    notes: list[str] = []
    base_setup_log: str | None = None
