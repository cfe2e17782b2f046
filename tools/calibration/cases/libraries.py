"""Pull requests that slow down the compiling of three libraries from PyPI, each in another way."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from drcompile.config import Settings
from drcompile.demo import new_repository
from tools.calibration.cases.case import Case, Edit, replacing
from tools.calibration.cases.slowdowns import starting

LIBRARIES = ("x-transformers==2.35.1", "kornia==0.10.0", "rtdl_revisiting_models==0.0.2")
_DEPENDENCIES = (
    *("einops==0.8.2", "einx==0.4.3", "frozendict==2.5.1", "loguru==0.8.0"),
    *("torch-einops-utils==0.2.11", "assoc-scan==0.1.0", "kornia-rs", "packaging"),
)
_SUITE = "benchmarks/models.py"
_TRANSFORMERS, _TABULAR = "x_transformers/x_transformers.py", "rtdl_revisiting_models.py"
_SOBEL, _GRAY = "kornia/filters/sobel.py", "kornia/color/gray.py"


@dataclass(frozen=True)
class LibrarySlowdown:
    name: str
    benchmark: str
    file: str
    edit: Edit
    functions: tuple[str, ...]
    """The edited function, and any that it newly calls."""
    pays: str | None = None
    """If the edit is in code that is not compiled, text in the line that pays for it.

    `functions` then has the function of that line.
    """


def make_repository(folder: Path) -> Path:
    """Download the libraries into a repository, and their dependencies beside it."""
    repo = folder / "libraries"
    for target, packages in ((repo, LIBRARIES), (_installed(folder), _DEPENDENCIES)):
        options = ("--quiet", "--no-deps", "--no-compile", "--target", target)
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *packages], check=True)
    suite = Path(__file__).with_name("library_suite.py.txt").read_text()
    return new_repository(repo, "Import the libraries", {_SUITE: suite})


def case_of(slowdown: LibrarySlowdown, folder: Path) -> Case:
    variables = {"PYTHONPATH": str(_installed(folder))}
    settings = Settings.model_validate({"suite": [_SUITE], "env": variables})
    edits = {slowdown.file: slowdown.edit}
    return Case(slowdown.name, edits, (slowdown.benchmark,), settings, may_skip=True)


def _installed(folder: Path) -> Path:
    return folder / "site-packages"


def _before(anchor: str, lines: str) -> Edit:
    """Put lines before the one line that starts with `anchor`, with its indentation."""

    def edit(source: str) -> str:
        (line,) = [each for each in source.split("\n") if each.lstrip().startswith(anchor)]
        indent = line[: len(line) - len(line.lstrip())]
        added = "".join(f"{indent}{each}\n" for each in lines.split("\n"))
        return replacing(f"\n{line}\n", f"\n{added}{line}\n")(source)

    return edit


def _with_helper(helper: str, edit: Edit) -> Edit:
    return lambda source: f"{edit(source)}\n\n{helper}"


_SIZES_HELPER = """def _sizes_by_name(tensor, names):
    sizes = {}
    for name, size in zip(names.split(","), tensor.shape):
        sizes[name.strip().upper()] = size
    return sizes
"""
_GATE_FUNCTION = """class _Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, value, gate):
        ctx.save_for_backward(value, gate)
        return value * gate.relu()

    @staticmethod
    def backward(ctx, grad):
        value, gate = ctx.saved_tensors
        return grad * gate.relu(), grad * value * (gate > 0)
"""

# These were at hand while the ranking was written.
TUNING = [
    LibrarySlowdown(
        "call-into-a-dependency",
        "decoder_eager",
        _TRANSFORMERS,
        starting("LayerNorm.forward", "x = rearrange(x, 'b n d -> b n d')"),
        ("LayerNorm.forward",),
    ),
    LibrarySlowdown(
        "graph-break",
        "decoder_eager",
        _TRANSFORMERS,
        starting("Residual.forward", "if torch.isnan(x).any():\n    x = x.nan_to_num()"),
        ("Residual.forward",),
    ),
    LibrarySlowdown(
        "more-operations",
        "tabular_aot_eager",
        _TABULAR,
        _before("attention_probs = F.", "attention_logits = 30 * (attention_logits / 30).tanh()"),
        ("MultiheadAttention.forward",),
    ),
    LibrarySlowdown(
        "layer-added-in-init",
        "resnet_inductor",
        _TABULAR,
        _before("('dropout2',", "('last_norm', nn.LayerNorm(d_block)),"),
        ("ResNet.forward",),
        pays="block(x)",
    ),
    LibrarySlowdown(
        "unrolled-loop",
        "edges_inductor",
        _SOBEL,
        _before(
            "gx: torch.Tensor =", "edges = torch.stack([each - each.mean() for each in edges])"
        ),
        ("sobel",),
    ),
    LibrarySlowdown(
        "new-helper",
        "edges_aot_eager",
        _GRAY,
        _with_helper(
            _SIZES_HELPER, starting("rgb_to_grayscale", "_sizes_by_name(image, 'b, c, h, w')")
        ),
        ("rgb_to_grayscale", "_sizes_by_name"),
    ),
]
# These were written after the ranking was finished.
HELD_OUT = [
    LibrarySlowdown(
        "flipped-default-argument",
        "decoder_aot_eager",
        _TRANSFORMERS,
        replacing("mult = 4,\n        glu = False,", "mult = 4,\n        glu = True,"),
        ("FeedForward.forward",),
        pays="self.ff(x)",
    ),
    LibrarySlowdown(
        "slower-common-helper",
        "decoder_eager",
        _TRANSFORMERS,
        starting("exists", "if isinstance(val, (type(...), slice)):\n    return False"),
        ("exists",),
    ),
    LibrarySlowdown(
        "checkpointing",
        "tabular_aot_eager",
        _TABULAR,
        replacing(
            "x = self.backbone(x)",
            "x = torch.utils.checkpoint.checkpoint(self.backbone, x, use_reentrant=False)",
        ),
        ("FTTransformer.forward",),
    ),
    LibrarySlowdown(
        "custom-autograd-function",
        "tabular_eager",
        _TABULAR,
        _with_helper(_GATE_FUNCTION, replacing("return a * F.relu(b)", "return _Gate.apply(a, b)")),
        ("_ReGLU.forward", "_Gate.forward", "_Gate.backward"),
    ),
    LibrarySlowdown(
        "check-of-every-parameter",
        "resnet_inductor",
        _TABULAR,
        starting("ResNet.forward", "assert all(p.dtype == x.dtype for p in self.parameters())"),
        ("ResNet.forward",),
    ),
    LibrarySlowdown(
        "write-into-a-view",
        "edges_inductor",
        _SOBEL,
        _before("gy: torch.Tensor =", "gx[..., 0] = gx[..., -1] = 0"),
        ("sobel",),
    ),
]
