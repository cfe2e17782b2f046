"""One side of a comparison, ready to run."""

from dataclasses import dataclass
from pathlib import Path

from drcompile.measure.environment.interpreter import Interpreter
from drcompile.measure.sandbox.private_folders import Sandboxes


@dataclass(frozen=True, eq=False)
class Side:
    name: str
    """Either "base" or "head": of one length, since the length of a path moves the count."""
    folder: Path
    """Holds all that is this side's own: checkout, environment and sandboxes."""
    files: dict[str, str]
    """Its tracked paths, as `git.list_files` gives them."""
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
    provides: frozenset[str] = frozenset()
    """The top-level names that `setup` installed from the checkout."""
    compiled: bool = False
    """Its own run of `setup` left native code in the checkout, which anything may load."""

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    def source_of(self, file: str) -> str:
        """The file as the repository knows it, even where `setup` installed a copy."""
        installed = file.partition("/site-packages/")[2].removesuffix(".py")
        module = installed.removesuffix("/__init__").replace("/", ".")
        if module.partition(".")[0] in self.provides and module in self.modules:
            return self.modules[module]
        return self.relative(file)

    def relative(self, text: str) -> str:
        """The text with paths into the checkout as the repository knows them."""
        return text.replace(f"{self.tree}/", "").replace(f"{self.folder}/", "")
