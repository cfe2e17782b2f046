"""One row of the table."""

from dataclasses import dataclass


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


def at_most(what: str, ours: float, baseline: float, most: float) -> Finding:
    ratio = ours / baseline
    times = duration(ours), duration(baseline)
    return Finding(what, *times, f"{ratio:.2f}×", f"{most:g}× at most", ratio <= most)


def faster(what: str, ours: float, baseline: float, least: float) -> Finding:
    ratio = baseline / ours
    times = duration(ours), duration(baseline)
    return Finding(what, *times, f"{ratio:.1f}× faster", f"{least:g}× or more", ratio >= least)
