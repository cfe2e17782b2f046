"""Reads a commit's settings and its list of files."""

from collections.abc import Mapping, Sequence
from functools import cache

from drcompile import watched_paths
from drcompile.config import Settings, settings_file
from drcompile.config_file import MAX_BYTES
from drcompile.errors import UserError
from drcompile.gate.policy import Policy, read_policy
from drcompile.gate.state.snapshot import Comparison, FileListCheck
from drcompile.github.actions.runner import log
from drcompile.github.api.client import GitHubClient


class Contents:
    """Reads from commits. They never change, so each answer is cached for the job."""

    def __init__(self, client: GitHubClient, directory: str) -> None:
        self._client, self._directory = client, directory
        self._pyprojects: dict[str, bytes | None] = {}
        self._tree = cache(self._read_tree)
        self.check_file_lists = cache(self._check_file_lists)

    def policy(self, commit: str, variable: str = "") -> Policy:
        """Return the policy at a commit. `variable` is the value of DRCOMPILE_MODE."""
        if commit not in self._pyprojects:
            self._pyprojects[commit] = self._read_pyproject(commit)
        return read_policy(self._pyprojects[commit], variable, self._directory)

    def remember_pyproject(self, commit: str, data: bytes) -> None:
        """Keep the pyproject.toml of a commit's root, which came with another answer."""
        if not self._directory:
            self._pyprojects[commit] = data

    def changed_files(self, base: str, head: str) -> tuple[str, ...] | None:
        """Return the files that differ between two commits, or None unless GitHub lists both whole.

        A pull request's own list of files would take up to 30 requests, stop at 3,000, and not say
        which commits it is of.
        """
        if (before := self._tree(base)) is None or (after := self._tree(head)) is None:
            return None
        return tuple(sorted({path for path, _ in before.items() ^ after.items()}))

    def _check_file_lists(self, default_branch_sha: str, comparison: Comparison) -> FileListCheck:
        """Check whether a change with no watched path needs a run anyway. In doubt, it does."""
        environments = self.policy(default_branch_sha).settings.each()
        checks = (self._check(each, default_branch_sha, comparison) for each in environments)
        return next((check for check in checks if check != FileListCheck()), FileListCheck())

    def _check(
        self, settings: Settings, default_branch_sha: str, comparison: Comparison
    ) -> FileListCheck:
        files = comparison.files
        if not (comparison.merge_base and comparison.target) or files is None:
            return FileListCheck(watched=True)
        if (base := self._tree(comparison.merge_base)) is None:
            return FileListCheck(watched=True)
        if watched_paths.unmatched(settings, base):
            if (tree := self._tree(default_branch_sha)) is None:
                return FileListCheck(watched=True)
            if unmatched := watched_paths.unmatched(settings, tree):
                return FileListCheck(unmatched_pattern=unmatched[0])
            # The code may have moved since, and its old place is in the settings of that time.
            old_policy = self.policy(comparison.merge_base)
            if old_policy.problem or watched_paths.any_watches(old_policy.settings, files):
                return FileListCheck(watched=True)
        return FileListCheck(
            watched=self._edits_suite(settings, files, frozenset(base), comparison.target)
        )

    def _edits_suite(
        self, settings: Settings, files: Sequence[str], base: frozenset[str], target: str
    ) -> bool:
        if not watched_paths.has_own_files(settings):
            return False
        if not watched_paths.lacks_suite(settings, base):
            return watched_paths.edits_suite(settings, files, [base])
        tree, own = self._tree(target), self.policy(target)
        if tree is None or own.problem:
            return True
        trees = [base, frozenset(tree)]
        return any(
            watched_paths.edits_suite(settings, files, trees, x) for x in own.settings.each()
        )

    def _read_pyproject(self, commit: str) -> bytes | None:
        repo, path = self._client.repo, settings_file(self._directory)
        file = self._client.find(lambda: repo.get_contents(path, ref=commit))
        if file is None or isinstance(file, list):
            return None
        # GitHub leaves out the content of a big file, which must not read as no settings.
        return file.decoded_content if file.encoding == "base64" else bytes(MAX_BYTES + 1)

    def _read_tree(self, commit: str) -> Mapping[str, tuple[str, str]] | None:
        """Return the mode and hash of a commit's files, or None unless GitHub lists all of them."""
        try:
            answer = self._client.retry(
                lambda: self._client.get(f"git/trees/{commit}", recursive=1)
            )
        except UserError as error:
            log(f"Could not list the files of {commit[:7]}, so a run is needed. {error}", "warning")
            return None
        entries = (entry for entry in answer["tree"] if entry["type"] != "tree")
        files = {entry["path"]: (entry["mode"], entry["sha"]) for entry in entries}
        return None if answer["truncated"] else files
