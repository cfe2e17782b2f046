"""A small library of transformers, and pull requests to it."""

from pathlib import Path

from drcompile.demo import add_branch, new_repository
from tools.calibration.cases.case import replacing

ENCODER, UNREACHED, SLOWER = "encoder", "unreached", "slower"
_EDITS = {
    UNREACHED: replacing("logits[:, -1].argmax", "logits[:, -1].float().argmax"),
    # The output is the same, but Dynamo traces the loop once for each head.
    SLOWER: replacing(
        "scores = query @ key.transpose(-1, -2)",
        "scores = torch.stack([q @ k.mT for q, k in zip(query.unbind(1), key.unbind(1))], 1)",
    ),
}
_BENCHMARKS = """\
import torch
from drcompile import benchmark
from models import Transformer


@benchmark
def encoder():
    model = torch.compile(Transformer(causal=False).eval(), backend="eager", fullgraph=True)
    return lambda: model(torch.ones(2, 8, dtype=torch.long))


@benchmark
def decoder():
    model = torch.compile(Transformer(causal=True), backend="aot_eager", fullgraph=True)
    return lambda: model(torch.ones(2, 8, dtype=torch.long))
"""


def make_repository(folder: Path) -> Path:
    """Make a repository with two benchmarks, and a branch for each of `_EDITS`."""
    source = Path(__file__).with_name("models.py").read_text()
    files = {
        "pyproject.toml": '[tool.drcompile]\nsuite = ["benchmarks/*.py"]\n',
        "benchmarks/compile.py": _BENCHMARKS,
        "models.py": source,
    }
    repo = new_repository(folder / "library", "Add the models", files)
    for branch, edit in _EDITS.items():
        add_branch(repo, branch, branch, {"models.py": edit(source)})
    return repo
