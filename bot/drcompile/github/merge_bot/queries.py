"""The GraphQL that reads stacks, reviews and rules, and its answers as values."""

from collections.abc import Sequence
from typing import Any

from drcompile.gate.merge_bot import conventions
from drcompile.gate.merge_bot.conventions import MAX_LAYERS
from drcompile.gate.state import comment_data
from drcompile.gate.state.snapshot import first_with_key
from drcompile.gate.state.status_data import status_data_of
from drcompile.github.api import queries
from drcompile.models.stack import Landing, Layer, MergeRules, StackCommit
from drcompile.render.markdown.merge_bot import stack

_RULES = """
fragment Rules on Ref {
  refUpdateRule {
    requiredApprovingReviewCount
    requiredStatusCheckContexts
    requiresCodeOwnerReviews
  }
  rules(first: 100) {
    nodes {
      type
      parameters {
        ... on PullRequestParameters { requiredApprovingReviewCount requireCodeOwnerReview }
        ... on RequiredStatusChecksParameters { requiredStatusChecks { context } }
      }
    }
  }
}
"""
_LAYER = f"""
fragment Layer on PullRequest {{
  {queries.OPEN_PULL_FIELDS}
  state
  isCrossRepository
  comments(first: 50) {{ nodes {{ fullDatabaseId body author {{ __typename login }} }} }}
}}
"""
PARENT = f"""
query Parent($owner: String!, $name: String!, $branch: String!, $ref: String!) {{
  repository(owner: $owner, name: $name) {{
    ref(qualifiedName: $ref) {{ target {{ oid }} ...Rules }}
    pullRequests(headRefName: $branch, last: 10) {{ nodes {{ ...Layer }} }}
  }}
}}
{_LAYER}{_RULES}"""
GHSTACK = f"""
query Ghstack($owner: String!, $name: String!, $orig: String!, $trunk: String!) {{
  repository(owner: $owner, name: $name) {{
    defaultBranchRef {{
      target {{ oid ... on Commit {{ history(first: 100) {{ nodes {{ oid message }} }} }} }}
    }}
    orig: ref(qualifiedName: $orig) {{
      compare(headRef: $trunk) {{ behindBy }}
      target {{
        ... on Commit {{
          history(first: {MAX_LAYERS}) {{
            nodes {{
              oid
              message
              tree {{ oid }}
              parents(first: 2) {{ nodes {{ oid tree {{ oid }} }} }}
            }}
          }}
        }}
      }}
    }}
  }}
}}
"""
REVIEWS = f"""
query Reviews($owner: String!, $name: String!, $number: Int!, $ref: String!) {{
  repository(owner: $owner, name: $name) {{
    ref(qualifiedName: $ref) {{ ...Rules }}
    pullRequest(number: $number) {{
      reviewDecision
      latestOpinionatedReviews(first: 100, writersOnly: true) {{
        nodes {{ state author {{ login }} }}
      }}
    }}
  }}
}}
{_RULES}"""
PROTECTION = """
query Protection($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) {
    ref(qualifiedName: $ref) {
      branchProtectionRule {
        requiredApprovingReviewCount
        requiredStatusCheckContexts
        requiresCodeOwnerReviews
      }
    }
  }
}
"""
MERGED_COMMITS = """
query MergedCommits($owner: String!, $name: String!, $commit: GitObjectID!) {
  repository(owner: $owner, name: $name) {
    object(oid: $commit) {
      ... on Commit {
        history(first: 100) {
          nodes {
            oid
            parents(first: 2) { nodes { oid } }
            associatedPullRequests(first: 5) { nodes { number } }
          }
        }
      }
    }
  }
}
"""


def layers_query(numbers: Sequence[int]) -> str:
    """One query for these pull requests. Its answer has them in the same order."""
    fields = " ".join(f"p{n:d}: pullRequest(number: {n:d}) {{ ...Layer }}" for n in numbers)
    return f"""
query Layers($owner: String!, $name: String!) {{
  repository(owner: $owner, name: $name) {{ {fields} }}
}}
{_LAYER}"""


def layer_of(node: Any, bot: str) -> Layer:
    pull = queries.open_pull_of(node, "")
    if node["state"] != "OPEN":
        landed = node["state"] == "MERGED" or conventions.MERGED.lower() in pull.labels
        return Layer(pull.number, pull.head, "landed" if landed else "closed")
    if pull.status is None:
        return Layer(pull.number, pull.head, "pending")
    comment = first_with_key(queries.own_comments(node["comments"], bot), comment_data.KEY)
    metadata, state = comment_data.read(comment or "").metadata, status_data_of(pull.status).state
    changes = metadata.changes if metadata.changes_of == pull.head else None
    if state == "success" and metadata.failing == pull.head:
        return Layer(pull.number, pull.head, "failure", stack.CHECK_FAILS, changes)
    return Layer(pull.number, pull.head, state, pull.status.description, changes)


def landings_of(repository: Any) -> list[Landing]:
    commits = repository["defaultBranchRef"]["target"]["history"]["nodes"]
    return conventions.landings_in((commit["oid"], commit["message"]) for commit in commits)


def stack_commit_of(node: Any) -> StackCommit | None:
    """Read a commit of `orig`. None if ghstack did not make it."""
    pull, parents = conventions.pull_of(node["message"]), node["parents"]["nodes"]
    if pull is None or len(parents) != 1:
        return None
    parent = parents[0]
    return StackCommit(pull, node["oid"], node["tree"]["oid"], parent["oid"], parent["tree"]["oid"])


def takes_only_pull_requests(ref: Any) -> bool:
    """Whether a branch is protected as a shared one is, and as no pull request's own would be."""
    rules = _rules_of(ref)
    in_rulesets = any(rule["type"] == "PULL_REQUEST" for rule in _ruleset_rules(ref))
    return in_rulesets or bool(rules.approvals_needed or rules.required_checks)


def merge_rules_of(repository: Any) -> MergeRules:
    pull, rules = repository["pullRequest"], _rules_of(repository["ref"])
    reviews = [
        (review["state"], (review["author"] or {}).get("login", "ghost"))
        for review in pull["latestOpinionatedReviews"]["nodes"]
    ]
    against = [login for state, login in reviews if state == "CHANGES_REQUESTED"]
    return MergeRules(
        against or ["A reviewer"] * (pull["reviewDecision"] == "CHANGES_REQUESTED"),
        sum(state == "APPROVED" for state, _ in reviews),
        rules.approvals_needed,
        rules.needs_code_owners,
        rules.required_checks,
        pull["reviewDecision"] == "REVIEW_REQUIRED",
    )


def _ruleset_rules(ref: Any) -> list[Any]:
    return list(((ref or {}).get("rules") or {}).get("nodes", ()))


def _rules_of(ref: Any) -> MergeRules:
    """Join a branch's protection and its rulesets."""
    protection = (ref or {}).get("refUpdateRule") or {}
    rules = [protection, *(rule["parameters"] or {} for rule in _ruleset_rules(ref))]
    checks = [check["context"] for rule in rules for check in rule.get("requiredStatusChecks", ())]
    return MergeRules(
        approvals_needed=max(rule.get("requiredApprovingReviewCount") or 0 for rule in rules),
        needs_code_owners=any(
            rule.get("requiresCodeOwnerReviews") or rule.get("requireCodeOwnerReview")
            for rule in rules
        ),
        required_checks=frozenset(
            [*checks, *(protection.get("requiredStatusCheckContexts") or ())]
        ),
    )


def merged_commits_of(repository: Any, number: int) -> list[str]:
    """The commits that a merge made, newest first. Empty if there are too many to tell."""
    nodes = repository["object"]["history"]["nodes"]
    by_id, node, commits = {node["oid"]: node for node in nodes}, nodes[0], []
    # Only a rebase makes several. Each then names the pull request, and has one parent.
    while len(parents := node["parents"]["nodes"]) == 1:
        commits.append(node["oid"])
        if (node := by_id.get(parents[0]["oid"])) is None:
            return []
        if all(pull["number"] != number for pull in node["associatedPullRequests"]["nodes"]):
            return commits
    return [*commits, node["oid"]]
