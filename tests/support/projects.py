"""Installable projects that need no package index, and a way to look into their prepared sides."""

import contextlib
import json
import os
import subprocess
import venv
import zipfile
from pathlib import Path

import uv

from drcompile.config_file import parse_settings
from drcompile.measure.environment.workspace import workspace
from drcompile.measure.prepare import prepare_sides
from drcompile.measure.progress import Progress

# A build back end. It installs src/ or, by `folders`, any folder under any name.
BACKEND = """
    import os, pathlib, runpy, subprocess, sysconfig, tomllib, zipfile

    def build(folder, editable):
        document = tomllib.loads(pathlib.Path("pyproject.toml").read_text())
        project, own = document["project"], document["tool"].get("backend", {})
        if os.path.exists("generate.py"):
            runpy.run_path("generate.py")
        for source in pathlib.Path("src").rglob("*.c"):
            include = "-I" + sysconfig.get_path("include")
            subprocess.run(["cc", "-shared", "-fPIC", include, source, "-o",
                            source.with_suffix(".so")], check=True)
        version = project.get("version") or "0+g" + subprocess.getoutput("git rev-parse HEAD")
        stem = f"{project['name']}-{version}"
        with zipfile.ZipFile(f"{folder}/{stem}-py3-none-any.whl", "w") as wheel:
            if editable:
                wheel.writestr("project.pth", os.path.abspath("src"))
            for source, name in () if editable else own.get("folders", {"src": ""}).items():
                for file in pathlib.Path(source).rglob("*"):
                    if file.suffix in (".py", ".so"):
                        wheel.write(file, pathlib.Path(name, file.relative_to(source)))
            needs = "".join(f"Requires-Dist: {need}\\n" for need in project["dependencies"])
            head = f"Metadata-Version: 2.1\\nName: {project['name']}\\nVersion: {version}\\n"
            wheel.writestr(f"{stem}.dist-info/METADATA", head + needs)
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
            record = f"{stem}.dist-info/RECORD"
            wheel.writestr(record, "".join(f"{n},,\\n" for n in [*wheel.namelist(), record]))
        return f"{stem}-py3-none-any.whl"

    def build_wheel(folder, *_, **__):
        return build(folder, False)

    def build_editable(folder, *_, **__):
        return build(folder, True)
"""


def extension(value):
    """The C source of a module `fast`, whose VALUE is this number."""
    return f"""
        #include <Python.h>
        static struct PyModuleDef module = {{PyModuleDef_HEAD_INIT, "fast"}};
        PyMODINIT_FUNC PyInit_fast(void) {{
            PyObject *made = PyModule_Create(&module);
            PyModule_AddIntConstant(made, "VALUE", {value});
            return made;
        }}
    """


def pyproject(setup, needs=(), more="", version='version = "1.0"'):
    return "\n".join(
        [
            '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]',
            f'[project]\nname = "shapes"\n{version}\ndependencies = {json.dumps(list(needs))}',
            'requires-python = ">=3.11"',
            f'[tool.drcompile]\nsuite = ["benchmarks/*.py"]\nsetup = {json.dumps(setup)}\n{more}\n',
        ]
    )


def package(setup, *args, **kwargs):
    """The files of an installable project, for `make_repo`."""
    return {
        "pyproject.toml": pyproject(setup, *args, **kwargs),
        "backend.py": BACKEND,
        "shapes.py": None,
        "src/shapes/__init__.py": "from shapes.core import work\n",
        "src/shapes/core.py": "VALUE = 1\ndef work():\n    return sum(range(100_000))\n",
    }


def publish(folder, name, version, needs=(), files=None):
    """Put a wheel into a folder that serves as the package index."""
    Path(folder).mkdir(exist_ok=True)
    info = f"{name}-{version}.dist-info"
    files = {
        **(files or {f"{name}.py": f"VERSION = {version!r}\n"}),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {need}\n" for need in needs),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{n},,\n" for n in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"{folder}/{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)


def use_index(folder, monkeypatch):
    """Make a new folder of wheels all that pip and uv can see."""
    index = folder / "index"
    index.mkdir()
    (folder / "uv.toml").write_text(f'no-index = true\nfind-links = ["{index}"]\n')
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    variables = {
        "PATH": f"{Path(uv.find_uv_bin()).parent}{os.pathsep}{os.environ['PATH']}",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": index,
        "PIP_NO_CACHE_DIR": "1",
        "UV_CONFIG_FILE": folder / "uv.toml",
        "UV_CACHE_DIR": folder / "uv-cache",
        "UV_OFFLINE": "1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    return index


class Stages(Progress):
    """Records the text of each stage."""

    def __init__(self):
        self.texts = []

    def stage(self, text, samples=0):
        self.texts.append(text)

    @property
    def setups(self):
        return [text.removeprefix("Setting up ") for text in self.texts if "Setting up" in text]


@contextlib.contextmanager
def prepared(repo, base="main", pythons=None):
    """The two sides as `compare` prepares them, and the runs of `setup` that it took."""
    settings = parse_settings((repo.path / "pyproject.toml").read_bytes())
    stages = Stages()
    with workspace(repo.path, base, None) as space:
        yield *prepare_sides(space, settings, pythons or {}, stages), stages.setups


def value(side, module, expression="m.VALUE"):
    """Evaluate an expression on a side, with the module as `m`. Return its text or its error."""
    code = f"""
import importlib, os, sys
sys.path[:] = [*{side.path_prepend}, *sys.path[1:], *{side.path_append}]
try:
    m = importlib.import_module({module!r})
    print({expression})
except Exception as error:
    print(type(error).__name__)
"""
    command = [side.python.executable, "-c", code]
    return subprocess.check_output(command, env=side.variables, text=True).strip()


def environment(folder, files):
    """A virtual environment with these files among its packages. It has no installer."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for name, content in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(content)
    return folder
