"""The error that users see without a traceback, and a helper for its messages."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class UserError(Exception):
    """A problem that the user can fix. The message names the cause and the next step."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return ' Did you mean "X"?' with the closest choice, or "" if none is close."""
    by_lower = {choice.lower(): choice for choice in choices}
    bare = word.lower().strip("*")
    close = difflib.get_close_matches(bare, by_lower, n=1, cutoff=0.6)
    close = close or [choice for choice in by_lower if bare and bare in choice]
    return f' Did you mean "{by_lower[close[0]]}"?' if close else ""


def in_environment(environment: str, message: str) -> str:
    """Say which environment a message is about, if the project has any."""
    return f'In the environment "{environment}": {message}' if environment else message


@contextlib.contextmanager
def naming_environment(environment: str) -> Iterator[None]:
    """Say in any error which environment it is about."""
    try:
        yield
    except UserError as error:
        raise UserError(in_environment(environment, str(error))) from None
