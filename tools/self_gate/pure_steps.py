"""Dr. Compile's own gate: the steps whose cost grows with what users hand them."""

from drcompile import benchmark
from drcompile.config import Settings
from drcompile.gate.commands.parser import parse
from drcompile.judge.report import judge
from drcompile.models.measurements import (
    BenchmarkSamples,
    Environment,
    Measurements,
    Sample,
    SideSamples,
    read_measurements,
)
from drcompile.render.context import RenderContext
from drcompile.render.markdown.comment import comment


def _series(count):
    return SideSamples(samples=[Sample(count=count + n, round=int(n > 1)) for n in range(7)])


def _measurements(rows=100):
    """Make up measurements in which one benchmark in ten regresses."""
    machine = Environment(machine="x86_64", counter="hardware", python="3.12.0")
    runs = [
        BenchmarkSamples(
            name=f"benchmark_{n}",
            metric="instruction_count",
            base=_series(10**9),
            head=_series(10**9 + 5 * 10**7 * (n % 10 == 0)),
        )
        for n in range(rows)
    ]
    return Measurements(
        base="a" * 40,
        head="b" * 40,
        base_environment=machine,
        head_environment=machine,
        selected=[run.name for run in runs],
        runs=runs,
    )


@benchmark(metric="instruction_count")
def read_and_judge():
    data = _measurements().model_dump_json().encode()
    return lambda: judge([read_measurements(data)], Settings())


@benchmark(metric="instruction_count")
def render_comment_cut_short():
    report = judge([_measurements()], Settings())
    return lambda: comment(report, RenderContext(pull=1), limit=4000)


@benchmark(metric="instruction_count")
def parse_long_comment():
    said = "> quoted\n\nSome `code` <!-- and a remark -->\n\n" * 100 + '@bot benchmark -f "why not"'
    return lambda: parse(said, "@bot")
