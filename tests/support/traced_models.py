"""Made-up profiles of the source that Dynamo traces."""

from dataclasses import dataclass

from drcompile.models.source_profile import SourceProfile, Statement
from tests.support.profiled_programs import call, run_of
from tests.support.reports import measurements, report_of

STEP = 10**5
"""The instructions of one traced step."""


@dataclass
class Traced:
    statement: Statement
    steps: int
    nodes: int
    calls: tuple


def line(place, text, steps, *calls, nodes=0):
    """A statement at `function:line`. Each call is the list of lines that its callee traces."""
    function, _, number = place.partition(":")
    lines = {"first": int(number), "last": int(number)}
    return Traced(
        Statement(function=function, file="model.py", text=text, **lines), steps, nodes, calls
    )


def dependency(function, steps):
    file = "/env/site-packages/einops/einops.py"
    return [Traced(Statement(function=function, file=file, dependency="einops"), steps, 0, ())]


def _profiles(function, per_node):
    indexes, costs, counts = {}, [], []

    def visit(lines, callers):
        for position, each in enumerate(lines):
            stack = (*callers, indexes.setdefault(each.statement, len(indexes)))
            costs.extend([(stack, "instructions", each.steps * STEP)])
            costs.extend([((), "instructions", each.nodes * per_node)])
            counts.extend([(stack, "steps", each.steps), (stack, "nodes", each.nodes)])
            counts.extend([(stack, "calls", 1)] if position == 0 else [])
            for callee in each.calls:
                visit(callee, stack)

    visit(function, ())
    return [SourceProfile(statements=list(indexes), stacks=rows) for rows in (costs, counts)]


def traced_run(base, head, per_node=100 * STEP, torch="/env/site-packages/torch"):
    """A benchmark whose Python profile shows only that Dynamo's `step` costs more."""
    sides = {"base": _profiles(base, per_node), "head": _profiles(head, per_node)}
    totals = (sum(row[2] for row in costs.stacks) / 1e6 for costs, _ in sides.values())
    run = run_of(*(call("step", total, file=f"{torch}/_dynamo/convert.py") for total in totals))
    for name, (costs, counts) in sides.items():
        side = getattr(run, name)
        profile = side.profile.model_copy(update={"source": costs})
        side = side.model_copy(update={"profile": profile, "traced": counts})
        run = run.model_copy(update={name: side})
    return run


def traced_report(run, edited=(), **fields):
    """Return the report and its shards, given the lines of model.py that head edits."""
    fields["changed_lines"] = {"model.py": [(number, number) for number in edited]}
    return report_of(run, **fields), [measurements(run, **fields)]
