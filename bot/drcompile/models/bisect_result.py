"""What a search for a step found."""

from drcompile.models.base import FrozenModel
from drcompile.models.history import LandedCommit
from drcompile.models.report import Row


class Bisection(FrozenModel):
    good: str
    commits: list[LandedCommit]
    """Those after the good one, down to the bad one."""
    whole: Row
    """The bad commit against the good one."""
    rose: bool
    smallest_step: float = 0.0
    levels: dict[int, float] = {}
    """In percent over the good commit, which is 0, for each that was measured."""
    skipped: dict[int, str] = {}
    """Why each of these could not be measured."""
    stretch: tuple[int, int] | None = None
    """The commits on each side of the step. Any between them were skipped."""
    step: Row | None = None

    @property
    def suspects(self) -> list[LandedCommit]:
        return self.commits[self.stretch[0] : self.stretch[1]] if self.stretch else []
