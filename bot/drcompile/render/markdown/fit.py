"""Shortening a comment or an issue to the length that GitHub allows."""

from bisect import bisect_right
from collections.abc import Callable
from typing import TypeVar

Rendered = TypeVar("Rendered")


def longest_that_fits(
    render: Callable[[int], Rendered], length: Callable[[Rendered], int], rows: int, limit: int
) -> Rendered | None:
    """Render as many of `rows` rows as fit in `limit` characters. None if even 0 rows do not."""
    # The line that replaces the last few rows may be longer than they are, so try all rows first.
    if length(complete := render(rows)) <= limit:
        return complete
    shown = bisect_right(range(rows), limit, key=lambda count: length(render(count))) - 1
    return render(shown) if shown >= 0 else None
