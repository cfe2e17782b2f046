"""The raw samples that measuring hands to judging. Only the same version reads this format."""

from typing import Annotated, Final, Literal

from pydantic import Field, SkipValidation

from drcompile.errors import UserError
from drcompile.models.base import FrozenModel, read_versioned
from drcompile.models.costs import MAX_EVIDENCE, Evidence, MeasureName, Part, Quantity
from drcompile.models.profile import OptionalProfile, OptionalSourceProfile

FORMAT: Final = 1
MAX_BYTES = 128 * 2**20

# A broken counter reads 0 or 2^64-1, so those are rejected.
Count = Annotated[int, Field(strict=True, gt=0, lt=2**62)]
NonNegativeInt = Annotated[int, Field(ge=0, lt=2**62)]

CompileStat = Literal[
    "graphs",
    "graph_breaks",
    "recompiles",
    "repeat_compiles",
    "graph_nodes",
    "traced_steps",
    "child_processes",
]


class BreakOrRecompile(FrozenModel):
    """A line where Dynamo broke a graph, or whose guard failed, and the reason."""

    kind: Literal["graph_breaks", "recompiles", "repeat_compiles"]
    reason: str
    file: str | None = None
    """Relative if the file is in the repository, else absolute."""
    line: int | None = None
    source: str | None = None
    inside: str | None = None
    """The file and line in a dependency where it happened, if the project's line only leads there.
    """
    hint: str | None = None
    """torch's own advice."""
    link: str | None = None
    """torch's page about it."""


class Observed(FrozenModel):
    """What the compiler did during one call of a benchmark."""

    work: dict[CompileStat, NonNegativeInt] = {}
    sites: list[BreakOrRecompile] = []
    threads: list[str] = []
    """Threads other than the main one that were alive during the call."""


class Probe(Observed):
    """One call of a benchmark with no counter."""

    calls: NonNegativeInt
    """How many Python calls it made."""


class Sample(Observed):
    """One instruction count of one benchmark."""

    count: Count
    round: NonNegativeInt = 0
    """Which round of sampling took it. Two rounds never share a process or a hash seed."""


class SideSamples(FrozenModel):
    """The samples and errors of one benchmark on one side."""

    samples: list[Sample] = []
    probes: list[Probe] = []
    repeats: list[Observed] = []
    """What a fourth call compiled, for each probe that could call the benchmark again."""
    errors: list[str] = []
    """The last lines of each crash or timeout, at most one per round."""
    refused: bool = False
    """An error means that the benchmark cannot be counted, not that its code is broken."""
    profile: OptionalProfile = None
    traced: OptionalSourceProfile = None
    """Exact counts to go with the profile's `source`."""
    costs: dict[MeasureName, list[Quantity]] = {}
    """Each measure's amount, in one run after another."""
    parts: Annotated[SkipValidation[dict[str, list[Part]]], Field(exclude=True)] = {}
    """What each measure was last made of. It becomes `evidence`, and is never stored."""
    functions_by_size: Annotated[SkipValidation[list[list[Part]]], Field(exclude=True)] = []
    """Each function's own instructions, at one size after another. It is never stored."""

    def joined(self, new: "SideSamples") -> "SideSamples":
        """Add newer results to these."""
        return SideSamples(
            samples=self.samples + new.samples,
            probes=self.probes + new.probes,
            repeats=self.repeats + new.repeats,
            errors=self.errors + new.errors,
            refused=self.refused or new.refused,
            profile=new.profile or self.profile,
            traced=new.traced or self.traced,
            costs={
                name: self.costs.get(name, []) + new.costs.get(name, [])
                for name in self.costs | new.costs
            },
            parts=self.parts | new.parts,
            functions_by_size=self.functions_by_size + new.functions_by_size,
        )

    @property
    def guard_latency_us(self) -> float | None:
        return min(self.costs.get("guard_latency_us", ()), default=None)

    def without_profile(self) -> "SideSamples":
        return self.model_copy(update={"profile": None, "traced": None})


class BenchmarkSamples(FrozenModel):
    """The samples of one benchmark on both sides."""

    name: str
    metric: str
    base: SideSamples = SideSamples()
    head: SideSamples = SideSamples()
    added: bool = False
    """Only head has it, so head's files ran on both sides."""
    deleted: bool = False
    """Head no longer has it. The merge base's files still ran on both sides."""
    edited: SideSamples | None = None
    """Head's own version on head, if head changed the benchmark's files."""
    skipped: str | None = None
    """Why it cannot run on this machine."""
    unaffected: bool = False
    """The probe showed that the change cannot reach it."""
    probe_only: bool = False
    """The comparison counts nothing, so the probes and their errors give the verdict."""
    size: Annotated[int, Field(gt=0, lt=10**12)] | None = None
    """The value of the argument that `scale` names."""
    evidence: dict[MeasureName, Annotated[list[Evidence], Field(max_length=2 * MAX_EVIDENCE)]] = {}
    """Where each measure rose."""

    def with_costs(self, base: SideSamples, head: SideSamples) -> "BenchmarkSamples":
        """Add the costs of one more run of each side."""
        return self._joined(*(SideSamples(costs=x.costs, parts=x.parts) for x in (base, head)))

    def with_parts(self, base: SideSamples, head: SideSamples) -> "BenchmarkSamples":
        """Add only the parts, from runs in which finding them distorted the amounts."""
        return self._joined(*(SideSamples(parts=side.parts) for side in (base, head)))

    def _joined(self, base: SideSamples, head: SideSamples) -> "BenchmarkSamples":
        sides = {"base": self.base.joined(base), "head": self.head.joined(head)}
        return self.model_copy(update=sides)


class Environment(FrozenModel):
    """Where one side was measured. Counts are comparable only if `machine` and `counter` agree."""

    machine: str
    counter: str
    python: str
    packages: dict[str, str] = {}


class Unmeasured(FrozenModel):
    """A changed file whose effect is not in any count."""

    path: str
    reason: Literal["suite", "lfs", "other_copy"]
    """Why its effect is missing.

    suite: both sides ran one version of it. lfs: it is a Git LFS pointer. other_copy: a module of
    the same name was loaded from elsewhere.
    """


class ChangedFunction(FrozenModel):
    """A function or method that head adds or edits."""

    file: str
    function: str
    line: NonNegativeInt


class Measurements(FrozenModel):
    """The result of measuring one shard, or of a whole comparison if it has one shard."""

    format: Literal[1] = FORMAT
    base: str
    head: str
    dirty: bool = False
    """Head is the working tree, with uncommitted changes."""
    environment: str = ""
    """The name of its table in `environments`, if the settings have any."""
    named: bool = False
    """`-k` names the environment, so an error in it counts even under quarantine."""
    left_out: bool = False
    """Neither the change nor `-k` needs this environment, so nothing was measured."""
    unmatched: list[str] = []
    """The patterns that match nothing here, and so must match in another environment."""
    base_environment: Environment | None = None
    head_environment: Environment | None = None
    selected: list[str] = []
    """The benchmarks to measure, in all shards together. One without samples is an error."""
    exact_tables: list[str] = []
    """The per-benchmark settings tables whose key is a benchmark's exact name, and so not a glob.
    """
    shard: NonNegativeInt = 1
    shards: NonNegativeInt = 1
    suite_size: NonNegativeInt = 0
    runs: list[BenchmarkSamples] = []
    informative: bool = True
    """False if the sides have the same packages, and nothing was loaded from the checkout."""
    changed_suite: list[str] = []
    """Benchmark files and helpers that head adds, edits or deletes."""
    unmeasured: list[Unmeasured] = []
    changed_settings: list[str] = []
    """Names of the settings that head changes."""
    changed_lines: dict[str, list[tuple[int, int]]] = {}
    """For each changed Python file, the first and last line of each change at head."""
    may_skip: bool = False
    """Benchmarks that the change cannot reach were not counted."""
    not_run: list[ChangedFunction] | None = None
    """The changed functions that none of `runs` ran or traced. None if that is not known."""
    notes: list[str] = []
    base_setup_log: str | None = None
    """The end of the log of `setup`, if it failed on the merge base."""
    error: str | None = None
    """Why nothing could be compared."""

    @property
    def same_compiler(self) -> bool:
        """Whether both sides have the same versions of Python, torch and what compiling runs."""
        sides = self.base_environment, self.head_environment
        names = "torch", "sympy", "triton"
        return len({side and (side.python, *map(side.packages.get, names)) for side in sides}) == 1


def read_measurements(data: bytes) -> Measurements:
    """Validate a shard result. It is untrusted, because its job ran the pull request's code."""
    name, advice = "The measurements file", "Measure again."
    measurements = read_versioned(
        Measurements, data, name=name, version=FORMAT, max_bytes=MAX_BYTES, advice=advice
    )
    if "format" not in measurements.model_fields_set:
        raise UserError(f"{name} does not say which format it is in. {advice}")
    return measurements


def is_import_failure(name: str) -> bool:
    """Whether a benchmark's name stands for a whole file that does not import.

    The benchmarks in such a file are unknown, so it is reported as one, named by its path.
    """
    return name.endswith(".py")
