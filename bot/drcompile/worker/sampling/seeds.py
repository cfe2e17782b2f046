"""Seeding, so that both sides get the same random numbers even if a benchmark sets no seed."""

from __future__ import annotations

import random
import sys
from typing import Any

_shuffler = random.Random(0)
_seed = 0


def choose_seed(seed: int) -> None:
    """Choose what `random` is seeded with from now on."""
    global _seed
    _seed = seed


def pin_random(module: Any) -> None:
    """Seed one copy of the `random` module. A cold benchmark imports a copy of its own."""
    entropy = random.Random(_seed + 1)
    original = vars(module).setdefault("_drcompile_seed", module.Random.seed)

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        original(self, entropy.getrandbits(64) if a is None else a, version)

    # `random.Random()` and `numpy.random.default_rng()` would ask the system for a seed.
    module.Random.seed = seed
    module._urandom = entropy.randbytes
    module.seed(_seed)


def pin_seeds() -> None:
    """Seed each library that is loaded: `random`, NumPy, torch and SymPy."""
    if hasattr(sys.modules.get("random"), "Random"):
        pin_random(sys.modules["random"])
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)
    if "sympy.core.assumptions" in sys.modules:
        vars(sys.modules["sympy.core.assumptions"])["shuffle"] = _shuffle_then_sort


def _shuffle_then_sort(facts: list[str]) -> None:
    """Replace SymPy's shuffle with one that costs the same, but always gives the same order.

    SymPy tries its rules in random order, which moves a dynamic-shape compile by about 0.5%.
    A seed is not enough: after one extra query, every later order would differ between the sides.
    The shuffle still runs, since users pay for it.
    """
    _shuffler.shuffle(facts)
    facts.sort()
