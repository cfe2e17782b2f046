"""One side of a comparison, ready to run."""

from dataclasses import dataclass
from pathlib import Path

from drcompile.measure.environment.interpreter import Interpreter
from drcompile.measure.sandbox.private_folders import Sandboxes


@dataclass(frozen=True, eq=False)
class Side:
    """A checkout, with the Python and the variables that its benchmarks run with."""

    name: str
    """Either "base" or "head". They have the same length, since a path's length affects counts."""
    folder: Path
    """Holds this side's checkout, virtual environment and sandboxes."""
    files: dict[str, str]
    """Its tracked paths, as `list_files` gives them."""
    modules: dict[str, str]
    """The tracked path of each module it provides."""
    python: Interpreter
    variables: dict[str, str]
    path_prepend: list[str]
    """Folders for the start of the import path."""
    path_append: list[str]
    """Folders for its end."""
    sandboxes: Sandboxes
    failure: str | None = None
    """The log of a `setup` that failed."""
    installed_names: frozenset[str] = frozenset()
    """The top-level names that `setup` installed from the checkout."""
    built_native_code: bool = False
    """Its own run of `setup` left native code in the checkout, which anything may load."""
    directory: str = ""
    """The project's folder in the checkout, where its benchmarks run."""

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    def source_of(self, file: str) -> str:
        """Return a file's path in the repository, even if it is a copy that `setup` installed."""
        installed = file.partition("/site-packages/")[2].removesuffix(".py")
        module = installed.removesuffix("/__init__").replace("/", ".")
        if module.partition(".")[0] in self.installed_names and module in self.modules:
            return self.modules[module]
        return self.relative(file)

    def owns(self, file: str) -> bool:
        """Whether a file is the project's own, or an installed copy of one."""
        in_checkout = file.startswith(f"{self.tree}/") and "/site-packages/" not in file
        return in_checkout or self.source_of(file) in self.files

    def relative(self, text: str) -> str:
        """Make the paths in this text relative to the checkout."""
        return text.replace(f"{self.tree}/", "").replace(f"{self.folder}/", "")
