"""`drcompile init`: put the workflows, starting settings and an example into a repository."""

import re
from pathlib import Path
from typing import Annotated

import typer

from drcompile.config import parse_settings
from drcompile.errors import UserError
from drcompile.git.run import find_repository
from drcompile.scaffold.detect import DetectedProject, detect_project
from drcompile.scaffold.write import (
    EXAMPLE,
    create_file,
    example,
    is_pinned,
    starting_settings,
    workflow,
)

_WORKFLOWS = ("drcompile.yml", "drcompile-wake.yml", "drcompile-daily.yml", "drcompile-trunk.yml")
_ACTION = re.compile(r"([\w.-]+/[\w./-]+?)(?:\.git)?/?@(\w[\w./+-]*)", re.ASCII)


def init(
    action: Annotated[
        str,
        typer.Option(
            metavar="OWNER/REPO@REF",
            help="Where Dr. Compile itself is on GitHub. A full commit SHA is the safest REF.",
        ),
    ],
    each_push: Annotated[
        bool, typer.Option("--each-push", help="Record trunk on each push, and not only daily.")
    ] = False,
) -> None:
    """Set this repository up: workflows, settings and an example. Overwrites nothing."""
    action = _checked(action)
    repo = find_repository(Path.cwd())
    try:
        project = detect_project(repo)
        pyproject = repo / "pyproject.toml"
        before = pyproject.read_bytes() if pyproject.exists() else b""
        settings = parse_settings(before)
        mention = settings.mention if settings else "@bot"
        # Worked out first, so that a file that cannot take it leaves the repository untouched.
        addition = None if settings else starting_settings(before, project)
        for name in _WORKFLOWS:
            text = workflow(name, action, mention, project, each_push=each_push)
            create_file(repo, f".github/workflows/{name}", text)
        if addition is None:
            print("kept   [tool.drcompile] in pyproject.toml, and the suite that it names")
        else:
            create_file(repo, EXAMPLE, example(project))
            with pyproject.open("ab") as file:
                file.write(addition)
            print("wrote  [tool.drcompile] in pyproject.toml")
    except OSError as error:
        raise UserError(
            f"Cannot use {error.filename}: {error.strerror}. Put that right, and run this again."
        ) from None
    print(_steps_left(action, project, mention))


def _checked(action: str) -> str:
    found = _ACTION.fullmatch(re.sub(r"^https?://[^/]+/", "", action.strip()))
    if not found or found[1].startswith("."):
        raise UserError(
            f'--action is "{action}". Give the repository that holds Dr. Compile, then @ and a '
            "commit or tag, such as `--action my-org/drcompile@v1`."
        )
    return f"{found[1]}@{found[2]}"


def _steps_left(action: str, project: DetectedProject, mention: str) -> str:
    steps = [
        "Have a benchmark import your code and build what you care about.",
        "Try it: `drcompile compare`.",
        f"Commit these files and merge them into {project.trunk}. The workflows act from there.",
        f"Comment `{mention} benchmark` on a pull request.",
        'Once you trust it, set `mode = "block"` and require the status `drcompile` in the '
        "branch's rules.",
    ]
    if not is_pinned(action):
        steps.append(f"Jobs that can write run {action}. Pin it to a full commit SHA.")
    return "\nLeft to do:\n" + "\n".join(f"{n}. {step}" for n, step in enumerate(steps, 1))
