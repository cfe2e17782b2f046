"""Writes and reads shard results. A pull request's code can alter them, so none is trusted."""

import contextlib
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from drcompile.errors import UserError
from drcompile.models.history import read_file
from drcompile.models.job_plan import HistoryPlan, HistoryShardResult, Job, Plan
from drcompile.models.measurements import MAX_BYTES, Measurements, read_measurements
from drcompile.text import storable

ShardResult = TypeVar("ShardResult", Measurements, HistoryShardResult)

_NAME = re.compile(r"measurements-([0-9]{1,3})-([0-9]{1,3})\.json")
_MAX_TOTAL_BYTES = 2 * MAX_BYTES


def write_shard_result(
    folder: Path, number: int, result: Measurements | HistoryShardResult, attempt: int
) -> None:
    """Write the result of the job with this number into the folder that is uploaded."""
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"measurements-{number}-{attempt}.json"
    # Renamed into place, so that a killed job leaves no partial file that looks like a result.
    temporary = file.with_suffix(".part")
    temporary.write_text(result.model_dump_json(), encoding="utf-8")
    temporary.replace(file)


def write_failure(
    folder: Path, plan: Plan | HistoryPlan, number: int, error: str, attempt: int
) -> None:
    """Write an error as a shard's result, so that the report can say what went wrong."""
    result: Measurements | HistoryShardResult
    if isinstance(plan, Plan):
        result = failed_measurements(plan, plan.jobs[number], error)
    else:
        result = HistoryShardResult(
            commit=plan.commit,
            **plan.jobs[number]._asdict(),
            shards=plan.shards,
            error=storable(error),
        )
    write_shard_result(folder, number, result, attempt)


def failed_measurements(plan: Plan, job: Job, error: str) -> Measurements:
    """Return a shard result that holds only an error."""
    return Measurements(
        base=plan.base, head=plan.head, **job._asdict(), shards=plan.shards, error=storable(error)
    )


def read_shard_results(folder: Path, plan: Plan) -> list[Measurements]:
    """Return the result of each shard that has one, checked against the plan."""
    files = _by_shard(folder, plan)
    return [_first_good(attempts, partial(_read, job, plan)) for job, attempts in files.items()]


def read_history_shard_results(folder: Path, plan: HistoryPlan) -> list[HistoryShardResult]:
    """Return the result of each history shard that has one, checked against the plan."""
    files = _by_shard(folder, plan)
    return [
        _first_good(attempts, partial(_read_history, job, plan)) for job, attempts in files.items()
    ]


def _by_shard(folder: Path, plan: Plan | HistoryPlan) -> dict[Job, list[Path]]:
    """Return each shard's files, oldest attempt first.

    A run keeps the files of all its attempts. A shard's first good one counts, so that re-running a
    job can fill a gap but never replace a result.
    """
    files: dict[Job, list[Path]] = {}
    jobs = plan.jobs
    for number, attempt, file in sorted(_candidates(folder)):
        if attempt >= plan.attempt and number in jobs:
            files.setdefault(jobs[number], []).append(file)
    if (
        sum(file.stat().st_size for attempts in files.values() for file in attempts)
        > _MAX_TOTAL_BYTES
    ):
        raise UserError(
            f"The measurements are over the limit of {_MAX_TOTAL_BYTES // 2**20} MiB in all. "
            "Measure fewer benchmarks at once."
        )
    return files


def _candidates(folder: Path) -> list[tuple[int, int, Path]]:
    """Find result files at any depth, since GitHub omits the folder of a lone artifact."""
    named = ((_NAME.fullmatch(file.name), file) for file in folder.rglob("measurements-*.json"))
    return [
        (int(name[1]), int(name[2]), file)
        for name, file in named
        if name and file.is_file() and not file.is_symlink()
    ]


def _first_good(files: list[Path], read: Callable[[Path], ShardResult]) -> ShardResult:
    for file in files[:-1]:
        with contextlib.suppress(UserError):
            if (result := read(file)).error is None:
                return result
    return read(files[-1])


def _read(job: Job, plan: Plan, file: Path) -> Measurements:
    result = read_measurements(file.read_bytes())
    claims = (
        result.base,
        result.head,
        result.environment,
        result.shard,
        result.shards,
        result.dirty,
    )
    if claims != (plan.base, plan.head, *job, plan.shards, False):
        raise UserError("The measurements are not of the commits that were planned. Measure again.")
    return result


def _read_history(job: Job, plan: HistoryPlan, file: Path) -> HistoryShardResult:
    result = read_file(HistoryShardResult, file.read_bytes(), f"What shard {job.shard} measured")
    recorded = result.record.at.commit if result.record else plan.commit
    claims = (result.commit, recorded, result.environment, result.shard, result.shards)
    if claims != (plan.commit, plan.commit, *job, plan.shards):
        raise UserError("The measurements are not of the commit that was planned. Measure again.")
    return result
