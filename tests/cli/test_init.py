import pytest
import yaml

from drcompile.cli.commands.init import init
from drcompile.config_file import parse_settings
from drcompile.errors import UserError

ACTION = "acme/drcompile@v1"
BARE = {"pyproject.toml": None, "benchmarks/plain.py": None}
PACKAGE = '[project]\nname = "my-models"\nversion = "1"'
TORCH = "pip install torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu"
CPU = "--extra-index-url https://download.pytorch.org/whl/cpu"
WORKFLOW, EXAMPLE = ".github/workflows/drcompile.yml", "benchmarks/compile_example.py"


@pytest.fixture
def project(make_repo, monkeypatch):
    def make(files=None):
        repo = make_repo(BARE | (files or {}))
        monkeypatch.chdir(repo.path)
        return repo

    return make


def settings_of(repo):
    return parse_settings((repo.path / "pyproject.toml").read_bytes())


def contents(repo):
    files = (file for file in repo.path.rglob("*") if file.is_file() and ".git" not in file.parts)
    return {file: file.read_bytes() for file in files}


def test_compare_works_right_after_init(project):
    repo = project()
    started = repo.run("init", "--action", ACTION)
    assert started.status == 0
    assert "`drcompile compare`" in started.out
    assert settings_of(repo).mode == "report"
    tried = repo.compare()
    assert (tried.status, tried.verdicts) == (0, {"example_call": "unchanged"})


def test_the_projects_own_workflows_refresh_the_comment_and_update_adds_new_ones(project):
    workflows = {
        "a.yml": "name: CI  # Ours.\non:\n  pull_request:\njobs: {}",
        "b.yaml": "\ufeff'on': [push]\r\nname: 'C++ isn''t 🐍'\r\n",
        "c.yml": "on: pull_request\njobs:\n  a:\n    name: Job",
        "d.yml": "name: Nightly\non:\n  schedule: []\njobs:\n  push: {}",
    }
    repo = project({f".github/workflows/{name}": text for name, text in workflows.items()})

    def heard():
        return yaml.safe_load((repo.path / WORKFLOW).read_text())[True]["workflow_run"]["workflows"]

    init(ACTION)
    assert settings_of(repo).other_checks
    assert heard()[2:] == ["CI", "C\\+\\+ isn't 🐍", ".github/workflows/c.yml"]
    repo.write({".github/workflows/e.yml": "name: Lint\non: [pull_request]"})
    init(update=True)
    assert (len(heard()), heard()[-1]) == (6, "Lint")


def test_without_an_action_it_tries_the_tests_that_the_project_has(project, monkeypatch, capsys):
    counted = "import shapes\ndef test_area(\n    benchmark,\n):\n    benchmark(shapes.work)\n"
    repo = project(
        {
            "pyproject.toml": PACKAGE + '\noptional-dependencies.test = ["pytest"]',
            "tests/perf/test_a.py": counted,
            "tests/perf/test_b.py": counted,
            "tests/test_broken.py": "import absent\n" + counted,
            "tests/test_plain.py": "def test_plain():\n    pass\n",
            "tests/test_text.py": "def test_text():\n    assert 'torch.compile'\n",
        }
    )
    init()
    out = capsys.readouterr().out
    assert "found  1 benchmark in tests/perf/test_a.py" in out
    assert "left   tests/test_text.py out. It counts nothing." in out
    assert "tests/test_broken.py out. ModuleNotFoundError: No module named 'absent'" in out
    assert (settings_of(repo).suite, settings_of(repo).setup) == (("pytest:tests/perf",), None)
    assert repo.git("status", "--porcelain") == "M pyproject.toml"

    init(ACTION)
    assert settings_of(repo).setup == "pip install -e '.[test]' pytest"
    assert len(list((repo.path / ".github/workflows").iterdir())) == 3


def test_setup_is_on_at_once_if_the_tests_do_not_run_here(project, capsys):
    tests = "import torch, absent\ndef test_it():\n    torch.compile(abs)\n"
    repo = project({"pyproject.toml": PACKAGE, "test_compile.py": tests})
    init()
    assert "could not run them here" in capsys.readouterr().out
    assert settings_of(repo).suite == ("pytest:test_compile.py",)
    assert settings_of(repo).setup == f"{TORCH}\npip install -e . pytest {CPU}\n"


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_a_setup_of_several_lines_is_turned_on_for_ci(project, end):
    repo = project({"shapes.py": "import torch"})
    (repo.path / "pyproject.toml").write_bytes(PACKAGE.encode().replace(b"\n", end))
    init()
    assert settings_of(repo).setup is None
    init(ACTION)
    assert settings_of(repo).setup == f"{TORCH}\npip install -e . {CPU}\n"


def test_in_a_subfolder_the_workflows_go_to_the_root_and_name_it(project, monkeypatch):
    repo = project({"pkgs/a/pyproject.toml": PACKAGE, "pkgs/a/my_models/__init__.py": ""})
    monkeypatch.chdir(repo.path / "pkgs/a/my_models")
    init(ACTION)
    written = yaml.safe_load((repo.path / WORKFLOW).read_text())
    assert written[True]["push"]["paths"][0] == "pkgs/a/pyproject.toml"
    for job in ("plan", "report"):
        assert written["jobs"][job]["steps"][0]["with"]["directory"] == "pkgs/a"
    assert "import my_models" in (repo.path / "pkgs/a" / EXAMPLE).read_text()
    monkeypatch.chdir(repo.path)
    with pytest.raises(UserError, match=r"settings in pkgs/a/pyproject\.toml already"):
        init(ACTION)


def test_an_update_follows_the_settings_into_a_subfolder(project, monkeypatch):
    repo = project({"pyproject.toml": PACKAGE, "sub/README.md": ""})
    init(ACTION)
    (repo.path / "pyproject.toml").rename(repo.path / "sub/pyproject.toml")
    monkeypatch.chdir(repo.path / "sub")
    init(update=True)
    written = yaml.safe_load((repo.path / WORKFLOW).read_text())
    assert written["jobs"]["plan"]["steps"][0]["with"]["directory"] == "sub"
    assert written[True]["push"]["paths"][0] == "sub/pyproject.toml"


def test_it_writes_three_jobs_that_use_the_action(project):
    repo = project()
    repo.git("branch", "-m", "master")
    init(f"https://github.example/{ACTION}")
    written = yaml.safe_load((repo.path / WORKFLOW).read_text())
    uses = {name: job["steps"][-1]["uses"] for name, job in written["jobs"].items()}
    assert uses == dict.fromkeys(("plan", "measure", "report"), ACTION)
    assert written[True]["push"]["branches"] == ["master"]
    assert (repo.path / ".github/workflows/drcompile-wake.yml").exists()


@pytest.mark.parametrize("each_push", [False, True])
def test_history_is_recorded_daily_and_optionally_on_each_push(project, each_push):
    repo = project({"pyproject.toml": '[tool.drcompile]\nmention = "/perf"'})
    repo.git("branch", "-m", "master")
    init(ACTION, each_push)
    written = yaml.safe_load((repo.path / ".github/workflows/drcompile-trunk.yml").read_text())
    assert "schedule" in written[True]
    assert written[True].get("push") == ({"branches": ["master"]} if each_push else None)
    assert "'/perf'" in written["jobs"]["record"]["if"]


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        ({}, None),
        ({"shapes.py": "import torch"}, TORCH),
        ({"pyproject.toml": "[tool.ruff]"}, None),
        ({"pyproject.toml": PACKAGE}, "pip install -e ."),
        (
            {"pyproject.toml": PACKAGE + '\ndependencies = ["torch>=2"]'},
            f"{TORCH}\npip install -e . {CPU}",
        ),
        ({"pyproject.toml": PACKAGE + '\n# dependencies = ["torch"]'}, "pip install -e ."),
        (
            {"pyproject.toml": '[tool.poetry.dependencies]\ntorch = "^2"'},
            f"{TORCH}\npip install -e . {CPU}",
        ),
        ({"setup.py": ""}, "pip install -e ."),
        (
            {"setup.py": "from torch.utils import cpp_extension"},
            f"{TORCH}\npip install setuptools ninja\npip install --no-build-isolation -e . {CPU}",
        ),
        ({"requirements.txt": "torch==2.13"}, f"{TORCH}\npip install -r requirements.txt {CPU}"),
        ({"uv.lock": ""}, "pip install uv\nuv sync --inexact --no-dev"),
        ({"poetry.lock": ""}, "pip install uv\nuvx poetry install --only main"),
    ],
)
def test_setup_fits_the_project(project, files, setup):
    repo = project(files)
    init(ACTION)
    assert (settings_of(repo).setup or "").strip() == (setup or "")
    assert ("import torch" in (repo.path / EXAMPLE).read_text()) == ("torch" in (setup or ""))


def test_the_benchmarks_run_on_a_python_that_the_project_allows(project):
    repo = project()
    for wanted, pinned, python in [
        (">=3.9", "", "3.12"),
        (">= 3.13", "", "3.13"),
        (">=3.9,<3.12", "", "3.11"),
        ("~=3.10.4", "", "3.10"),
        ("==3.14.*", "", "3.14"),
        ("==3.11.4", "", "3.11"),
        (">=3.9.*, !=3.12.*", "", "3.13"),
        (">=3.9", "3.11.4", "3.11"),
        (">=3.9", "3.9", "3.12"),
    ]:
        (repo.path / "pyproject.toml").write_text(f'{PACKAGE}\nrequires-python = "{wanted}"')
        (repo.path / ".python-version").write_text(pinned)
        (repo.path / WORKFLOW).unlink(missing_ok=True)
        init(ACTION)
        assert f'python-version: "{python}"' in (repo.path / WORKFLOW).read_text()


def test_the_example_imports_the_projects_own_package(project):
    others = {"tests/a.py": "", "tests/b.py": "", "vendored/a.py": "", "vendored/b.py": ""}
    repo = project(
        {"pyproject.toml": PACKAGE, "src/my_models/__init__.py": "import torch"} | others
    )
    init(ACTION)
    assert "\nimport my_models " in (repo.path / EXAMPLE).read_text()


def test_a_fork_of_torch_gets_the_built_in_suite_over_a_nightly(project):
    repo = project({"torch/_dynamo/__init__.py": "", "setup.py": ""})
    init(ACTION)
    settings = settings_of(repo)
    assert (settings.suite[0], settings.overlay) == ("builtin", ("torch",))
    assert "nightly" in settings.setup
    assert "PACKAGE" not in (repo.path / EXAMPLE).read_text()


def test_it_overwrites_nothing(project, capsys):
    repo = project({WORKFLOW: "mine", EXAMPLE: "mine"})
    init(ACTION)
    assert (repo.path / WORKFLOW).read_text() == (repo.path / EXAMPLE).read_text() == "mine"
    before = contents(repo)
    capsys.readouterr()
    init("other/action@v2")
    assert contents(repo) == before
    assert "wrote" not in capsys.readouterr().out


def test_existing_settings_give_the_workflow_its_mention(project):
    repo = project({"pyproject.toml": '[tool.drcompile]\nmention = "/perf"'})
    init(ACTION)
    assert "comment.body, '/perf')" in (repo.path / WORKFLOW).read_text()


def test_it_keeps_a_windows_file_as_it_was(project):
    repo = project()
    before = b"\xef\xbb\xbf[tool.ruff]\r\nline-length = 100"
    (repo.path / "pyproject.toml").write_bytes(before)
    init(ACTION)
    after = (repo.path / "pyproject.toml").read_bytes()
    assert after.startswith(before)
    assert after.count(b"\n") == after.count(b"\r\n")
    assert settings_of(repo).suite == ("benchmarks/compile_*.py",)


@pytest.mark.parametrize(
    ("pyproject", "message"),
    [(b"[project", "not valid TOML"), (b"tool = {}", "by hand"), ("#".encode("utf-16"), "by hand")],
)
def test_nothing_is_written_if_the_settings_cannot_be_appended(project, pyproject, message):
    repo = project()
    (repo.path / "pyproject.toml").write_bytes(pyproject)
    before = contents(repo)
    with pytest.raises(UserError, match=message):
        init(ACTION)
    assert contents(repo) == before


@pytest.mark.parametrize(
    "action", ["acme/drcompile", "drcompile@v1", "a/b@v1\nrun: x", "../a@v1", ""]
)
def test_the_action_needs_a_repository_and_a_ref(project, action):
    project()
    with pytest.raises(UserError, match="such as `--action"):
        init(action)


def test_a_file_in_the_way_is_named(project):
    project({".github": "a file"})
    with pytest.raises(UserError, match=r"Cannot use .*\.github"):
        init(ACTION)


@pytest.mark.parametrize(
    ("tables", "python"),
    [
        ('[tool.other]\npython = "3.10"\n[project]\nrequires-python = ">=3.13"', "3.13"),
        ('[tool.other]\npython = "3.10"\n[tool.poetry.dependencies]\npython = "~3.11"', "3.11"),
        ('[tool.poetry.dependencies]\npython = "^3.13"', "3.13"),
        ('[project]\nrequires-python = ">=3.10"\n[tool.drcompile]\npython = "3.14"', "3.14"),
    ],
)
def test_another_tools_python_is_not_taken_for_the_projects(project, tables, python):
    repo = project()
    (repo.path / "pyproject.toml").write_text(tables)
    init(ACTION)
    assert f'python-version: "{python}"' in (repo.path / WORKFLOW).read_text()
