"""Merges the source profiles of two sides. Statements are matched by their code, not their line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import islice

from drcompile.explain.profile_diff import BaseHead, ChangedLines, first_edit
from drcompile.models.measurements import BenchmarkSamples
from drcompile.models.report import Row
from drcompile.models.source_profile import Quantity, Statement

COSTS: tuple[Quantity, ...] = ("instructions", "guard_instructions")
# A removed and an added statement of one function are one edited statement if they are this alike.
_ALIKE = 0.5
# Comparing texts is slow, so this bounds the time that a hostile profile can take.
_MAX_COMPARISONS = 5_000

Amounts = defaultdict[Quantity, BaseHead]
FunctionKey = tuple[str, str]
"""A function's file and qualified name."""


def no_amounts() -> Amounts:
    return defaultdict(BaseHead)


@dataclass(eq=False)
class Line:
    """One statement on both sides, or one function of a dependency."""

    statement: Statement
    """As head has it, if head has it."""
    number: int | None = None
    """Its first edited line at head, or else its first line. None if head does not trace it."""
    places: dict[str, set[int]] = field(default_factory=lambda: {"base": set(), "head": set()})
    """By side, where it is. A function can have the same statement twice."""
    edited: bool = False

    @property
    def function(self) -> FunctionKey:
        statement = self.statement
        file = statement.file if statement.dependency is None else statement.dependency
        return file, statement.function

    @property
    def one_sided(self) -> bool:
        return not all(self.places.values())

    def holds(self, number: int) -> bool:
        """Whether a line at head is part of this statement."""
        length = self.statement.last - self.statement.first
        return any(first <= number <= first + length for first in self.places["head"])


Stack = tuple[Line, ...]


@dataclass(frozen=True)
class TracedDiff:
    """What each source stack made the compiler do, on both sides."""

    stacks: dict[Stack, Amounts]
    calls: dict[FunctionKey, BaseHead]
    """How often Dynamo traced each function."""
    total: BaseHead
    tick: float
    """The instructions that one sampled stack stands for."""


def cost_of(amounts: Amounts) -> BaseHead:
    """All of the instructions in these amounts."""
    return BaseHead(*(sum(getattr(amounts[q], side) for q in COSTS) for side in ("base", "head")))


def own_lines(stack: Stack) -> Stack:
    """The stack without the dependency at its end."""
    return stack[:-1] if stack and stack[-1].statement.dependency is not None else stack


def diff_traced(
    row: Row, benchmark: BenchmarkSamples, changed_lines: ChangedLines
) -> TracedDiff | None:
    """Merge a benchmark's source profiles, scaled to the row's counts. None if any is missing."""
    parts, ticks = [], []
    for side, count in (("head", row.head_count), ("base", row.base_count)):
        samples = getattr(benchmark, side)
        if not (count and samples.profile and samples.profile.source and samples.traced):
            return None
        parts += [(side, samples.profile.source, count / samples.profile.total)]
        parts += [(side, samples.traced, 1)]
        ticks.append(count / max(samples.profile.ticks, 1))
    by_key = _match([(side, source.statements) for side, source, _ in parts], changed_lines)
    stacks: dict[Stack, Amounts] = defaultdict(no_amounts)
    calls: dict[FunctionKey, BaseHead] = defaultdict(BaseHead)
    for side, source, scale in parts:
        lines = [by_key[_key(statement)] for statement in source.statements]
        for indexes, quantity, amount in source.stacks:
            stack = tuple(lines[index] for index in indexes)
            stacks[stack][quantity].add(BaseHead(**{side: amount * scale}))
            if quantity == "calls" and stack:
                calls[stack[-1].function].add(BaseHead(**{side: amount}))
    total = BaseHead(row.base_count or 0, row.head_count or 0)
    return TracedDiff(dict(stacks), calls, total, max(ticks))


def _key(statement: Statement) -> tuple[str, ...]:
    return *Line(statement).function, statement.text


def _match(
    sides: Iterable[tuple[str, Sequence[Statement]]], changed_lines: ChangedLines
) -> dict[tuple[str, ...], Line]:
    """Give each statement of either side its line. Head's statements must come first."""
    by_key: dict[tuple[str, ...], Line] = {}
    touched: set[Line] = set()
    for side, statements in sides:
        for statement in statements:
            line = by_key.setdefault(_key(statement), Line(statement))
            line.places[side].add(statement.first)
            if side == "head" and statement.dependency is None and line not in touched:
                span = statement.first, statement.last
                edit = first_edit([span], changed_lines.get(statement.file, ()))
                line.number = edit or line.number or statement.first
                touched |= {line} if edit else set()
    # A statement that was only moved, indented or given a comment is not edited.
    for line in touched:
        line.edited = len(line.places["base"]) != len(line.places["head"])
    for key, edited in list(_edited_into(by_key)):
        edited.places["base"] |= by_key[key].places["base"]
        by_key[key] = edited
    edited_functions = {line.function for line in touched}
    for line in by_key.values():
        line.edited |= not line.places["head"] and line.function in edited_functions
    return by_key


def _edited_into(by_key: dict[tuple[str, ...], Line]) -> Iterator[tuple[tuple[str, ...], Line]]:
    """Yield the key of each statement that head no longer has, with what it was edited into."""
    added = defaultdict(list)
    for line in by_key.values():
        if line.edited and not line.places["base"]:
            added[line.function].append(line)
    removed = [line for line in by_key.values() if not line.places["head"]]
    pairs = ((old, new) for old in removed for new in added.get(old.function, ()))
    scored = [(_likeness(old, new), old, new) for old, new in islice(pairs, _MAX_COMPARISONS)]
    taken: set[Line] = set()
    for likeness, old, new in sorted(scored, key=lambda each: -each[0]):
        if likeness >= _ALIKE and taken.isdisjoint((old, new)):
            taken |= {old, new}
            yield _key(old.statement), new


def _likeness(old: Line, new: Line) -> float:
    return SequenceMatcher(None, old.statement.text[:200], new.statement.text[:200]).ratio()
