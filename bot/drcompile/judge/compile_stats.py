"""Compares what the compiler did on each side: graphs, graph breaks, recompiles and the like."""

from collections.abc import Collection, Sequence
from typing import get_args

from drcompile.models.measurements import BenchmarkSamples, BreakOrRecompile, CompileStat, Observed
from drcompile.models.report import CompileStatChange


def compile_stat_changes(
    base: Sequence[Observed], head: Sequence[Observed], block_on: Collection[str]
) -> list[CompileStatChange]:
    """List the statistics that differ between the sides.

    One differs only if every sample of one side is above every sample of the other.
    """
    changes = []
    for kind in get_args(CompileStat):
        before = [sample.work[kind] for sample in base if kind in sample.work]
        after = [sample.work[kind] for sample in head if kind in sample.work]
        if not before or not after:
            continue
        if min(after) > max(before):
            changes.append(
                CompileStatChange(
                    kind=kind,
                    base=max(before),
                    head=min(after),
                    sites=_new_sites(base[0].sites, head[0].sites, kind),
                    blocks=kind in block_on,
                )
            )
        elif max(after) < min(before):
            changes.append(CompileStatChange(kind=kind, base=min(before), head=max(after)))
    return changes


def new_repeat_compiles(
    run: BenchmarkSamples, block_on: Collection[str]
) -> list[CompileStatChange]:
    """The change, if head keeps compiling when it is called again and the merge base does not."""
    changes = compile_stat_changes(run.base.repeats, run.head.repeats, block_on)
    return [change for change in changes if not change.base]


def why_not_faster(changes: Sequence[CompileStatChange]) -> str | None:
    """Return the reason that a lower count is not an improvement, or None if it is one."""
    rose = {change.kind for change in changes if change.head > change.base}
    fell = {change.kind for change in changes} - rose
    if "child_processes" in rose:
        return "The count fell, but head starts more child processes, which are not counted."
    # Fixing a graph break leaves fewer graphs, and fixing a recompile also leaves fewer nodes.
    skipped = "graph_nodes" in fell or ("graphs" in fell and "graph_breaks" not in fell)
    if skipped and not _fewer_recompiles_explain(changes):
        return "The count fell, but head compiles less of the model."
    return None


def _fewer_recompiles_explain(changes: Sequence[CompileStatChange]) -> bool:
    """Whether having fewer recompiles accounts for the drop in graph nodes.

    A head that gives up compiling also has fewer recompiles, but loses far more nodes.
    """
    by_kind = {change.kind: change for change in changes}
    recompiles, nodes = by_kind.get("recompiles"), by_kind.get("graph_nodes")
    if recompiles is None or recompiles.head > recompiles.base:
        return False
    # Allow a factor of two, because the graphs of one frame differ in size.
    kept = (recompiles.head + 1) / (recompiles.base + 1) / 2
    return nodes is None or nodes.head >= kept * nodes.base


def _new_sites(
    base: Sequence[BreakOrRecompile], head: Sequence[BreakOrRecompile], kind: str
) -> list[BreakOrRecompile]:
    # Line numbers are ignored, because an edit higher in the file moves them.
    in_base = {(site.reason, site.file, site.source) for site in base}
    sites = [site for site in head if site.kind == kind]
    return [site for site in sites if (site.reason, site.file, site.source) not in in_base] or sites
