"""`overlay`: the checkout's Python files over an installed package's built ones."""

import pytest

from drcompile.errors import UserError
from drcompile.measure.environment.overlay import is_native
from tests.support.projects import environment, prepared, publish, use_index, value
from tests.support.repos import SETTINGS

OVERLAY = SETTINGS + 'overlay = ["engine"]\n'
SOURCE = {"engine/__init__.py": "VALUE = 1\n", "engine/old.py": "VALUE = 1\n"}
INSTALLED = {
    "engine/__init__.py": "VALUE = 0\n",
    "engine/old.py": "VALUE = 0\n",
    "engine/built.py": "VALUE = 7\n",
}


@pytest.fixture
def repo(make_repo, tmp_path):
    python = environment(tmp_path / "installed", INSTALLED)
    return make_repo(SOURCE | {"pyproject.toml": f'{OVERLAY}python = "{python}"\n'})


def test_source_comes_from_each_side_and_the_rest_from_the_package(repo):
    repo.branch({"engine/__init__.py": "VALUE = 2\n", "engine/old.py": None})
    with prepared(repo) as (base, head, _):
        seen = [[value(s, f"engine{m}") for m in ("", ".built", ".old")] for s in (base, head)]
    assert seen == [["1", "7", "1"], ["2", "7", "ModuleNotFoundError"]]


def test_a_native_change_is_refused_with_the_reason(repo):
    repo.branch({"engine/csrc/kernel.cpp": "int x;\n"})
    result = repo.compare()
    assert (result.status, result.report["outcome"]) == (2, "error")
    for words in ("engine/csrc/kernel.cpp", "installed binaries", "`setup`"):
        assert words in result.report["error"]


@pytest.mark.parametrize(
    ("path", "native"),
    [
        ("aten/src/ATen/native/native_functions.yaml", True),
        ("torchgen/gen.py", True),
        ("aten/src/ATen/Config.h.in", True),
        ("torch/_dynamo/guards.py", False),
        ("test/cpp/api/any.cpp", False),
    ],
)
def test_what_counts_as_native(path, native):
    assert is_native(path) == native


def test_a_package_that_is_not_installed_is_named(make_repo):
    repo = make_repo(SOURCE | {"pyproject.toml": SETTINGS + 'overlay = ["engine", "no.such"]'})
    with pytest.raises(UserError, match=r"names engine.*not installed"), prepared(repo):
        pass


def test_the_package_that_setup_installs_is_installed_once(make_repo, tmp_path, monkeypatch):
    publish(use_index(tmp_path, monkeypatch), "engine", "1.0", files=INSTALLED)
    repo = make_repo(SOURCE | {"pyproject.toml": OVERLAY + 'setup = "uv pip install engine"\n'})
    repo.branch({"engine/__init__.py": "VALUE = 2\n"})
    with prepared(repo) as (base, head, setups):
        assert setups == ["base"]
        assert [value(side, "engine") for side in (base, head)] == ["1", "2"]
        assert value(head, "engine.built") == "7"
