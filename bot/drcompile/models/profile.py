"""A profile: where one side's instructions went, by Python function.

A pull request's code can write it, so every size is bounded.
"""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from drcompile.models.base import Amount, FrozenModel
from drcompile.models.source_profile import MAX_FILE, MAX_NAME, SourceProfile

MAX_FUNCTIONS, MAX_EDGES, MAX_NODES = 20_000, 100_000, 100_000
MAX_SPANS = 50
ROOT = 0
"""The index of the counted region itself, in both `functions` and `nodes`."""


class Function(FrozenModel):
    """One function in a profile, with its exact number of calls."""

    name: Annotated[str, Field(max_length=MAX_NAME)]
    """Its qualified name."""
    file: Annotated[str, Field(max_length=MAX_FILE)]
    spans: Annotated[list[tuple[Amount, Amount]], Field(max_length=MAX_SPANS)] = []
    """The first and last line of each definition, with decorators. Lambdas can share a name."""
    calls: Amount = 0
    traced: Amount = 0
    """Its own instructions under a profile hook, whose overhead can inflate them a few times."""


class Profile(FrozenModel):
    """A sampled call tree of one run, and the call counts traced in another."""

    functions: Annotated[list[Function], Field(min_length=1, max_length=MAX_FUNCTIONS)]
    nodes: Annotated[list[tuple[Amount, Amount, Amount]], Field(min_length=1, max_length=MAX_NODES)]
    """The sampled call tree, as (parent, function, own instructions). Parents come first."""
    edges: Annotated[list[tuple[Amount, Amount, Amount, Amount]], Field(max_length=MAX_EDGES)] = []
    """(caller, callee, calls, the caller's line or 0)."""
    ticks: Amount
    """How many stacks were sampled."""
    source: SourceProfile | None = None
    """The same instructions, by the line of the project that was being compiled."""

    @property
    def total(self) -> int:
        """The instructions in the whole call tree."""
        return sum(own for _, _, own in self.nodes)

    @model_validator(mode="after")
    def _check_indices(self) -> Self:
        size = len(self.functions)
        if self.nodes[ROOT][:2] != (ROOT, ROOT) or not self.total:
            raise ValueError("the tree has no root, or no instructions")
        if any(
            parent >= max(index, 1) or function >= size
            for index, (parent, function, _) in enumerate(self.nodes)
        ):
            raise ValueError("a node comes before its parent, or names no function")
        if any(caller >= size or callee >= size for caller, callee, _, _ in self.edges):
            raise ValueError("an edge names no function")
        return self


def _or_none(data: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(data)
    except ValidationError:
        return None


OptionalProfile = Annotated[Profile | None, WrapValidator(_or_none)]
"""An invalid profile is read as None, so that the samples beside it still give a verdict."""
OptionalSourceProfile = Annotated[SourceProfile | None, WrapValidator(_or_none)]
