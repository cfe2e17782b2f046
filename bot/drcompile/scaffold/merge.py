"""A three-way merge of lines.

`git merge-file` would take an edit beside a changed line, or a stray space, for a conflict.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher


def merge(edited: str, old: str, new: str) -> str | None:
    """Make the changes from `old` to `new` in `edited`. None if it changes the same lines.

    Every other line keeps its exact text. New lines get the line break that `edited` mostly has.
    """
    ending = "\r" if edited.count("\r\n") * 2 > edited.count("\n") else ""
    result = edited.split("\n")
    own, before, after = (_trimmed_lines(text) for text in (edited, old, new))
    # Where each line that was not edited is now. The first and last places stand for the edges.
    places = {-1: -1, len(before): len(own)}
    for source, target, size in _matcher(before, own).get_matching_blocks():
        places |= {source + offset: target + offset for offset in range(size)}
    for tag, start, end, new_start, new_end in reversed(_matcher(before, after).get_opcodes()):
        if tag == "equal":
            continue
        removed, added = before[start:end], after[new_start:new_end]
        low = places[max(line for line in places if line < start)] + 1
        high = places[min(line for line in places if line >= end)]
        if own[low:high] == added:  # The user has made this change already.
            continue
        if removed:
            at = places.get(start)
            if at is None or own[at : at + len(removed)] != removed:
                return None
        elif low == high and start - 1 in places and end in places:
            at = low
        else:
            return None
        result[at : at + len(removed)] = [line + ending for line in added]
    return "\n".join(result)


def _trimmed_lines(text: str) -> list[str]:
    return [line.rstrip(" \t\r") for line in text.split("\n")]


def _matcher(before: Sequence[str], after: Sequence[str]) -> SequenceMatcher[str]:
    return SequenceMatcher(None, before, after, autojunk=False)
