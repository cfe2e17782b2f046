"""Looking over open pull requests for statuses that no event will put right.

GitHub sends none when the gate is installed, when its variable changes, or when a runner dies.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from drcompile.gate import fold
from drcompile.gate.facts import REQUIRED, Status
from drcompile.github.runner import log
from drcompile.github.session import Session
from drcompile.github.settle import settle
from drcompile.github.writer import set_status
from drcompile.render import messages

_PAGE = 100
# A visit takes about 15 of the token's 1,000 requests an hour. Any event may bring a quick sweep,
# with a run waiting behind it.
_VISITS = {"thorough": 40, "quick": 3}
_OPEN_PULLS = """
query($owner: String!, $name: String!, $context: String!, $size: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequests(
      states: OPEN, first: $size, after: $after, orderBy: {field: UPDATED_AT, direction: DESC}
    ) {
      pageInfo { hasNextPage endCursor }
      nodes {
        number
        headRefOid
        commits(last: 1) {
          nodes { commit { status { context(name: $context) { state description targetUrl } } } }
        }
      }
    }
  }
}
"""


@dataclass(frozen=True)
class _Open:
    number: int
    head: str
    status: Status | None

    def says(self, words: str) -> bool:
        return self.status is not None and words in self.status.description


def sweep(session: Session, thorough: bool) -> None:
    everything = thorough or session.policy.mode == "off"
    # Listed in full first, since a visit can move a pull request to another page.
    pulls = list(islice(_open_pulls(session), None if everything else _PAGE))
    blocks = session.policy.mode == "block"
    if not blocks:
        _unblock(session, pulls)
    # A wrong green matters most: a missing status blocks by itself.
    doubtful = [pull for pull in pulls if blocks and _may_be_wrongly_green(pull)]
    due = doubtful + [pull for pull in pulls if blocks and pull.says(messages.HELD)]
    if thorough and session.policy.mode != "off":
        due += [pull for pull in pulls if pull.says(messages.RUNNING)]
    if blocks:
        due += [pull for pull in pulls if thorough and pull.status is None]
        due += [pull for pull in pulls if pull.says(messages.REPORT_ONLY)]
    numbers = list(dict.fromkeys(pull.number for pull in due))
    visits = _VISITS["thorough" if thorough else "quick"]
    if thorough:
        # Holding one back takes a single request, so none has to stay green until its turn.
        text = messages.held(session.policy.settings.mention)
        held = Status(REQUIRED, "pending", text, session.runner.run_url)
        _set_all(session, {pull.head: held for pull in doubtful[visits:]})
    for number in numbers[:visits]:
        settle(session.line, session.reader, number, session.job)
    if left := len(numbers[visits:]):
        log(f"{left} more pull requests need a new status. Run the workflow again.", "warning")


def _may_be_wrongly_green(pull: _Open) -> bool:
    if pull.status is None or fold.mode_of(pull.status) == "block":
        return False
    words = pull.status.description.removeprefix(messages.REPORT_ONLY).strip()
    return not words.startswith(messages.GREEN)


def _unblock(session: Session, pulls: list[_Open]) -> None:
    """Outside block mode every status is green, so there is no need to read the log."""
    text = messages.waiting(session.policy.settings.mention)
    waiting = Status(REQUIRED, "pending", text, session.runner.run_url)
    statuses = {}
    for pull in pulls:
        old = pull.status if pull.status and not pull.says(messages.HELD) else waiting
        if old.state != "success":
            statuses[pull.head] = fold.in_mode(old, session.policy.mode)
    _set_all(session, statuses)


def _set_all(session: Session, statuses: dict[str, Status]) -> None:
    for place, (commit, status) in enumerate(statuses.items()):
        session.line.retry(partial(set_status, session.line, commit, status))
        if place >= 20:
            session.line.sleep(1)  # GitHub allows 80 writes a minute.


def _open_pulls(session: Session) -> Iterator[_Open]:
    owner, name = session.line.name.split("/")
    ask = partial(session.line.graphql, _OPEN_PULLS, owner=owner, name=name, context=REQUIRED)
    after, more = None, True
    while more:
        answer = session.line.retry(partial(ask, size=_PAGE, after=after))
        page = answer["repository"]["pullRequests"]
        for node in page["nodes"]:
            commits = node["commits"]["nodes"]
            found = ((commits[0]["commit"]["status"] if commits else None) or {}).get("context")
            status = found and Status(
                REQUIRED,
                found["state"].lower(),
                found["description"] or "",
                found["targetUrl"] or session.runner.run_url,
            )
            yield _Open(node["number"], node["headRefOid"], status)
        after, more = page["pageInfo"]["endCursor"], page["pageInfo"]["hasNextPage"]
