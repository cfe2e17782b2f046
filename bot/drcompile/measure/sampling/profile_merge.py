"""Joining the two passes that worker/profiling/passes.py takes into one `Profile`."""

import ast
import functools
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from drcompile.measure.environment.side import Side
from drcompile.measure.sampling.source_merge import source_profile
from drcompile.models.costs import Part, Place
from drcompile.models.measurements import MAX_BYTES, BenchmarkSamples
from drcompile.models.profile import (
    MAX_EDGES,
    MAX_NODES,
    MAX_SPANS,
    ROOT,
    Function,
    Profile,
)
from drcompile.models.source_profile import MAX_FILE, MAX_NAME
from drcompile.text import storable
from drcompile.worker.collect.decorator import GUARDS
from drcompile.worker.protocol import CallProfile, ProfilePass, StackProfile, StackRow

PASSES: tuple[ProfilePass, ...] = ("stacks", "calls")
# To a reader these are part of the function around them, and from Python 3.12 most really are.
_COMPREHENSION = re.compile(r"(?:(?:\.<locals>)?\.<(?:listcomp|setcomp|dictcomp|genexpr)>)+$")

logger = logging.getLogger(__name__)


def join_passes(
    passes: Sequence[StackProfile | CallProfile], side: Side, metric: str
) -> Profile | None:
    """Join the passes into a profile, or return None if one is missing or malformed."""
    try:
        stacks, calls = passes
        if stacks["kind"] != "stacks" or calls["kind"] != "calls":
            return None
        return _join(stacks, calls, side, metric)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        logger.debug("Cannot join the passes of a profile on %s: %r", side.name, error)
        return None


def own_costs(profile: CallProfile, side: Side) -> list[Part]:
    """Each function's own instructions under the profile hook."""
    table = _Functions(side, "")
    codes, own = table.read(profile), Counter[int]()
    for code, _, spent, _ in profile["calls"]:
        if (index := codes[code][0]) is not None:
            own[index] += spent
    return [
        Part(
            (name, file),
            Place(name=f"`{name}`", file=file, line=min(table.spans[index], default=(None,))[0]),
            own[index],
        )
        for (name, file), index in table.indexes.items()
        if index in own
    ]


def within_budget(
    runs: Sequence[BenchmarkSamples], budget: int = MAX_BYTES // 2
) -> list[BenchmarkSamples]:
    """Drop the profiles that do not fit, so that the measurements stay under their size limit."""
    kept = []
    for run in runs:
        sides = {"base": run.base, "head": run.head}
        profiles = (part for s in sides.values() for part in (s.profile, s.traced) if part)
        size = sum(len(part.model_dump_json().encode()) for part in profiles)
        if size <= budget:
            budget -= size
            kept.append(run)
        else:
            bare = {name: s.without_profile() for name, s in sides.items()}
            kept.append(run.model_copy(update=bare))
    return kept


class _Functions:
    """Numbers functions by name and file, so that the sides match even if lines have moved."""

    def __init__(self, side: Side, root: str) -> None:
        self._side = side
        self.indexes = {(root, "<native>"): ROOT}
        self.spans: dict[int, set[tuple[int, int]]] = defaultdict(set)

    def read(self, profile: StackProfile | CallProfile) -> list[tuple[int | None, bool]]:
        """For each code object, its function's index and whether it is a comprehension in that.

        The index is None for the worker's own code.
        """
        return [self._index(profile["worker_folder"], *code) for code in profile["codes"]]

    def _index(
        self, worker: str, name: str, qualified: str | None, file: str, first: int, last: int
    ) -> tuple[int | None, bool]:
        if file.startswith(f"{worker}/"):
            return None, False
        qualified = qualified or _qualified_names(file).get((name, first), name)
        whole = _COMPREHENSION.sub("", qualified)
        key = storable(whole)[:MAX_NAME], storable(self._file(file))[-MAX_FILE:]
        index = self.indexes.setdefault(key, len(self.indexes))
        if whole == qualified:
            self.spans[index].add((first, max(first, last)))
        return index, whole != qualified

    def _file(self, file: str) -> str:
        """The file's path in the repository, even where `setup` installed a copy."""
        side = self._side
        # Such files get a new name in every sample.
        if file.startswith((f"{side.folder}/run/", "<eval_with_key>")):
            return "<generated>"
        return side.source_of(file)


def _join(stacks: StackProfile, traced: CallProfile, side: Side, metric: str) -> Profile:
    table = _Functions(side, "RootGuardManager.check" if metric == GUARDS else "(native code)")
    nodes, lines = _tree(stacks["nodes"], [index for index, _ in table.read(stacks)])
    codes = table.read(traced)
    calls: Counter[int] = Counter()
    own: Counter[int] = Counter()
    edges: Counter[tuple[int, int]] = Counter(dict.fromkeys(lines, 0))
    for code, times, spent, callees in traced["calls"]:
        caller, is_comprehension = codes[code]
        if caller is None:
            continue
        calls[caller] += 0 if is_comprehension else times
        own[caller] += spent
        for other, made in callees:
            callee, is_comprehension = codes[other]
            if callee is not None and not is_comprehension:
                edges[caller, callee] += made
    functions = [
        Function(
            name=name,
            file=file,
            spans=sorted(table.spans[index])[:MAX_SPANS],
            calls=calls[index],
            traced=max(own[index], 0),
        )
        for (name, file), index in table.indexes.items()
    ]
    return Profile(
        functions=functions,
        nodes=nodes,
        edges=[(*edge, n, lines.get(edge, 0)) for edge, n in edges.most_common(MAX_EDGES)],
        ticks=stacks["ticks"],
        source=source_profile(stacks["source"], side),
    )


def _tree(
    rows: Sequence[StackRow], functions: Sequence[int | None]
) -> tuple[list[tuple[int, int, int]], dict[tuple[int, int], int]]:
    """Merge a tree of lines into a tree of functions.

    Also returns, for each caller and callee, the line from which the most was spent.
    """
    totals = [row[3] for row in rows]
    for index in range(len(rows) - 1, 0, -1):
        totals[rows[index][0]] += totals[index]
    # The lightest nodes join their parents if there are too many.
    cutoff = sorted(totals)[-MAX_NODES] if len(rows) > MAX_NODES else float("-inf")
    node_of_row, shape, own = [ROOT], [(ROOT, ROOT)], [rows[0][3]]
    children: dict[tuple[int, int], int] = {}
    sites: dict[tuple[int, int, int], float] = defaultdict(float)
    for index, (parent, code, _, weight) in enumerate(rows[1:], 1):
        node, function = node_of_row[parent], functions[code]
        if function is not None and function != shape[node][1] and totals[index] > cutoff:
            sites[shape[node][1], function, rows[parent][2]] += totals[index]
            if (node, function) not in children:
                children[node, function] = len(shape)
                shape.append((node, function))
                own.append(0)
            node = children[node, function]
        node_of_row.append(node)
        own[node] += weight
    cheapest_first = sorted(sites, key=sites.__getitem__, reverse=True)[::-1]
    lines = {(caller, callee): line for caller, callee, line in cheapest_first}
    return [(*node, max(round(spent), 0)) for node, spent in zip(shape, own, strict=True)], lines


@functools.lru_cache(maxsize=1024)
def _qualified_names(file: str) -> dict[tuple[str, int], str]:
    """A file's qualified names, by name and first line. Python 3.10's code objects lack them."""
    try:
        waiting: list[tuple[ast.AST, str]] = [(ast.parse(Path(file).read_bytes()), "")]
    except (OSError, SyntaxError, ValueError, RecursionError):
        return {}
    unnamed: dict[type, str] = {ast.Lambda: "<lambda>", ast.GeneratorExp: "<genexpr>"}
    unnamed |= {ast.ListComp: "<listcomp>", ast.SetComp: "<setcomp>", ast.DictComp: "<dictcomp>"}
    names = {}
    while waiting:
        node, scope = waiting.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            first = min(part.lineno for part in (node, *node.decorator_list))
            names[node.name, first] = scope + node.name
            scope += node.name + ("." if isinstance(node, ast.ClassDef) else ".<locals>.")
        elif isinstance(node, ast.expr) and (name := unnamed.get(type(node))):
            names[name, node.lineno] = scope + name
            scope += f"{name}.<locals>."
        waiting += [(child, scope) for child in ast.iter_child_nodes(node)]
    return names
