"""One row of the table."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Finding:
    what: str
    ours: str
    baseline: str
    ratio: str
    target: str = ""
    held: bool = True


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def ratio(what: str, ours: float, baseline: float) -> Finding:
    return Finding(what, duration(ours), duration(baseline), f"{ours / baseline:.2f}×")


def at_most(what: str, ours: float, baseline: float, most: float) -> Finding:
    held = ours <= most * baseline
    return replace(ratio(what, ours, baseline), target=f"{most:g}× at most", held=held)


def faster(what: str, ours: float, baseline: float, least: float) -> Finding:
    ratio = baseline / ours
    times = duration(ours), duration(baseline)
    return Finding(what, *times, f"{ratio:.1f}× faster", f"{least:g}× or more", ratio >= least)


def unless(held: bool, what: str) -> list[Finding]:
    """A missed target if a timed run did not give the result that it should."""
    return [] if held else [Finding(what, "no", "", "", held=False)]
