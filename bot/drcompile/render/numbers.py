"""Formats counts and changes for people to read."""

from drcompile.models.report import Row
from drcompile.worker.collect.decorator import GUARDS

NOTHING = "–"


def count(instructions: float | None) -> str:
    """Format a count with four significant digits, as in "8.996 G"."""
    if instructions is None:
        return NOTHING
    rounded = float(f"{instructions:.4g}")
    for unit, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(rounded) >= size:
            return f"{rounded / size:#.4g}".rstrip(".") + f" {unit}"
    return f"{rounded:.0f}"


def cost(instructions: int | None, metric: str, latency_us: float | None) -> str:
    """Format a count. The cost of guards is per call, and comes with its latency."""
    if instructions is None or metric != GUARDS:
        return count(instructions)
    return f"{count(instructions)} per call" + (f", {latency_us:.1f} µs" if latency_us else "")


def amount(value: float, unit: str) -> str:
    """Format the amount of a cost. A number of things is shown without its unit."""
    if unit == "instructions":
        return count(value)
    if unit == "seconds":
        return f"{value:.{2 if value < 10 else 1}f} s"
    if unit == "microseconds":
        return f"{value:.1f} µs"
    if unit == "bytes":
        return f"{value / 1e6:,.1f} MB" if value >= 1e6 else f"{value / 1e3:,.1f} kB"
    return f"{value:,.0f}"


def amounts(base: float, head: float, unit: str) -> str:
    """Format a cost on both sides, as in "22.0 s → 31.0 s"."""
    return f"{amount(base, unit)} → {amount(head, unit)}"


def costs(row: Row) -> tuple[str, str]:
    """Format a row's base and head counts."""
    return (
        cost(row.base_count, row.metric, row.base_guard_latency_us),
        cost(row.head_count, row.metric, row.head_guard_latency_us),
    )


def change(row: Row) -> tuple[str, str]:
    """Format the change and its margin, as in ("+3.42%", "± 0.12")."""
    if row.change_percent is None or row.interval is None:
        return NOTHING, ""
    digits = 2 if abs(row.change_percent) < 10 else 1
    margin = (row.interval[1] - row.interval[0]) / 2
    return f"{row.change_percent:+z.{digits}f}%", f"± {margin:.{digits}f}"


def samples(row: Row) -> str:
    """Format the number of samples as "base + head"."""
    taken = len(row.base_samples), len(row.head_samples)
    return f"{taken[0]} + {taken[1]}" if any(taken) else NOTHING


def signed(instructions: float) -> str:
    """Format a number of instructions with its sign."""
    return ("+" if instructions > 0 else "") + count(instructions)
