"""Writes the full report: the job's summary, and the files of its artifact."""

from collections.abc import Callable, Sequence
from pathlib import Path

from drcompile.github.actions.runner import Runner, log
from drcompile.models.measurements import Measurements
from drcompile.models.report import Report
from drcompile.render.context import RenderContext
from drcompile.render.html.report import page
from drcompile.render.markdown.comment import comment

# GitHub drops a summary of more than 1 MiB.
_SUMMARY_BYTES = 2**20 - 1024


def write(
    runner: Runner,
    folder: Path,
    report: Report,
    shard_results: Sequence[Measurements],
    context: RenderContext,
    preface: str,
) -> None:
    """Write each form of the report. One that fails is skipped, since the status is already set."""

    def save(name: str, content: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8", errors="replace")

    writers: dict[str, Callable[[], None]] = {
        "the summary": lambda: runner.summarise(preface + _summary(report, context)),
        "report.json": lambda: save("report.json", report.model_dump_json(indent=2)),
        "report.md": lambda: save("report.md", preface + comment(report, context)),
        "report.html": lambda: save("report.html", page(report, shard_results, context)),
    }
    for name, writer in writers.items():
        try:
            writer()
        except Exception as problem:
            log(f"Could not write {name}: {problem!r}", "warning")


def _summary(report: Report, context: RenderContext) -> str:
    whole = comment(report, context, _SUMMARY_BYTES)
    if len(whole.encode(errors="replace")) <= _SUMMARY_BYTES:
        return whole
    return comment(report, context, _SUMMARY_BYTES // 4)  # A character takes 4 bytes at most.
