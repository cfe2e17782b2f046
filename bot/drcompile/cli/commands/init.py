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
        bool, typer.Option("--each-push", help="Record history on each push, as well as daily.")
    ] = False,
) -> None:
    """Add workflows, settings and an example benchmark to this repository. Overwrites nothing."""
    action = _parse_action(action)
    repo = find_repository(Path.cwd())
    try:
        project = detect_project(repo)
        pyproject = repo / "pyproject.toml"
        before = pyproject.read_bytes() if pyproject.exists() else b""
        settings = parse_settings(before)
        mention = settings.mention if settings else "@bot"
        # This can fail, so it comes before any file is written.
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
            f"Cannot use {error.filename}: {error.strerror}. Fix that, and run this again."
        ) from None
    print(_next_steps(action, project, mention))


def _parse_action(action: str) -> str:
    """Reduce `--action`, which may be a URL, to OWNER/REPO@REF."""
    match = _ACTION.fullmatch(re.sub(r"^https?://[^/]+/", "", action.strip()))
    if not match or match[1].startswith("."):
        raise UserError(
            f'--action is "{action}". Give the repository that holds Dr. Compile, then @ and a '
            "commit or tag, such as `--action my-org/drcompile@v1`."
        )
    return f"{match[1]}@{match[2]}"


def _next_steps(action: str, project: DetectedProject, mention: str) -> str:
    steps = [
        "Edit a benchmark so that it runs your own code.",
        "Try it: `drcompile compare`.",
        f"Merge these files into {project.default_branch}. The workflows run from there.",
        f"Comment `{mention} benchmark` on a pull request.",
        'Once you trust it, set `mode = "block"` and require the status `drcompile` in the '
        "branch's rules.",
    ]
    if not is_pinned(action):
        steps.append(f"Pin {action} to a full commit SHA, since jobs with write access run it.")
    return "\nNext steps:\n" + "\n".join(f"{n}. {step}" for n, step in enumerate(steps, 1))
