"""The result of `drcompile run --no-count`."""

from pydantic import BaseModel

from drcompile.models.measurements import BreakOrRecompile, CompileStat


class NoCountResult(BaseModel, frozen=True, extra="forbid"):
    """What the compiler did in one run of a benchmark, without a count."""

    name: str
    """The benchmark's name, or the path of a file that does not import."""
    work: dict[CompileStat, int] = {}
    sites: list[BreakOrRecompile] = []
    missing_hooks: list[str] = []
    skipped: str | None = None
    error: str | None = None
