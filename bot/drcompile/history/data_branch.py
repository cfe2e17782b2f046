"""Reads and writes files on the data branch, without touching the user's checkout or index."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import tenacity

from drcompile.errors import UserError
from drcompile.git.checkout import BOT_IDENTITY
from drcompile.git.run import git, git_or_none, list_files, try_git, try_resolve
from drcompile.models.history import BRANCH

logger = logging.getLogger(__name__)

REF = f"refs/heads/{BRANCH}"
# A lost race means that another writer succeeded, so it is retried more than other failures.
MAX_RACES, MAX_FAILURES = 100, 4
_BATCH = 200
_QUIET_FETCH = ("fetch", "-q", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")

Edit = tuple[str, Mapping[str, bytes]]
"""A commit's message, and the files that it writes."""

retry_fetch = tenacity.retry(
    retry=tenacity.retry_if_exception_type(UserError),
    wait=tenacity.wait_exponential(),
    stop=tenacity.stop_after_attempt(MAX_FAILURES),
    before_sleep=tenacity.before_sleep_log(logger, logging.DEBUG),
    reraise=True,
)
"""The retry policy for `git fetch`, as a decorator for a function that raises `UserError`."""


@dataclass(frozen=True)
class Branch:
    """The data branch of a repository."""

    repo: Path
    remote: str | None = None
    """If set, the branch is read from and written to this remote, and there is no local branch."""
    variables: Mapping[str, str] | None = None
    """Environment variables for git, such as the remote's credential."""
    scratch: bool = False
    """The repository is ours, and fetches only the newest commit and the files that are read."""

    def state(self) -> "BranchState":
        """Return the branch at its current tip, fetching it first if there is a remote."""
        return BranchState(self, self._fetch(self.remote) if self.remote else self._newest_local())

    def change(self, edit: Callable[["BranchState"], Edit]) -> None:
        """Add one commit atomically. `edit` is called again if another writer commits first."""
        tips: list[str | None] = []

        def try_commit() -> str | None:
            state = self.state()
            tips.append(state.commit)
            message, files = edit(state)
            return self._publish(self._commit(state.commit, message, files)) if files else None

        def give_up(_: tenacity.RetryCallState) -> bool:
            # If the tip has not moved since the last try, that try did not fail by losing a race.
            return len(tips) == MAX_RACES or len(tips) - len(set(tips)) == MAX_FAILURES

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda refusal: refusal is not None),
            wait=tenacity.wait_random_exponential(multiplier=0.05, max=2),
            stop=give_up,
            before_sleep=tenacity.before_sleep_log(logger, logging.DEBUG),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        if (refusal := retrying(try_commit)) is not None:
            advice = "Check that you may push to that branch" if self.remote else "Fix that"
            raise UserError(f"Cannot write to {BRANCH}: {refusal}\n{advice}, and try again.")

    def passed_over(self) -> str | None:
        """Return a remote whose fetched branch has diverged from the one that is read, if any."""
        used = None if self.remote else self._newest_local()
        diverged = (
            name for name, commit in self._fetched() if used and not self._follows(used, commit)
        )
        return next(diverged, None)

    def _fetched(self) -> Iterator[tuple[str, str]]:
        for remote in ("upstream", "origin"):
            if commit := try_resolve(self.repo, f"refs/remotes/{remote}/{BRANCH}"):
                yield remote, commit

    def _newest_local(self) -> str | None:
        """Return the local branch's tip, or a fetched one if that is ahead or the only one."""
        own = try_resolve(self.repo, REF)
        for _, theirs in self._fetched():
            if own is None or self._follows(theirs, own):
                return theirs
        return own

    def _follows(self, commit: str, earlier: str) -> bool:
        return git_or_none(self.repo, "merge-base", "--is-ancestor", earlier, commit) is not None

    @retry_fetch
    def _fetch(self, remote: str) -> str | None:
        """Fetch the branch and return its tip, or None if the remote has no such branch yet."""
        tracking = f"refs/remotes/{remote}/{BRANCH}"
        done = try_git(self.repo, "ls-remote", "--exit-code", remote, REF, variables=self.variables)
        if done.returncode == 2:
            return None
        if not done.returncode:
            options = ("--depth=1", "--filter=blob:none") if self.scratch else ()
            fetch = (*_QUIET_FETCH, *options, remote, f"+{REF}:{tracking}")
            done = try_git(self.repo, *fetch, variables=self.variables)
        if done.returncode:
            message = os.fsdecode(done.stderr).strip()[-600:]
            raise UserError(
                f"Cannot fetch {BRANCH} from {remote}: {message}\nCheck the remote, and try again."
            )
        return try_resolve(self.repo, tracking)

    def _commit(self, parent: str | None, message: str, files: Mapping[str, bytes]) -> str:
        with tempfile.TemporaryDirectory(prefix="drcompile-") as folder:
            private = {
                **BOT_IDENTITY,
                **(self.variables or {}),
                "GIT_INDEX_FILE": f"{folder}/index",
            }

            def run(*args: str, data: str = "") -> str:
                whole = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
                return git(self.repo, *whole, *args, variables=private, data=data.encode())

            for number, content in enumerate(files.values()):
                Path(folder, str(number)).write_bytes(content)
            paths = "".join(f"{folder}/{number}\n" for number in range(len(files)))
            blobs = run("hash-object", "-w", "--no-filters", "--stdin-paths", data=paths).split()
            if parent:
                run("read-tree", parent)
            entries = (f"100644 {blob}\t{path}\n" for blob, path in zip(blobs, files, strict=True))
            run("update-index", "--index-info", data="".join(entries))
            tree = run("write-tree", "--missing-ok")
            parents = ("-p", parent) if parent else ()
            return run("commit-tree", "--no-gpg-sign", *parents, tree, data=message + "\n")

    def _publish(self, commit: str) -> str | None:
        """Fast-forward the branch to the commit. Return git's message if that failed."""
        if self.remote:
            push = ("push", "-q", "--no-thin", "--no-follow-tags", "--recurse-submodules=no")
            done = try_git(
                self.repo, *push, self.remote, f"{commit}:{REF}", variables=self.variables
            )
        else:
            if f"branch {REF}" in git(self.repo, "worktree", "list", "--porcelain").splitlines():
                raise UserError(f"{BRANCH} is checked out. Switch to another branch first.")
            old = try_resolve(self.repo, REF)
            if old and not self._follows(commit, old):
                return "another writer was faster"
            done = try_git(self.repo, "update-ref", REF, commit, old or "", variables=BOT_IDENTITY)
        return os.fsdecode(done.stderr).strip()[-600:] if done.returncode else None


@dataclass(frozen=True)
class BranchState:
    """The branch at one commit, which is None while there is no branch."""

    branch: Branch
    commit: str | None

    @cached_property
    def blobs(self) -> dict[str, str]:
        """The blob ID of each file, by path."""
        files = list_files(self.branch.repo, self.commit) if self.commit else {}
        return {path: entry.split()[2] for path, entry in files.items() if " blob " in entry}

    def read(self, paths: Sequence[str]) -> Iterator[bytes]:
        """Yield the contents of these files, in order."""
        repo, variables = self.branch.repo, self.branch.variables
        blobs = [self.blobs[path] for path in paths]
        if self.branch.scratch and len(blobs) > 1:
            # Left to itself, git would ask for them one at a time.
            fetch = ("-c", "fetch.negotiationAlgorithm=noop", *_QUIET_FETCH, "--filter=blob:none")
            wanted = "\n".join(blobs).encode()
            try_git(repo, *fetch, "--stdin", "origin", variables=variables, data=wanted)
        for start in range(0, len(blobs), _BATCH):
            batch = blobs[start : start + _BATCH]
            names = "".join(f"{blob}\n" for blob in batch).encode()
            out = try_git(repo, "cat-file", "--batch", variables=variables, data=names).stdout
            offset = 0
            for path in paths[start : start + _BATCH]:
                end = out.find(b"\n", offset)
                header = out[offset:end].split()
                if len(header) != 3:
                    raise UserError(f"git cannot read {path} on {BRANCH}. Fetch the branch again.")
                offset = end + int(header[2]) + 2
                yield out[end + 1 : offset - 1]
