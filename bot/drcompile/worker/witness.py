"""Notes which Python files a build runs, reads for more than copying, or hands to a tool.

This file stands alone. A copy named sitecustomize.py is loaded by every Python that `setup` starts,
and appends paths to the file `seen` beside it.
"""

from __future__ import annotations

import importlib.machinery
import os
import re
import sys
from types import FrameType
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_STANDARD = (os.path.dirname(os.__file__) + os.sep, "<frozen")
# What these open is copied or imported as it is, not turned into something else.
_CARRIERS = {"shutil", "zipfile", "tarfile", "filecmp", "linecache", "py_compile", "compileall"}
_CARRIERS |= {"importlib", "_frozen_importlib_external", "distutils"}
# The same holds for these, where installed. Any other installed tool may be a generator.
_PACKERS = {"pip", "installer", "wheel", "build", "distlib", "setuptools", "pkg_resources"}
_PACKERS |= {"hatchling", "flit", "flit_core", "poetry", "pdm", "mesonbuild", "mesonpy"}
_PACKERS |= {"skbuild", "scikit_build_core"}
_SOURCE = (".py", ".pyi", ".md", ".rst")
_noted: set[str] = set()


def _installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def _may_generate(frame: FrameType | None) -> bool:
    while frame:
        file = frame.f_code.co_filename
        package = str(frame.f_globals.get("__name__")).split(".")[0]
        if package in _CARRIERS or (package in _PACKERS and _installed(file)):
            return False
        if _installed(file) or not file.startswith(_STANDARD):
            return True
        frame = frame.f_back
    return False


def _note(file: str) -> None:
    file = os.path.abspath(file)
    if file not in _noted:
        _noted.add(file)
        with open(os.path.join(_HERE, "seen"), "ab") as log:
            log.write(os.fsencode(file) + b"\0")


def _note_arguments(command: Any, folder: Any) -> None:
    """A child that is not Python, or that shuts out this file, leaves no trace of its own."""
    for part in command if isinstance(command, (list, tuple)) else [command]:
        for word in re.split(r"""[\s'"<>|;&=]+""", os.fsdecode(part)):
            if word.endswith(_SOURCE):
                _note(os.path.join(os.fsdecode(folder or ""), word))


def _watch(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("exec", "open", "subprocess.Popen", "os.system"):
        return
    try:
        if event == "exec":
            file = arguments[0].co_filename
            if not file.startswith("<") and (_installed(file) or not file.startswith(_STANDARD)):
                _note(file)
        elif event == "open":
            file = os.fsdecode(arguments[0])
            if file.endswith(_SOURCE) and _may_generate(sys._getframe(1)):
                _note(file)
        elif event == "os.system":
            _note_arguments(arguments[0], None)
        else:
            _note_arguments(arguments[1], arguments[2])
    except (TypeError, AttributeError, ValueError, OSError):
        pass  # An error here would fail the build's own call.


def _run_the_hidden_one() -> None:
    others = [path for path in sys.path if os.path.abspath(path) != _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.origin:
        with open(spec.origin, "rb") as file:
            code = compile(file.read(), spec.origin, "exec")
        exec(code, {"__name__": "sitecustomize", "__file__": spec.origin})


if __name__ in ("sitecustomize", "witness") and hasattr(sys, "addaudithook"):
    if vars(sys).setdefault("_drcompile_witness", _watch) is _watch:
        sys.addaudithook(_watch)
    if __name__ == "sitecustomize":
        _run_the_hidden_one()
