"""What rendering a report needs besides the report: links, the gate's mode and the history."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from drcompile.models.checks import CheckTally
from drcompile.models.history import CommitRef
from drcompile.models.history_summary import BenchmarkTrend
from drcompile.render.markdown.syntax import code

_LIBRARY = re.compile(r"^.*site-packages/|^/.*/lib/(?=python3\.\d+t?/)")


def location(file: str, line: int | None) -> str:
    """Format "file:line", without the folder that a library is installed in."""
    name = _LIBRARY.sub("", file)
    return f"{name}:{line}" if line else name


@dataclass(frozen=True)
class HistoryContext:
    """What the history adds to a report. No verdict depends on it."""

    tip: CommitRef
    benchmarks: Mapping[str, BenchmarkTrend]
    creeping: Mapping[str, BenchmarkTrend]
    ahead: Container[str]
    """Recorded commits known to come after the merge base, which a rebase would bring in."""


@dataclass(frozen=True)
class RenderContext:
    """The circumstances of a report. The defaults suit a local run."""

    repo_url: str | None = None
    pull: int | None = None
    run_url: str | None = None
    mention: str = "@bot"
    report_only: bool = False
    overridden_by: str | None = None
    pending: int = 0
    selection: bool = False
    """The run measured only what `-k` selected, and sets no status."""
    history: HistoryContext | None = None
    change: str = "this PR"
    """What to call the change that was measured."""
    directory: str = ""
    """The folder of the settings, from the repository's root."""
    checks: CheckTally = field(default_factory=CheckTally)

    def line_url(self, commit: str | None, file: str, line: int | None) -> str | None:
        """Return the URL of a line at a commit, or None if the file is not in the repository."""
        outside = file.startswith(("/", "<", "~")) or "site-packages/" in file or ".." in file
        if outside or not self.repo_url or not re.fullmatch(r"[0-9a-f]{7,64}", commit or ""):
            return None
        anchor = f"#L{line}" if line else ""
        return f"{self.repo_url}/blob/{commit}/{quote(file[:300], errors='replace')}{anchor}"

    def location_link(self, commit: str | None, file: str, line: int | None) -> str:
        """Format "file:line" in Markdown, as a link if possible."""
        label = code(location(file, line))
        url = self.line_url(commit, file, line)
        return f"[{label}]({url})" if url else label
