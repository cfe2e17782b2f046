"""`drcompile demo`."""

import tempfile
from pathlib import Path

from drcompile import demo as scenario
from drcompile.cli.commands.compare import measure_and_judge, request_for, show_report
from drcompile.cli.debug import Debug, KeepWorkspace
from drcompile.cli.options import Project
from drcompile.cli.output import print_err, print_out
from drcompile.config import Settings
from drcompile.config_file import parse_settings
from drcompile.errors import UserError
from drcompile.git.run import git
from drcompile.measure.counter.choose import choose_counter
from drcompile.render.context import RenderContext
from drcompile.render.markdown.comment import comment


def demo(debug: Debug = False, keep_workspace: KeepWorkspace = False) -> None:
    """Catch a planted slowdown in the installed torch's source. Takes about three minutes."""
    choose_counter()  # If there is none, say so before the wait.
    with tempfile.TemporaryDirectory(prefix="drcompile-demo-") as scratch:
        print_err("Making a scratch repository of the installed torch's Python source.")
        repo = scenario.build(Path(scratch))
        diff = git(repo, "diff", "--no-color", "--no-ext-diff", "-U2", "main", scenario.SLOWER)
        print_out(
            "A pull request logs the graph after each pass, whether or not it changed:\n", diff, ""
        )
        settings = parse_settings((repo / "pyproject.toml").read_bytes()) or Settings()
        request = request_for(Project(repo, settings), "main", scenario.SLOWER, [])
        report, _ = measure_and_judge(request)
    print_out("")
    show_report(report)
    if not any(row.verdict == "regression" for row in report.rows):
        raise UserError("The demo did not find its regression. Run `drcompile doctor`.")
    print_out("\nThe bot would set the status to failure, and post this comment:\n")
    print_out(comment(report, RenderContext()))
