"""A pull request to a project, and how it is measured."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from drcompile.config import Settings
from drcompile.demo import add_branch, torch_repository
from drcompile.git.run import resolve
from drcompile.measure.compare import Request, measure
from drcompile.measure.progress import Progress
from drcompile.models.measurements import Measurements

SETTINGS = Settings(suite=("benchmarks/quick.py",), overlay=("torch",))
# In percent. The first is the default, for which the targets are set.
THRESHOLDS = (1.0, 0.5, 0.3)

Edit = Callable[[str], str]
"""Turns a file's text into its new text."""


@dataclass(frozen=True)
class Case:
    name: str
    edits: Mapping[str, Edit]
    """The edit to each file, by its path in the repository."""
    benchmarks: tuple[str, ...]
    settings: Settings = SETTINGS
    may_skip: bool = False
    """Whether a benchmark may be `unaffected`. A harmless case would then measure nothing."""
    one_pair: bool = True
    probe_only: bool = False


def replacing(old: str, new: str) -> Edit:
    def edit(source: str) -> str:
        if source.count(old) != 1:
            raise ValueError(f"The cases are written for a version that has {old!r} once.")
        return source.replace(old, new)

    return edit


def make_repository(folder: Path) -> Path:
    quick = Path(__file__).with_name("quick.py").read_text()
    return torch_repository(folder / "torch-source", {SETTINGS.suite[0]: quick})


def measure_case(repo: Path, case: Case, progress: Progress) -> Measurements:
    """Commit a case's edits, and measure them as a pull request would be."""
    files = {path: edit((repo / path).read_text("utf-8")) for path, edit in case.edits.items()}
    add_branch(repo, case.name, case.name, files)
    commits = resolve(repo, "main"), resolve(repo, case.name)
    request = Request(
        repo,
        *commits,
        case.settings,
        patterns=case.benchmarks,
        skippable=case.benchmarks if case.may_skip else (),
        one_pair=case.one_pair,
        probe_only=case.probe_only,
    )
    return measure(request, progress)
