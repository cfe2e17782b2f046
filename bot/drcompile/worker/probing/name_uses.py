"""Finding where code mentions certain names, and so could notice that one was added or removed."""

from __future__ import annotations

import dis
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from types import CodeType

_GLOBAL_LOOKUPS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}


def name_uses(codes: Collection[CodeType], names: set[str]) -> list[tuple[str, str | None]]:
    """List each name that is used, with the file in whose globals it is looked up.

    The file is None for an attribute or a string, which could refer to any file.
    """
    if not names:
        return []
    star_importers = {code.co_filename for code in codes if ("*",) in code.co_consts}
    uses = set()
    for code in codes:
        if names.isdisjoint(code.co_names) and names.isdisjoint(_strings(code.co_consts)):
            continue
        own_globals = code.co_filename not in star_importers and os.path.isabs(code.co_filename)
        for name, is_global in _mentions(code):
            if name in names:
                file = os.path.realpath(code.co_filename) if is_global and own_globals else None
                uses.add((name, file))
    return list(uses)


def _mentions(code: CodeType) -> Iterator[tuple[str, bool]]:
    """Yield each name that the code looks up or has as a string, and whether it is a global."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    from_standard_library = False
    for index, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            absolute = steps[index - 2].argval == 0
            from_standard_library = (
                absolute and step.argval.split(".")[0] in sys.stdlib_module_names
            )
        elif step.opname == "STORE_NAME" or (
            step.opname == "IMPORT_FROM" and from_standard_library
        ):
            continue
        elif step.opcode in dis.hasname:
            yield step.argval, step.opname in _GLOBAL_LOOKUPS
        elif step.opcode in dis.hasconst:
            # These two take a constant that only names what is being defined or imported.
            following = {later.opname for later in steps[index + 1 : index + 2]}
            if following.isdisjoint({"MAKE_FUNCTION", "IMPORT_NAME"}):
                yield from ((text, False) for text in _strings([step.argval]))


def _strings(constants: Iterable[object]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, (tuple, frozenset)):
            yield from _strings(constant)
