"""Joining the reports of several environments into one."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from drcompile.config import Settings
from drcompile.errors import in_environment
from drcompile.models.measurements import Measurements
from drcompile.models.report import Outcome, Reach, Report, Row
from drcompile.name_patterns import unmatched_everywhere
from drcompile.worker.collect.decorator import COMPILE_TIME

Item = TypeVar("Item", bound=Hashable)


def joined(
    shards: Sequence[Measurements], reports: Mapping[str, Report], settings: Settings
) -> Report:
    """Join the reports, which are by environment. One that has no report was not needed."""
    rows, errors, named = [], [], {shard.environment for shard in shards if shard.named}
    for name, report in reports.items():
        rows += report.rows
        if report.error and settings.is_quarantined(name) and name not in named:
            rows.append(_unmeasured(name, report.error, settings))
        elif report.error:
            errors.append(in_environment(name, report.error))
    unmatched = {name: list[str]() for name in settings.environments}
    unmatched |= {shard.environment: shard.unmatched for shard in shards}
    error = unmatched_everywhere(unmatched.values()) or next(iter(errors), None)
    if not rows and not error:
        error = "No environment was measured. Measure again."
    outcome: Outcome = "error" if error else "blocked" if any(x.blocks for x in rows) else "pass"

    def all_of(field: Callable[[Report], Iterable[Item]]) -> list[Item]:
        return list(dict.fromkeys(item for report in reports.values() for item in field(report)))

    places = {name: report.environment for name, report in reports.items() if report.environment}
    return Report(
        base=shards[0].base or None,
        head=shards[0].head or None,
        outcome=outcome,
        rows=rows,
        error=error,
        dirty=shards[0].dirty,
        suite_size=max(sum(report.suite_size for report in reports.values()), len(rows)),
        reach=_reach([report.reach for report in reports.values() if not report.error]),
        probe_only=any(report.probe_only for report in reports.values()),
        environment=next(iter(places.values()), None),
        environments=places,
        environments_left_out=[name for name in settings.environments if name not in reports],
        packages=[
            change.model_copy(update={"name": f"{name}/{change.name}"})
            for name, report in reports.items()
            for change in report.packages
        ],
        changed_suite=all_of(lambda report: report.changed_suite),
        unmeasured=all_of(lambda report: report.unmeasured),
        changed_settings=all_of(lambda report: report.changed_settings),
        notes=all_of(lambda report: report.notes),
        base_setup_log=next(filter(None, (each.base_setup_log for each in reports.values())), None),
    )


def _unmeasured(environment: str, error: str, settings: Settings) -> Row:
    """The row of a quarantined environment that has an error, which must not block."""
    return Row(
        name=f"{environment}/(the environment)",
        metric=COMPILE_TIME,
        verdict="unstable",
        threshold_percent=settings.threshold,
        note="It is marked unstable. Otherwise the comparison would end in this error.",
        error=error,
    )


def _reach(reaches: Sequence[Reach | None]) -> Reach | None:
    known = [reach for reach in reaches if reach]
    if not known or len(known) < len(reaches):
        return None
    first, *others = [reach.not_run or [] for reach in known]
    not_run = [function for function in first if all(function in other for other in others)]
    unknown = any(reach.not_run is None for reach in known)
    return Reach(
        benchmarks=sum(reach.benchmarks for reach in known), not_run=None if unknown else not_run
    )
