"""Trunk's record on the data branch. Each write brings the summary up to date in its commit."""

import contextlib
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from drcompile.config import check_patterns, matching
from drcompile.errors import UserError
from drcompile.git.run import git
from drcompile.history.data_branch import Branch, BranchState, Edit
from drcompile.models.base import FrozenModel
from drcompile.models.history import (
    ANCHORS,
    BRANCH,
    SUMMARY,
    Anchor,
    Anchors,
    NewerFormatError,
    Record,
    file_text,
    read_file,
)
from drcompile.models.history_summary import Summary, read_summary
from drcompile.trend.chain import NeedsRecordsError, Trend, extended, trend
from drcompile.trend.records import clipped, merged

NOTHING_YET = "Nothing is recorded yet. Run `drcompile history record`."
_RECORD = re.compile(r"records/\d+/(\d+)-([0-9a-f]{40,64})\.json")


class StoreContents:
    """What the branch holds at one moment. A file is read only when it is asked for."""

    def __init__(self, state: BranchState) -> None:
        self._state = state
        self._files: dict[str, bytes] = {}
        found = [each for path in state.blobs if (each := _RECORD.fullmatch(path))]
        self._paths = {each[2]: each[0] for each in found}
        self.positions = {each[2]: int(each[1]) for each in found}
        """Of each recorded commit."""

    @cached_property
    def anchors(self) -> list[Anchor]:
        data = self._file(ANCHORS)
        return read_file(Anchors, data, f"{ANCHORS} on {BRANCH}").anchors if data else []

    @cached_property
    def summary(self) -> Summary:
        """It is only derived, so one that is lost or damaged is made again."""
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
        return next(self.read([commit]), None)

    def read(self, commits: Iterable[str]) -> Iterator[Record]:
        """Those of them that are recorded."""
        paths = [self._paths[commit] for commit in commits if commit in self._paths]
        for path, data in zip(paths, self._state.read(paths), strict=True):
            yield read_file(Record, data, f"{path} on {BRANCH}")

    def records(self, new: Sequence[Record] = (), until: float = float("inf")) -> Iterator[Record]:
        """Oldest first, up to a position, and with `new` among them."""
        given = {record.at.commit: record for record in new}
        positions = self.positions | {commit: each.at.position for commit, each in given.items()}
        order = [c for at, c in sorted((at, c) for c, at in positions.items()) if at <= until]
        stored = self.read(commit for commit in order if commit not in given)
        return (given.get(commit) or next(stored) for commit in order)

    def summary_at(self, position: int) -> Summary:
        tip = self.summary.tip
        if tip is None or position >= tip.position:
            return self.summary
        return trend(self.records(until=position), self.anchors).summary

    def summary_with(self, new: Sequence[Record]) -> Summary:
        """One record that follows the tip needs no other to be read."""
        summary = self.summary
        if len(new) == 1 and new[0].at.commit not in self.positions:
            with contextlib.suppress(NeedsRecordsError):
                return extended(summary, new[0])
        return trend(self.records(new), self.anchors).summary if new else summary

    def written(self, values: Mapping[str, FrozenModel]) -> dict[str, bytes]:
        """The new text of these files, by path."""
        return {path: file_text(value, self._file(path)) for path, value in values.items()}

    def _file(self, path: str) -> bytes | None:
        if path in self._state.blobs and path not in self._files:
            self._files[path] = next(self._state.read([path]))
        return self._files.get(path)


class Store:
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
        return StoreContents(self._branch.state())

    def passed_over(self) -> str | None:
        return self._branch.passed_over()

    def summary(self) -> Summary:
        return self.contents().summary

    def trend(self) -> Trend:
        contents = self.contents()
        return trend(contents.records(), contents.anchors)

    def append(self, record: Record) -> Summary:
        return self.append_all([record])

    def append_all(self, records: Sequence[Record]) -> Summary:
        summary = Summary()

        def edit(state: BranchState) -> Edit:
            nonlocal summary
            contents = StoreContents(state)
            old = {each.at.commit: each for each in contents.read(r.at.commit for r in records)}
            latest = dict(old)
            for record in records:
                latest[record.at.commit] = merged(latest.get(record.at.commit), record)
            new = [record for commit, record in latest.items() if record != old.get(commit)]
            summary = contents.summary_with(new)
            if not new:
                return "", {}
            files = contents.written({**{_path(each): each for each in new}, SUMMARY: summary})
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
        """To a recorded commit, or the start of its name; by default to the newest."""
        summary = Summary()

        def edit(state: BranchState) -> Edit:
            nonlocal summary
            contents = StoreContents(state)
            summary = contents.summary
            if source and any(each.source == source for each in contents.anchors):
                return "", {}
            at = _recorded(contents, commit).at
            check_patterns(patterns, summary.benchmarks, "-k")
            anchor = Anchor(
                at=at,
                benchmarks=matching(summary.benchmarks, patterns),
                by=clipped(by),
                reason=clipped(reason),
                date=datetime.now(UTC).replace(microsecond=0),
                source=source,
            )
            anchors = Anchors(anchors=[*contents.anchors, anchor])
            summary = trend(contents.records(), anchors.anchors).summary
            files = contents.written({ANCHORS: anchors, SUMMARY: summary})
            return f"Move the anchor to {at.commit[:12]}", files

        self._branch.change(edit)
        return summary


@contextlib.contextmanager
def remote_store(url: str, variables: Mapping[str, str] | None = None) -> Iterator[Store]:
    """For a job with no checkout. `variables` are git's, and may hold a credential."""
    with tempfile.TemporaryDirectory(prefix="drcompile-") as folder:
        repo = Path(folder)
        git(repo, "init", "-q", "--bare", "--template=")
        git(repo, "config", "remote.origin.url", url)
        yield Store(repo, "origin", variables, scratch=True)


def _path(record: Record) -> str:
    """A thousand to a folder, which is as many as GitHub lists."""
    position = record.at.position
    return f"records/{position // 1000:04}/{position:07}-{record.at.commit}.json"


def _recorded(contents: StoreContents, commit: str | None) -> Record:
    tip = contents.summary.tip
    if tip is None:
        raise UserError(NOTHING_YET)
    start = (commit or tip.commit).strip().lower()
    found = [each for each in contents.positions if len(start) >= 4 and each.startswith(start)]
    if len(found) != 1:
        raise UserError(
            f'"{start[:64]}" does not name one recorded commit. Name another, or none for the '
            f"newest, which is {tip.commit[:7]}."
        )
    return next(contents.read(found))
