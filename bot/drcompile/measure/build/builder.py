"""Running `setup` for the sides, so that they differ only by what the change does."""

import contextlib
import dataclasses
import os
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.git.run import git
from drcompile.measure.build.inputs import why_build_again
from drcompile.measure.build.reuse import reasons_to_rebuild, reuse_build
from drcompile.measure.build.setup_command import run_setup
from drcompile.measure.environment import virtualenv
from drcompile.measure.environment.import_roots import project_name
from drcompile.measure.environment.interpreter import (
    Interpreter,
    choose_python,
    inspect_python,
    pinned_variables,
)
from drcompile.measure.environment.workspace import Workspace
from drcompile.measure.progress import Progress


@dataclass(frozen=True)
class Build:
    python: Interpreter
    """Its packages leave out the project's own, whose version is no dependency."""
    failure: str | None = None
    provides: frozenset[str] = frozenset()
    """The top-level names that `setup` installed from the checkout."""
    native: bool = False
    """`setup` left compiled code in the checkout."""
    reused: bool = False


def build_sides(
    space: Workspace, settings: Settings, names: Sequence[str], progress: Progress
) -> dict[str, Build]:
    builder = _Builder(space, settings, progress)
    builds = builder.both() if len(names) == 2 else {name: builder.build(name) for name in names}
    if all(name in builds and builds[name].failure for name in space.commits):
        where = " on the merge base and on head" if len(builds) == 2 else ""
        raise UserError(
            f"`setup` fails{where}. Fix it in [tool.drcompile], or what it builds. Its log ends:\n"
            f"{builds['head'].failure}"
        )
    for name, build in builds.items():
        if not build.failure:
            builder.compile(name)
    return builds


class _Builder:
    def __init__(self, space: Workspace, settings: Settings, progress: Progress) -> None:
        self._space, self._settings, self._progress = space, settings, progress
        self._command = settings.setup or ""
        python = choose_python(settings, space.repo)
        self._python = inspect_python(python, pinned_variables(settings))
        self._reasons: list[str] = []
        self._compiled: set[str] = set()

    def both(self) -> dict[str, Build]:
        why = why_build_again(self._space) if self._settings.reuse_build else "`reuse-build` is off"
        builds = {"base": self.build("base", watch=why is None)}
        why = why or ("the merge base's failed" if builds["base"].failure else None)
        why = why or next(iter(self._reasons), None)
        if why is None:
            return builds | {"head": self._reuse()}
        builds["head"] = self.build("head", why)
        failed = [name for name, build in builds.items() if build.failure]
        if len(failed) == 1:  # A download that broke off must neither block nor pass a change.
            builds[failed[0]] = self.build(failed[0], "it failed once")
        if not any(build.failure for build in builds.values()):
            self._settle(builds, "head" if failed == ["base"] else "base")
        return builds

    def _reuse(self) -> Build:
        self.compile("base")
        self._progress.stage("Reusing the merge base's build for head")
        reuse_build(self._space)
        self._compiled.add("head")
        return dataclasses.replace(self._inspect("head"), reused=True)

    def _settle(self, builds: dict[str, Build], older: str) -> None:
        """Tell a dependency that the change moves from one released between the two builds.

        Constraints cannot: they would also hold back a change that only lifts an upper bound. If
        the older side resolves as before, the index stood still while the other was built.
        """
        options = ("-U0", "--no-color", "--no-ext-diff", "--no-textconv")
        paths = ("--", ".", ":!*.py", ":!*.md", ":!*.rst")
        diff = git(self._space.store, "diff", *options, *self._space.commits.values(), *paths)
        for name in (older, "head" if older == "base" else "base", older):
            moved = unexplained(
                builds["base"].python.packages, builds["head"].python.packages, diff
            )
            if not moved:
                return
            again = self.build(name, f"{moved[0]} differs, perhaps by a new release")
            if again.failure:
                raise UserError(
                    f"`setup` worked on {name}, then failed. Try again.\n{again.failure}"
                )
            before, builds[name] = builds[name], again
            if again.python.packages == before.python.packages:
                return

    def build(self, name: str, why: str = "", *, watch: bool = False) -> Build:
        self._progress.stage(f"Setting up {name}" + (f", since {why}" if why else ""))
        space, folder = self._space, self._space.folder / name
        shutil.rmtree(folder, ignore_errors=True)
        self._compiled.discard(name)
        space.trees.check_out(space.commits[name], folder / "tree")
        (folder / "tmp").mkdir()
        variables = virtualenv.setup_variables(self._settings, folder)
        virtualenv.create_environment(self._python.executable, folder, variables)
        with contextlib.ExitStack() as stack:
            if watch:
                self._reasons = stack.enter_context(reasons_to_rebuild(space))
            failure = run_setup(self._command, folder, variables, self._settings.timeout)
        (folder / "tmp").mkdir(exist_ok=True)  # `setup` may have tidied it away.
        if failure:
            short = failure.replace(f"{folder}/tree/", "").replace(f"{folder}/", "")
            return Build(dataclasses.replace(self._python, packages={}), short)
        return self._inspect(name)

    def compile(self, name: str) -> None:
        if name in self._compiled:
            return
        self._compiled.add(name)
        folder = self._space.folder / name
        self._progress.stage(f"Byte-compiling the packages of {name}")
        variables = virtualenv.active_variables(self._settings, folder)
        virtualenv.compile_packages(virtualenv.python_in(folder), variables)

    def _inspect(self, name: str) -> Build:
        folder, files = self._space.folder / name, self._space.files[name]
        tree = folder / "tree"
        variables = virtualenv.active_variables(self._settings, folder)
        python = inspect_python(virtualenv.python_in(folder), variables, self._settings.overlay)
        strays = [file.parent.name for file in tree.glob("*/pyvenv.cfg")]
        if strays and python.packages.keys() <= {"pip", "setuptools", "uv"}:
            raise UserError(
                f"`setup` installs into an environment of its own, {strays[0]}, where benchmarks "
                "do not run. One is already active: only install, as in `pip install -e .`."
            )
        own = {
            package
            for package, origin in python.origins.items()
            # A wheel kept in the repository is a dependency like any other.
            if origin.startswith(f"{folder}/") and origin.removeprefix(f"{tree}/") not in files
        }
        if not self._settings.overlay:
            own.add(project_name(tree))
        packages = {key: value for key, value in python.packages.items() if key not in own}
        return Build(
            dataclasses.replace(python, packages=packages),
            provides=frozenset(top for each in own for top in python.provided.get(each, ())),
            native=_has_built_library(tree, files),
        )


def _has_built_library(tree: Path, tracked: Collection[str]) -> bool:
    for parent, folders, names in os.walk(tree):
        inside = Path(parent).relative_to(tree)
        # A tracked folder is a submodule.
        folders[:] = [name for name in folders if str(inside / name) not in tracked]
        if any(".so" in Path(n).suffixes and str(inside / n) not in tracked for n in names):
            return True
    return False


def unexplained(base: Mapping[str, str], head: Mapping[str, str], diff: str) -> list[str]:
    """Packages of another version on head, of which the changed lines say nothing."""
    lines = [
        line[1:] for line in diff.lower().splitlines() if re.match(r"(?!--- |\+\+\+ )[-+]", line)
    ]
    words = set(re.findall(r"[a-z\d][\w.+-]*", "\n".join(lines)))
    words |= {re.sub(r"[-_.]+", "-", word) for word in words}
    return sorted(
        name
        for name in base.keys() & head.keys()
        if base[name] != head[name] and name not in words and head[name].lower() not in words
    )
