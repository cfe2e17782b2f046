"""Reading and writing the history on the data branch. Each write also updates the summary."""

import contextlib
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from drcompile.errors import UserError
from drcompile.git.run import git
from drcompile.history.data_branch import Branch, BranchState, Edit
from drcompile.models.base import FrozenModel, NewerFormatError
from drcompile.models.history import (
    ANCHORS,
    BRANCH,
    SUMMARY,
    Anchor,
    Anchors,
    Record,
    file_text,
    read_file,
)
from drcompile.models.history_summary import Summary, read_summary
from drcompile.name_patterns import check_patterns, matching
from drcompile.trend.chain import NeedsRecordsError, Trend, extended, trend
from drcompile.trend.records import clipped, merged

NOTHING_YET = "Nothing is recorded yet. Run `drcompile history record`."
_RECORD = re.compile(r"records/\d+/(\d+)-([0-9a-f]{40,64})\.json")


class StoreContents:
    """What the branch holds at one moment. A file is read only when it is asked for."""

    def __init__(self, state: BranchState) -> None:
        self._state = state
        self._files: dict[str, bytes] = {}
        matches = [match for path in state.blobs if (match := _RECORD.fullmatch(path))]
        self._paths = {match[2]: match[0] for match in matches}
        self.positions = {match[2]: int(match[1]) for match in matches}
        """The position of each recorded commit."""

    @cached_property
    def anchors(self) -> list[Anchor]:
        """Every move of the anchor, oldest first."""
        data = self._file(ANCHORS)
        return read_file(Anchors, data, f"{ANCHORS} on {BRANCH}").anchors if data else []

    @cached_property
    def summary(self) -> Summary:
        """The stored summary. If it is missing or damaged, it is computed from the records."""
        try:
            stored = read_summary(self._file(SUMMARY) or b"{}")
            if stored.records == len(self.positions):
                return stored
        except NewerFormatError:
            raise
        except UserError:
            pass
        return trend(self.records(), self.anchors).summary

    def record(self, commit: str) -> Record | None:
        """Read the record of a commit, if it has one."""
        return next(self.read([commit]), None)

    def read(self, commits: Iterable[str]) -> Iterator[Record]:
        """Read the records of those commits that have one."""
        paths = [self._paths[commit] for commit in commits if commit in self._paths]
        for path, data in zip(paths, self._state.read(paths), strict=True):
            yield read_file(Record, data, f"{path} on {BRANCH}")

    def records(self, new: Sequence[Record] = (), until: float = float("inf")) -> Iterator[Record]:
        """Read the records up to a position, oldest first, as if `new` were stored too."""
        given = {record.at.commit: record for record in new}
        positions = self.positions | {record.at.commit: record.at.position for record in new}
        ordered = sorted((position, commit) for commit, position in positions.items())
        order = [commit for position, commit in ordered if position <= until]
        stored = self.read(commit for commit in order if commit not in given)
        return (given.get(commit) or next(stored) for commit in order)

    def summary_at(self, position: int) -> Summary:
        """Summarize the records up to a position."""
        tip = self.summary.tip
        if tip is None or position >= tip.position:
            return self.summary
        return trend(self.records(until=position), self.anchors).summary

    def summary_with(self, new: Sequence[Record]) -> Summary:
        """Summarize the history as if these records were stored too."""
        summary = self.summary
        # One record that follows the tip can be added without reading the others.
        if len(new) == 1 and new[0].at.commit not in self.positions:
            with contextlib.suppress(NeedsRecordsError):
                return extended(summary, new[0])
        return trend(self.records(new), self.anchors).summary if new else summary

    def serialized(self, values: Mapping[str, FrozenModel]) -> dict[str, bytes]:
        """Return the new text of these files, by path."""
        return {path: file_text(value, self._file(path)) for path, value in values.items()}

    def _file(self, path: str) -> bytes | None:
        if path in self._state.blobs and path not in self._files:
            self._files[path] = next(self._state.read([path]))
        return self._files.get(path)


class Store:
    """The history, on the data branch of a repository or of its remote."""

    def __init__(
        self,
        repo: Path,
        remote: str | None = None,
        variables: Mapping[str, str] | None = None,
        *,
        scratch: bool = False,
    ) -> None:
        self.repo = repo
        self._branch = Branch(repo, remote, variables, scratch)

    def contents(self) -> StoreContents:
        """Read the branch as it is now."""
        return StoreContents(self._branch.state())

    def passed_over(self) -> str | None:
        """Name a remote whose fetched branch has records that the local one lacks, if any."""
        return self._branch.passed_over()

    def summary(self) -> Summary:
        return self.contents().summary

    def trend(self) -> Trend:
        """Compute each benchmark's trend from all records."""
        contents = self.contents()
        return trend(contents.records(), contents.anchors)

    def append(self, record: Record) -> Summary:
        """Store one record, and return the new summary."""
        return self.append_all([record])

    def append_all(self, records: Sequence[Record]) -> Summary:
        """Store these records in one commit, and return the new summary."""
        summary = Summary()

        def edit(state: BranchState) -> Edit:
            nonlocal summary
            contents = StoreContents(state)
            stored = contents.read(record.at.commit for record in records)
            old = {record.at.commit: record for record in stored}
            latest = dict(old)
            for record in records:
                latest[record.at.commit] = merged(latest.get(record.at.commit), record)
            new = [record for commit, record in latest.items() if record != old.get(commit)]
            summary = contents.summary_with(new)
            if not new:
                return "", {}
            files = contents.serialized(
                {**{_path(record): record for record in new}, SUMMARY: summary}
            )
            more = f" and {len(new) - 1} more" if len(new) > 1 else ""
            return f"Record {new[-1].at.commit[:12]}{more}", files

        self._branch.change(edit)
        return summary

    def move_anchor(
        self,
        commit: str | None = None,
        patterns: Sequence[str] = (),
        *,
        by: str,
        reason: str = "",
        source: str = "",
    ) -> Summary:
        """Move the anchor to a recorded commit, by default the newest. A short SHA is enough."""
        summary = Summary()

        def edit(state: BranchState) -> Edit:
            nonlocal summary
            contents = StoreContents(state)
            summary = contents.summary
            if source and any(anchor.source == source for anchor in contents.anchors):
                return "", {}
            target = _find_record(contents, commit).at
            check_patterns(patterns, summary.benchmarks, "-k")
            anchor = Anchor(
                at=target,
                benchmarks=matching(summary.benchmarks, patterns),
                by=clipped(by),
                reason=clipped(reason),
                date=datetime.now(UTC).replace(microsecond=0),
                source=source,
            )
            anchors = Anchors(anchors=[*contents.anchors, anchor])
            summary = trend(contents.records(), anchors.anchors).summary
            files = contents.serialized({ANCHORS: anchors, SUMMARY: summary})
            return f"Move the anchor to {target.commit[:12]}", files

        self._branch.change(edit)
        return summary


@contextlib.contextmanager
def remote_store(url: str, variables: Mapping[str, str] | None = None) -> Iterator[Store]:
    """Open a remote's history without a checkout. `variables` go to git, and may hold a token."""
    with tempfile.TemporaryDirectory(prefix="drcompile-") as folder:
        repo = Path(folder)
        git(repo, "init", "-q", "--bare", "--template=")
        git(repo, "config", "remote.origin.url", url)
        yield Store(repo, "origin", variables, scratch=True)


def _path(record: Record) -> str:
    """Return a record's path. A folder holds a thousand, which is as many as GitHub lists."""
    position = record.at.position
    return f"records/{position // 1000:04}/{position:07}-{record.at.commit}.json"


def _find_record(contents: StoreContents, commit: str | None) -> Record:
    tip = contents.summary.tip
    if tip is None:
        raise UserError(NOTHING_YET)
    prefix = (commit or tip.commit).strip().lower()
    candidates = [sha for sha in contents.positions if len(prefix) >= 4 and sha.startswith(prefix)]
    if len(candidates) != 1:
        raise UserError(
            f'"{prefix[:64]}" does not name one recorded commit. Name another, or none for the '
            f"newest, which is {tip.commit[:7]}."
        )
    return next(contents.read(candidates))
