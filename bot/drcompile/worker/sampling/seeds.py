"""The same random numbers on both sides, even for a benchmark that sets no seed."""

from __future__ import annotations

import random
import sys
from typing import Any

_spare = random.Random(0)


def pin_random(module: Any) -> None:
    """Pin one copy of `random`. A cold benchmark imports a copy of its own."""
    entropy = random.Random(1)
    plain = vars(module).setdefault("_drcompile_seed", module.Random.seed)

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        plain(self, entropy.getrandbits(64) if a is None else a, version)

    # `random.Random()` and `numpy.random.default_rng()` would ask the system for a seed.
    module.Random.seed = seed
    module._urandom = entropy.randbytes
    module.seed(0)


def pin_seeds() -> None:
    if hasattr(sys.modules.get("random"), "Random"):
        pin_random(sys.modules["random"])
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)
    if "sympy.core.assumptions" in sys.modules:
        vars(sys.modules["sympy.core.assumptions"])["shuffle"] = _shuffle_in_vain


def _shuffle_in_vain(facts: list[str]) -> None:
    """SymPy tries its rules in random order, which moves a dynamic-shape compile by about 0.5%.

    A seed would not do: after one extra query, every later order would differ between the sides.
    The shuffle still runs, since users pay for it.
    """
    _spare.shuffle(facts)
    facts.sort()
