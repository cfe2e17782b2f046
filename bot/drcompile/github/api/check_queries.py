"""The GraphQL that reads a commit's checks, and its answers as values."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from drcompile.gate.merge_bot.attempts import Attempt, Suite, current_checks
from drcompile.gate.merge_bot.classify import QUARANTINE_LABEL, Quarantine
from drcompile.gate.state.log import STATUS_CONTEXT
from drcompile.models.checks import Check, CheckState, TrunkCommit

RECENT_COMMITS = 20
_OWN_WORKFLOW = re.compile(r".*/drcompile(-wake|-trunk|-daily)?\.yml")
_STATUS_STATES: dict[str, CheckState] = {
    "SUCCESS": "passed",
    "FAILURE": "failed",
    "ERROR": "failed",
}

_RUNS = """
fragment Runs on CheckRunConnection {
  pageInfo { hasNextPage endCursor }
  nodes { databaseId name conclusion url detailsUrl startedAt completedAt }
}
"""
_PARTS = f"""
fragment Suite on CheckSuite {{
  id
  status
  conclusion
  url
  createdAt
  updatedAt
  app {{ slug }}
  branch {{ name }}
  workflowRun {{ event url workflow {{ name resourcePath }} }}
  checkRuns(first: 100, filterBy: {{checkType: ALL}}) {{ ...Runs }}
}}
fragment Statuses on Commit {{ status {{ contexts {{ context state targetUrl createdAt }} }} }}
{_RUNS}"""
HEAD_FRAGMENTS = f"""
fragment Checks on Commit {{
  ...Statuses
  checkSuites(first: 50, after: $after) {{
    pageInfo {{ hasNextPage endCursor }}
    nodes {{ ...Suite }}
  }}
}}
fragment Quarantine on Repository {{
  unstable: issues(labels: ["{QUARANTINE_LABEL}"], states: OPEN, first: 100) {{
    nodes {{ title url author {{ login }} }}
  }}
}}
{_PARTS}"""
HEAD = f"""
query HeadChecks($owner: String!, $name: String!, $commit: GitObjectID!, $after: String) {{
  repository(owner: $owner, name: $name) {{
    ...Quarantine
    commit: object(oid: $commit) {{ ...Checks }}
  }}
}}
{HEAD_FRAGMENTS}"""
MORE_RUNS = f"""
query MoreRuns($suite: ID!, $after: String!) {{
  node(id: $suite) {{
    ... on CheckSuite {{
      checkRuns(first: 100, after: $after, filterBy: {{checkType: ALL}}) {{ ...Runs }}
    }}
  }}
}}
{_RUNS}"""
# Every comment adds a suite of ours to the tip, but a push's own suites are the first.
TRUNK = f"""
query TrunkChecks($owner: String!, $name: String!, $revision: String!, $commits: Int!) {{
  repository(owner: $owner, name: $name) {{
    object(expression: $revision) {{
      ... on Commit {{
        history(first: $commits) {{
          nodes {{
            oid
            messageHeadline
            ...Statuses
            checkSuites(first: 20) {{ nodes {{ ...Suite }} }}
          }}
        }}
      }}
    }}
  }}
}}
{_PARTS}"""


def checks_of(commit: Any, wanted: Callable[[Any], bool] = lambda _: True) -> list[Check]:
    """Read the checks of a commit, from those of its suites that are `wanted`."""
    nodes = sorted(commit["checkSuites"]["nodes"], key=lambda node: node["createdAt"])
    suites = [_suite(node) for node in nodes if wanted(node) and not _is_ours(node)]
    return [*current_checks(suites), *_statuses(commit)]


def trunk_commits_of(answer: Any, branch: str | None) -> list[TrunkCommit]:
    """Read an answer to `TRUNK`. With a `branch`, only the workflows that ran for it count."""

    def wanted(suite: Any) -> bool:
        for_pull = (suite["workflowRun"] or {}).get("event", "").startswith("pull_request")
        return not for_pull and branch in (None, (suite["branch"] or {}).get("name"))

    tip = answer["repository"]["object"]
    return [
        TrunkCommit(x["oid"], "revert" in x["messageHeadline"].lower(), checks_of(x, wanted))
        for x in (tip["history"]["nodes"] if tip else ())
    ]


def quarantines_of(repository: Any) -> list[Quarantine]:
    issues = repository["unstable"]["nodes"]
    return [Quarantine(x["title"], x["url"], x["author"]["login"]) for x in issues if x["author"]]


def _is_ours(suite: Any) -> bool:
    run = suite["workflowRun"]
    return bool(run and _OWN_WORKFLOW.fullmatch(run["workflow"]["resourcePath"]))


def _suite(node: Any) -> Suite:
    attempts = [
        Attempt(
            run["databaseId"],
            run["name"],
            (run["conclusion"] or "").lower(),
            run["detailsUrl"] or run["url"],
            _seconds(run["startedAt"]),
            _seconds(run["completedAt"]),
        )
        for run in node["checkRuns"]["nodes"]
    ]
    conclusion = (node["conclusion"] or "").lower() if node["status"] == "COMPLETED" else ""
    updated = _seconds(node["updatedAt"])
    if run := node["workflowRun"]:
        source = run["workflow"]["resourcePath"], run["event"]
        return Suite(source, run["workflow"]["name"], conclusion, run["url"], updated, attempts)
    app = (node["app"] or {}).get("slug", "")
    return Suite((app,), None, conclusion, node["url"], updated, attempts)


def _seconds(time: str | None) -> int:
    return int(datetime.fromisoformat(time).timestamp()) if time else 0


def _statuses(commit: Any) -> Iterator[Check]:
    for each in (commit["status"] or {}).get("contexts", ()):
        name, state = each["context"], _STATUS_STATES.get(each["state"], "pending")
        if name.lower().partition("/")[0] != STATUS_CONTEXT:
            url, ended = each["targetUrl"] or "", _seconds(each["createdAt"])
            yield Check(name, name, state, url, each["state"].lower(), ended=ended)
