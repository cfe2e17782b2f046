"""`python -m tools.calibration.history FOLDER` records and bisects thirty commits to torch.

It goes through the command line, and exits 1 if a finding is wrong. FOLDER keeps the repository,
its record and the bisection, so a run that was stopped goes on from the last commit recorded.
"""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from drcompile.cli.output import write
from drcompile.demo import torch_repository
from drcompile.git.checkout import BOT_IDENTITY
from drcompile.git.run import git
from drcompile.history.commits import first_parent_history
from drcompile.history.store import Store
from drcompile.trend.chain import Trend
from tools.calibration.cases.history_commits import COMMITS, FILES, NAME, Commit


def build(folder: Path) -> Path:
    repo, partial = folder / "torch-source", folder / "partial"
    if not repo.exists():
        shutil.rmtree(partial, ignore_errors=True)
        torch_repository(partial, FILES)
        for commit in COMMITS:
            file = partial / commit.file
            file.write_text(commit.edit(file.read_text("utf-8")), "utf-8")
            git(
                partial,
                "commit",
                "-qa",
                "--no-gpg-sign",
                "-m",
                commit.subject,
                variables=BOT_IDENTITY,
            )
        partial.rename(repo)
    return repo


def drcompile(repo: Path, *args: str) -> str:
    command = [sys.executable, "-P", "-m", "drcompile", *args]
    done = subprocess.run(command, cwd=repo, stdout=subprocess.PIPE, text=True)
    if done.returncode not in (0, 1):
        sys.exit(f"{done.stdout}`drcompile {' '.join(args)}` ended with {done.returncode}.")
    return done.stdout


def table(planted: Mapping[str, Commit], trend: Trend) -> str:
    points = {trend.entries[point.entry].at.commit: point for point in trend.points[NAME]}
    lines = ["| Commit | Planted | Step | Named |", "|---|---|--:|---|"]
    for sha, commit in planted.items():
        point = points.get(sha)
        step = f"{point.step_percent:+z.2f}% ± {point.margin:.2f}" if point else "fails"
        named = "yes" if point and point.clear else ""
        lines.append(f"| {commit.subject} | {commit.kind} | {step} | {named} |")
    return "\n".join(lines)


def findings(
    planted: Mapping[str, Commit], trend: Trend, recorded: str, bisected: str
) -> dict[str, bool]:
    def of(*kinds: str) -> set[str]:
        return {sha for sha, commit in planted.items() if commit.kind in kinds}

    (step,), creep = of("step"), recorded.partition(f"Creep: {NAME} has risen")[2]
    named = {sha for sha in planted if sha[:7] in creep}
    named |= {trend.entries[p.entry].at.commit for p in trend.points[NAME] if p.clear}
    blocked = {entry.at.commit for entry in trend.entries if entry.blocked}
    return {
        "the creep is reported": bool(creep),
        "the step added most": step[:7] in creep.partition("most:\n")[2].partition("\n")[0],
        "every small step is named": all(sha[:7] in creep for sha in of("small")),
        "no harmless commit is named": not named & of("harmless"),
        "the gate blocks only the step and the broken commit": blocked == of("step", "broken"),
        "bisect steps over the broken commit": f"skipped  {min(of('broken'))[:7]}" in bisected,
        "bisect finds the step": f"first bad commit: {step}" in bisected,
    }


def main(folder: Path) -> int:
    repo = build(folder)
    start, *shas = first_parent_history(repo, "main")
    recorded = drcompile(repo, "history", "record", f"{start}..main")
    print(recorded, flush=True)
    kept = folder / "bisect.txt"
    if not kept.exists():
        write(kept, drcompile(repo, "bisect", start, "main", "-k", NAME))
    bisected = kept.read_text("utf-8")
    planted, trend = dict(zip(shas, COMMITS, strict=True)), Store(repo).trend()
    found = findings(planted, trend, recorded, bisected)
    print(bisected, table(planted, trend), "", sep="\n")
    print(*(f"{'ok' if held else 'MISSED'}: {claim}" for claim, held in found.items()), sep="\n")
    return int(not all(found.values()))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Name a folder to work in: `python -m tools.calibration.history FOLDER`.")
    sys.exit(main(Path(sys.argv[1]).resolve()))
