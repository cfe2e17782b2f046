"""The one error that users see, without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Something the user can put right. The message names the cause and the next step."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known word; or nothing."""
    by_lower = {each.lower(): each for each in known}
    bare = word.lower().strip("*")
    near = difflib.get_close_matches(bare, by_lower, n=1, cutoff=0.6)
    near = near or [each for each in by_lower if bare and bare in each]
    return f' Did you mean "{by_lower[near[0]]}"?' if near else ""
