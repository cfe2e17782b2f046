"""Finding where code mentions certain names, and so could notice that one was added or removed."""

from __future__ import annotations

import dis
import importlib.util
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from types import CodeType, ModuleType

_GLOBAL_LOOKUPS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_DOTTED_NAME = re.compile(r"\w+([.:]\w+)+")
_PROBING_FOLDER = os.path.dirname(os.path.abspath(__file__))


def name_uses(codes: Collection[CodeType], names: set[str]) -> list[tuple[str, str | None]]:
    """List each name that is used, with the file in whose globals it is looked up.

    The file is None for an attribute or a string, which could refer to any file.
    """
    if not names:
        return []
    # The probe's own code records itself, but no counted run has it.
    codes = [code for code in codes if not code.co_filename.startswith(_PROBING_FOLDER)]
    star_importers = {code.co_filename for code in codes if ("*",) in code.co_consts}
    modules = (vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType)
    packages = {module.get("__file__"): module.get("__package__") for module in modules}
    # `isinstance` looks for the methods that a protocol defines.
    protocols = {code.co_filename for code in codes if "runtime_checkable" in code.co_names}
    uses: set[tuple[str, str | None]] = set()
    for code in codes:
        if code.co_filename in protocols and "__qualname__" in code.co_names:
            uses.update((name, None) for name in names.intersection(code.co_names))
        if names.isdisjoint(code.co_names) and names.isdisjoint(_strings(code.co_consts)):
            continue
        for name, file in _mentions(code, packages.get(code.co_filename)):
            if name in names:
                known = file and os.path.isabs(file) and file not in star_importers
                uses.add((name, os.path.realpath(file) if file and known else None))
    return list(uses)


def _mentions(code: CodeType, package: str | None) -> Iterator[tuple[str, str | None]]:
    """Yield each name that the code looks up or has as a string, and the file that it is in."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    imported_from: list[str | None] = []
    for index, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            imported_from = _files_of("." * steps[index - 2].argval + step.argval, package)
        elif step.opname == "IMPORT_FROM":
            yield from ((step.argval, file) for file in imported_from)
        elif step.opcode in dis.hasname and step.opname != "STORE_NAME":
            yield step.argval, code.co_filename if step.opname in _GLOBAL_LOOKUPS else None
        elif step.opcode in dis.hasconst and not _only_declares(steps[index + 1 : index + 3]):
            yield from ((text, None) for text in _strings([step.argval]))


def _files_of(name: str, package: str | None) -> list[str | None]:
    """The file from which `from name import` takes names. Empty if the statement never ran."""
    if name.startswith(".") and not package:
        return [None]
    try:
        module = sys.modules[importlib.util.resolve_name(name, package)]
    except (ImportError, KeyError):
        return []
    if type(module) is not ModuleType or "__getattr__" in vars(module):
        return [None]
    return [file] if (file := vars(module).get("__file__")) else []


def _only_declares(following: Sequence[dis.Instruction]) -> bool:
    """Whether the constant before these steps only names what is defined, imported or exported."""
    if any(step.opname == "STORE_NAME" and step.argval == "__all__" for step in following):
        return True
    return bool(following) and following[0].opname in ("MAKE_FUNCTION", "IMPORT_NAME")


def _strings(constants: Iterable[object]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield from (
                re.split("[.:]", constant) if _DOTTED_NAME.fullmatch(constant) else [constant]
            )
        elif isinstance(constant, (tuple, frozenset)):
            yield from _strings(constant)
