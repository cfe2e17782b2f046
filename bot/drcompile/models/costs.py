"""The costs beside the instruction count, and how each is measured.

A cost is a name that users meet in `warnings` and `block-on`. It has one or more measures, each
with its own unit. docs/internals/costs.md has the noise behind the thresholds and floors.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from drcompile.models.base import FrozenModel

Cost = Literal[
    "graph_breaks",
    "recompiles",
    "repeat_compiles",
    "kernels",
    "cache_misses",
    "child_cpu",
    "memory",
    "gc",
    "waiting",
    "startup",
    "growth",
]
"""What warns if it rises, and blocks if `block-on` names it."""

# In percent. They are to see a rise of 5% and of 50%.
EXACT_THRESHOLD, NOISY_THRESHOLD = 3.0, 20.0
MAX_EVIDENCE = 3


@dataclass(frozen=True)
class Measure:
    """One number that is read on both sides."""

    cost: Cost | None
    """None if it is never judged."""
    label: str
    unit: str
    floor: float = 0
    """A rise must be larger than this, as well as over the threshold."""
    noisy: bool = False
    """It comes from a clock or from the kernel."""
    repeats: tuple[str, ...] = ()
    """For start-up, the measures of the call whose rise the warm-up would only repeat."""
    private: bool = False
    """It serves to judge another measure, and is not reported."""


# A cost is shown by the first of its measures that rose, or else by the first that it has.
MEASURES = {
    "kernel_count": Measure("kernels", "kernels", "kernels"),
    "kernel_source": Measure("kernels", "kernel source", "bytes", 50),
    "cache_miss_count": Measure("cache_misses", "cache misses", "misses"),
    "cache_bypasses": Measure("cache_misses", "cache bypasses", "misses"),
    "child_cpu": Measure("child_cpu", "CPU time of child processes", "seconds", 0.1, noisy=True),
    "startup_child_cpu": Measure(
        "child_cpu",
        "CPU time of child processes at start-up",
        "seconds",
        0.5,
        noisy=True,
        repeats=("child_cpu",),
    ),
    "memory_peak": Measure("memory", "peak memory", "bytes", 16e6, noisy=True),
    "objects_kept": Measure("memory", "objects kept afterwards", "objects", 1000),
    "memory_kept": Measure("memory", "memory kept afterwards", "bytes", 16e6, noisy=True),
    "startup_memory": Measure(
        "memory",
        "memory after start-up",
        "bytes",
        32e6,
        noisy=True,
        repeats=("memory_peak", "memory_kept"),
    ),
    "gc_objects": Measure("gc", "objects that the collector examines", "objects", 5000),
    "gc_runs": Measure("gc", "runs of the collector", "runs", 8),
    "waiting": Measure("waiting", "waiting", "seconds", 0.1, noisy=True),
    "startup_waiting": Measure(
        "waiting", "waiting at start-up", "seconds", 0.5, noisy=True, repeats=("waiting",)
    ),
    "startup_instructions": Measure("startup", "start-up", "instructions", 25e6),
    "startup_cpu": Measure("startup", "imports", "seconds", 0.1, noisy=True),
    "startup_once": Measure(
        None, "start-up that later calls do not repeat", "instructions", private=True
    ),
    "startup_warm_up": Measure(
        None, "the warm-up, without its imports", "instructions", private=True
    ),
    "growth": Measure("growth", "estimated cost at ten times the size", "instructions"),
    "guard_latency_us": Measure(None, "guard latency", "microseconds"),
}
EXACT_COSTS: tuple[Cost, ...] = (
    *("graph_breaks", "recompiles", "repeat_compiles"),
    *("kernels", "cache_misses", "gc", "startup", "growth"),
)
"""The costs that no clock has a part in, when instructions are counted."""


def _known_measure(name: str) -> str:
    if name not in MEASURES:
        raise ValueError("there is no such measure")
    return name


MeasureName = Annotated[str, AfterValidator(_known_measure)]
Quantity = Annotated[float, Field(ge=0, lt=1e24)]
Text = Annotated[str, Field(max_length=2000)]


class Place(FrozenModel):
    """Where a part of a cost arises: a command, an import, a kernel, a reason or a line."""

    name: Text = ""
    """Plain text, with code in backticks. Empty if the line says it all."""
    detail: Text | None = None
    """Code that shows it, such as the whole command or the line's source."""
    file: Text | None = None
    line: int | None = None
    inside: Text | None = None
    """The file of a dependency, if the project's line only leads there."""


@dataclass(frozen=True, slots=True)
class Part:
    """One side's share of a measure at one place."""

    key: object
    """What identifies the place on both sides."""
    place: Place
    amount: float
    parent: object = None
    """The key of the part that caused it, as one import causes another."""


class Evidence(Place):
    """A place where a measure rose."""

    base: Quantity
    head: Quantity


class CostAmounts(FrozenModel):
    """A cost on both sides."""

    base: float
    head: float
    unit: str


class CostRise(CostAmounts):
    """A measure that clearly rose."""

    cost: Cost
    measure: str
    steps: float
    """The size of the rise, in multiples of the smallest that would warn."""
    evidence: list[Evidence] = []
    blocks: bool = False
