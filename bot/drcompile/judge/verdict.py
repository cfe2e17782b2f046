"""One benchmark's verdict, and whether it needs more samples first."""

import math
from typing import Any

from drcompile.config import Rules
from drcompile.judge.compile_stats import compile_stat_changes, why_not_faster
from drcompile.judge.decision_rule import ROUNDS, decide
from drcompile.judge.estimate import estimate, percent, rounds_of
from drcompile.judge.noise_source import describe_noise
from drcompile.models.measurements import BenchmarkSamples, SideSamples
from drcompile.models.report import BLOCKING, Row, Verdict

# A crash counts once a new process has repeated it.
TRIES = 2
_COMPARED: set[Verdict] = {"unchanged", "improvement", "regression"}


class UnfinishedError(Exception):
    """The samples stop short of a verdict."""


def fails(series: SideSamples) -> bool:
    return len(series.errors) >= TRIES


def pairs_wanted(run: BenchmarkSamples, rules: Rules, rows: int) -> int:
    """How many pairs to take next, from new processes. 0 once the row is settled."""
    if run.skipped or fails(run.base) or fails(run.head):
        return 0
    rounds = rounds_of(run.base.samples, run.head.samples)
    finding = decide(rounds, rules.threshold, rows)
    if isinstance(finding, int):
        return finding
    taken = {sample.round for sample in (*run.base.samples, *run.head.samples)}
    changes = compile_stat_changes(run.base.samples, run.head.samples, rules.block_on)
    doubted = any(change.blocks for change in changes) or run.head.errors
    return ROUNDS[0] if doubted and len(taken) < TRIES else 0


def judge_row(run: BenchmarkSamples, rules: Rules, rows: int) -> Row:
    if pairs_wanted(run, rules, rows):
        raise UnfinishedError
    fields: dict[str, Any] = {
        "base_count": _mean(run.base),
        "head_count": _mean(run.head),
        "base_samples": [sample.count for sample in run.base.samples],
        "head_samples": [sample.count for sample in run.head.samples],
        "base_guard_latency_us": run.base.guard_latency_us,
        "head_guard_latency_us": run.head.guard_latency_us,
    }
    if run.skipped:
        fields |= {"verdict": "skipped", "note": run.skipped}
    elif fails(run.base) or fails(run.head):
        fields |= _from_errors(run)
    else:
        fields |= _from_counts(run, rules, rows)
    gates = fields["verdict"] in _COMPARED | BLOCKING
    if run.edited and fails(run.edited) and fields["verdict"] not in ("broken_trunk", "failure"):
        gates = True
        note = "It fails as this pull request edits it."
        fields |= {"verdict": "failure", "note": note, "error": run.edited.errors[-1]}
    elif run.deleted and fields["verdict"] not in BLOCKING:
        fields["verdict"] = "removed"
    if rules.unstable and fields["verdict"] in BLOCKING:
        fields["note"] = f"Quarantined, or its verdict would be {fields['verdict']}."
        fields["verdict"] = "unstable"
    return Row(
        name=run.name,
        metric=run.metric,
        threshold_percent=rules.threshold,
        gates=gates and not rules.unstable,
        **fields,
    )


def _from_errors(run: BenchmarkSamples) -> dict[str, Any]:
    edit_works = run.edited is not None and not fails(run.edited)
    if not fails(run.head):
        if not run.head.samples:
            raise UnfinishedError
        if run.base.samples:
            note = "It fails now and then on the merge base."
            return {"verdict": "flaky", "note": note, "error": run.base.errors[-1]}
        return {"verdict": "new" if run.added else "fixed"}
    error = {"error": run.head.errors[-1]}
    if run.added:
        return {"verdict": "failure", "note": "This pull request adds it, and it fails."} | error
    if fails(run.base):
        return {"verdict": "fixed"} if edit_works else {"verdict": "broken_trunk"} | error
    if run.base.errors and run.head.samples:
        return {"verdict": "flaky", "note": "It fails now and then on both sides."} | error
    if edit_works or run.deleted:
        did = "deletes" if run.deleted else "edits"
        note = (
            f"This pull request {did} the benchmark, and the merge base's version fails on head, "
            "so the two sides cannot be compared."
        )
        return {"verdict": "changed", "note": note} | error
    return {"verdict": "failure"} | error


def _from_counts(run: BenchmarkSamples, rules: Rules, rows: int) -> dict[str, Any]:
    rounds = rounds_of(run.base.samples, run.head.samples)
    seen = estimate(rounds)
    verdict = decide(rounds, rules.threshold, rows)
    work = compile_stat_changes(run.base.samples, run.head.samples, rules.block_on)
    note = None
    if verdict != "regression" and any(change.blocks for change in work):
        kinds = " and ".join(change.kind.replace("_", " ") for change in work if change.blocks)
        verdict, note = "regression", f"The settings block any rise in {kinds}."
    elif verdict == "flaky":
        note = describe_noise(run, seen)
    elif verdict == "regression" and seen.margin > seen.change / 2:
        note = f"Even head's best sample is over the limit. {describe_noise(run, seen)}"
    elif verdict == "improvement" and (note := why_not_faster(work)):
        verdict = "unchanged"
    elif errors := run.head.errors or run.base.errors:
        note = f"One try failed, and a new process did not repeat it: {_last_line(errors[-1])}"
    # So that head over base, as shown, is the change as shown.
    base_count = _mean(run.base) or 0
    return {
        "verdict": verdict,
        "note": note,
        "work": work,
        "head_count": round(base_count * math.exp(seen.change)),
        "change_percent": round(percent(seen.change), 4),
        "interval": tuple(round(percent(seen.change + m), 4) for m in (-seen.margin, seen.margin)),
        "pairs": seen.pairs,
        "pairs_slower": sum(
            h > b for base, head in rounds for b, h in zip(base, head, strict=False)
        ),
    }


def _mean(series: SideSamples) -> int | None:
    logs = [math.log(sample.count) for sample in series.samples]
    return round(math.exp(sum(logs) / len(logs))) if logs else None


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
