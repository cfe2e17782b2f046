"""Placing a graph break or a recompile at the project's nearest line."""

from collections.abc import Iterable
from typing import Protocol

from drcompile.models.measurements import BreakOrRecompile
from drcompile.worker.protocol import Site


class Project(Protocol):
    """Tells the project's files from those of its dependencies."""

    def owns(self, file: str) -> bool: ...

    def source_of(self, file: str) -> str: ...


def place_sites(project: Project, sites: Iterable[Site]) -> list[BreakOrRecompile]:
    """Return the distinct sites, each at the innermost line of its stack that the project owns."""
    return list(dict.fromkeys(_placed(project, site) for site in sites))


def _placed(project: Project, site: Site) -> BreakOrRecompile:
    stack = site["stack"]
    place = next((each for each in reversed(stack) if project.owns(each[0])), stack[-1])
    inside = None if place is stack[-1] else f"{project.source_of(stack[-1][0])}:{stack[-1][1]}"
    found = {"file": project.source_of(place[0]), "line": place[1], "source": place[2] or None}
    told = {key: value for key, value in site.items() if key != "stack"}
    return BreakOrRecompile.model_validate({**told, **found, "inside": inside})
