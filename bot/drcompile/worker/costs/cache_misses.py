"""Misses in the FX graph and AOTAutograd caches, and torch's reason for each."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..patching import replaced
from ..sampling.cold_imports import once_imported
from .readings import Readings, named_parts

Lookup = dict[str, Any]
"""What torch logs about one lookup, with the cache's name under "cache"."""

_COUNTERS = {"inductor": "fxgraph_cache", "aot_autograd": "autograd_cache"}
_CACHES = {"fx_graph_cache": "FX graph cache", "aotautograd_cache": "AOTAutograd cache"}
_COMPONENT = re.compile(r"\[(\w+)\] (.*?): ")
_KEYS_FILE = "drcompile-keys.jsonl"


@contextlib.contextmanager
def watch(readings: Readings) -> Iterator[None]:
    misses, bypasses = _counted("miss"), _counted("bypass")
    reasons: dict[str, dict[str, float]] = {"miss": {}, "bypass": {}}
    explain = readings.explains("cache_miss_count", "cache_bypasses")
    stored = _stored_keys() if explain else []

    def note(lookup: Lookup) -> None:
        if (found := reasons.get(lookup.get("cache_state", ""))) is not None:
            reason = f"{lookup['cache']}: {_reason(lookup, stored)}"
            found[reason] = found.get(reason, 0) + 1

    with _listening(note) if explain else contextlib.nullcontext():
        yield
    misses, bypasses = _counted("miss") - misses, _counted("bypass") - bypasses
    # A graph that bypasses a cache is compiled just as if it had missed.
    parts = named_parts(reasons["miss"] | reasons["bypass"])
    readings.add("cache_miss_count", misses + bypasses, parts)
    readings.add("cache_bypasses", bypasses, named_parts(reasons["bypass"]))


@contextlib.contextmanager
def storing_keys() -> Iterator[None]:
    """Store the components of each key beside the caches, to explain a later miss."""

    def store(lookup: Lookup) -> None:
        os.makedirs(os.path.dirname(_keys_file()), exist_ok=True)
        with open(_keys_file(), "a") as file:
            print(json.dumps([lookup["cache"], _components(lookup)]), file=file)

    with _listening(store):
        yield


def _counted(outcome: str) -> int:
    counters = getattr(getattr(sys.modules.get("torch._dynamo"), "utils", None), "counters", {})
    return sum(counters.get(g, {}).get(f"{name}_{outcome}", 0) for g, name in _COUNTERS.items())


def _keys_file() -> str:
    return os.path.join(os.environ.get("TORCHINDUCTOR_CACHE_DIR", ""), _KEYS_FILE)


def _stored_keys() -> list[tuple[str, dict[str, str]]]:
    with contextlib.suppress(OSError), open(_keys_file()) as file:
        return [json.loads(line) for line in file]
    return []


def _components(lookup: Lookup) -> dict[str, str]:
    """The hash of each component of a key, by the component's name."""
    matches = filter(None, map(_COMPONENT.match, lookup.get("components") or ()))
    return {match[2]: match[1] for match in matches}


def _reason(lookup: Lookup, stored: list[tuple[str, dict[str, str]]]) -> str:
    if reason := lookup.get("cache_bypass_reason"):
        return f"bypassed ({str(reason)[:200]})"
    if lookup.get("cache_status_detailed") == "guard_miss":
        return "a guard of the stored graph fails"
    ours = _components(lookup)
    differences = [
        sorted(name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name))
        for cache, theirs in stored
        if cache == lookup["cache"]
    ]
    if names := min(differences, key=len, default=None):
        return f"the key differs from the stored one in {', '.join(f'`{n}`' for n in names[:3])}"
    return "nothing is stored under the graph's key"


@contextlib.contextmanager
def _listening(on_lookup: Callable[[Lookup], None]) -> Iterator[None]:
    """Pass on each lookup, from the events that torch writes for its structured log."""

    def hook_log(module: Any) -> None:
        if not (log := getattr(module, "trace_structured", None)):
            return
        # A module that is imported now copies the wrapper from one that is already hooked.
        log = inspect.unwrap(log)

        def logged(name: str, *args: Any, **kwargs: Any) -> Any:
            if name == "artifact" and "metadata_fn" in kwargs:
                kind = kwargs["metadata_fn"]()["name"].rpartition("_")[0]
                if kind in _CACHES:
                    on_lookup({**json.loads(kwargs["payload_fn"]()), "cache": _CACHES[kind]})
            return log(name, *args, **kwargs)

        vars(logged)["__wrapped__"] = log
        stack.enter_context(replaced(module, "trace_structured", logged))

    def hook_components(module: Any) -> None:
        # AOTAutograd lists a key's components only for its debug log.
        if hasattr(module, name := "_get_debug_lines_for_cache_key"):
            stack.enter_context(replaced(module, name, lambda by, key, _: by.debug_lines(key)))

    with contextlib.ExitStack() as stack:
        for module, hook in (
            ("torch._logging", hook_log),
            ("torch._inductor.compile_fx", hook_log),
            ("torch._functorch._aot_autograd.autograd_cache", hook_components),
        ):
            stack.enter_context(once_imported(module, hook))
        yield
