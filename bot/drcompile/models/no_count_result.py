"""What one run of a benchmark shows with no counter."""

from pydantic import BaseModel

from drcompile.models.measurements import Site, WorkKind


class Trial(BaseModel, frozen=True, extra="forbid"):
    name: str
    """The benchmark's, or that of a file that does not import."""
    work: dict[WorkKind, int] = {}
    sites: list[Site] = []
    missing_hooks: list[str] = []
    skipped: str | None = None
    error: str | None = None
