"""The repository behind the fake: real git, with fixed dates."""

import subprocess
from functools import cache
from pathlib import Path
from textwrap import dedent

# The server names the branches that the token may not push to.
_PRE_RECEIVE = """#!/bin/sh
while read -r _ _ ref; do
  case " $PROTECTED " in *" ${ref#refs/heads/} "*)
    echo "error: GH006: Protected branch update failed for $ref."; exit 1
  esac
done
"""


def git(folder, *args, data=None):
    done = subprocess.run(["git", "-C", folder, *args], input=data, capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else None


class Origin:
    def __init__(self, path: Path, clone_of: Path | None = None):
        self.path, self.epoch = path, 1_700_000_000
        path.mkdir(parents=True)
        if clone_of:
            git(path, "clone", "-q", "--bare", clone_of, ".")
        else:
            git(path, "init", "-q", "--bare", "--template=")
        git(path, "config", "uploadpack.allowAnySHA1InWant", "true")
        git(path, "config", "uploadpack.allowFilter", "true")
        (path / "hooks").mkdir(exist_ok=True)
        (path / "hooks/pre-receive").write_text(_PRE_RECEIVE)
        (path / "hooks/pre-receive").chmod(0o755)
        self._made, self._served = 0, {}
        # Commits never change, so neither do the answers about them.
        self._ask = cache(lambda *args: git(path, *args))
        self.text = cache(self._text)

    def commit(self, parent, files, subject="Change", author="test"):
        """A file given as None is deleted."""
        changes = [
            f"D {name}"
            if content is None
            else f"M 644 inline {name}\ndata <<END-OF-FILE\n{dedent(str(content))}\nEND-OF-FILE"
            for name, content in files.items()
        ]
        return self._import(parent, changes, subject, author)

    def replay(self, head, onto, since=None, subject="Change", merges=False):
        """Head's changes since a commit or its merge base, as one commit on top of `onto`."""
        diff = self._ask("diff-tree", "-r", since or self.merge_base(onto, head), head)
        changes = []
        for line in diff.splitlines():
            _, mode, _, blob, kind, name = line.split(maxsplit=5)
            changes.append(f"D {name}" if kind == "D" else f"M {mode} {blob} {name}")
        return self._import(onto, [f"merge {head}"] * merges + changes, subject)

    def amend(self, head, parent, *more):
        """Head's tree, as a new commit on `parent` and any `more` parents."""
        merges = [f"merge {other}" for other in more]
        return self._import(parent, [*merges, f'M 040000 {self.tree(head)} ""'])

    def _import(self, parent, changes, subject="Change", author="test"):
        self._made += 1
        lines = [
            f"commit refs/made/{self._made}\nmark :1",
            f"committer {author} <{author}@localhost> {self.epoch + self._made} +0000",
            f"data {len(subject.encode())}\n{subject}",
            *([f"from {parent}"] if parent else []),
            *changes,
            "\nget-mark :1\n",
        ]
        made = git(self.path, "fast-import", "--quiet", data="\n".join(lines))
        assert made, lines
        return made

    def branches(self):
        listed = git(
            self.path, "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads"
        )
        return dict(line.split() for line in listed.splitlines())

    def set_branches(self, branches):
        """The model keeps them, and git needs them only to serve a client."""
        if branches != self._served:
            updates = "".join(f"update refs/heads/{name} {at}\n" for name, at in branches.items())
            assert git(self.path, "update-ref", "--stdin", data=updates) is not None
            self._served = dict(branches)

    def has(self, commit):
        return self._ask("cat-file", "-t", commit) == "commit"

    def merge_base(self, one, other):
        return self._ask("merge-base", one, other)

    def commits(self, base, head):
        """Those that head has and `base` lacks, oldest first."""
        return self._ask(
            "rev-list", "--topo-order", "--reverse", head, *[f"^{base}"] * bool(base)
        ).split()

    def parents(self, commit):
        return self._ask("rev-parse", f"{commit}^@").split()

    def message(self, commit):
        return self._ask("log", "-1", "--format=%B", commit)

    def changes(self, base, head):
        """Each is a status letter, then the old name if there is one, then the name."""
        return [
            line.split("\t")
            for line in self._ask("diff", "-M", "--name-status", base, head).splitlines()
        ]

    def read(self, commit, path):
        return self._ask("cat-file", "blob", f"{commit}:{path}")

    def entries(self, commit):
        """The mode, type, hash and path of everything in it."""
        lines = self._ask("ls-tree", "-r", "-t", commit).splitlines()
        return [line.split(maxsplit=3) for line in lines]

    def tree(self, commit):
        return self._ask("rev-parse", f"{commit}^{{tree}}")

    def blob_at(self, commit, path):
        return self._ask("rev-parse", f"{commit}:{path}")

    def blob(self, name):
        return self._ask("cat-file", "blob", name)

    def _text(self, blob):
        """Exactly, with any white space at its ends."""
        data = subprocess.check_output(["git", "-C", self.path, "cat-file", "blob", blob])
        return data.decode(errors="replace")

    def numbers_in(self, commit, folder):
        found = self._ask("grep", "-e", "", commit, "--", folder) or ""
        lines = (line.split(":") for line in found.splitlines())
        return {Path(name).name: float(number) for _, name, number in lines}
