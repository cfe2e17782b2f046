"""The messages between the driver and a worker. Each is one line of JSON on a socket.

    process            the driver sends     the worker answers
    fork server        StartRequest         Ready
                       a new socket         SupervisorStarted, on that socket
    benchmark process  CollectRequest       CollectedFile
      or               BenchmarkRequest     Imported, SetUpDone
                       Resume               WarmedUp
    sample             SampleRequest        SampleResult, Exited

A batch answers its BenchmarkRequest with Forking, and forks for each FileChoice. That fork imports
the file, answers with Forking, and forks for each BenchmarkChoice. That one goes on from Imported.
`NoMore` ends the process that is waiting for a choice.

A `Failure` or an `Exited` may come in place of any answer. The worker imports this module only
for type checking, so it adds nothing to a sample. Tuples arrive as lists.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypedDict

# Counters


class NoCounterSpec(TypedDict):
    """No counter: every count is 0."""

    kind: Literal["none"]


class ValgrindSpec(TypedDict):
    """Valgrind's counter, which is read through the shared library at `library`."""

    kind: Literal["valgrind"]
    library: str


class _OtherEvent(TypedDict, total=False):
    event: list[int]
    """Arguments for `open_perf_event`, to count something other than instructions."""


class HardwareSpec(_OtherEvent):
    """The processor's own counter."""

    kind: Literal["hardware"]


CounterSpec = NoCounterSpec | ValgrindSpec | HardwareSpec

# Starting and ending processes


class ProbeOptions(TypedDict):
    """What a probe looks out for."""

    folder: str
    """The side's folder. Code from elsewhere cannot have changed, and is not reported."""
    paths: list[str]
    """The changed files, and the folders above them."""
    names: list[str]
    """The names that the change adds to a module or class, or removes."""
    one_sided: list[str]
    """The data files that only one side has."""


class StartRequest(TypedDict):
    """Tells a new fork server its import path, whether to import torch, and whether to probe."""

    path_prepend: list[str]
    path_append: list[str]
    torch: bool
    probe: ProbeOptions | None
    startup: CounterSpec | None
    """What to measure start-up with, if it is to be measured."""
    seed: int
    """The seed of the `random` module."""


class Ready(TypedDict):
    """The fork server has finished its imports."""

    ready: bool


class SupervisorStarted(TypedDict):
    """A supervisor is running, with this process ID."""

    supervisor: int


class Exited(TypedDict):
    """A sample or a benchmark process has ended. A negative status is the signal that killed it."""

    exit: int


class Failure(TypedDict):
    """An exception reached the top of a worker process."""

    error: str
    cause: Literal["code", "uncountable", "environment"]
    """The project's code failed, the benchmark cannot be counted, or the machine is at fault."""


# Collecting benchmarks


class CollectRequest(TypedDict):
    """Asks for the benchmarks that a file declares, or for the files that pytest collects."""

    kind: Literal["collect", "list_test_files"]
    file: str
    pytest: list[str]
    """pytest's arguments, if the file has tests. To list test files, those of a whole entry."""
    variables: dict[str, str]
    """Environment variables that name the process's private folders."""


class DeclaredBenchmark(TypedDict):
    """One benchmark of a file. These are the fields of the driver's `BenchmarkInfo`."""

    name: str
    metric: str
    line: int
    cost: float | None
    torch: bool
    cold: bool
    gpu: bool
    restart: bool
    size: int | None
    skipped: str | None
    unproven: bool


class TestFiles(TypedDict):
    """The files that pytest collects, relative to the tree."""

    files: list[str]


class PytestInputs(TypedDict):
    """What the tests of a file depend on."""

    settings: str
    """The file that pytest took its settings from, or the empty string."""
    warnings: list[str]
    """The setting `filterwarnings`."""
    files: list[str]
    """The files that define the benchmarks' functions and fixtures."""


class CollectedFile(TypedDict):
    """The benchmarks that importing a file declared."""

    benchmarks: list[DeclaredBenchmark]
    declared_in: list[str]
    """For each benchmark, the file that declares it, which may be one that this file imports."""
    torch: bool
    """Whether torch is loaded after the import."""
    pytest: PytestInputs | None


# Warming up

Purpose = Literal[
    "count",
    "uncounted",
    "traced_work",
    "fill",
    "costs",
    "startup",
    "explain_startup",
    "growth",
]
"""What the samples of a benchmark process are for.

count            a count or a profile, or in a probe its whole record
uncounted        errors and guard latency
traced_work      what each line of the compiled source makes Dynamo do
fill             the caches on disk that a restart begins with. There is no warm-up
costs            a probe's readings of costs, and nothing else
startup          the reading of start-up. The benchmark is not called again after its warm-up
explain_startup  the same, with the warm-up's functions as its parts
growth           each function's own instructions, at the size that the request gives
"""


class BenchmarkOptions(TypedDict):
    """How a benchmark process prepares for its samples."""

    cold: bool
    """Unload the worker's own imports first, since the benchmark has no warm-up."""
    profiled: bool
    allocator: str | None
    """The path of a library to allocate Python's objects with."""
    allocator_seed: int
    purpose: Purpose


class BenchmarkRequest(TypedDict):
    """Asks a process to import one benchmark, warm it up and wait for sample requests."""

    kind: Literal["benchmark"]
    file: str
    name: str
    pytest: list[str]
    """pytest's arguments, if the benchmark is a test."""
    variables: dict[str, str]
    folder: str
    """Where the warm-up keeps its compiler caches."""
    options: BenchmarkOptions
    batch: bool
    """Whether later messages choose the files and the benchmarks, in the place of these."""


class Forking(TypedDict):
    """A process of a batch is waiting for choices."""

    unsafe: str | None
    """What its forks would share or lose, so that they cannot stand for new processes."""


class FileChoice(TypedDict):
    """Asks a batch to fork and import this file."""

    file: str
    pytest: list[str]


class BenchmarkChoice(TypedDict):
    """Asks a batch's file to fork and warm up this benchmark."""

    name: str
    folder: str


class NoMore(TypedDict):
    """Ends the process of a batch's file."""

    no_more: bool


class Imported(TypedDict):
    """The file has been imported, and it declares the benchmark."""

    imported: bool


class SetUpDone(TypedDict):
    """The warm-up has set up. It waits while the driver saves the files written so far."""

    set_up: bool


class Resume(TypedDict):
    """Lets the warm-up go on after `SetUpDone`."""

    resume: bool


class WarmedUp(TypedDict):
    """The benchmark process is ready for sample requests."""

    forkable: bool
    """False if other threads are running, which makes a fork unsafe."""
    inherits_warm_up: bool
    written: list[str]
    """The files that the warm-up's call wrote."""


# Profiles

ProfilePass = Literal["stacks", "calls"]
CodeRow = tuple[str, str | None, str, int, int]
"""A code object's name, qualified name (None on Python 3.10), file, first line and last line."""
StackRow = tuple[int, int, int, float]
"""A node of the call tree: its parent, code, line and own instructions. Row 0 is the root."""
CallRow = tuple[int, int, int, list[tuple[int, int]]]
"""A function's code, calls and own instructions, and the code and calls of each callee."""


SourceRow = tuple[Sequence[tuple[str, int, str]], str, float]
"""A source stack as source_stacks.py gives it, a `Quantity` of the driver's, and its amount."""


class ProfileRequest(TypedDict):
    """Makes a sample one pass of a profile."""

    kind: ProfilePass
    expected_count: int
    """About how many instructions the sample will count, which sets the sampling interval."""


class _Pass(TypedDict):
    codes: list[CodeRow]
    """The other rows refer to code by its index in this list."""
    worker_folder: str


class StackProfile(_Pass):
    """The result of the pass that samples stacks."""

    kind: Literal["stacks"]
    nodes: list[StackRow]
    ticks: int
    source: list[SourceRow]


class CallProfile(_Pass):
    """The result of the pass that traces calls."""

    kind: Literal["calls"]
    calls: list[CallRow]


# Probes

CodeByFile = dict[str, list[tuple[int, str]]]
"""For each file, the first line and the name of some of its code. A module's line is 0."""


class FileUses(TypedDict):
    """Which of `ProbeOptions.paths` Python opened, tested for or listed."""

    read: list[str]
    tested: list[str]
    listed: list[str]


class Trace(FileUses):
    """All that a process used, from its start to the end of its last call."""

    ran: CodeByFile
    """The code that ran, or that Dynamo traced."""
    inspected: CodeByFile
    """The functions whose code object was fetched."""
    only_later: CodeByFile
    """The part of those two that was first used after the measured call."""
    signatures: CodeByFile
    """The functions whose signature was inspected."""
    imported_in_call: list[str]
    standard_modules: list[str]
    """The modules of the standard library that are loaded."""
    uses: list[tuple[str, str | None]]
    """The uses of `ProbeOptions.names`, as `name_uses` gives them."""
    lists_names: str | None
    """Another library that ran, and may have listed the project's names."""
    calls: int
    """The number of Python calls in the measured call."""
    traced_steps: int | None
    """The bytecode instructions that Dynamo traced in it, if Dynamo is loaded."""
    unseen: str | None
    """Why other code may have run too."""


# Costs


class _PartDetails(TypedDict, total=False):
    detail: str
    stack: list[tuple[str, int, str]]
    """The file, line and source of the place, after those of its callers."""
    parent: str
    """The name of the part that caused it."""


class CostPart(_PartDetails):
    """The share of a measure that arose at one place."""

    name: str
    amount: float


class CostReading(TypedDict):
    """One measure of one run. The driver's models/costs.py lists the measures."""

    amount: float
    parts: list[CostPart]


# Samples


class SampleRequest(TypedDict):
    """Asks a warmed-up benchmark process for one sample."""

    counter: CounterSpec
    seed: int
    """The seed of the memory layout."""
    folder: str
    """Where the sample keeps its compiler caches."""
    fork: bool
    """If False, the benchmark process takes the sample itself and then exits."""
    timeout: float
    """The seconds after which the driver stops waiting."""
    profile: ProfileRequest | None
    filled: str | None
    """A folder of compiler caches to start with."""
    size: int | None
    """A value for the argument that `scale` names."""
    explain: list[str]
    """The measures whose parts a probe is to find, even where that distorts the amounts."""


class Site(TypedDict):
    """Where Dynamo broke a graph or recompiled, and why."""

    kind: str
    reason: str
    stack: list[tuple[str, int, str]]
    """The file, line and source of the place, after those of its inlined callers."""
    hint: str | None
    link: str | None


class Repeats(TypedDict):
    """What the fourth call of a benchmark compiled, if the third compiled too."""

    compiles: int
    sites: list[Site]


class _OptionalResults(TypedDict, total=False):
    # These three are there if Dynamo was loaded.
    sites: list[Site]
    used_hooks: list[str]
    missing_hooks: list[str]
    profile: StackProfile | CallProfile
    traced_work: list[SourceRow]
    trace: Trace
    repeats: Repeats | None


class Observation(_OptionalResults):
    """The count of one call, and what else happened during it."""

    count: int
    work: dict[str, int]
    """The number of graphs, graph breaks, recompiles, graph nodes and child processes."""
    threads: list[str]
    costs: dict[str, CostReading]


class SampleResult(Observation):
    """An observation, with the file that each module was loaded from."""

    modules: dict[str, str]


class NoCountRequest(TypedDict):
    """What `drcompile run --no-count` asks of entry/no_count.py, in a file instead of a socket."""

    path_prepend: list[str]
    files: list[str]
    pytest: list[list[str]]
    """pytest's arguments for each entry of the suite."""
    patterns: list[str]
    prefix: str
    """What goes before each benchmark's name, to say which environment it is from."""
    folder: str
    results: str
    """The file to append events to."""


class DeclarationEvent(TypedDict):
    """Where a benchmark is declared."""

    name: str
    file: str
    line: int


class NoCountOutcome(TypedDict, total=False):
    """What running one benchmark gave. These are the fields of the driver's `NoCountResult`."""

    name: str
    work: dict[str, int]
    sites: list[Site]
    missing_hooks: list[str]
    skipped: str
    error: str


class NoCountEvent(TypedDict, total=False):
    """One line of a `NoCountRequest`'s results. It has exactly one of these fields."""

    declared: DeclarationEvent
    began: str
    """The name of a benchmark or file. Without a matching `ended`, the process died in it."""
    ended: str
    result: NoCountOutcome
    stopped: bool
    """The user interrupted the run."""
    fatal: str


Request = (
    StartRequest
    | CollectRequest
    | BenchmarkRequest
    | FileChoice
    | BenchmarkChoice
    | NoMore
    | Resume
    | SampleRequest
)
Answer = (
    Ready
    | SupervisorStarted
    | CollectedFile
    | TestFiles
    | Forking
    | Imported
    | SetUpDone
    | WarmedUp
    | SampleResult
    | Exited
    | Failure
)
