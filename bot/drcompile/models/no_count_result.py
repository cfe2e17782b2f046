"""What one run of a benchmark shows with no counter."""

from pydantic import BaseModel

from drcompile.models.measurements import BreakOrRecompile, CompileStat


class NoCountResult(BaseModel, frozen=True, extra="forbid"):
    name: str
    """The benchmark's, or that of a file that does not import."""
    work: dict[CompileStat, int] = {}
    sites: list[BreakOrRecompile] = []
    missing_hooks: list[str] = []
    skipped: str | None = None
    error: str | None = None
