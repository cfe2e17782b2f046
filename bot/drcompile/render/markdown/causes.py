"""Describes the functions that caused a change, in Markdown."""

from collections import defaultdict
from collections.abc import Sequence

from drcompile.models.report import Cause, Row
from drcompile.render.context import RenderContext
from drcompile.render.markdown.syntax import code, escape
from drcompile.render.markdown.traced_lines import lines_of
from drcompile.text import counted, some

MOST_CAUSES = 3
# A phase below the first share of the change is not listed. Causes that add up to less than the
# second get a note that the rest is spread out.
_MINOR_PHASE, _INCOMPLETE = 0.1, 0.7


def cause_paragraphs(rows: Sequence[Row], head: str | None, context: RenderContext) -> list[str]:
    """Write a paragraph for each main cause, shared by the rows that have it.

    A cause is described in full only once.
    """
    groups: dict[tuple[str, str, bool], list[Row]] = defaultdict(list)
    for row in rows:
        if row.causes:
            groups[_identity(row.causes[0])].append(row)
    described: set[tuple[str, str, bool]] = set()

    def sentence(cause: Cause, affected: Sequence[Row]) -> str:
        shares = [
            share_of(other, row) for row in affected for other in row.causes if _same(other, cause)
        ]
        if _identity(cause) in described:
            return f"{_share_phrase(shares)} {code(cause.function)}, as above."
        described.add(_identity(cause))
        in_benchmark = f" in {code(affected[0].name)}" if len(affected) > 1 else ""
        return f"{_share_phrase(shares)} {_describe(cause, in_benchmark, head, context)}."

    paragraphs = []
    for group in groups.values():
        first = sentence(group[0].causes[0], group)
        lines = [f"{_names(group)}: {_uncapitalised(first)}" if len(rows) > 1 else first]
        others: dict[tuple[str, str, bool], list[tuple[Cause, Row]]] = defaultdict(list)
        for row in group:
            for cause in row.causes[1:MOST_CAUSES]:
                others[_identity(cause)].append((cause, row))
        for occurrences in others.values():
            affected = [row for _, row in occurrences]
            line = sentence(occurrences[0][0], affected)
            only = len(affected) < len(group)
            lines.append(
                f"- In {_names(affected)}, {_uncapitalised(line)}" if only else f"- {line}"
            )
        rest = " ".join(filter(None, [_spread_note(group), _phase_note(group)]))
        if len(lines) == 1:
            paragraphs.append(f"{lines[0]} {rest}".rstrip())
        else:
            paragraphs += ["\n".join(lines), *([rest] if rest else [])]
    return paragraphs


def change_of(row: Row) -> int:
    """Return head minus base, in instructions."""
    return (row.head_count or 0) - (row.base_count or 0)


def share_of(cause: Cause, row: Row) -> float:
    """Return the cause's share of the row's change, which is negative if it offsets the change."""
    return cause.instructions / (change_of(row) or 1)


def calls_of(cause: Cause) -> str:
    """Describe how the calls changed, as in "0 → 7 calls" or "7 calls, each slower"."""
    before, after = cause.base_calls, cause.head_calls
    calls = counted(after, "call") if before == after else f"{before:,} → {after:,} calls"
    if cause.kind not in ("dearer_calls", "cheaper_calls"):
        return calls
    direction = "slower" if cause.kind == "dearer_calls" else "faster"
    if not before and not after:
        return direction
    return f"{calls}, {'now' if before == after == 1 else 'each'} {direction}"


def _identity(cause: Cause) -> tuple[str, str, bool]:
    return cause.function, cause.file, cause.instructions > 0


def _same(one: Cause, other: Cause) -> bool:
    return _identity(one) == _identity(other)


def _names(rows: Sequence[Row]) -> str:
    return some([code(row.name) for row in rows])


def _uncapitalised(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _share_phrase(shares: Sequence[float]) -> str:
    if max(shares) < 0:
        return f"{_percent_range([-share for share in shares])} of the change is offset by"
    # Up to 120% is within a profile's error.
    if min(shares) > 1.2:
        return "More than the whole change comes from"
    if min(shares) >= 0.995:
        return "All of the change comes from"
    return f"{_percent_range([min(share, 1) for share in shares])} of the change comes from"


def _percent_range(shares: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{share:.0%}" for share in (min(shares), max(shares))))


def _describe(cause: Cause, in_benchmark: str, head: str | None, context: RenderContext) -> str:
    changed = [f"changed in {context.change}"]
    if cause.lines:
        named = ", ".join([code(cause.function), *(changed * cause.changed)])
        where = f"{in_benchmark}," if in_benchmark else ""
        return f"{named}:{where} {'; '.join(lines_of(cause, head, context))}"
    words = [f"{code(cause.function)} ({calls_of(cause)}{in_benchmark})"]
    by_count = cause.kind not in ("dearer_calls", "cheaper_calls")
    with_caller = by_count or (cause.caller_changed and not cause.changed)
    # Where only the caller was edited, its line is the one to look at.
    if cause.line and (cause.changed or not (with_caller and cause.caller_changed)):
        words += [context.location_link(head, cause.file, cause.line), *(changed * cause.changed)]
    if with_caller and cause.caller and cause.caller_file:
        words.append(f"called from {code(cause.caller)}")
        if cause.caller_line:
            words.append(context.location_link(head, cause.caller_file, cause.caller_line))
        words += changed * cause.caller_changed
    return ", ".join(words)


def _spread_note(rows: Sequence[Row]) -> str | None:
    if all(
        sum(share_of(cause, row) for cause in row.causes[:MOST_CAUSES]) < _INCOMPLETE
        for row in rows
    ):
        return "The rest is spread over other functions."
    return None


def _phase_note(rows: Sequence[Row]) -> str | None:
    shares: dict[str, float] = defaultdict(float)
    split = [row for row in rows if row.phases]
    for row in split:
        for phase, change in row.phases.items():
            shares[phase] += change / (change_of(row) or 1) / len(split)
    large = sorted(
        (phase for phase in shares if abs(shares[phase]) >= _MINOR_PHASE),
        key=lambda phase: -shares[phase],
    )
    if not large:
        return None
    return f"By phase: {', '.join(f'{escape(phase, 60)} {shares[phase]:.0%}' for phase in large)}."
