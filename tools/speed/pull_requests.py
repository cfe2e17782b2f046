"""Two whole pull requests to torch's source, from checkout to verdict, beside PyTorch's method."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

from drcompile.cli.output import print_err
from drcompile.demo import add_branch, torch_repository
from drcompile.measure import machine
from drcompile.measure.progress import Progress
from drcompile.measure.single_tree import open_tree
from tools.calibration.cases.harmless import commented
from tools.calibration.cases.slowdowns import starting
from tools.speed import one_sample, shards
from tools.speed.baselines import pytorch_method
from tools.speed.baselines.pytorch_method import SUBSET, Script, Times
from tools.speed.baselines.stock_tools import callgrind
from tools.speed.finding import Finding, at_most, faster, unless
from tools.speed.torch_runs import NAMES, SETTINGS, Outcome, pull_request
from tools.speed.turns import Job, take_turns

SHARDS, RUNNER_GB = 4, 7
# In seconds, and about in proportion to the work.
NATIVE_TURN, HARMLESS_TURN, SLOWER_TURN = 2.0, 4.0, 5.5
_UNCHANGED = dict.fromkeys(NAMES, "unchanged")

EDITED, AT_FAULT = "torch/_functorch/partitioners.py", "min_cut_rematerialization_partition"
SLOWED = "aotdispatcher_partitioner_cpu"
# Quadratic, and only that benchmark has many cosines in a large graph.
_MISTAKE = """\
for node in joint_module.graph.nodes:
    if node.target is aten.cos.default:
        log.debug("%s is among %s", node, sorted([str(n) for n in joint_module.graph.nodes]))"""


def findings() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory(prefix="drcompile-bench-") as scratch:
        folder = Path(scratch)
        repo = torch_repository(folder / "torch-source", {})
        source = (repo / EDITED).read_text("utf-8")
        for branch, edit in (("harmless", commented), ("slower", starting(AT_FAULT, _MISTAKE))):
            add_branch(repo, branch, branch, {EDITED: edit(source)})
        native = Job(pytorch_method.natively, NATIVE_TURN)
        harmless = Job(partial(pull_request, repo, "harmless"), HARMLESS_TURN)
        slower = Job(partial(pull_request, repo, "slower"), SLOWER_TURN)
        # The memory that waiting jobs hold must not cost another job a core.
        with mock.patch.object(machine, "memory", return_value=machine.memory()):
            take_turns(native, harmless, slower)

        yield from _beside_pytorch(harmless.result, native.result, folder)
        yield _balance(repo, harmless.result.costs)
        what = "One that slows the partitioner, confirmed and explained, beside the harmless one"
        yield at_most(what, slower.result.seconds, harmless.result.seconds, 1.5)
        yield from unless(_is_explained(slower.result), f"Blocking {SLOWED} alone, for {AT_FAULT}")
        peak, target = max(harmless.peak_memory, slower.peak_memory) / 1e9, f"under {RUNNER_GB} GB"
        yield Finding("Their peak memory", f"{peak:.1f} GB", "", "", target, peak < RUNNER_GB)


def _beside_pytorch(
    harmless: Outcome, native: dict[Script, Times], folder: Path
) -> Iterator[Finding]:
    yield from unless(harmless.verdicts == _UNCHANGED, "The harmless one is unchanged in every row")
    print_err("\n".join(f"{script.names[0]}: {times}" for script, times in native.items()))
    # The baselines do the same work on each side, so one is run, and doubled.
    one_side = sum(times.wall for times in native.values())
    what = "A harmless pull request, beside PyTorch's method natively"
    yield at_most(what, harmless.seconds, 2 * one_side, 1.25)

    slowed = pytorch_method.run(SUBSET, callgrind(folder), folder)
    print_err(f"Under Callgrind: {slowed}")
    sample = one_sample.measured()[0]
    most = sample["callgrind"] / sample["native"]
    one_side = pytorch_method.scaled_up([*native.values()], native[SUBSET], slowed, most)
    what = "The same, beside that method under Callgrind (scaled up)"
    yield faster(what, harmless.seconds, 2 * one_side, 20)


def _is_explained(slower: Outcome) -> bool:
    if slower.verdicts != _UNCHANGED | {SLOWED: "regression"}:
        return False
    return any(
        AT_FAULT in (cause.function, cause.caller) for cause in slower.report.rows[0].causes[:1]
    )


def _balance(repo: Path, costs: dict[str, float]) -> Finding:
    with open_tree(repo, "main", SETTINGS, NAMES, Progress()) as tree:
        benchmarks = tree.benchmarks
    for benchmark in benchmarks:
        print_err(
            f"{benchmark.name}: cost={benchmark.seconds:g}, and took {costs[benchmark.name]:.0f} s"
        )
    ours, best = shards.longest(benchmarks, costs, SHARDS), shards.best_longest(costs, SHARDS)
    return at_most(f"The longest of {SHARDS} shards, beside the best split", ours, best, 1.25)
