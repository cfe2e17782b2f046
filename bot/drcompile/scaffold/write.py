"""The workflows, the starting settings and the example that `drcompile init` writes."""

import codecs
import json
import re
from pathlib import Path

from drcompile.config import parse_settings
from drcompile.errors import UserError
from drcompile.resources import shipped
from drcompile.scaffold.detect import DetectedProject

EXAMPLE = "benchmarks/compile_example.py"


_LAST_MEASURE_INPUT = "          shard: ${{ matrix.shard }}\n"


_PUSH = '  # push:\n  #   branches: ["main"]\n'


_CPU_TORCH = """\
        env:
          # PyPI's torch brings gigabytes of CUDA, which a runner has no room for.
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
"""


def workflow(
    name: str, action: str, mention: str, project: DetectedProject, *, each_push: bool = False
) -> str:
    uses = action if is_pinned(action) else f"{action} # zizmor: ignore[unpinned-uses]"
    text = (shipped("workflows") / name).read_text("utf-8")
    if each_push:
        text = text.replace(_PUSH, _PUSH.replace("# ", ""))
    if project.uses_torch:
        text = text.replace(_LAST_MEASURE_INPUT, _LAST_MEASURE_INPUT + _CPU_TORCH)
    text = text.replace('["main"]', json.dumps([project.trunk])).replace("'@bot'", f"'{mention}'")
    return text.replace('"3.12"', f'"{project.python}"').replace("OWNER/REPO@REF", uses)


def is_pinned(action: str) -> bool:
    return re.search(r"@[0-9a-f]{40}$", action) is not None


def create_file(repo: Path, name: str, text: str) -> None:
    file = repo / name
    if file.exists() or file.is_symlink():
        print(f"kept   {name}")
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8")
    print(f"wrote  {name}")


def starting_settings(before: bytes, project: DetectedProject) -> bytes:
    suite = ["builtin"] * project.is_torch + ["benchmarks/compile_*.py"]
    lines = [
        "[tool.drcompile]",
        f"suite = {json.dumps(suite)}",
        'mode = "report"  # Comments, but stays green. "block" makes it a gate.',
        *([f"setup = {json.dumps(project.setup)}"] if project.setup else []),
        *(['overlay = ["torch"]'] if project.is_torch else []),
    ]
    gap = "" if not before else "\n" if before.endswith(b"\n") else "\n\n"
    table = "\n".join(lines) + "\n"
    addition = (gap + table).replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()
    try:
        if not before.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            parse_settings(before + addition)
            return addition
    except UserError:
        pass
    raise UserError(
        "pyproject.toml cannot take a table at its end: it is not UTF-8, or `tool` is written "
        f"inline. Add these settings by hand, and run this again.\n\n{table}"
    )


def example(project: DetectedProject) -> str:
    name = "compile_example.py.txt" if project.uses_torch else "plain_example.py.txt"
    text = (shipped("workflows") / name).read_text("utf-8")
    if project.package in (None, "torch"):
        return re.sub(r"\nimport PACKAGE.*\n", "", text)
    return text.replace("PACKAGE", str(project.package))
