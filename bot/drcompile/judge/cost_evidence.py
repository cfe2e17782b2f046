"""Finding the places where a cost rose, from the parts that each side is made of."""

from collections import defaultdict
from collections.abc import Sequence

from drcompile.models.costs import MAX_EVIDENCE, Evidence, Part

# A place with less than this share of the largest rise would only distract.
_LEAST_SHARE = 0.2


def largest_rises(base: Sequence[Part], head: Sequence[Part]) -> list[Evidence]:
    """The places that rose most. A new part is charged for the new parts that it caused."""
    before: dict[object, float] = defaultdict(float)
    for part in base:
        before[part.key] += part.amount
    by_key = {part.key: part for part in reversed(head)}
    after: dict[object, float] = defaultdict(float)
    for part in head:
        key, seen = part.key, {part.key}
        while key not in before and (parent := by_key[key].parent) in by_key:
            if parent in before or parent in seen:
                break
            seen.add(key := parent)
        after[key] += part.amount
    rises = {key: amount - before.get(key, 0) for key, amount in after.items()}
    keys = sorted(rises, key=lambda key: -rises[key])[:MAX_EVIDENCE]
    return [
        Evidence(**dict(by_key[key].place), base=before.get(key, 0), head=after[key])
        for key in keys
        if rises[key] > max(0, _LEAST_SHARE * rises[keys[0]])
    ]
