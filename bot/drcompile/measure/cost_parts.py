"""Turning a worker's readings of costs into one side's results, and those into evidence."""

import functools
from collections.abc import Collection, Mapping

from drcompile.config import Rules
from drcompile.judge.cost_evidence import largest_rises
from drcompile.judge.costs import cost_rises, more_work_as_evidence
from drcompile.measure.environment.side import Side
from drcompile.models.costs import Part, Place
from drcompile.models.measurements import BenchmarkSamples, SideSamples
from drcompile.text import one_line
from drcompile.worker.protocol import CostPart, CostReading


def read_costs(side: Side, readings: Mapping[str, CostReading]) -> SideSamples:
    """One run's amounts, and the parts of those that have any."""
    return SideSamples(
        costs={name: [reading["amount"]] for name, reading in readings.items()},
        parts={
            name: [_placed(side, part) for part in reading["parts"]]
            for name, reading in readings.items()
            if reading["parts"]
        },
    )


def with_evidence(run: BenchmarkSamples, rules: Rules) -> BenchmarkSamples:
    """Keep the places where each cost rose, and drop the parts, which are large."""
    found = {}
    for name in risen(run, rules):
        if name in run.head.parts:
            found[name] = largest_rises(run.base.parts.get(name, ()), run.head.parts[name])
        elif name not in run.evidence:
            found[name] = more_work_as_evidence(run, name)
    evidence = {
        name: [*run.evidence.get(name, ()), *found.get(name, ())]
        for name in run.evidence.keys() | found.keys()
    }
    base, head = (side.model_copy(update={"parts": {}}) for side in (run.base, run.head))
    return run.model_copy(update={"base": base, "head": head, "evidence": evidence})


def unexplained(run: BenchmarkSamples, rules: Rules) -> list[str]:
    """The measures that clearly rose, and that need another run to find where."""
    return [
        name
        for name in risen(run, rules)
        if name not in run.head.parts and not more_work_as_evidence(run, name)
    ]


def risen(run: BenchmarkSamples, rules: Rules) -> Collection[str]:
    """The measures that clearly rose."""
    return [rise.measure for rise in cost_rises(run, rules)]


def _placed(side: Side, part: CostPart) -> Part:
    stack = tuple((file, line, source) for file, line, source in part.get("stack", ()))
    place = _place(side, part["name"], part.get("detail"), stack)
    # An import is the same one wherever it is made, and a line wherever an edit has moved it.
    by_name = "parent" in part or not place.file
    key = place.name if by_name else (place.name, place.file, place.detail, place.inside)
    return Part(key, place, max(part["amount"], 0), part.get("parent"))


# Every run of every benchmark names the same hundreds of imports.
@functools.lru_cache(maxsize=2**14)
def _place(
    side: Side, name: str, detail: str | None, stack: tuple[tuple[str, int, str], ...]
) -> Place:
    """Place a part at the innermost line of its stack that the project owns."""
    file = line = inside = None
    if stack:
        frame = next((each for each in reversed(stack) if side.owns(each[0])), stack[-1])
        file, line, detail = _file(side, frame[0]), frame[1], frame[2]
        inside = None if frame is stack[-1] else _file(side, stack[-1][0])
    detail = _text(side, detail) if detail else None
    return Place(name=_text(side, name), detail=detail, file=file, line=line, inside=inside)


def _file(side: Side, file: str) -> str:
    # Such files get a new name in every run.
    generated = file.startswith((f"{side.folder}/run/", "<eval_with_key>"))
    return "<generated>" if generated else one_line(side.source_of(file), 1000)


def _text(side: Side, text: str) -> str:
    return one_line(side.relative(text), 1000)
