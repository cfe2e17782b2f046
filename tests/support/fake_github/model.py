"""What GitHub remembers of one repository, and what people can do to it."""

from dataclasses import dataclass, field
from itertools import count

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


@dataclass(eq=False)
class Issue:
    number: int
    author: str
    title: str
    body: str
    state: str = "open"
    locked: bool = False
    comments: list = field(default_factory=list)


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

    def open(self, files=None, *, base="main", author="write", fork=False, branch=None, head=None):
        number = len(self.pulls) + len(self.issues) + 1
        head = head or self.origin.commit(self.branches[base], files or {})
        owner = author if fork else OWNER
        pull = self.pulls[number] = Pull(
            number, author, owner, branch or f"topic-{number}", base, head
        )
        self._move(owner, pull.branch, head)
        self.wake(pull)
        return pull

    def open_issue(self, title, body, by="write"):
        number = len(self.pulls) + len(self.issues) + 1
        self.issues[number] = Issue(number, by, title, body)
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

    def retarget(self, pull, base):
        pull.base = base
        self.record(pull, "base_ref_changed", pull.author)
        self.wake(pull)

    def close(self, pull):
        pull.state = "closed"
        self.wake(pull)

    def reopen(self, pull):
        pull.state = "open"
        self.wake(pull)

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

    def merge(self, pull):
        self._move(OWNER, pull.base, self.origin.replay(pull.head, self.branches[pull.base]))
        pull.state, pull.merged, pull.merge_commit = "closed", True, self.branches[pull.base]
        self.merges.append(pull.head)

    def enqueue(self, pull, behind=None):
        """Returns the queue's commit."""
        parent = behind or self.branches[pull.base]
        branch = f"gh-readonly-queue/{pull.base}/pr-{pull.number}-{parent}"
        pull.queued = True
        self._move(OWNER, branch, self.origin.replay(pull.head, parent))
        self.deliveries.append(("merge_group", branch, self.branches[branch], parent))
        return self.branches[branch]

    def wake(self, pull):
        """The small workflow on `pull_request` runs, and ends."""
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
        if by != BOT:  # What the workflow's own token does starts no workflow.
            self.wake(pull)

    def _move(self, owner, branch, commit):
        self.pushed_at[owner] = self.tick()
        if owner == OWNER:
            self.branches[branch] = commit
