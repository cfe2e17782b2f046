"""Finding the tests and benchmarks that a project has already, and trying them as a suite."""

import posixpath
import shlex
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.git.run import grep
from drcompile.globs import from_root
from drcompile.measure.environment.workspace import workspace
from drcompile.measure.progress import Progress
from drcompile.measure.single_tree import collect_head
from drcompile.pytest_entry import PREFIX

_DECLARES = r"^from drcompile import .*benchmark|@drcompile\.benchmark"
_HAS_TESTS = r"^\s*(async )?def (test|bench)"
_COMPILES = r"torch\.(compile|export|_dynamo)\b|from torch import .*\bcompile\b"
_BENCHMARKS = (
    r"mark\.(codspeed_)?benchmark\b|(def .*[(, ]|^\s+)(codspeed_)?benchmark\s*(:.*|,.*|\).*)?$"
)


@dataclass(frozen=True)
class ExistingSuite:
    """Files that may have benchmarks, as paths from the project's folder."""

    declaring: list[str]
    """Those that use `@benchmark`."""
    tests: list[str]
    other_tests: list[str]
    """The files whose tests seem to count nothing."""
    counts: Mapping[str, int] | None = None
    """How many benchmarks each file has. None if they have not been tried."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """For each file that the trial has removed, the reason."""
    problem: str | None = None
    """Why the files could not be tried."""

    @property
    def entries(self) -> list[str]:
        """The value for `suite`. It names a folder if it can, so that new tests there are found."""
        targets = dict.fromkeys(map(self._target, self.tests))
        return [*self.declaring, *(PREFIX + shlex.quote(target) for target in targets)]

    def _target(self, file: str) -> str:
        folder = posixpath.dirname(file)
        beside = [each for each in self.tests if posixpath.dirname(each) == folder]
        others = [each for each in self.other_tests if each.startswith(f"{folder}/")]
        found_by_name = all(posixpath.basename(each).startswith("test_") for each in beside)
        return folder if folder and len(beside) > 1 and found_by_name and not others else file


def find_existing(folder: Path) -> ExistingSuite:
    """Search the text of a project's files. It runs none of them."""
    declaring = _grep(folder, _DECLARES)
    tests = {file for file in _grep(folder, _HAS_TESTS) - declaring if _is_test_file(file)}
    counting = tests & (_grep(folder, _COMPILES) | _grep(folder, _BENCHMARKS))
    return ExistingSuite(sorted(declaring), sorted(counting), sorted(tests - counting))


def tried(found: ExistingSuite, repo: Path, directory: str, progress: Progress) -> ExistingSuite:
    """Keep the files that have a benchmark when they run in this environment."""
    files = {from_root(directory, file): file for file in (*found.declaring, *found.tests)}
    # An entry for each file, so that a `conftest.py` that fails hides only its own folder.
    suite = (*found.declaring, *(PREFIX + shlex.quote(file) for file in found.tests))
    settings = Settings(suite=suite, directory=directory).of()
    try:
        with workspace(repo, None, None) as space:
            _, collected = collect_head(space, settings, progress)
    except UserError as error:
        return replace(found, problem=str(error))
    benchmarks = collected.benchmarks.values()
    counts = Counter(files[x.file] for x in benchmarks if not x.skipped and not x.unproven)
    reasons = dict.fromkeys(files.values(), "It counts nothing.")
    reasons |= {files[each.file]: each.skipped for each in benchmarks if each.skipped}
    failing = {files[x.file]: "A test fails before it compiles." for x in benchmarks if x.unproven}
    failing |= {files[file]: _last_line(error) for file, error in collected.broken.items()}
    if failing and not counts:
        problem = "{}: {}".format(*next(iter(failing.items())))
        return replace(found, problem=problem)
    left_out = {file: why for file, why in (reasons | failing).items() if file not in counts}
    declaring, tests = (_without(each, left_out) for each in (found.declaring, found.tests))
    return ExistingSuite(declaring, tests, [*found.other_tests, *left_out], counts, left_out)


def _last_line(error: str) -> str:
    """The exception at the end of a traceback, without pytest's mark."""
    return error.strip().rpartition("\n")[2].removeprefix("E ").strip()


def _without(files: list[str], left_out: Collection[str]) -> list[str]:
    return [file for file in files if file not in left_out]


def _is_test_file(path: str) -> bool:
    name = posixpath.basename(path)
    return name.startswith(("test", "bench")) or name.endswith("_test.py")


def _grep(folder: Path, pattern: str) -> set[str]:
    return {path for path, _ in grep(folder, pattern, ["*.py"])}
