"""Pull requests that change no behaviour. Each edits code that its benchmarks run."""

import ast
import re
from dataclasses import replace

from tools.calibration.cases.case import Case, Edit

QUICK = ("dynamo", "autograd")
SHAPES = (*QUICK, "shapes")
INDUCTOR = ("inductor",)


def commented(source: str) -> str:
    """Add a comment above every function, which moves every line."""
    return re.sub(
        r"(?m)^\n\n(?=def |class )", "\n\n# Keep this in step with its callers.\n", source
    )


def documented(source: str) -> str:
    """Lengthen the module docstring, which moves addresses."""
    note = "This module is internal, and may change in any release. " * 40
    return f"{source}\n__doc__ = (__doc__ or '') + {note!r}\n"


def renamed(old: str, new: str) -> Edit:
    def edit(source: str) -> str:
        changed, found = re.subn(rf"\b{old}\b", new, source)
        if found < 2:
            raise ValueError(f"The cases are written for torch 2.13.0, which uses {old}.")
        return changed

    return edit


def with_unused(source: str) -> str:
    return source + (
        "\n\nclass _Summary:\n    def __init__(self, items):\n        self.items = list(items)\n"
        "\n\ndef _summarise(items):\n    return ', '.join(map(str, _Summary(items).items))\n"
    )


def importing(module: str) -> Edit:
    def edit(source: str) -> str:
        return re.sub(r"(?m)^import \w+$", rf"import {module}\n\g<0>", source, count=1)

    return edit


def moved(function: str) -> Edit:
    """Return an edit that moves a function to the end of its file."""

    def edit(source: str) -> str:
        (node,) = [n for n in ast.parse(source).body if getattr(n, "name", None) == function]
        assert isinstance(node, ast.FunctionDef)
        first = min([node.lineno, *(each.lineno for each in node.decorator_list)]) - 1
        lines, end = source.split("\n"), node.end_lineno
        return "\n".join([*lines[:first], *lines[end:], "", *lines[first:end], ""])

    return edit


def _case(name: str, file: str, edit: Edit, benchmarks: tuple[str, ...] = QUICK) -> Case:
    return Case(name, {f"torch/{file}.py": edit}, benchmarks)


CASES = [
    _case("comments-in-dynamo", "_dynamo/symbolic_convert", commented, SHAPES),
    _case("comments-in-shapes", "fx/experimental/symbolic_shapes", commented, SHAPES),
    _case("comments-in-lowering", "_inductor/lowering", commented, INDUCTOR),
    _case("docstring-in-fake-tensor", "_subclasses/fake_tensor", documented, SHAPES),
    _case("rename-a-local", "fx/graph", renamed("removed_nodes", "names_of_dead_nodes")),
    _case("rename-an-attribute", "fx/graph", renamed("_base_count", "_uses_of_each_base_name")),
    _case(
        "rename-a-function",
        "_functorch/partitioners",
        renamed("_extract_fwd_bwd_outputs", "_split_joint_outputs"),
    ),
    _case("rename-a-logger", "_dynamo/symbolic_convert", renamed("trace_call_log", "call_log")),
    _case("unused-in-guards", "_dynamo/guards", with_unused, SHAPES),
    _case("unused-in-pytree", "utils/_pytree", with_unused),
    _case("unused-in-proxy-tensor", "fx/experimental/proxy_tensor", with_unused),
    _case("unused-in-scheduler", "_inductor/scheduler", with_unused, INDUCTOR),
    _case("import-in-output-graph", "_dynamo/output_graph", importing("statistics")),
    _case("import-in-node", "fx/node", importing("ftplib")),
    _case("import-in-builder", "_dynamo/variables/builder", importing("xml.dom.minidom")),
    _case("import-in-ir", "_inductor/ir", importing("sqlite3"), INDUCTOR),
    _case("move-in-dynamo", "_dynamo/utils", moved("proxy_args_kwargs")),
    _case(
        "move-in-partitioner",
        "_functorch/partitioners",
        moved("_extract_graph_with_inputs_outputs"),
    ),
    _case("move-in-shapes", "fx/experimental/symbolic_shapes", moved("has_free_symbols"), SHAPES),
    _case("move-in-bytecode", "_dynamo/bytecode_transformation", moved("update_offsets")),
]
UNCOUNTED = [replace(case, name=f"{case.name}-uncounted", probe_only=True) for case in CASES]
# It takes two samples from one process to tell a sample's noise from the process's offset.
NOISE = [replace(case, name=f"{case.name}-noise", one_pair=False) for case in CASES]
