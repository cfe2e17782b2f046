"""The `overlay` setting: a checkout's Python files, with the installed package's built files."""

from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from drcompile.errors import UserError

_NATIVE_SUFFIXES = {
    *(".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inl", ".cu", ".cuh", ".hip", ".metal"),
    *(".m", ".mm", ".s", ".rs", ".go", ".f", ".f90", ".pyx", ".pxd", ".pxi", ".cmake", ".proto"),
    *(".hxx", ".inc", ".ipp", ".tpp", ".asm", ".glsl", ".sycl", ".td", ".fbs"),
}
# The last two are tables from which PyTorch generates C++.
_NATIVE_NAMES = {"CMakeLists.txt", "meson.build", "Cargo.toml", "Cargo.lock"}
_NATIVE_NAMES |= {"native_functions.yaml", "derivatives.yaml"}
# The Python in these writes PyTorch's C++.
_GENERATORS = ("torchgen/", "tools/autograd/")
_NOT_SHIPPED = ("test/", "tests/", "docs/", "examples/")


def is_native(path: str) -> bool:
    """Whether a change to this file takes effect only after native code is compiled again."""
    file = PurePosixPath(path.removesuffix(".in"))  # A template counts as its output.
    if path.startswith(_NOT_SHIPPED):
        return False
    if path.startswith(_GENERATORS) and file.suffix != ".md":
        return True
    return file.suffix.lower() in _NATIVE_SUFFIXES or file.name in _NATIVE_NAMES


def refuse_native_changes(changed: Iterable[str], submodules: Collection[str]) -> None:
    """Raise if the change touches anything that an overlay cannot measure."""
    native = [path for path in changed if is_native(path) or path in submodules]
    if native:
        more = f" and {len(native) - 3} more" if len(native) > 3 else ""
        raise UserError(
            f"This change touches native code or a submodule ({', '.join(native[:3])}{more}). "
            "With `overlay` both sides run the installed binaries, so it would not be measured. "
            "Use `setup` to build each side instead."
        )


def lay_over(installed: Path, package: Path, tree: Path, tracked: Collection[str]) -> None:
    """Link each file of the `installed` package into the checkout's `package`, if it is missing.

    `tracked` has every path of both sides. A file that only the other side has stays absent,
    or deleting a module would silently bring back the installed one.
    """
    folders = {str(parent) for path in tracked for parent in PurePosixPath(path).parents}

    def link(source: Path, target: Path) -> None:
        for child in source.iterdir():
            destination = target / child.name
            relative = destination.relative_to(tree).as_posix()
            if child.name == "__pycache__" or relative in tracked:
                continue
            if child.is_dir() and (relative in folders or destination.is_dir()):
                if destination.is_dir():
                    link(child, destination)
            elif not destination.exists() and not destination.is_symlink():
                destination.symlink_to(child)

    link(installed, package)
    # Wheels keep the libraries that they bundle beside the package, and find them from there.
    for libraries in installed.parent.glob(f"{installed.name}*.libs"):
        if not (beside := package.parent / libraries.name).exists():
            beside.symlink_to(libraries)
