"""The result of `drcompile bisect`."""

from drcompile.models.base import FrozenModel
from drcompile.models.history import LandedCommit
from drcompile.models.report import Row


class Bisection(FrozenModel):
    """The search for the commit that made one benchmark slower.

    Commits are numbered from the good commit, which is 0.
    """

    good: str
    commits: list[LandedCommit]
    """The commits after the good one, up to and including the bad one."""
    whole: Row
    """The bad commit compared with the good one."""
    rose: bool
    """Whether that comparison shows a significant increase. If not, there was no search."""
    smallest_step: float = 0.0
    """The smallest increase that the search looked for, in percent."""
    levels: dict[int, float] = {}
    """For each measured commit, its change from the good commit, in percent."""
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
