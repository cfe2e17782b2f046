"""Works out which recorded commits the gate would have blocked, under any threshold."""

from drcompile.config import Rules, Settings
from drcompile.models.history import Record, RecordedResult


def blockers(record: Record, settings: Settings, threshold: float | None = None) -> list[str]:
    """Return the benchmarks that would block. `threshold`, if given, replaces each one's own."""
    names, settings = [], settings.for_names(record.steps)
    for name, result in record.steps.items():
        rules = settings.rules(name)
        # A result with its own base spans other commits too, so it counts only if the gate also
        # found a regression.
        significant = result.clear and (result.base is None or result.verdict == "regression")
        rise = (result.change_percent or 0) if significant else 0
        slower = rise > (threshold or rules.threshold) or _cost_blocks(result, rules)
        if not rules.unstable and (slower or result.verdict in ("failure", "changed")):
            names.append(name)
    return names


def _cost_blocks(result: RecordedResult, rules: Rules) -> bool:
    if result.warnings:
        return any(cost in rules.block_on for cost in result.warnings)
    # A record of release 0.1.0 does not say which cost rose.
    return result.more_work and bool(rules.block_on)
