"""`drcompile init`: put the workflows, starting settings and an example into a repository."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from drcompile.cli.options import folders_upwards, nearest_settings
from drcompile.cli.progress import live_progress
from drcompile.config import settings_file
from drcompile.config_file import parse_settings
from drcompile.errors import UserError
from drcompile.git.run import find_repository
from drcompile.git.settings_files import files_with_settings
from drcompile.globs import from_root
from drcompile.scaffold.detect import DetectedProject, detect_project, pull_request_workflows
from drcompile.scaffold.existing_suite import ExistingSuite, find_existing, tried
from drcompile.scaffold.settings_table import addition, starting_table, with_setup_on
from drcompile.scaffold.setup_command import NIGHTLY, installed_torch, setup_command
from drcompile.scaffold.update import Conflict, Template, actions_in, updated, with_action
from drcompile.scaffold.write import (
    EXAMPLE,
    create_file,
    example,
    is_pinned,
    replace_file,
    workflow,
)
from drcompile.text import counted, one_line, some

_FOLDER = ".github/workflows"
_WORKFLOWS = ("drcompile.yml", "drcompile-wake.yml", "drcompile-trunk.yml")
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
    """Find a suite and write the settings. With --action, add the workflows for GitHub too."""
    action = None if action is None else _parse_action(action)
    repo = find_repository(Path.cwd())
    if each_push and not action and not update:
        raise UserError(f"--each-push is for the workflows, which need --action. {_ACTION_ADVICE}")
    try:
        project = detect_project(repo, _project_directory(repo))
        if update:
            _update(repo, project, action, each_push)
        else:
            _create(repo, project, action, each_push)
    except OSError as error:
        raise UserError(
            f"Cannot use {error.filename or 'a file'}: {error.strerror}. Fix that, and run this "
            "again."
        ) from None


def _project_directory(repo: Path) -> str:
    """The nearest folder that has settings, or else the nearest that has a Python project."""
    if settings := nearest_settings(repo):
        return settings.directory
    if files := files_with_settings(repo):
        raise UserError(
            f"There are settings in {some(files)} already. Run this in that folder, or give "
            "each project a [tool.drcompile.environments.NAME] in the root's pyproject.toml."
        )
    names = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
    folders = (
        x for x in folders_upwards(repo) if any((repo / x / name).exists() for name in names)
    )
    return next(folders, "")


def _create(repo: Path, project: DetectedProject, action: str | None, each_push: bool) -> None:
    path = settings_file(project.directory)
    before = _read_pyproject(repo, project)
    settings = parse_settings(before, path)
    mention = settings.mention if settings else "@bot"
    project = _with_workflows(repo, project, settings.other_checks if settings else True)
    # This can fail, so it comes before any file is written.
    added, with_example = (b"", False) if settings else _new_settings(repo, project, bool(action))
    for name in _WORKFLOWS if action else ():
        text = workflow(name, action or "", mention, project, each_push=each_push)
        create_file(repo, f"{_FOLDER}/{name}", text)
    if with_example:
        create_file(repo, from_root(project.directory, EXAMPLE), example(project))
    if not settings:
        with (repo / path).open("ab") as file:
            file.write(added)
        print(f"wrote  [tool.drcompile] in {path}")
    elif action and settings.setup is None and (after := with_setup_on(before)) != before:
        replace_file(repo / path, after.decode(errors="surrogateescape"))
        print(f"wrote  `setup` in {path}, which CI needs")
    else:
        print(f"kept   [tool.drcompile] in {path}, and the suite that it names")
    print(_next_steps(action, project, mention, with_example))


def _with_workflows(repo: Path, project: DetectedProject, other_checks: bool) -> DetectedProject:
    return replace(project, other_workflows=pull_request_workflows(repo) if other_checks else None)


def _new_settings(repo: Path, project: DetectedProject, for_ci: bool) -> tuple[bytes, bool]:
    """Return what to append to pyproject.toml, and whether its suite is the example."""
    folder = repo / project.directory
    # torch has thousands of tests that compile, and the built-in suite is written for it.
    found = ExistingSuite([], [], []) if project.is_torch else find_existing(folder)
    if found.entries:
        with live_progress() as progress:
            found = tried(found, repo, project.directory, progress)
        print(_trial_summary(found))
    suite = found.entries or ["builtin"] * project.is_torch + ["benchmarks/compile_*.py"]
    setup = setup_command(repo, folder, project.uses_torch, bool(found.tests))
    works_here = bool(found.counts) or not (
        found.problem or (project.uses_torch and not installed_torch())
    )
    table = starting_table(
        suite,
        NIGHTLY if project.is_torch else setup,
        setup_on=for_ci or project.is_torch or not works_here,
        overlay=project.is_torch,
    )
    return addition(_read_pyproject(repo, project), table), not found.entries


def _trial_summary(found: ExistingSuite) -> str:
    if found.counts is None:
        return (
            f"found  {some([*found.declaring, *found.tests])}, but could not run them here:\n\n"
            f"{found.problem}\n\n`setup` is on, in case they lack a package. If they need a "
            'variable, add `env = ["NAME=VALUE"]` to the settings, since tests see few of yours. '
            "`drcompile list` tries again.\n"
        )
    lines = [f"found  {counted(n, 'benchmark')} in {file}" for file, n in found.counts.items()]
    for file, reason in found.left_out.items():
        lines.append(f"left   {file} out. {one_line(reason, 300)}")
    return "\n".join(lines)


def _update(repo: Path, project: DetectedProject, action: str | None, each_push: bool) -> None:
    files = (repo / _FOLDER / name for name in _WORKFLOWS)
    texts = {f.name: f.read_bytes().decode(errors="surrogateescape") for f in files if f.exists()}
    used = [found for text in texts.values() for found in actions_in(text)]
    if not used:
        raise UserError(
            f"No workflow of `drcompile init` in {_FOLDER} calls Dr. Compile, so there is nothing "
            "to update. If you renamed them, restore their names. To write them, leave out "
            "--update."
        )
    settings = parse_settings(_read_pyproject(repo, project))
    mention = settings.mention if settings else "@bot"
    project = _with_workflows(repo, project, bool(settings and settings.other_checks))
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


def _read_pyproject(repo: Path, project: DetectedProject) -> bytes:
    file = repo / settings_file(project.directory)
    return file.read_bytes() if file.exists() else b""


def _parse_action(action: str) -> str:
    """Reduce `--action`, which may be a URL, to OWNER/REPO@REF."""
    match = _ACTION.fullmatch(re.sub(r"^https?://[^/]+/", "", action.strip()))
    if not match or match[1].startswith("."):
        raise UserError(f'--action is "{action}". {_ACTION_ADVICE}')
    return f"{match[1]}@{match[2]}"


def _next_steps(
    action: str | None, project: DetectedProject, mention: str, with_example: bool
) -> str:
    steps = ["Edit a benchmark so that it runs your own code."] * with_example
    steps.append("Change your code, and try it: `drcompile compare`.")
    if action:
        steps += _steps_on_github(action, project, mention)
    else:
        steps.append("To add the workflows for GitHub: `drcompile init --action OWNER/REPO@REF`.")
    return "\nNext steps:\n" + "\n".join(f"{n}. {step}" for n, step in enumerate(steps, 1))


def _steps_on_github(action: str, project: DetectedProject, mention: str) -> list[str]:
    steps = [
        f"Merge these files into {project.default_branch}. The workflows run from there.",
        f"Comment `{mention} benchmark` on a pull request.",
        'Once you trust it, set `mode = "block"` and require the status `drcompile` in the '
        "branch's rules.",
    ]
    if not is_pinned(action):
        steps.append(f"Pin {action} to a full commit SHA, since jobs with write access run it.")
    return steps
