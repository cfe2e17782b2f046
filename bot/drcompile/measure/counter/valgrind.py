"""Finding Valgrind, and building our tool against it."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from drcompile.errors import UserError
from drcompile.measure.counter.native_build import SOURCES, built_once

TOOL = "drcompile"
# Valgrind's own functions that our sources replace.
_REPLACED = "vgPlain_di_notify_mmap", "sanityCheckIRSB"
# The releases whose decoder blocks.c knows. Others count the same without it, more slowly.
_KNOWN_DECODERS = {f"3.{minor}" for minor in range(16, 28)}


@dataclass(frozen=True)
class Valgrind:
    """An installation of Valgrind, with the files that building a tool needs."""

    launcher: Path
    version: str
    include: Path
    libraries: Path
    core_preload: Path
    variables: dict[str, str]
    """From valgrind.pc."""


def find_valgrind() -> Valgrind:
    """Find the Valgrind that DRCOMPILE_VALGRIND names, or else the first on PATH."""
    named = os.environ.get("DRCOMPILE_VALGRIND")
    program = shutil.which(named or "valgrind")
    if program is None:
        if named:
            raise UserError(
                f"DRCOMPILE_VALGRIND is {named}, which is not a program. Fix or unset it."
            )
        raise UserError("Valgrind is not installed. Install it: `sudo apt-get install valgrind`.")
    launcher = Path(program).resolve()
    prefix = launcher.parent.parent
    # Debian's `valgrind` is a script that changes the allocator of C++ programs.
    if launcher.with_suffix(".bin").exists():
        launcher = launcher.with_suffix(".bin")

    def locate(*patterns: str) -> Path:
        for pattern in patterns:
            for path in sorted(prefix.glob(pattern)):
                return path
        raise UserError(
            f"The Valgrind in {prefix} lacks {Path(patterns[0]).name}, which building the counter "
            "needs. Install the package valgrind (Debian, Ubuntu, conda-forge) or valgrind-devel "
            "and valgrind-tools-devel (Fedora)."
        )

    description = locate("lib*/pkgconfig/valgrind.pc", "lib/*/pkgconfig/valgrind.pc").read_text()
    variables = dict(re.findall(r"^(\w+)[=:] *(.*)$", description, re.MULTILINE))
    platform = variables["platform"]
    archive, preload = f"libcoregrind-{platform}.a", f"vgpreload_core-{platform}.so"
    return Valgrind(
        launcher=launcher,
        version=variables["Version"],
        include=locate("include/valgrind/pub_tool_tooliface.h").parent,
        libraries=locate(f"lib*/valgrind/{archive}", f"lib/*/valgrind/{archive}").parent,
        core_preload=locate(f"lib*/valgrind/{preload}", f"lib/*/valgrind/{preload}"),
        variables=variables,
    )


def build_tool(valgrind: Valgrind, *, shortcuts: bool = True) -> Path:
    """Build the tool and `client.so` on first use, and return their folder.

    Without `shortcuts`, x86-64 gets the portable tool, which is slower and must count the same.
    """
    inputs = f"{valgrind!r} {valgrind.core_preload.stat().st_mtime_ns} {shortcuts}".encode()
    inputs += b"".join(file.read_bytes() for file in (Path(__file__), *sorted(SOURCES.iterdir())))
    return built_once("valgrind", inputs, partial(_compile, valgrind, shortcuts))


def _compile(valgrind: Valgrind, shortcuts: bool, compiler: str, folder: Path) -> None:
    arch, system, platform = (valgrind.variables[key] for key in ("arch", "os", "platform"))
    macros = [
        f"VGA_{arch}",
        f"VGO_{system}",
        f"VGP_{arch}_{system}",
        f"VGPV_{arch}_{system}_vanilla",
    ]
    support = valgrind.libraries / f"libgcc-sup-{platform}.a"
    sources, replaced = ["tool.c", "shortcuts.c"], [*_REPLACED]
    if shortcuts:
        replaced.append("emit_AMD64Instr")
    else:
        macros.append("NO_SHORTCUTS")
    release = ".".join(valgrind.version.split(".")[:2])
    if shortcuts and arch == "amd64" and release in _KNOWN_DECODERS:
        sources.append("blocks.c")
        replaced.append("disInstr_AMD64")
    common = [compiler, "-O2", f"-I{valgrind.include}"]
    tool = [
        *common,
        *(f"-D{macro}=1" for macro in macros),
        *("-fno-stack-protector", "-fno-builtin", "-fno-strict-aliasing", "-fno-pie", "-no-pie"),
        *("-static", "-nodefaultlibs", "-nostartfiles", "-u", "_start", "-Wl,--build-id=none"),
        f"-Wl,-Ttext-segment={valgrind.variables['valt_load_address']}",
        *(f"-Wl,--wrap={function}" for function in replaced),
        *(str(SOURCES / source) for source in sources),
        *("-o", str(folder / f"{TOOL}-{platform}")),
        *(f"-L{valgrind.libraries}", f"-lcoregrind-{platform}", f"-lvex-{platform}", "-lgcc"),
        *([str(support)] if support.exists() else []),
    ]
    client = [*common, "-shared", "-fPIC", str(SOURCES / "client.c"), "-o", f"{folder}/client.so"]
    for command in (tool, client):
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise UserError(
                f"The counter did not build against Valgrind {valgrind.version}:\n"
                f"{done.stderr.strip()[-1500:]}\n"
                "Install gcc and libc6-dev, or name another Valgrind in DRCOMPILE_VALGRIND."
            )
    (folder / valgrind.core_preload.name).symlink_to(valgrind.core_preload)
