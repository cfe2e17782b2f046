"""`drcompile init`: put the workflows, starting settings and an example into a repository."""

import re
from pathlib import Path
from typing import Annotated

import typer

from drcompile.config import parse_settings
from drcompile.errors import UserError
from drcompile.git.run import find_repository
from drcompile.scaffold.detect import DetectedProject, detect_project
from drcompile.scaffold.update import Conflict, Template, actions_in, updated, with_action
from drcompile.scaffold.write import (
    EXAMPLE,
    create_file,
    example,
    is_pinned,
    replace_file,
    starting_settings,
    workflow,
)

_FOLDER = ".github/workflows"
_WORKFLOWS = ("drcompile.yml", "drcompile-wake.yml", "drcompile-daily.yml", "drcompile-trunk.yml")
_ACTION = re.compile(r"([\w.-]+/[\w./-]+?)(?:\.git)?/?@(\w[\w./+-]*)", re.ASCII)
_ACTION_ADVICE = (
    "Give the repository that holds Dr. Compile, then @ and a commit or tag, such as "
    "`--action my-org/drcompile@v1`."
)


def init(
    action: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/REPO@REF",
            help="Where Dr. Compile itself is on GitHub. A full commit SHA is the safest REF.",
        ),
    ] = None,
    each_push: Annotated[
        bool, typer.Option("--each-push", help="Record history on each push, as well as daily.")
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Bring the workflows up to date, keeping your edits.")
    ] = False,
) -> None:
    """Add workflows, settings and an example benchmark to this repository, or update them."""
    action = None if action is None else _parse_action(action)
    repo = find_repository(Path.cwd())
    try:
        if update:
            _update(repo, action, each_push)
        elif action:
            _create(repo, action, each_push)
        else:
            raise UserError(f"--action is missing. {_ACTION_ADVICE}")
    except OSError as error:
        raise UserError(
            f"Cannot use {error.filename or 'a file'}: {error.strerror}. Fix that, and run this "
            "again."
        ) from None


def _create(repo: Path, action: str, each_push: bool) -> None:
    project, before = detect_project(repo), _read_pyproject(repo)
    settings = parse_settings(before)
    mention = settings.mention if settings else "@bot"
    # This can fail, so it comes before any file is written.
    addition = None if settings else starting_settings(before, project)
    for name in _WORKFLOWS:
        text = workflow(name, action, mention, project, each_push=each_push)
        create_file(repo, f"{_FOLDER}/{name}", text)
    if addition is None:
        print("kept   [tool.drcompile] in pyproject.toml, and the suite that it names")
    else:
        create_file(repo, EXAMPLE, example(project))
        with (repo / "pyproject.toml").open("ab") as file:
            file.write(addition)
        print("wrote  [tool.drcompile] in pyproject.toml")
    print(_next_steps(action, project, mention))


def _update(repo: Path, action: str | None, each_push: bool) -> None:
    files = (repo / _FOLDER / name for name in _WORKFLOWS)
    texts = {f.name: f.read_bytes().decode(errors="surrogateescape") for f in files if f.exists()}
    used = [found for text in texts.values() for found in actions_in(text)]
    if not used:
        raise UserError(
            f"No workflow of `drcompile init` in {_FOLDER} calls Dr. Compile, so there is nothing "
            "to update. If you renamed them, restore their names. To write them, leave out "
            "--update."
        )
    project, settings = detect_project(repo), parse_settings(_read_pyproject(repo))
    mention = settings.mention if settings else "@bot"
    # This can fail, so it comes before any file is written.
    results = {
        name: updated(text, Template(name, mention, project, each_push))
        for name, text in texts.items()
    }
    for name in _WORKFLOWS:
        path, result = f"{_FOLDER}/{name}", results.get(name)
        if result is None:
            print(f"absent {path}. Without --update, `drcompile init` writes it")
            continue
        text = texts[name] if isinstance(result, Conflict) else result
        text = with_action(text, used, action) if action else text
        if text != texts[name]:
            replace_file(repo / path, text)
        if isinstance(result, Conflict):
            print(f"check  {path}, where your edits meet these changes:\n\n{result.diff}\n")
        else:
            print(
                f"kept   {path}, which is up to date" if text == texts[name] else f"wrote  {path}"
            )
    if conflicts := [name for name, result in results.items() if isinstance(result, Conflict)]:
        raise UserError(
            f"Could not update {' and '.join(conflicts)} without losing your edits. Make the "
            "changes shown above by hand, including the line with the template's number."
        )
    print(f"\nThe jobs run {action or used[0]}. To choose another version, give --action.")


def _read_pyproject(repo: Path) -> bytes:
    file = repo / "pyproject.toml"
    return file.read_bytes() if file.exists() else b""


def _parse_action(action: str) -> str:
    """Reduce `--action`, which may be a URL, to OWNER/REPO@REF."""
    match = _ACTION.fullmatch(re.sub(r"^https?://[^/]+/", "", action.strip()))
    if not match or match[1].startswith("."):
        raise UserError(f'--action is "{action}". {_ACTION_ADVICE}')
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
