"""Pull requests to a small library, beside the time that release 0.1.0 takes."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tools.speed.baselines import released
from tools.speed.baselines.released import NAME, PRESENT, Run
from tools.speed.finding import Finding, at_most, unless
from tools.speed.small_library import ENCODER, SLOWER, UNREACHED, make_repository
from tools.speed.turns import Job, take_turns


def findings() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory(prefix="drcompile-bench-") as scratch:
        repo, release = make_repository(Path(scratch)), released.check_out(Path(scratch))
        # A job is stopped while others take their turns, and a probe would take that for waiting.
        config = Path(scratch, "settings.toml")
        config.write_text((repo / "pyproject.toml").read_text() + "costs.waiting.floor = 3600\n")

        def job(tree: Path, turn: float, *arguments: str) -> Job[Run]:
            arguments += ("--config", str(config)) if tree == PRESENT else ()
            return Job(partial(released.compare, tree, repo, arguments), turn)

        unreached = job(PRESENT, 1, UNREACHED), job(release, 3, UNREACHED)
        one = SLOWER, "-k", ENCODER
        slower = job(PRESENT, 2, *one), job(release, 4, *one), job(PRESENT, 0.5, *one, "--no-count")
        take_turns(*unreached, *slower)

    ours, theirs = (each.result for each in unreached)
    yield from unless(ours.verdicts == {"unaffected"}, "Both small transformers are unaffected")
    what = f"A change that neither of two small transformers runs, against {NAME}"
    yield at_most(what, ours.seconds, theirs.seconds, 0.3)

    ours, theirs, no_count = (each.result for each in slower)
    row = ours.rows[ENCODER]
    explained = row["verdict"] == "regression" and row["change_percent"] > 10 and row["causes"]
    yield from unless(bool(explained), "The small regression is over 10%, and has a cause")
    what = f"One that regresses by {row['change_percent']:.0f}%, with its cause, against {NAME}"
    yield at_most(what, ours.seconds, theirs.seconds, 0.5)
    yield from unless(bool(no_count.rows[ENCODER]["work"]), "`--no-count` shows a difference")
    yield at_most("The same with `--no-count`", no_count.seconds, theirs.seconds, 0.1)
