"""A profile of the source being compiled: what each line made the compiler do.

A pull request's code can write it, so every size is bounded.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from drcompile.models.base import Amount, FrozenModel

MAX_STATEMENTS, MAX_STACKS, MAX_DEPTH = 20_000, 40_000, 40
MAX_NAME, MAX_FILE, MAX_TEXT = 200, 400, 1_000

Quantity = Literal["instructions", "guard_instructions", "calls", "steps", "nodes", "guards"]
"""`instructions` leaves out those spent on guards. `calls` counts the calls that Dynamo traced."""


class Statement(FrozenModel):
    """A statement of the project, or a whole function of a dependency."""

    function: Annotated[str, Field(max_length=MAX_NAME)]
    file: Annotated[str, Field(max_length=MAX_FILE)]
    first: Amount = 0
    last: Amount = 0
    """Its lines. Those of a compound statement end with its header."""
    text: Annotated[str, Field(max_length=MAX_TEXT)] = ""
    """Its code, without comments or layout."""
    dependency: Annotated[str, Field(max_length=MAX_NAME)] | None = None
    """The package that it is in, if that is not the project."""


class SourceProfile(FrozenModel):
    """Amounts by source stack.

    A stack lists indices of statements, callers first. Only its last can be a dependency's. It is
    empty for work that belongs to no one line.
    """

    statements: Annotated[list[Statement], Field(max_length=MAX_STATEMENTS)] = []
    stacks: Annotated[
        list[tuple[Annotated[tuple[Amount, ...], Field(max_length=MAX_DEPTH)], Quantity, Amount]],
        Field(max_length=MAX_STACKS),
    ] = []

    @model_validator(mode="after")
    def _check_indices(self) -> Self:
        if any(index >= len(self.statements) for stack, _, _ in self.stacks for index in stack):
            raise ValueError("a stack names no statement")
        return self
