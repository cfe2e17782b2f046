"""What the gate would have said of recorded commits, under any threshold."""

from drcompile.config import Settings
from drcompile.models.history import Record


def blockers(record: Record, settings: Settings, threshold: float | None = None) -> list[str]:
    """The benchmarks that block. `threshold` stands in for every benchmark's own."""
    names, settings = [], settings.for_names(record.steps)
    for name, step in record.steps.items():
        rules = settings.rules(name)
        # A step with a base of its own spans other commits, so it needs the gate's word too.
        seen = step.clear and (step.base is None or step.verdict == "regression")
        rise = (step.change_percent or 0) if seen else 0
        slower = rise > (threshold or rules.threshold) or (step.more_work and bool(rules.block_on))
        if not rules.unstable and (slower or step.verdict in ("failure", "changed")):
            names.append(name)
    return names
