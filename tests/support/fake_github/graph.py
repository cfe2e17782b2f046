"""The model as GitHub's GraphQL objects. A field that is a function is worked out on demand."""

from tests.support.fake_github.model import NAME, OWNER, Rules
from tests.support.fake_github.payloads import stamp, user
from tests.support.fake_github.rest import Refusal

_EVENTS = {
    "labeled": "LabeledEvent",
    "unlabeled": "UnlabeledEvent",
    "head_ref_force_pushed": "HeadRefForcePushedEvent",
    "base_ref_changed": "BaseRefChangedEvent",
    "automatic_base_change_succeeded": "AutomaticBaseChangeSucceededEvent",
}


def _actor(login):
    """Unlike REST, GraphQL gives an app's login without its suffix."""
    return {"__typename": user(login)["type"], "login": login.removesuffix("[bot]")}


def _state(pull):
    return "MERGED" if pull.merged else pull.state.upper()


class Graph:
    def __init__(self, hub, login, rights, page_size):
        self.hub, self.origin, self.login, self.rights = hub, hub.origin, login, rights
        self.page_size = page_size

    def needs(self, right, level="read"):
        if self.rights.get(right) not in (level, "write"):
            raise Refusal("FORBIDDEN", "Resource not accessible by integration")

    def guarded(self, right, resolve):
        return lambda info, **arguments: self.needs(right) or resolve(info, **arguments)

    def connection(self, items, describe, *, paged=False):
        """`items` takes the arguments that filter it. A `paged` one obeys `page_size`."""

        def resolve(_, first=None, last=None, after=None, **filters):
            assert 1 <= (first or last or 0) <= 100, "A connection needs `first` or `last`."
            found, start = list(items(**filters)), int(after or 0)
            size = min(first or last, self.page_size if paged else 100)
            start = max(len(found) - size, 0) if last else start
            more = {"hasNextPage": start + size < len(found), "endCursor": str(start + size)}
            return {"nodes": [describe(x) for x in found[start : start + size]], "pageInfo": more}

        return resolve

    def root(self):
        return {
            "viewer": {"login": self.login},
            "repository": self.repository,
            "node": self.node,
            "enqueuePullRequest": self.enqueue,
            "dequeuePullRequest": self.dequeue,
            "enablePullRequestAutoMerge": self.enable_auto_merge,
            "disablePullRequestAutoMerge": self.disable_auto_merge,
        }

    def node(self, _, id):
        kind, _, number = id.partition("_")
        if kind == "PR":
            return self.pull(self.hub.pulls[int(number)])
        return self.suite(next(each for each in self.hub.suites if each.id == int(number)))

    def repository(self, _, owner, name, followRenames):
        assert (owner, name) == (OWNER, NAME)
        hub = self.hub

        def pull(_, number):
            if number not in hub.pulls:
                raise Refusal("NOT_FOUND", "Could not resolve to a PullRequest")
            return self.pull(hub.pulls[number])

        def pulls(states=None, **names):
            wanted = names.get("headRefName"), names.get("baseRefName")
            return [
                each
                for each in list(hub.pulls.values())[:: -1 if "orderBy" in names else 1]
                if _state(each) in (states or [_state(each)])
                if wanted[0] in (None, each.branch) and wanted[1] in (None, each.base)
            ]

        def issues(labels, states):
            found = (each for each in hub.issues.values() if each.state.upper() in states)
            return [each for each in found if set(labels) & set(each.labels)]

        def issue(each):
            url = f"{hub.url}/{OWNER}/{NAME}/issues/{each.number}"
            return {"title": each.title, "url": url, "author": _actor(each.author)}

        return {
            "defaultBranchRef": self.guarded("contents", lambda _: self.ref("main")),
            "ref": lambda _, **named: self.ref(named["qualifiedName"].removeprefix("refs/heads/")),
            "object": self.guarded("contents", self.object),
            "label": lambda _, name: {"name": name} if name in hub.labels else None,
            "pullRequest": self.guarded("pull-requests", pull),
            "pullRequests": self.guarded(
                "pull-requests", self.connection(pulls, self.pull, paged=True)
            ),
            "issues": self.guarded("issues", self.connection(issues, issue)),
        }

    def object(self, _, oid=None, expression=""):
        if expression.startswith("HEAD:"):
            blob = self.origin.blob_at(self.hub.branches["main"], expression.removeprefix("HEAD:"))
            return blob and {
                "__typename": "Blob",
                "text": self.hub.alter_text(self.origin.text(blob)),
            }
        commit = oid or self.hub.branches.get(expression.removeprefix("refs/heads/"), expression)
        return self.commit(commit) if self.origin.has(commit) else None

    def ref(self, branch):
        if (tip := self.hub.branches.get(branch)) is None:
            return None
        rules = self.hub.rules.get(branch)
        protection = rules.protection() if rules and not rules.in_ruleset else None

        def compare(_, **named):
            return {"behindBy": len(self.origin.commits(self.hub.branches[named["headRef"]], tip))}

        return {
            "name": branch,
            "target": self.commit(tip),
            "compare": compare,
            "refUpdateRule": None if rules and self.login in rules.bypass else protection,
            "branchProtectionRule": self.guarded("administration", lambda _: protection),
            "rules": self.connection(lambda **_: rules.ruleset() if rules else [], dict),
        }

    def commit(self, oid):
        origin, hub = self.origin, self.hub

        def entries(_):
            top = (entry for entry in origin.entries(oid) if "/" not in entry[3])
            return [{"name": path, "mode": int(mode, 8), "oid": id} for mode, _, id, path in top]

        def associated(**_):
            return [x for x in hub.pulls.values() if oid in (*x.landed, *hub.commits_of(x))]

        def suites():
            return [suite for suite in hub.suites if suite.commit == oid]

        return {
            "__typename": "Commit",
            "oid": oid,
            "message": lambda _: origin.message(oid),
            "messageHeadline": lambda _: origin.message(oid).partition("\n")[0],
            "tree": lambda _: {"oid": origin.tree(oid), "entries": entries},
            "parents": self.connection(lambda: origin.parents(oid), self.commit),
            "history": self.connection(lambda: origin.commits(None, oid)[::-1], self.commit),
            "associatedPullRequests": self.connection(associated, self.pull),
            "status": self.guarded("statuses", lambda _: self.status(oid)),
            "checkSuites": self.guarded("checks", self.connection(suites, self.suite, paged=True)),
        }

    def status(self, commit):
        contexts = {
            each.context: {
                "context": each.context,
                "state": each.state.upper(),
                "description": each.description,
                "targetUrl": each.url,
                "createdAt": stamp(each.at),
            }
            for each in self.hub.statuses.get(commit, ())
        }
        found = {"contexts": [*contexts.values()], "context": lambda _, name: contexts.get(name)}
        return found if contexts else None

    def suite(self, suite):
        url = f"{self.hub.url}/{OWNER}/{NAME}/actions/runs/{suite.id}"
        file = "drcompile-wake" if suite.workflow == "Dr. Compile wake-up" else suite.workflow
        workflow = {"name": suite.workflow, "resourcePath": f"/actions/workflows/{file}.yml"}
        run = suite.workflow and {"event": suite.event, "url": url, "workflow": workflow}

        def jobs(**named):
            assert named["filterBy"] == {"checkType": "ALL"}
            return suite.jobs

        def job(each):
            return {
                "databaseId": each.id,
                "name": each.name,
                "conclusion": each.outcome.conclusion and each.outcome.conclusion.upper(),
                **dict.fromkeys(("url", "detailsUrl"), f"{url}/job/{each.id}"),
                "startedAt": stamp(each.started),
                "completedAt": each.ended and stamp(each.ended),
            }

        return {
            "__typename": "CheckSuite",
            "id": f"CS_{suite.id}",
            "status": "COMPLETED" if suite.conclusion else "QUEUED",
            "conclusion": suite.conclusion and suite.conclusion.upper(),
            "url": url,
            "createdAt": stamp(suite.at),
            "updatedAt": stamp(max([suite.at, *(job.ended or 0 for job in suite.jobs)])),
            "app": {"slug": "github-actions" if suite.workflow else "other-ci"},
            "branch": {"name": suite.branch},
            "workflowRun": self.guarded("actions", lambda _: run),
            "checkRuns": self.connection(jobs, job, paged=True),
        }

    def pull(self, pull):
        hub = self.hub

        def events(**named):
            kinds = [kind.removesuffix("_EVENT").lower() for kind in named["itemTypes"]]
            return [event for event in pull.events if event.kind in kinds]

        def event(each):
            old = dict.fromkeys(("oldBase", "previousRefName"), each.old_base)
            return {"__typename": _EVENTS[each.kind], "id": f"EV_{each.id}", **old}

        def comment(each):
            return {"fullDatabaseId": str(each.id), "body": each.body, "author": _actor(each.by)}

        def reviews(**named):
            assert named["writersOnly"]
            return [x for x in pull.reviews.items() if x[0] in ("write", "maintain", "admin")]

        pushed = stamp(hub.pushed_at[pull.owner])
        return {
            "__typename": "PullRequest",
            "id": f"PR_{pull.number}",
            "number": pull.number,
            "state": _state(pull),
            "merged": pull.merged,
            "closed": pull.state == "closed",
            "title": pull.title,
            "body": pull.body,
            "isDraft": pull.draft,
            "author": _actor(pull.author),
            "headRefOid": pull.head,
            "headRefName": pull.branch,
            "headRepository": {"nameWithOwner": f"{pull.owner}/{NAME}", "pushedAt": pushed},
            "headRepositoryOwner": {"__typename": "User", "login": pull.owner},
            "isCrossRepository": pull.owner != OWNER,
            "baseRefName": pull.base,
            "baseRef": lambda _: self.ref(pull.base),
            # As on GitHub, it does not follow the branch.
            "baseRefOid": pull.base_before_merge or "0" * 40,
            "mergeCommit": pull.merge_commit and self.commit(pull.merge_commit),
            "isMergeQueueEnabled": hub.has_merge_queue,
            "isInMergeQueue": pull.queued,
            "autoMergeRequest": pull.auto_merge_by and {"enabledBy": _actor(pull.auto_merge_by)},
            "labels": self.connection(lambda **_: pull.labels, lambda name: {"name": name}),
            "commits": self.connection(
                lambda: hub.commits_of(pull) or [pull.head], lambda x: {"commit": self.commit(x)}
            ),
            "comments": self.connection(lambda: hub.listed(pull.comments), comment, paged=True),
            "timelineItems": self.connection(events, event),
            "reviewDecision": hub.rules.get(pull.base, Rules()).decision(pull.reviews),
            "latestOpinionatedReviews": self.connection(
                reviews, lambda each: {"author": _actor(each[0]), "state": each[1]}
            ),
        }

    def _to_change(self, input):
        self.needs("contents", "write")
        pull = self.hub.pulls[int(input.get("pullRequestId", input.get("id")).removeprefix("PR_"))]
        if input.get("expectedHeadOid", pull.head) != pull.head:
            raise Refusal("UNPROCESSABLE", "Head sha didn't match expected head ref oid")
        return pull

    def enqueue(self, _, input):
        pull = self._to_change(input)
        assert not pull.queued, "queued twice"
        if self.hub.merge_obstacle:
            raise Refusal("UNPROCESSABLE", self.hub.merge_obstacle)
        self.hub.enqueue(pull)
        return {}

    def dequeue(self, _, input):
        self._to_change(input).queued = False
        return {}

    def enable_auto_merge(self, _, input):
        pull = self._to_change(input)
        if not self.hub.allows_auto_merge:
            raise Refusal("UNPROCESSABLE", "Auto merge is not allowed for this repository")
        pull.auto_merge_by = self.login
        return {}

    def disable_auto_merge(self, _, input):
        self._to_change(input).auto_merge_by = None
        return {}
