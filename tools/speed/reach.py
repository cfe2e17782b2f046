"""Pull requests to torch's source that reach none, some or all of PyTorch's 17 CPU benchmarks."""

import statistics
import tempfile
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from unittest import mock

from drcompile.cli.output import print_err
from drcompile.demo import add_branch, torch_repository
from drcompile.measure import machine
from tools.calibration.cases.slowdowns import starting
from tools.speed import real_changes
from tools.speed.baselines import pytorch_method, released
from tools.speed.finding import Finding, at_most, ratio, unless
from tools.speed.torch_runs import NAMES, SETTINGS, Outcome, pull_request
from tools.speed.turns import Job, take_turns

_SETTINGS_FILE = f'[tool.drcompile]\noverlay = ["torch"]\ntimeout = {SETTINGS.timeout}\n'
# The file and the function that each branch adds a statement to.
_EDITS = {
    "unreached": ("torch/_functorch/partitioners.py", "draw_graph"),
    "reaches-all": ("torch/fx/graph.py", "Graph.__init__"),
}


def make_repository(folder: Path) -> Path:
    """Make a repository of torch's source, with a branch for each of `_EDITS`."""
    repo = torch_repository(folder / "torch-source", {"pyproject.toml": _SETTINGS_FILE})
    for branch, (file, function) in _EDITS.items():
        edited = starting(function, "unused = None")((repo / file).read_text("utf-8"))
        add_branch(repo, branch, branch, {file: edited})
    return repo


def findings() -> Iterator[Finding]:
    real_changes.other_torch()
    with tempfile.TemporaryDirectory(prefix="drcompile-bench-") as scratch:
        folder = Path(scratch)
        repo = make_repository(folder)
        reached = real_changes.draw(repo, SETTINGS, NAMES)
        for file, reasons in reached.items():
            print_err(f"{file} reaches {len(reasons)}: {min(reasons.values(), default='')}")
        # The changes that reach none or all cost what the two above do.
        timed = next(file for file, reasons in reached.items() if 0 < len(reasons) < len(NAMES))
        add_branch(repo, "real", "real", {timed: real_changes.new_source(timed).decode()})

        def ours(branch: str, turn: float) -> Job[Outcome]:
            return Job(partial(pull_request, repo, branch, may_skip=True), turn)

        arguments = ["reaches-all", *(f"-k{name}" for name in NAMES)]
        release = Job(partial(released.compare, released.check_out(folder), repo, arguments), 4)
        native = Job(pytorch_method.natively, 2)
        none, every, real = ours("unreached", 1.5), ours("reaches-all", 4), ours("real", 2.5)
        # The memory that waiting jobs hold must not cost another job a core.
        with mock.patch.object(machine, "memory", return_value=machine.memory()):
            take_turns(native, none, every, real, release)

    # The baseline does the same work on each side, so one is run, and doubled.
    baseline = 2 * sum(times.wall for times in native.result.values())
    yield from unless({*none.result.verdicts.values()} == {"unaffected"}, "All are unaffected")
    what = "A change that no benchmark runs, against PyTorch's method run natively"
    yield at_most(what, none.result.seconds, baseline, 0.25)

    verdicts = {*every.result.verdicts.values(), *release.result.verdicts}
    yield from unless(verdicts == {"unchanged"}, "The harmless change is counted in every row")
    what = f"A harmless change that reaches every row, against {released.NAME}"
    yield at_most(what, every.result.seconds, release.result.seconds, 1)

    derive = partial(_derived_seconds, none.result, every.result)
    yield from _real_changes(reached, statistics.fmean(map(derive, reached.values())), baseline)
    counted = sum(verdict != "unaffected" for verdict in real.result.verdicts.values())
    what = f"One of them timed ({counted} rows), against its derived time ({len(reached[timed])})"
    yield ratio(what, real.result.seconds, derive(reached[timed]))


def _real_changes(
    reached: Mapping[str, Collection[str]], mean: float, baseline: float
) -> Iterator[Finding]:
    sizes = [len(names) for names in reached.values()]
    what = f"The mean of {len(sizes)} real changes (derived), against PyTorch's method run natively"
    yield at_most(what, mean, baseline, 0.5)
    spread = f"{sizes.count(0)} reach none, {sizes.count(len(NAMES))} all"
    yield Finding("The rows that they reach", f"{statistics.fmean(sizes):.1f}", spread, "")


def _derived_seconds(none: Outcome, every: Outcome, reached: Collection[str]) -> float:
    """Add to the probe's time the counter's start-up and each reached row's measured cost."""
    if not reached:
        return none.seconds
    # Both sides share the cores.
    rows = {name: 2 * cost / machine.cores() for name, cost in every.counting.items()}
    return every.seconds - sum(cost for name, cost in rows.items() if name not in reached)
