"""Finds the errors in the log of a failed job, in a form that two runs of one failure share.

Every line of a failed step that reads like an error is kept. A line too many only makes two
failures look different, which is the safe mistake.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from drcompile.text import one_line, printable

_LONGEST_LINE, _MOST_COUNTED, _LAST_LINES = 1000, 100_000, 6
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_STEP, _MARK, _PLACE = "##[group]Run ", "##[error]", "--> "
_EXIT = re.compile(r"(?i)\bexit(ed with)? (code|status)\b|^g?make\S*: \*\*\* ")
_ERROR = re.compile(
    r"(?i:\b(errors?|fail(ed|s|ures?)?|fatal|panic(ked)?|not ok|aborted|segmentation fault)\b)"
    r"|[a-z](Error|Exception)\b|^E  |^\S+:\d+(:\d+)?: |^--> |^[✗✘×●] "
)
_NAMES_A_TEST = re.compile(r"(--- )?(FAILED|FAIL:|ERROR:?) \S")
_TALLY = re.compile(r"(?<![\w.])(\d{1,9}) (failed|failing|failure|error)s?\b")
_SUMMARY = re.compile(r"\d (passed|passing)\b|^Found \d|^[= ]*\d+ (failed|errors?)\b")
# What differs between two runs of the same code. Other numbers may be a test's parameters.
_VARIES = re.compile(
    r"\b0x[0-9a-f]{6,}\b|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{40,64}\b"
    r"|(?<= |\()\d+(\.\d+)? ?(ms|s|sec|seconds)\b|\b\d{1,2}:\d\d:\d\d([.,]\d+)?\b"
    r"|\b\d{4}-\d\d-\d\d\b"
    r"|\[ ?\d+%\]|\[100%\]|\[gw\d+\]|/tmp/\S+|\bline \d+|^Ran \d+ tests? in"
    r"|((?<=\.[a-z]{2})|(?<=\.[ch])|(?<=\.[ch]pp)):\d+(:\d+)?(?![\w:]*::)"
)


@dataclass(frozen=True)
class LogErrors:
    """The errors of a job's failed steps."""

    lines: Counter[str]
    """Empty if the log has nothing but an exit code."""
    example: str

    def are_all_in(self, other: "LogErrors") -> bool | None:
        """Whether the other job had each of these errors, as often. None if either has none."""
        return self.lines <= other.lines if self.lines and other.lines else None


def errors_in(log: str) -> LogErrors:
    """Read a log of GitHub Actions."""
    lines: Counter[str] = Counter()
    errors: list[str] = []
    for command, output in _failed_steps(log):
        found = [
            line
            for line, following in itertools.pairwise([*output, ""])
            # ruff and rustc put an error's place on the line after it.
            if (_ERROR.search(line) or following.startswith(_PLACE)) and not _EXIT.search(line)
        ]
        if not found:
            return LogErrors(Counter(), "")
        errors += found
        # A step can fail in words that no pattern knows. Those are usually its last.
        after_summary = itertools.takewhile(lambda x: not _SUMMARY.search(x), reversed(output))
        last = itertools.islice(after_summary, _LAST_LINES)
        for line in [command, *found, *(x for x in last if x not in found)]:
            lines += _tokens(line)
    specific = [line for line in errors if not (_SUMMARY.search(line) or line.startswith(_PLACE))]
    example = next(filter(_NAMES_A_TEST.match, errors), (specific or errors or [""])[-1])
    return LogErrors(lines, one_line(example.removeprefix(_MARK), 160))


def _failed_steps(log: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the command of each step that failed, and its output up to the last error."""
    for step in printable(_TIMESTAMP.sub("", log)).split(f"\n{_STEP}"):
        header, closed, output = step.partition("##[endgroup]")
        lines = [x.strip()[:_LONGEST_LINE] for x in (output if closed else step).split("\n")]
        if marked := [number for number, line in enumerate(lines) if line.startswith(_MARK)]:
            yield header.partition("\n")[0], list(filter(None, lines[: marked[-1] + 1]))


def _tokens(line: str) -> Counter[str]:
    """A summary stands for each failure that it counts, so that fewer failures are among more."""
    if _SUMMARY.search(line) and (tallies := _TALLY.findall(line)):
        return Counter({word: min(int(number), _MOST_COUNTED) for number, word in tallies})
    # In a test's ID, a date or a time is a parameter.
    test = line.partition(" - ")[0] if _NAMES_A_TEST.match(line) and "::" in line else ""
    return Counter([" ".join((test + _VARIES.sub("", line.removeprefix(test))).split())])
