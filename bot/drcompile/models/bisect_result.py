"""The result of `drcompile bisect`."""

from drcompile.models.base import FrozenModel
from drcompile.models.history import LandedCommit
from drcompile.models.report import Row


class Bisection(FrozenModel):
    """The search for the commit that raised one benchmark's count, or one of its other costs.

    Commits are numbered from the good commit, which is 0. Increases are in percent for the count,
    and in the measure's unit for another cost.
    """

    good: str
    commits: list[LandedCommit]
    """The commits after the good one, up to and including the bad one."""
    whole: Row
    """The bad commit compared with the good one."""
    rose: bool
    """Whether that comparison shows a significant increase. If not, there was no search."""
    cost: str | None = None
    """None for the instruction count."""
    measure: str | None = None
    """The cost's measure that was followed, if one rose."""
    unmeasured: bool = False
    """A run that measures the cost failed."""
    minor: bool = False
    """The count rose by less than its threshold, and was left alone because a cost rose."""
    smallest_step: float = 0.0
    """The smallest increase that the search looked for."""
    levels: dict[int, float] = {}
    """For each measured commit, its change from the good commit."""
    skipped: dict[int, str] = {}
    """For each commit that could not be measured, the reason."""
    stretch: tuple[int, int] | None = None
    """The commits just before and after the increase. Any between them were skipped."""
    step: Row | None = None
    """The comparison of those two commits. None if the increase is gradual."""

    @property
    def suspects(self) -> list[LandedCommit]:
        """The commits that may have caused the increase."""
        return self.commits[self.stretch[0] : self.stretch[1]] if self.stretch else []
