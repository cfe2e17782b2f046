"""Building the sides with `setup`, so that they differ only by what the change does."""

import contextlib
import dataclasses
import logging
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

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Build:
    """The result of running `setup` for one side."""

    python: Interpreter
    """Its packages leave out the project itself, which is not a dependency."""
    failure: str | None = None
    """The end of the log, if `setup` failed."""
    installed_names: frozenset[str] = frozenset()
    """The top-level names that `setup` installed from the checkout."""
    has_native_code: bool = False
    """`setup` left compiled code in the checkout."""
    reused: bool = False


def build_sides(
    space: Workspace, settings: Settings, names: Sequence[str], progress: Progress
) -> dict[str, Build]:
    """Run `setup` for the named sides. Raises if it fails on every side of the workspace."""
    builder = _Builder(space, settings, progress)
    builds = (
        builder.build_both() if len(names) == 2 else {name: builder.build(name) for name in names}
    )
    if all(name in builds and builds[name].failure for name in space.commits):
        where = " on the merge base and on head" if len(builds) == 2 else ""
        raise UserError(
            f"`setup` fails{where}. Fix it in [tool.drcompile], or what it builds. Its log ends:\n"
            f"{builds['head'].failure}"
        )
    for name, build in builds.items():
        if not build.failure:
            builder.byte_compile(name)
    return builds


class _Builder:
    def __init__(self, space: Workspace, settings: Settings, progress: Progress) -> None:
        self._space, self._settings, self._progress = space, settings, progress
        self._command = settings.setup or ""
        python = choose_python(settings, space.repo)
        self._python = inspect_python(python, pinned_variables(settings))
        self._rebuild_reasons: list[str] = []
        self._compiled: set[str] = set()

    def build_both(self) -> dict[str, Build]:
        """Build the merge base. Then copy that build for head if that is safe, or build head."""
        why = why_build_again(self._space) if self._settings.reuse_build else "`reuse-build` is off"
        builds = {"base": self.build("base", watch=why is None)}
        why = why or ("the merge base's build failed" if builds["base"].failure else None)
        why = why or next(iter(self._rebuild_reasons), None)
        if why is None:
            logger.debug("Head reuses the merge base's build, which used no changed file")
            return builds | {"head": self._reuse()}
        logger.debug("Head cannot reuse the merge base's build: %s", why)
        builds["head"] = self.build("head", why)
        failed = [name for name, build in builds.items() if build.failure]
        if len(failed) == 1:  # An interrupted download must neither block nor pass a change.
            builds[failed[0]] = self.build(failed[0], "it failed once")
        if not any(build.failure for build in builds.values()):
            self._recheck_dependencies(builds, "head" if failed == ["base"] else "base")
        return builds

    def _reuse(self) -> Build:
        self.byte_compile("base")
        self._progress.stage("Reusing the merge base's build for head")
        reuse_build(self._space)
        self._compiled.add("head")
        return dataclasses.replace(self._inspect("head"), reused=True)

    def _recheck_dependencies(self, builds: dict[str, Build], older: str) -> None:
        """Rebuild until no package differs only because it was released between the two builds.

        `older` is the side that was built first. If it resolves to the same packages again, the
        package index did not change in between. Pinning head to base's versions would be simpler,
        but would hide a change that only lifts an upper bound.
        """
        options = ("-U0", "--no-color", "--no-ext-diff", "--no-textconv")
        paths = ("--", ".", ":!*.py", ":!*.md", ":!*.rst")
        diff = git(self._space.store, "diff", *options, *self._space.commits.values(), *paths)
        for name in (older, "head" if older == "base" else "base", older):
            differing = unexplained_packages(
                builds["base"].python.packages, builds["head"].python.packages, diff
            )
            if not differing:
                return
            logger.debug("The diff does not explain why these packages differ: %s", differing)
            again = self.build(name, f"{differing[0]} differs, perhaps by a new release")
            if again.failure:
                raise UserError(
                    f"`setup` worked on {name}, then failed. Try again.\n{again.failure}"
                )
            before, builds[name] = builds[name], again
            if again.python.packages == before.python.packages:
                return

    def build(self, name: str, why: str = "", *, watch: bool = False) -> Build:
        """Check out a side and run `setup`. `watch` notes which changed files that uses."""
        self._progress.stage(f"Setting up {name}" + (f", since {why}" if why else ""))
        space, folder = self._space, self._space.folder / name
        shutil.rmtree(folder, ignore_errors=True)
        self._compiled.discard(name)
        project = space.check_out(name, self._settings.directory) / self._settings.directory
        (folder / "tmp").mkdir()
        variables = virtualenv.setup_variables(self._settings, folder)
        virtualenv.create_environment(self._python.executable, folder, variables)
        with contextlib.ExitStack() as stack:
            if watch:
                self._rebuild_reasons = stack.enter_context(reasons_to_rebuild(space))
            failure = run_setup(self._command, folder, project, variables, self._settings.timeout)
        (folder / "tmp").mkdir(exist_ok=True)  # `setup` may have deleted it.
        if failure:
            log = failure.replace(f"{folder}/tree/", "").replace(f"{folder}/", "")
            return Build(dataclasses.replace(self._python, packages={}), log)
        return self._inspect(name)

    def byte_compile(self, name: str) -> None:
        """Byte-compile a side's installed packages, unless that is done already."""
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
        project = tree / self._settings.directory
        other_venvs = [file.parent.name for file in project.glob("*/pyvenv.cfg")]
        if other_venvs and python.packages.keys() <= {"pip", "setuptools", "uv"}:
            raise UserError(
                f"`setup` installs into an environment of its own, {other_venvs[0]}, where "
                "benchmarks do not run. One is already active: only install, as in "
                "`pip install -e .`."
            )
        own = {
            package
            for package, origin in python.origins.items()
            # A wheel kept in the repository is a dependency like any other.
            if origin.startswith(f"{folder}/") and origin.removeprefix(f"{tree}/") not in files
        }
        if not self._settings.overlay:
            own.add(project_name(project))
        packages = {key: value for key, value in python.packages.items() if key not in own}
        return Build(
            dataclasses.replace(python, packages=packages),
            installed_names=frozenset(
                top for package in own for top in python.provided.get(package, ())
            ),
            has_native_code=_has_built_library(tree, files),
        )


def _has_built_library(tree: Path, tracked: Collection[str]) -> bool:
    for parent, folders, names in os.walk(tree):
        inside = Path(parent).relative_to(tree)
        # A tracked folder is a submodule.
        folders[:] = [name for name in folders if str(inside / name) not in tracked]
        if any(
            ".so" in Path(name).suffixes and str(inside / name) not in tracked for name in names
        ):
            return True
    return False


def unexplained_packages(base: Mapping[str, str], head: Mapping[str, str], diff: str) -> list[str]:
    """List the packages whose version differs, unless the diff has their name or new version."""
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
