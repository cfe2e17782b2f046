"""Profiles of made-up programs, whose true costs are known."""

import random
from collections import Counter
from dataclasses import dataclass

from drcompile.models.profile import Function, Profile
from tests.support.reports import cycling, measurements, report_of, sampled

TICKS = 30_000
M = 1_000_000


@dataclass
class Call:
    """One function in a made-up call tree."""

    name: str
    own: float
    """Its own cost per call, in millions of instructions."""
    callees: tuple
    times: int
    """How often it is called per call of its caller."""
    file: str
    line: int
    """Its first line. It is ten lines long, and makes its calls on the third."""
    unseen: bool
    """It is never sampled, so its cost is sampled as its caller."""


def call(name, own, *callees, times=1, file="lib.py", line=500, unseen=False):
    return Call(name, own, callees, times, file, line, unseen)


def profile_of(program, seed=None):
    """Return the profile of a program: exact, or with sampling noise if there is a seed."""
    indices, spans = {("(native code)", "<native>"): 0}, {0: []}
    nodes, calls, traced, edges = [[0, 0, 0]], Counter(), Counter(), Counter()

    def visit(current, parent, caller, line, times):
        times *= current.times
        index = indices.setdefault((current.name, current.file), len(indices))
        spans[index] = [(current.line, current.line + 9)]
        calls[index] += times
        traced[index] += round(current.own * M * times * 1.6)
        if caller:
            edges[caller, index, line + 2] += times
        if not current.unseen:
            nodes.append([parent, index, 0])
            parent = len(nodes) - 1
        nodes[parent][2] += round(current.own * M * times)
        for callee in current.callees:
            visit(callee, parent, index, current.line, times)

    visit(program, 0, 0, 0, 1)
    total = sum(own for _, _, own in nodes)
    if seed is not None:
        hits = Counter(
            random.Random(seed).choices(range(len(nodes)), [n[2] for n in nodes], k=TICKS)
        )
        nodes = [
            [*node[:2], hits[position] * total // TICKS] for position, node in enumerate(nodes)
        ]
    functions = [
        Function(
            name=name,
            file=file,
            spans=spans[position],
            calls=calls[position],
            traced=traced[position],
        )
        for (name, file), position in indices.items()
    ]
    edges = [(caller, callee, n, line) for (caller, callee, line), n in edges.items()]
    return Profile(functions=functions, nodes=nodes, edges=edges, ticks=TICKS)


def run_of(base, head, name="model", seed=None):
    run = sampled(name, cycling(profile_of(base).total), cycling(profile_of(head).total))
    seeds = (None, None) if seed is None else (seed, seed + 1000)
    sides = {"base": profile_of(base, seeds[0]), "head": profile_of(head, seeds[1])}
    with_profiles = {
        side: getattr(run, side).model_copy(update={"profile": profile})
        for side, profile in sides.items()
    }
    return run.model_copy(update=with_profiles)


def row_of(base, head, edited=(), seed=None):
    changes = {"lib.py": [(line, line) for line in edited]}
    return report_of(run_of(base, head, seed=seed), changed_lines=changes).rows[0]


def reported(*runs, edited=()):
    """A report, and the measurements that it came from."""
    changes = {"lib.py": [(line, line) for line in edited]}
    return report_of(*runs, changed_lines=changes), [measurements(*runs, changed_lines=changes)]


def compiler(*in_pass, pass_own=2, passes=7, line=100):
    """About 1 G instructions, of which `run_pass` is a small part. The leaves are shared."""
    leaves = [call(f"leaf_{n}", 0.01, times=100) for n in range(20)]
    return call(
        "main",
        1,
        call("trace", 100, call("step", 1, *leaves, times=40)),
        call("optimise", 5, call("run_pass", pass_own, *in_pass, times=passes, line=line), line=50),
        line=10,
    )


def printing(own=0.5):
    """Return a call whose cost is spread over the leaves that everything else uses too."""
    leaves = (call(f"leaf_{n}", 0.01, times=20) for n in range(20))
    return call("Graph.__str__", own, *leaves, line=200)
