"""Saying which functions are at fault, in Markdown."""

from collections import defaultdict
from collections.abc import Sequence

from drcompile.models.report import Cause, Row
from drcompile.render import numbers
from drcompile.render.context import RenderContext
from drcompile.render.markdown.syntax import code, escape
from drcompile.text import counted, some

MOST_CAUSES = 3
# A phase, or a row's causes together, below these shares of the change.
_MINOR_PHASE, _INCOMPLETE = 0.1, 0.7


def cause_paragraphs(rows: Sequence[Row], head: str | None, context: RenderContext) -> list[str]:
    """Rows with the same first cause share a paragraph, and no cause is spelled out twice."""
    groups: dict[tuple[str, str, bool], list[Row]] = defaultdict(list)
    for row in rows:
        if row.causes:
            groups[_identity(row.causes[0])].append(row)
    said: set[tuple[str, str, bool]] = set()

    def sentence(cause: Cause, having: Sequence[Row]) -> str:
        shares = [share_of(c, r) for r in having for c in r.causes if _same(c, cause)]
        if _identity(cause) in said:
            return f"{_lead(shares)} {code(cause.function)}, as above."
        said.add(_identity(cause))
        whose = f" in {code(having[0].name)}" if len(having) > 1 else ""
        return f"{_lead(shares)} {_what(cause, whose, head, context)}."

    paragraphs = []
    for group in groups.values():
        first = sentence(group[0].causes[0], group)
        lines = [f"{_names(group)}: {_uncapitalised(first)}" if len(rows) > 1 else first]
        others: dict[tuple[str, str, bool], list[tuple[Cause, Row]]] = defaultdict(list)
        for row in group:
            for cause in row.causes[1:MOST_CAUSES]:
                others[_identity(cause)].append((cause, row))
        for found in others.values():
            having = [row for _, row in found]
            line = sentence(found[0][0], having)
            only = len(having) < len(group)
            lines.append(f"- In {_names(having)}, {_uncapitalised(line)}" if only else f"- {line}")
        rest = " ".join(filter(None, [_spread(group), _phases(group)]))
        if len(lines) == 1:
            paragraphs.append(f"{lines[0]} {rest}".rstrip())
        else:
            paragraphs += ["\n".join(lines), *([rest] if rest else [])]
    return paragraphs


def change_of(row: Row) -> int:
    return (row.head_count or 0) - (row.base_count or 0)


def share_of(cause: Cause, row: Row) -> float:
    return cause.instructions / (change_of(row) or 1)


def signed(instructions: float) -> str:
    return ("+" if instructions > 0 else "") + numbers.count(instructions)


def calls_of(cause: Cause) -> str:
    before, after = cause.base_calls, cause.head_calls
    tally = counted(after, "call") if before == after else f"{before:,} → {after:,} calls"
    if cause.kind not in ("dearer_calls", "cheaper_calls"):
        return tally
    way = "slower" if cause.kind == "dearer_calls" else "faster"
    if not before and not after:
        return way
    return f"{tally}, {'now' if before == after == 1 else 'each'} {way}"


def _identity(cause: Cause) -> tuple[str, str, bool]:
    return cause.function, cause.file, cause.instructions > 0


def _same(one: Cause, other: Cause) -> bool:
    return _identity(one) == _identity(other)


def _names(rows: Sequence[Row]) -> str:
    return some([code(row.name) for row in rows])


def _uncapitalised(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _lead(shares: Sequence[float]) -> str:
    if max(shares) < 0:
        return f"{_span([-share for share in shares])} of the change is offset by"
    # Up to a fifth over is within a profile's error.
    if min(shares) > 1.2:
        return "More than the whole change comes from"
    if min(shares) >= 0.995:
        return "All of the change comes from"
    return f"{_span([min(share, 1) for share in shares])} of the change comes from"


def _span(shares: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{share:.0%}" for share in (min(shares), max(shares))))


def _what(cause: Cause, whose: str, head: str | None, context: RenderContext) -> str:
    changed = [f"changed in {context.change}"]
    words = [f"{code(cause.function)} ({calls_of(cause)}{whose})"]
    by_count = cause.kind not in ("dearer_calls", "cheaper_calls")
    with_caller = by_count or (cause.caller_changed and not cause.changed)
    # Where only the caller was edited, its line is the one to look at.
    if cause.line and (cause.changed or not (with_caller and cause.caller_changed)):
        words += [context.place(head, cause.file, cause.line), *(changed * cause.changed)]
    if with_caller and cause.caller and cause.caller_file:
        words.append(f"called from {code(cause.caller)}")
        if cause.caller_line:
            words.append(context.place(head, cause.caller_file, cause.caller_line))
        words += changed * cause.caller_changed
    return ", ".join(words)


def _spread(rows: Sequence[Row]) -> str | None:
    if all(sum(share_of(c, row) for c in row.causes[:MOST_CAUSES]) < _INCOMPLETE for row in rows):
        return "The rest is spread over other functions."
    return None


def _phases(rows: Sequence[Row]) -> str | None:
    shares: dict[str, float] = defaultdict(float)
    split = [row for row in rows if row.phases]
    for row in split:
        for phase, change in row.phases.items():
            shares[phase] += change / (change_of(row) or 1) / len(split)
    large = sorted((p for p in shares if abs(shares[p]) >= _MINOR_PHASE), key=lambda p: -shares[p])
    if not large:
        return None
    return f"By phase: {', '.join(f'{escape(phase, 60)} {shares[phase]:.0%}' for phase in large)}."
