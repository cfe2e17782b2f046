"""The same random numbers on both sides, even for a benchmark that sets no seed."""

from __future__ import annotations

import random
import sys
from typing import Any

_seed = random.Random.seed
_spare = random.Random(0)


def pin_seeds() -> None:
    entropy = random.Random(1)

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        _seed(self, entropy.getrandbits(64) if a is None else a, version)

    # `random.Random()` and `numpy.random.default_rng()` would ask the system for a seed.
    setattr(random.Random, "seed", seed)  # noqa: B010
    vars(random)["_urandom"] = entropy.randbytes
    random.seed(0)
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
