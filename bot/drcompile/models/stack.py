"""The pull requests that one is stacked on, and what the rules ask of a merge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

LayerState = Literal["success", "failure", "error", "pending", "landed", "closed"]


@dataclass(frozen=True)
class Layer:
    """A pull request lower in the stack, as its status and its comment show it."""

    number: int
    head: str
    state: LayerState
    verdict: str = ""
    """The description of its status."""
    changes: Mapping[str, float] | None = None
    """The change of each benchmark that moved, in percent. None if it has no result."""


@dataclass(frozen=True)
class StackCommit:
    """A commit of ghstack's `orig` branch: the whole change of one pull request."""

    pull: int
    commit: str
    tree: str
    parent: str
    parent_tree: str


@dataclass(frozen=True)
class Landing:
    """A commit of the default branch that the bot made from a ghstack pull request's head."""

    pull: int
    head: str
    commit: str


@dataclass(frozen=True)
class Stack:
    """What a pull request is stacked on."""

    trunk: str
    """The branch that the lowest pull request is to land on."""
    below: Sequence[Layer] = ()
    """Lowest first."""
    commits: Sequence[StackCommit] = ()
    """For ghstack, those of `below` and then the pull request's own."""
    tip: str = ""
    """For ghstack, the tip of `trunk` that `landings` were read from."""
    landings: Sequence[Landing] = ()
    """Recent ones, newest first."""
    problem: str | None = None
    """Why the stack could not be read in full, as Markdown."""
    may_recover: bool = False
    """The problem is a fault of GitHub's, which hides whether the stack has landed."""


@dataclass(frozen=True)
class MergeRules:
    """A pull request's reviews, and the rules of the branch that it is to land on."""

    changes_requested_by: Sequence[str] = ()
    approvals: int = 0
    approvals_needed: int = 0
    needs_code_owners: bool = False
    required_checks: frozenset[str] = field(default_factory=frozenset)
    review_required: bool = False
    """GitHub's own finding, which covers code owners. It makes none for ghstack's."""
    hidden: bool = False
    """The branch is protected, but the token may not see how."""
    unread: str | None = None
    """Why they could not be read."""
    lacks_permission: bool = False
