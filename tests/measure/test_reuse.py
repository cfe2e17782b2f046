"""Head reuses the merge base's build only where building again would give the same."""

import pytest

from tests.projects import extension, package, prepared, publish, pyproject, use_index, value
from tests.repos import SETTINGS, library
from tests.stand_in import compare_natively

COPY, EDITABLE = "uv pip install .", "uv pip install -e ."
EDIT = {"src/shapes/core.py": "VALUE = 2\ndef work():\n    return sum(range(200_000))\n"}


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    return use_index(tmp_path, monkeypatch)


@pytest.mark.parametrize("setup", [COPY, EDITABLE])
def test_python_changes_reach_head_without_a_second_build(make_repo, setup):
    before = {
        "src/shapes/fast.c": extension(7),
        "src/shapes/old/__init__.py": "",
        "src/shapes/old/gone.py": "VALUE = 3\n",
        "src/shapes/blank/__init__.py": "",
        "src/shapes/one.py": "# Licence\n",
        "src/shapes/other.py": "# Licence\n",
        "tests/test_shapes.py": "assert True\n",
    }
    repo = make_repo(package(setup) | before)
    after = {
        "src/shapes/old/__init__.py": None,
        "src/shapes/old/gone.py": None,
        "src/shapes/blank/__init__.py": "VALUE = 4\n",
        "src/shapes/blank/more.py": "VALUE = 5\n",
        "src/shapes/new/__init__.py": "VALUE = 6\n",
        "src/shapes/one.py": "VALUE = 9\n",
        "src/beside.py": "VALUE = 8\n",
        "tests/test_more.py": "assert True\n",
        "README.md": "Shapes\n",
        "pyproject.toml": pyproject(setup, more='threshold = "2%"'),
    }
    repo.branch(EDIT | after)
    missing = "ModuleNotFoundError"
    expected = {
        "shapes.core": ("1", "2"),
        "shapes.fast": ("7", "7"),
        "shapes.old": ("AttributeError", missing),
        "shapes.old.gone": ("3", missing),
        "shapes.blank": ("AttributeError", "4"),
        "shapes.blank.more": (missing, "5"),
        "shapes.new": (missing, "6"),
        "shapes.one": ("AttributeError", "9"),
        "beside": (missing, "8"),
    }
    with prepared(repo) as (base, head, set_ups):
        assert set_ups == ["base"]
        assert {name: (value(base, name), value(head, name)) for name in expected} == expected
        assert value(head, "shapes.fast", "m.__file__").startswith(f"{head.folder}/")
        assert not list(head.folder.glob("venv/lib/*/site-packages/tests"))


def test_the_changed_module_is_what_a_reused_build_measures(make_repo):
    repo = make_repo(package(COPY))
    repo.branch({"src/shapes/core.py": "import os\ndef work():\n    os.system('true')\n"})
    report = compare_natively(repo)
    assert report.error is None
    assert [(w.kind, w.base, w.head) for w in report.rows[0].work] == [("child_processes", 0, 1)]


def test_a_replaced_link_to_the_cache_has_byte_code_and_the_repositorys_name(make_repo):
    repo = make_repo(package(f"{COPY} --link-mode symlink"))
    repo.branch(EDIT)
    with prepared(repo) as (base, head, set_ups):
        assert set_ups == ["base"]
        assert [value(side, "shapes.core") for side in (base, head)] == ["1", "2"]
        assert list(head.folder.glob("venv/lib/*/site-packages/shapes/__pycache__/core.*.pyc"))
        installed = value(head, "shapes.core", "m.__file__")
        assert "/site-packages/" in installed
        assert head.source_of(installed) == "src/shapes/core.py"


def test_a_folder_installed_under_another_name(make_repo):
    more = '[tool.backend.folders]\n"src/shapes" = "shapes"\ncode = "other"'
    repo = make_repo(package(COPY, more=more) | {"code/__init__.py": "", "code/a.py": "A = 1\n"})
    repo.branch({"code/__init__.py": "VALUE = 2\n", "code/b.py": "VALUE = 3\n"})
    with prepared(repo) as (_, head, set_ups):
        assert (set_ups, value(head, "other"), value(head, "other.b")) == (["base"], "2", "3")


def test_what_set_up_keeps_in_a_temporary_folder_reaches_head(make_repo):
    build = "cd $(mktemp -d); echo VALUE=7 > dep.py; pwd > $(echo $VIRTUAL_ENV/lib/*/*)/dep.pth"
    repo = make_repo({"pyproject.toml": f'{SETTINGS}setup = "{build}"'})
    repo.branch({"shapes.py": library(1)})
    with prepared(repo) as (_, head, set_ups):
        assert (set_ups, value(head, "dep")) == (["base"], "7")


def test_a_native_change_is_built(make_repo):
    repo = make_repo(package(EDITABLE) | {"src/shapes/fast.c": extension(7)})
    repo.branch({"src/shapes/fast.c": extension(8)})
    with prepared(repo) as (base, head, set_ups):
        assert set_ups == ["base", "head, since src/shapes/fast.c changed"]
        assert (value(base, "shapes.fast"), value(head, "shapes.fast")) == ("7", "8")


WRITE = "open('src/shapes/made.py', 'w').write"
SOURCE = "'src/shapes/' + 'table' + '.p' + 'y'"
RUNS = f"import runpy\n{WRITE}('VALUE = %d' % runpy.run_path({SOURCE})['VALUE'])"
READS = f"import pathlib\n{WRITE}(pathlib.Path({SOURCE}).read_text() + '# made')"
SED = "sed s/^// src/shapes/table.py > src/shapes/made.py; echo >> src/shapes/made.py"
CALLS = f"import subprocess\nsubprocess.run({SED!r}, shell=True)"
AFTER = "from shapes import table as t; open(t.__file__[:-8] + 'made.p' + 'y', 'w')"


@pytest.mark.parametrize(
    ("setup", "files"),
    [
        pytest.param(COPY, {"generate.py": RUNS}, id="run in uv's build"),
        pytest.param("pip install .", {"generate.py": RUNS}, id="run in pip's build"),
        pytest.param(f"{EDITABLE}\nrm -r $TMPDIR", {"generate.py": READS}, id="read"),
        pytest.param(f"uv pip install maker\npython -m maker\n{COPY}", {}, id="read by a tool"),
        pytest.param(COPY, {"generate.py": CALLS}, id="handed to a child"),
        pytest.param(f"sh make.sh\n{COPY}", {"make.sh": SED}, id="named in a script"),
        pytest.param(f"make\n{COPY}", {"Makefile": f"all:\n\t{SED}\n"}, id="named in a recipe"),
        pytest.param(
            f"""{COPY}\npython -c "{AFTER}.write('VALUE = %d' % t.VALUE)" """,
            {},
            id="run once installed",
        ),
    ],
)
def test_source_that_the_build_generates_from_is_built(make_repo, index, setup, files):
    publish(index, "maker", "1.0", files={"maker.py": READS})
    repo = make_repo(package(setup) | files | {"src/shapes/table.py": "VALUE = 1\n"})
    repo.branch({"src/shapes/table.py": "VALUE = 2\n"})
    with prepared(repo) as (_, head, set_ups):
        assert set_ups == ["base", "head, since the build uses src/shapes/table.py"]
        assert value(head, "shapes.made") == "2"


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("for f in $VIRTUAL_ENV/lib/*/*/shapes/co*; do echo >> $f; done", "not a plain copy"),
        ("for f in src/shapes/co*; do echo >> $f; done", "`setup` writes to"),
        ("cp src/shapes/co* $TMPDIR && mv $TMPDIR/co* src/old.p'y'", "under another name"),
        ("touch src/shapes/core.cpython-39-darwin.so", "is compiled into"),
    ],
)
def test_a_module_that_the_build_transforms_is_built(make_repo, step, why):
    repo = make_repo(package(f"uv pip install --link-mode copy .\n{step}"))
    repo.branch(EDIT)
    with prepared(repo) as (_, head, set_ups):
        assert why in set_ups[1]
        assert value(head, "shapes.core") == "2"


@pytest.mark.parametrize("file", ["setup.py", "backend.py"])
def test_a_changed_build_script_is_built(make_repo, file):
    repo = make_repo(package(COPY) | {"setup.py": "\n"})
    repo.branch({file: (repo.path / file).read_text() + "# edited\n"})
    with prepared(repo) as (_, _, set_ups):
        assert file in set_ups[1]


def test_a_new_file_for_a_generator_is_built(make_repo):
    generate = (
        f"import glob\n{WRITE}('VALUE = ' + '+'.join(open(f).read() for f in glob.glob('ops/*')))"
    )
    repo = make_repo(package(COPY) | {"generate.py": generate, "ops/a.py": "1"})
    repo.branch({"ops/b.py": "2"})
    with prepared(repo) as (_, head, _):
        assert value(head, "shapes.made") == "3"
