"""Head reuses the merge base's build only where building again would give the same."""

import json

import pytest

from tests.support.projects import extension, package, prepared, pyproject, use_index, value
from tests.support.repos import SETTINGS, library
from tests.support.stand_in_counter import compare_natively

COPY, EDITABLE = "uv pip install .", "uv pip install -e ."
EDIT = {"src/shapes/core.py": "VALUE = 2\ndef work():\n    return sum(range(200_000))\n"}


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    return use_index(tmp_path, monkeypatch)


@pytest.mark.parametrize("setup", [EDITABLE, "pip install -e ."])
def test_edits_that_the_build_never_opens_reach_head_without_a_second_build(make_repo, setup):
    before = {"src/shapes/fast.c": extension(7), "src/shapes/size.md": "1", "README.md": "Old"}
    repo = make_repo(package(setup) | before)
    settings = pyproject(setup, more='threshold = "2%"')
    after = {"src/shapes/size.md": "2", "README.md": "New", "pyproject.toml": settings}
    repo.branch(EDIT | after)
    size = "open(m.__path__[0] + '/size.md').read()"
    with prepared(repo) as (base, head, setups):
        assert setups == ["base"]
        for side, expected in ((base, "1"), (head, "2")):
            assert value(side, "shapes.core") == value(side, "shapes", size) == expected
            assert value(side, "shapes.fast", "m.__file__").startswith(f"{side.folder}/")


@pytest.mark.parametrize("setup", [COPY, EDITABLE])
def test_a_new_version_alone_needs_no_second_build(make_repo, setup):
    repo = make_repo(package(setup))
    repo.branch({"pyproject.toml": pyproject(setup, version='version = "1.1"')})
    with prepared(repo) as (_, _, setups):
        assert setups == ["base"]


def test_reuse_can_be_turned_off(make_repo):
    repo = make_repo(package(EDITABLE, more="reuse-build = false"))
    repo.branch(EDIT)
    with prepared(repo) as (_, head, setups):
        assert setups == ["base", "head, since `reuse-build` is off"]
        assert value(head, "shapes.core") == "2"


def test_the_changed_module_is_what_a_reused_build_measures(make_repo):
    repo = make_repo(package(EDITABLE))
    repo.branch({"src/shapes/core.py": "import os\ndef work():\n    os.system('true')\n"})
    report = compare_natively(repo)
    assert report.error is None
    assert [(w.kind, w.base, w.head) for w in report.rows[0].work] == [("child_processes", 0, 1)]


def test_an_installed_copy_is_built_again_and_has_the_repositorys_name(make_repo):
    repo = make_repo(package(COPY))
    repo.branch(EDIT)
    with prepared(repo) as (base, head, setups):
        assert setups == ["base", "head, since the build uses src/shapes/core.py"]
        assert [value(side, "shapes.core") for side in (base, head)] == ["1", "2"]
        installed = value(head, "shapes.core", "m.__file__")
        assert "/site-packages/" in installed
        assert head.source_of(installed) == "src/shapes/core.py"


def test_what_setup_keeps_in_a_temporary_folder_reaches_head(make_repo):
    build = "cd $(mktemp -d); echo VALUE=7 > dep.py; pwd > $(echo $VIRTUAL_ENV/lib/*/*)/dep.pth"
    repo = make_repo({"pyproject.toml": f'{SETTINGS}setup = "{build}"'})
    repo.branch({"shapes.py": library(1)})
    with prepared(repo) as (_, head, setups):
        assert (setups, value(head, "dep")) == (["base"], "7")


def test_a_native_change_is_built(make_repo):
    repo = make_repo(package(EDITABLE) | {"src/shapes/fast.c": extension(7)})
    repo.branch({"src/shapes/fast.c": extension(8)})
    with prepared(repo) as (base, head, setups):
        assert setups == ["base", "head, since src/shapes/fast.c changed"]
        assert (value(base, "shapes.fast"), value(head, "shapes.fast")) == ("7", "8")


MADE = "src/made.py"
TABLE = "VALUE = 1\n"


@pytest.mark.parametrize(
    ("step", "change"),
    [
        pytest.param(f"python -c \"print(open('ops/a.py').read())\" > {MADE}", {}, id="Python"),
        pytest.param(f"find ops -type f | xargs cat > {MADE}", {}, id="a pattern, not in Python"),
        pytest.param(f"cp ops/* {MADE}; echo >> {MADE}", {}, id="an edited copy"),
        pytest.param(f"ln ops/* {MADE}", {}, id="a hard link"),
        pytest.param(f"mv ops/* {MADE}", {}, id="a move"),
        pytest.param(f"mv ops src/ops; ln -s ops/a.py {MADE}", {}, id="a moved folder"),
        pytest.param(f"git show HEAD:ops/a.py > {MADE}", {}, id="through git"),
        pytest.param(
            f"echo VALUE = $(ls ops | wc -l) > {MADE}",
            {"ops/a.py": TABLE, "ops/b.py": ""},
            id="only names",
        ),
        pytest.param(
            f"echo VALUE = $(stat -c %s src/keep) + 1 > {MADE}",
            {"ops/a.py": TABLE, "src/keep": "x"},
            id="only a size",
        ),
    ],
)
def test_what_the_build_makes_from_a_changed_file_is_never_stale(make_repo, step, change):
    repo = make_repo({"pyproject.toml": f"{SETTINGS}setup = {json.dumps(step)}", "src/keep": ""})
    repo.commit({"ops/a.py": TABLE})
    repo.branch(change or {"ops/a.py": "VALUE = 2\n"})
    with prepared(repo) as (base, head, _):
        assert (value(base, "made"), value(head, "made")) == ("1", "2")


def test_a_changed_build_script_is_built(make_repo):
    repo = make_repo(package(EDITABLE))
    repo.branch({"backend.py": (repo.path / "backend.py").read_text() + "# edited\n"})
    with prepared(repo) as (_, _, setups):
        assert setups[1] == "head, since the build uses backend.py"
