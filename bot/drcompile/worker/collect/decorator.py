"""`@benchmark`, and the benchmarks it declares."""

from __future__ import annotations

import difflib
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, overload

COMPILE_TIME = "compile_time_instruction_count"
WHOLE_CALL = "instruction_count"
GUARDS = "guard_instruction_count"
METRICS = (COMPILE_TIME, WHOLE_CALL, GUARDS)

SetUp = Callable[[], Callable[[], object]]
Loop = Callable[[Callable[[Callable[[], object]], None]], None]
F = TypeVar("F", bound=Callable[..., Callable[[], object]])


@dataclass(frozen=True)
class Benchmark:
    """One benchmark. `set_up` and `warm_up` each return the function to call."""

    name: str
    metric: str
    set_up: SetUp
    warm_up: SetUp | None
    requires: str | None
    file: str
    line: int
    cost: float | None = None
    inherits_warm_up: bool = False
    """Whether its samples start with what the warm-up compiled and cached."""
    loop: Loop | None = None
    """A PyTorch script's or a test's own loop, which passes each call to its argument."""
    clean_up: Callable[[], None] | None = None
    """Is called after a sample, which ends inside `loop`."""
    restart: bool = False
    """Whether another process runs it first, to fill the caches on disk."""
    cold: bool = False
    """Whether its process must not have imported anything for it."""
    full_warm_up: bool = False
    """Whether the warm-up has the same arguments as the measured call."""
    scale: str | None = None
    """The argument of `set_up` that is the size of the workload."""
    size: int | None = None
    """That argument's value."""
    skipped: str | None = None
    """Why pytest does not run it."""
    unproven: bool = False
    """It is a test that failed before it compiled anything."""


# A list, not a scan of the module: a second function of one name would hide the first.
declared: list[Benchmark] = []


@overload
def benchmark(function: F, /) -> F: ...
@overload
def benchmark(
    *,
    name: str | None = ...,
    variants: Mapping[str, Mapping[str, Any]] | None = ...,
    warmup: Mapping[str, Any] | bool = ...,
    requires: str | None = ...,
    metric: str = ...,
    cost: float | None = ...,
    restart: bool = ...,
    scale: str | None = ...,
) -> Callable[[F], F]: ...
def benchmark(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    warmup: Mapping[str, Any] | bool = True,
    requires: str | None = None,
    metric: str = COMPILE_TIME,
    cost: float | None = None,
    restart: bool = False,
    scale: str | None = None,
) -> F | Callable[[F], F]:
    """Declare a function that sets up, then returns what is to be counted.

    Args:
        name: The benchmark's name, if not the function's.
        variants: One benchmark per entry, named `NAME_KEY` and called with those arguments.
        warmup: Arguments for a cheaper warm-up, or False to count a cold process.
        requires: "cuda" skips the benchmark where there is no GPU.
        metric: What to count: compiling, the whole call, or the guards of what it compiles.
        cost: Rough seconds that one side takes, to balance cores and shards.
        restart: Count a warm start: another process has run it once, and left its caches on disk.
        scale: The whole-number argument that is the workload's size, so that growth can be seen.
    """
    if function is not None and not callable(function):
        raise TypeError(f"@benchmark takes keywords only. Write @benchmark(name={function!r}).")
    if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise ValueError(
            f"name={name!r} is not a valid name. Give one line of text, or leave it out."
        )
    if metric not in METRICS:
        near = difflib.get_close_matches(str(metric), METRICS, n=1) or METRICS
        raise ValueError(f"There is no metric {metric!r}. Use {' or '.join(map(repr, near))}.")
    if requires not in (None, "cuda"):
        raise ValueError(f"requires={requires!r} is not known. Use 'cuda', or leave it out.")
    if variants is not None and not (
        isinstance(variants, Mapping)
        and variants
        and all(isinstance(arguments, Mapping) for arguments in variants.values())
    ):
        raise TypeError('variants maps names to arguments, like {"small": {"size": 8}}.')
    if not isinstance(warmup, (bool, Mapping)):
        raise TypeError('warmup takes arguments, like {"size": 2}, or False.')
    if cost is not None and not (isinstance(cost, (int, float)) and 0 < cost < 1e6):
        raise ValueError("cost is a positive number of seconds, like cost=20.")
    if not isinstance(restart, bool):
        raise TypeError("restart takes True or False.")
    # The same call as a warm-up would leave in memory what a warm start must read from disk.
    warms_up = warmup is not False and not (restart and warmup is True)

    def declare(set_up: F) -> F:
        stem = name or set_up.__name__
        file, line = _location(set_up)
        by_name = {f"{stem}_{key}": variant for key, variant in (variants or {}).items()}
        for full_name, arguments in (by_name or {stem: {}}).items():
            cheaper = {**arguments, **warmup} if isinstance(warmup, Mapping) else arguments
            declared.append(
                Benchmark(
                    name=full_name,
                    metric=metric,
                    set_up=partial(set_up, **arguments),
                    warm_up=partial(set_up, **cheaper) if warms_up else None,
                    requires=requires,
                    file=file,
                    line=line,
                    cost=cost,
                    restart=restart,
                    cold=warmup is False,
                    full_warm_up=warms_up and warmup is True,
                    scale=scale,
                    size=None if scale is None else _size(set_up, arguments, scale),
                )
            )
        return set_up

    return declare if function is None else declare(function)


def _size(set_up: Callable[..., object], arguments: Mapping[str, Any], scale: object) -> int:
    """The value of the argument that `scale` names."""
    parameters = inspect.signature(set_up).parameters
    values = {name: parameter.default for name, parameter in parameters.items()} | {**arguments}
    if not isinstance(scale, str) or scale not in values:
        raise ValueError(
            f"scale={scale!r} is not an argument of the benchmark. Name the one that is its size, "
            'as in scale="layers" for `def model(layers=4)`.'
        )
    size = values[scale]
    if type(size) is not int or not 0 < size < 10**12:
        raise ValueError(
            f"scale={scale!r} must name a positive whole number. Give it a default, such as "
            f"{scale}=4, or a value in each variant."
        )
    return size


def _location(set_up: Callable[..., object]) -> tuple[str, int]:
    """The file and line in the module being imported, even if the function is from elsewhere."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    file = frame.f_code.co_filename
    code = getattr(inspect.unwrap(set_up), "__code__", None)
    return file, code.co_firstlineno if code and code.co_filename == file else frame.f_lineno
