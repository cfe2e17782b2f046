"""`python -m tools.calibration.replay REPO RANGE` checks that skipping hid nothing in real commits.

Each commit is compared with its parent, under the settings and the suite of REPO's HEAD. The rows
that come out `unaffected` are then counted, and none may move by over half its threshold.
"""

import sys
from dataclasses import replace
from pathlib import Path

from drcompile.cli.options import open_project
from drcompile.cli.output import print_err
from drcompile.git.run import git, resolve
from drcompile.judge.report import judge
from drcompile.measure.compare import Request, measure
from drcompile.measure.signals import treat_signals_as_interrupts
from drcompile.models.report import Row
from drcompile.render.markdown.syntax import table


def main(repo: Path, commits: str) -> int:
    treat_signals_as_interrupts()
    settings, tip = open_project(None, repo).settings, resolve(repo, "HEAD")
    lines, skipped, total = [], list[Row](), 0
    for commit in git(repo, "rev-list", "--first-parent", "--reverse", commits).split():
        request = Request(repo, resolve(repo, f"{commit}~"), commit, settings, tip)
        # A comparison that counts skips these rows or fewer, and would count the others in vain.
        rows = _rows(replace(request, probe_only=True))
        names = tuple(row.name for row in rows if row.verdict == "unaffected")
        counted = _rows(replace(request, patterns=names)) if names else []
        total, skipped = total + len(rows), skipped + counted
        changes = ", ".join(f"{row.name} {_change(row)}" for row in counted)
        lines.append([commit[:7], f"{len(names)} of {len(rows)}", changes])
        print_err("  ".join(lines[-1]))
    print(table(["Commit", "Skipped", "Their change when counted"], lines))
    moved = [row for row in skipped if not _is_still(row)]
    largest = max((abs(row.change_percent or 0) for row in skipped), default=0)
    print(f"\n{len(skipped)} of {total} rows were skipped. The largest change is {largest:.2f}%.")
    print(*(f"MISSED: {row.name} was skipped, and is {_change(row)}" for row in moved), sep="\n")
    return int(bool(moved))


def _rows(request: Request) -> list[Row]:
    report = judge([measure(request)], request.settings)
    if report.error:
        sys.exit(f"{request.head}: {report.error}")
    return report.rows


def _change(row: Row) -> str:
    return row.verdict if row.change_percent is None else f"{row.change_percent:+.2f}%"


def _is_still(row: Row) -> bool:
    return row.change_percent is not None and abs(row.change_percent) <= row.threshold_percent / 2


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("Name a repository and a range of its commits, such as: ../library HEAD~20..HEAD")
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2]))
