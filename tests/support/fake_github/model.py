"""What GitHub remembers of one repository, and what people can do to it."""

import re
from dataclasses import dataclass, field
from itertools import count

from tests.support.fake_github.ci import Job, Suite
from tests.support.fake_github.origin import Origin

OWNER, NAME = "acme", "models"
BOT = "github-actions[bot]"


@dataclass
class Comment:
    id: int
    by: str
    body: str
    at: int
    reactions: set = field(default_factory=set)


@dataclass
class Status:
    id: int
    context: str
    state: str
    description: str
    url: str
    by: str
    at: int


@dataclass
class IssueEvent:
    id: int
    kind: str
    by: str
    at: int
    label: str | None = None
    commit: str | None = None
    old_base: str | None = None


@dataclass
class WorkflowRun:
    id: int
    event: str
    at: int
    head: str = ""
    branch: str = "main"
    owner: str = OWNER
    status: str = "in_progress"
    cancelled: bool = False
    name: str = "Dr. Compile wake-up"


@dataclass
class Rules:
    """What a branch asks of a merge. It takes no push, except from those who may bypass."""

    checks: tuple = ()
    approvals: int = 0
    code_owners: bool = False
    bypass: tuple = ()
    in_ruleset: bool = False

    def decision(self, reviews):
        """The code owner is "admin"."""
        approved = [login for login, state in reviews.items() if state == "APPROVED"]
        if len(approved) < self.approvals or (self.code_owners and "admin" not in approved):
            return "REVIEW_REQUIRED"
        return "APPROVED" if self.approvals else None

    def protection(self):
        return {
            "requiredApprovingReviewCount": self.approvals,
            "requiredStatusCheckContexts": self.checks,
            "requiresCodeOwnerReviews": self.code_owners,
        }

    def ruleset(self):
        reviews = {"requiredApprovingReviewCount": self.approvals}
        reviews |= {
            "__typename": "PullRequestParameters",
            "requireCodeOwnerReview": self.code_owners,
        }
        checks = {"requiredStatusChecks": [{"context": name} for name in self.checks]}
        checks |= {"__typename": "RequiredStatusChecksParameters"}
        rules = {"PULL_REQUEST": reviews, "REQUIRED_STATUS_CHECKS": checks, "DELETION": None}
        return [{"type": kind, "parameters": x} for kind, x in rules.items() if self.in_ruleset]


@dataclass(eq=False)
class Pull:
    number: int
    author: str
    owner: str
    branch: str
    base: str
    head: str
    state: str = "open"
    merged: bool = False
    locked: bool = False
    queued: bool = False
    auto_merge_by: str | None = None
    stacked: bool = False
    merge_commit: str | None = None
    labels: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    events: list = field(default_factory=list)
    title: str = "A change"
    body: str = ""
    draft: bool = False
    reviews: dict = field(default_factory=dict)
    """Each reviewer's last word, such as "APPROVED"."""
    base_before_merge: str | None = None
    landed: list = field(default_factory=list)
    """The commits that its merge made."""


@dataclass(eq=False)
class Issue:
    number: int
    author: str
    title: str
    body: str
    state: str = "open"
    locked: bool = False
    comments: list = field(default_factory=list)
    labels: tuple = ()


class Hub:
    """Each action appends the event that GitHub would deliver to `deliveries`."""

    def __init__(self, origin: Origin):
        self.origin = origin
        self.url = ""
        self.now = 1_800_000_000
        self.ids = count(1000)
        self.branches = origin.branches()
        self.pushed_at = {}
        self.pulls = {}
        self.issues = {}
        self.has_issues = True
        self.statuses = {}
        self.labels = {}
        self.runs = {}
        self.deliveries = []
        self.merges = []
        self.suites = []
        self.rules = {}
        """By branch."""
        self.lets_actions_open_pulls = True
        self.roles = {role: role for role in ("admin", "maintain", "write", "triage", "read")}
        """Each login is named for its role."""
        self.refused_pages = ()
        """Of a comparison whose diff GitHub gives up on."""
        self.merge_obstacle = None
        self.allows_auto_merge = False
        self.has_merge_queue = False
        self.truncates_trees = False
        self.budget = None
        """What is left of the token's REST requests for this hour. None for no limit."""
        self.lag = 0
        """How many reads of its list miss a status or a comment that the API has just taken."""
        self.unlisted = {}
        self.alter_link = lambda url: url
        self.alter_text = lambda text: text
        """What GraphQL makes of a file's text."""

    def tick(self):
        self.now += 1
        return self.now

    def land(self, files, branch="main", subject="Change"):
        self._move(OWNER, branch, self.origin.commit(self.branches.get(branch), files, subject))
        return self.branches[branch]

    def next_number(self):
        return len(self.pulls) + len(self.issues) + 1

    def open(self, files=None, *, base="main", author="write", fork=False, branch=None, head=None):
        number = self.next_number()
        head = head or self.origin.commit(self.branches[base], files or {})
        owner = author if fork else OWNER
        pull = self.pulls[number] = Pull(
            number, author, owner, branch or f"topic-{number}", base, head
        )
        self._move(owner, pull.branch, head)
        self.wake(pull, author)
        return pull

    def commits_of(self, pull):
        base = pull.base_before_merge or self.branches.get(pull.base)
        return self.origin.commits(base, pull.head)

    def open_issue(self, title, body, by="write", labels=()):
        number = self.next_number()
        self.issues[number] = Issue(number, by, title, body, labels=labels)
        return self.issues[number]

    def push(self, pull, files):
        return self.set_head(pull, self.origin.commit(pull.head, files))

    def rebase(self, pull):
        return self.set_head(pull, self.origin.replay(pull.head, self.branches[pull.base]))

    def amend(self, pull):
        """Force-push the same tree as one new commit on the merge base."""
        base = self.origin.merge_base(self.branches[pull.base], pull.head)
        return self.set_head(pull, self.origin.amend(pull.head, base))

    def set_head(self, pull, head):
        forced = self.origin.merge_base(pull.head, head) != pull.head
        pull.head = head
        self._move(pull.owner, pull.branch, head)
        if forced:
            self.record(pull, "head_ref_force_pushed", pull.author, commit=head)
        self.wake(pull)
        return head

    def retarget(self, pull, base, kind="base_ref_changed"):
        self.record(pull, kind, pull.author, old_base=pull.base)
        pull.base = base
        self.wake(pull)

    def delete_branch(self, merged):
        """GitHub moves the pull requests on top of a merged one to that one's base."""
        for pull in self.pulls.values():
            if pull.base == merged.branch:
                self.retarget(pull, merged.base, "automatic_base_change_succeeded")
        del self.branches[merged.branch]

    def close(self, pull, by="write"):
        pull.state = "closed"
        self.wake(pull, by)

    def reopen(self, pull, by="write"):
        pull.state = "open"
        self.wake(pull, by)

    def ci(self, on, jobs, workflow="CI", event=None):
        """Run a workflow on a pull request's head, or by default as a push on a commit of main."""
        is_pull = isinstance(on, Pull)
        commit, branch, owner = (on.head, on.branch, on.owner) if is_pull else (on, "main", OWNER)
        event = event or ("pull_request" if is_pull else "push")
        suite = Suite(next(self.ids), commit, workflow, event, branch, owner, self.tick())
        self.suites.append(suite)
        return self.finish(suite, jobs)

    def finish(self, suite, jobs):
        """End these jobs of a workflow, or run them again if they have ended."""
        for name, outcome in jobs.items():
            job = next((x for x in suite.jobs if x.name == name and not x.ended), None)
            if job is None:
                suite.jobs.append(job := Job(next(self.ids), name, outcome, self.tick()))
            job.outcome, job.ended = outcome, outcome.conclusion and self.tick()
        if suite.conclusion and suite.workflow:
            where = {"head": suite.commit, "branch": suite.branch, "owner": suite.owner}
            run = self.start_run(suite.event, name=suite.workflow, status="completed", **where)
            self.deliveries.append(("workflow_run", run))
        elif suite.conclusion:
            self.deliveries.append(("check_suite", suite.commit))
        return suite

    def report(self, pull, context, state):
        """Another service sets a commit status."""
        self.set_status(pull.head, context, state, "", "https://ci.example/1", "service[bot]")
        self.deliveries.append(("status", pull.head, context, state))

    def note_push(self, branches, by):
        """Take over what git has received. A commit on main closes what it says it resolves."""
        landed = self.origin.commits(self.branches["main"], branches["main"])
        self.branches |= branches
        for message in map(self.origin.message, landed):
            for number in re.findall(r"resolved: \S+/pull/(\d+)", message):
                self.close(self.pulls[int(number)], by)

    def expire(self):
        """The retention period passes, which ends every status and workflow run."""
        self.now += 90 * 86400
        self.statuses.clear()
        self.runs.clear()

    def listed(self, items):
        """One read of a list of statuses or comments."""
        hidden = [each for each in items if self.unlisted.get(each.id)]
        for each in hidden:
            self.unlisted[each.id] -= 1
        return [each for each in items if each not in hidden]

    def comment(self, pull, body, by="write"):
        comment = Comment(next(self.ids), by, body, self.tick())
        pull.comments.append(comment)
        if by != BOT:
            self.deliveries.append(("issue_comment", pull, comment))
        return comment

    def label(self, pull, name, by="write"):
        if name not in pull.labels:
            pull.labels.append(name)
            self.labels.setdefault(name, "ededed")
            self._labelled(pull, "labeled", name, by)

    def unlabel(self, pull, name, by="write"):
        pull.labels.remove(name)
        self._labelled(pull, "unlabeled", name, by)

    def merge(self, pull, method="squash", by="write"):
        origin, tip = self.origin, self.branches[pull.base]
        pull.base_before_merge = tip
        for commit in self.commits_of(pull) if method == "rebase" else [pull.head]:
            since = f"{commit}^" if method == "rebase" else None
            pull.landed.append(tip := origin.replay(commit, tip, since, merges=method == "merge"))
        self._move(OWNER, pull.base, tip)
        pull.state, pull.merged, pull.merge_commit, pull.queued = "closed", True, tip, False
        self.merges.append(pull.head)
        if "merging" in pull.labels or pull.branch.startswith("drcompile/revert-"):
            self.wake(pull, by)

    def unmet_rule(self, pull, by):
        """Why the branch's rules refuse a merge, or None."""
        rules = self.rules.get(pull.base, Rules())
        jobs = (job for x in self.suites if x.commit == pull.head for job in x.jobs)
        states = {each.context: each.state for each in self.statuses.get(pull.head, ())}
        states |= {job.name: job.outcome.conclusion for job in jobs}
        unmet = [name for name in rules.checks if states.get(name) not in ("success", "skipped")]
        if by in rules.bypass:
            return None
        if unmet:
            return f'Required status check "{unmet[0]}" has not succeeded.'
        if self.has_merge_queue:
            return "Changes must be made through the merge queue"
        approved = [*pull.reviews.values()].count("APPROVED") >= rules.approvals
        return None if approved else "At least 1 approving review is required."

    def enqueue(self, pull, behind=None):
        """Returns the queue's commit."""
        parent = behind or self.branches[pull.base]
        branch = f"gh-readonly-queue/{pull.base}/pr-{pull.number}-{parent}"
        pull.queued = True
        self._move(OWNER, branch, self.origin.replay(pull.head, parent))
        self.deliveries.append(("merge_group", branch, self.branches[branch], parent))
        return self.branches[branch]

    def wake(self, pull, by="write"):
        """The small workflow on `pull_request` runs, and ends."""
        if by == BOT:  # What the workflow's own token does starts no workflow.
            return
        run = self.start_run("pull_request", head=pull.head, branch=pull.branch, owner=pull.owner)
        run.status = "completed"
        self.deliveries.append(("workflow_run", run))

    def start_run(self, event, **fields):
        run = WorkflowRun(next(self.ids), event, self.tick(), **fields)
        self.runs[run.id] = run
        return run

    def record(self, pull, kind, by, **fields):
        pull.events.append(IssueEvent(next(self.ids), kind, by, self.tick(), **fields))

    def set_status(self, commit, context, state, description, url, by):
        status = Status(next(self.ids), context, state, description, url, by, self.tick())
        self.statuses.setdefault(commit, []).append(status)
        return status

    def status(self, commit, context="drcompile"):
        """The one that a branch rule would look at."""
        matching = [each for each in self.statuses.get(commit, []) if each.context == context]
        return matching[-1] if matching else None

    def _labelled(self, pull, kind, name, by):
        self.record(pull, kind, by, label=name)
        self.wake(pull, by)

    def _move(self, owner, branch, commit):
        self.pushed_at[owner] = self.tick()
        if owner == OWNER:
            self.branches[branch] = commit
