"""The result of a comparison.

`--json` writes a `Report`, and docs/reference.md lists its public fields.
"""

from typing import Literal

from drcompile.models.base import FrozenModel
from drcompile.models.costs import Cost, CostAmounts, CostRise
from drcompile.models.measurements import (
    BreakOrRecompile,
    ChangedFunction,
    CompileStat,
    Environment,
    Unmeasured,
)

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
    "not_counted",
    "unchanged",
    "improvement",
    "unaffected",
    "skipped",
]
Outcome = Literal["pass", "blocked", "error"]
CauseKind = Literal[
    "new_call", "more_calls", "dearer_calls", "gone", "fewer_calls", "cheaper_calls"
]

NewFrames = Literal["graph_breaks", "recompiles"]

BLOCKING: frozenset[Verdict] = frozenset({"regression", "failure", "changed"})


class TracedCall(FrozenModel):
    """How often a line makes Dynamo trace a function."""

    function: str
    dependency: str | None = None
    """The package that the function is in, if that is not the project."""
    base: int
    head: int


class CauseLine(FrozenModel):
    """A line of the compiled source whose cost differs. Its numbers are head minus base."""

    line: int | None
    """None if head no longer traces it."""
    source: str
    instructions: int
    calls: list[TracedCall] = []
    steps: int = 0
    nodes: int = 0
    guards: int = 0
    starts: NewFrames | None = None
    """It has a new graph break or recompile, and is charged for what that compiles again."""


class Cause(FrozenModel):
    """A function whose cost differs between the two sides."""

    function: str
    """Its qualified name."""
    file: str
    """Relative if the file is in the repository, else absolute."""
    instructions: int
    """Head minus base, callees included."""
    line: int | None = None
    kind: CauseKind
    """How it differs. `dearer_calls` and `cheaper_calls` mean that the cost per call changed."""
    base_calls: int
    head_calls: int
    changed: bool = False
    """Whether the pull request edits it."""
    caller: str | None = None
    caller_file: str | None = None
    caller_line: int | None = None
    caller_changed: bool = False
    lines: list[CauseLine] = []
    """Its lines that cost the most, if Dynamo traces the function. Empty if the function runs."""


class CompileStatChange(FrozenModel):
    """A compile statistic, such as the number of graph breaks, that differs between the sides."""

    kind: CompileStat
    base: int
    head: int
    sites: list[BreakOrRecompile] = []
    """The graph breaks or recompiles that only head has."""
    blocks: bool = False


class Row(FrozenModel):
    """One benchmark's verdict, with the counts and causes behind it."""

    name: str
    metric: str
    verdict: Verdict
    base_count: int | None = None
    head_count: int | None = None
    change_percent: float | None = None
    interval: tuple[float, float] | None = None
    """The 95% confidence interval of `change_percent`."""
    causes: list[Cause] = []
    phases: dict[str, int] = {}
    """Head minus base, by compiler phase."""
    unprofiled: list[Literal["base", "head"]] = []
    """The sides whose profile failed, if that left a regression without causes."""
    threshold_percent: float
    pairs: int = 0
    pairs_slower: int = 0
    base_samples: list[int] = []
    head_samples: list[int] = []
    work: list[CompileStatChange] = []
    warnings: list[Cost] = []
    """The costs other than instructions that clearly rose."""
    costs: dict[str, CostAmounts] = {}
    """Every cost and measure that both sides have, by name."""
    rises: list[CostRise] = []
    """The measures behind `warnings`, apart from those in `work`."""
    gates: bool = False
    """Whether a slowdown in this row could have blocked."""
    note: str | None = None
    """The reason for the verdict in plain text, if the numbers do not show it."""
    error: str | None = None
    base_guard_latency_us: float | None = None
    head_guard_latency_us: float | None = None

    @property
    def blocks(self) -> bool:
        return self.verdict in BLOCKING

    @property
    def blocking_costs(self) -> set[str]:
        """The costs that rose, and that `block-on` names."""
        stats = {change.kind for change in self.work if change.blocks}
        return {*stats, *(rise.cost for rise in self.rises if rise.blocks)}


class PackageChange(FrozenModel):
    """A package whose version differs between the sides. None means not installed."""

    name: str
    base: str | None
    head: str | None


class Drift(FrozenModel):
    """A small increase across most of the suite, with every benchmark under its threshold."""

    percent: float
    """The median change."""
    rising: int
    rows: int


class Reach(FrozenModel):
    """How much of the suite a change reaches, and how much of the change the suite runs."""

    benchmarks: int
    """How many benchmarks the change may affect."""
    not_run: list[ChangedFunction] | None = []
    """The changed functions that no benchmark runs. None if that is not known."""


class Report(FrozenModel):
    """The outcome of a comparison, with one row per benchmark."""

    format: Literal[1] = 1
    base: str | None
    head: str | None
    outcome: Outcome
    rows: list[Row] = []
    """Worst first."""
    error: str | None = None
    dirty: bool = False
    suite_size: int = 0
    reach: Reach | None = None
    """None if every benchmark was to be counted."""
    probe_only: bool = False
    """Nothing was counted, as `--no-count` asks."""
    environment: Environment | None = None
    environments: dict[str, Environment] = {}
    """Where each of the settings' environments was measured. `environment` is the first."""
    environments_left_out: list[str] = []
    """Those that neither the change nor `-k` needed."""
    packages: list[PackageChange] = []
    drift: Drift | None = None
    changed_suite: list[str] = []
    unmeasured: list[Unmeasured] = []
    changed_settings: list[str] = []
    notes: list[str] = []
    base_setup_log: str | None = None
