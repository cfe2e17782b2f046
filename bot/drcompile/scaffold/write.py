"""The workflows and the example that `drcompile init` writes."""

import functools
import json
import re
import shutil
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from drcompile.resources import shipped
from drcompile.scaffold.detect import DetectedProject

EXAMPLE = "benchmarks/compile_example.py"
UNPINNED_NOTE = "# zizmor: ignore[unpinned-uses]"


def workflow(
    name: str, action: str, mention: str, project: DetectedProject, *, each_push: bool = False
) -> str:
    """Render one of the workflow files."""
    uses = action if is_pinned(action) else f"{action} {UNPINNED_NOTE}"
    text = _render(name, uses=uses, project=project, each_push=each_push)
    return text.replace("'@bot'", f"'{mention}'")


def is_pinned(action: str) -> bool:
    """Whether the action is given by a full commit SHA."""
    return re.search(r"@[0-9a-f]{40}$", action) is not None


def create_file(repo: Path, name: str, text: str) -> None:
    """Write a file unless it exists, and print which happened."""
    file = repo / name
    if file.exists() or file.is_symlink():
        print(f"kept   {name}")
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8")
    print(f"wrote  {name}")


def replace_file(file: Path, text: str) -> None:
    """Replace a file's text in one step, so that a full disk cannot cut it short."""
    target = file.resolve()
    temporary = target.with_name(f".{target.name}.part")
    try:
        temporary.write_bytes(text.encode(errors="surrogateescape"))
        shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def example(project: DetectedProject) -> str:
    """Render the example benchmark."""
    name = "compile_example.py.txt" if project.uses_torch else "plain_example.py.txt"
    return _render(name, package=None if project.package == "torch" else project.package)


def _render(name: str, **values: object) -> str:
    # Jinja's own delimiters clash with `${{ }}`. With these, a template is still valid YAML.
    environment = Environment(
        loader=FileSystemLoader(shipped("workflows")),
        variable_start_string="<<",
        variable_end_string=">>",
        block_start_string="#%",
        block_end_string="%#",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    # `tojson` would escape a name for HTML, and YAML reads no pair of surrogates.
    environment.filters["json"] = functools.partial(json.dumps, ensure_ascii=False)
    return environment.get_template(name).render(values)
