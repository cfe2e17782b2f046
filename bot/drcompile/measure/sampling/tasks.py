"""What to sample of a benchmark."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from drcompile.measure.environment.side import Side
from drcompile.measure.sampling.profile_merge import PASSES
from drcompile.measure.suite.collect import BenchmarkInfo
from drcompile.worker.protocol import ProfilePass, Purpose


@dataclass(frozen=True)
class SampleTask:
    """The samples to take of one benchmark on one side."""

    benchmark: BenchmarkInfo
    side: Side
    samples: int = 1
    kind: Purpose = "count"
    profile: bool = False
    """Take the passes of a profile after the samples, of which there may be none."""
    expected_count: int = 0
    """For a profile with no samples before it, about how many instructions one would count."""
    tries: int = 1
    """How many runs make one sample."""
    sizes: Sequence[int] = ()
    """The size of each sample, if it is not the benchmark's own."""
    explain: Sequence[str] = ()
    """The measures of costs whose parts are wanted."""

    @property
    def sample_runs(self) -> int:
        return self.samples * self.tries

    @property
    def runs(self) -> int:
        return self.sample_runs + self.profile * len(PASSES)

    @property
    def profiled(self) -> bool:
        """Whether any of its runs is a pass of a profile."""
        return self.profile or self.kind == "growth"

    def run_at(self, index: int) -> tuple[ProfilePass | None, int | None]:
        """Which pass of a profile a run is, and its size. Either may be None."""
        if index >= self.sample_runs:
            return PASSES[index - self.sample_runs], None
        return "calls" if self.kind == "growth" else None, self.sizes[index] if self.sizes else None


def forks_from_torch(benchmark: BenchmarkInfo) -> bool:
    """Whether its samples are forks of a process that has imported torch.

    Without torch, forks of one process would share its bias, so each run has another process.
    """
    return benchmark.torch and can_fork(benchmark)


def can_fork(benchmark: BenchmarkInfo) -> bool:
    """Whether it may run in a fork of a process that has imported something for it."""
    # On macOS, system libraries such as those that torch loads do not survive a fork.
    return not benchmark.gpu and not benchmark.cold and sys.platform == "linux"
