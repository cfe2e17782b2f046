"""A scratch repository of the installed torch's Python source, with branches to compare."""

import ast
import importlib.util
import shutil
from collections.abc import Mapping
from pathlib import Path

from drcompile.errors import UserError
from drcompile.git.checkout import BOT_IDENTITY
from drcompile.git.run import git

GET_TORCH = "pip install torch --index-url https://download.pytorch.org/whl/cpu"
SLOWER, HARMLESS = "log-graphs", "edit-comment"

_EDITED = "torch/fx/graph.py"
_FILES = {
    "pyproject.toml": """\
[tool.drcompile]
suite = ["benchmarks/*.py"]
overlay = ["torch"]
""",
    "benchmarks/training.py": """\
import torch
from drcompile import benchmark


@benchmark(warmup={"layers": 2})
def sine_network_training(layers=LAYERS):
    weights = [torch.ones(16, 16, requires_grad=True) for _ in range(layers)]

    @torch.compile(backend="aot_eager_decomp_partition", fullgraph=True)
    def network(x):
        for weight in weights:
            x = (x @ weight).sin().sin()
        return x

    return lambda: network(torch.ones(16, 16))
""",
}


def build(directory: Path, layers: int = 24) -> Path:
    """Make the demo's repository, with one branch that is slower and one that is harmless."""
    files = {path: content.replace("LAYERS", str(layers)) for path, content in _FILES.items()}
    repo = torch_repository(directory / "torch-source", files)
    source = (repo / _EDITED).read_text("utf-8")
    mistake = 'log.debug(f"Graph after dead code elimination:\\n{self}")'
    for branch, line, subject in (
        (SLOWER, mistake, "Log the graph after each pass"),
        (HARMLESS, "# Callers use this to decide whether to recompile.", "Explain a return value"),
    ):
        add_branch(repo, branch, subject, {_EDITED: _insert_line(source, line)})
    return repo


def torch_repository(repo: Path, files: Mapping[str, str]) -> Path:
    """Make a repository of the installed torch's Python files, with `files` beside them."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise UserError(f"The demo needs torch. Install its CPU build: `{GET_TORCH}`.")
    installed = Path(spec.origin).parent
    for source in installed.rglob("*.py"):
        copy = repo / "torch" / source.relative_to(installed)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    return new_repository(repo, "Import torch's Python source", files)


def new_repository(repo: Path, subject: str, files: Mapping[str, str]) -> Path:
    """Make a repository whose `main` has one commit: `files` and what the folder already holds."""
    repo.mkdir(parents=True, exist_ok=True)
    git(repo, "init", "-q", "--template=", "--initial-branch=main")
    _commit(repo, subject, files)
    return repo


def add_branch(repo: Path, branch: str, subject: str, files: Mapping[str, str]) -> None:
    """Add a branch with one commit on top of `main`, which stays checked out."""
    git(repo, "checkout", "-q", "-b", branch, "main")
    _commit(repo, subject, files)
    git(repo, "checkout", "-q", "main")


def _commit(repo: Path, subject: str, files: Mapping[str, str]) -> None:
    for path, content in files.items():
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        (repo / path).write_text(content, "utf-8")
    git(repo, "-c", "core.compression=1", "-c", "core.autocrlf=false", "add", "--all", "--force")
    git(repo, "commit", "-q", "--no-gpg-sign", "-m", subject, variables=BOT_IDENTITY)


def _insert_line(source: str, line: str) -> str:
    """Insert a line before the last statement of `eliminate_dead_code`."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef) and node.name == "eliminate_dead_code":
            last, lines = node.body[-1], source.split("\n")
            lines.insert(last.lineno - 1, " " * last.col_offset + line)
            return "\n".join(lines)
    raise UserError(f"This torch has no eliminate_dead_code in {_EDITED}. Install torch 2.13.")
