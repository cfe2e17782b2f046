"""Each side gets its own tree, whatever the repository's layout and however it was cloned."""

import os

import pytest

from drcompile.cli.commands.compare import request_for
from drcompile.cli.options import open_project
from drcompile.config import Settings
from drcompile.judge.report import judge
from drcompile.measure.compare import Request, measure
from tests.support.projects import environment, prepared, value
from tests.support.repos import SETTINGS, Repo, drcompile, library
from tests.support.stand_in_counter import compare_natively, standing_in

SETUPTOOLS = '[tool.setuptools]\npackage-dir = {"" = "code"}\n'


@pytest.mark.parametrize(("root", "more"), [("", ""), ("src/", ""), ("code/", SETUPTOOLS)])
def test_the_import_path_follows_the_layout(make_repo, root, more):
    module = f"{root}figures/__init__.py"
    repo = make_repo({"pyproject.toml": SETTINGS + more, module: "VALUE = 1\n"})
    repo.branch({module: "VALUE = 2\n"})
    with prepared(repo) as (base, head, _):
        assert (value(base, "figures"), value(head, "figures")) == ("1", "2")


NESTED = "packages/shapes/src/shapes/__init__.py"


def test_an_editable_member_of_a_workspace_is_the_checkouts_code(make_repo):
    install = "echo $PWD/packages/shapes/src > $(echo $VIRTUAL_ENV/lib/*/*)/shapes.pth"
    settings = f'{SETTINGS}setup = "{install}"'
    repo = make_repo({"pyproject.toml": settings, "shapes.py": None, NESTED: library()})
    repo.branch({NESTED: library(10)})
    assert compare_natively(repo).error is None


@pytest.mark.parametrize("editable", [True, False])
def test_a_member_that_is_loaded_from_elsewhere_is_an_error(make_repo, tmp_path, editable):
    link = {"shapes.pth": str(tmp_path / "project/packages/shapes/src")}
    python = environment(tmp_path / "own", link if editable else {"shapes/__init__.py": library()})
    settings = f'{SETTINGS}python = "{python}"'
    repo = make_repo({"pyproject.toml": settings, "shapes.py": None, NESTED: library()})
    repo.branch({NESTED: library(10)})
    assert f"not from the checkout's {NESTED}" in compare_natively(repo).error


@pytest.fixture
def with_submodule(make_repo, monkeypatch):
    for name, text in {"COUNT": "1", "KEY_0": "protocol.file.allow", "VALUE_0": "always"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", text)
    inner, repo = make_repo({"__init__.py": "VALUE = 1\n"}, "inner"), make_repo()
    repo.git("submodule", "add", "-q", "../inner", "vendor")
    repo.commit({})
    inner.commit({"__init__.py": "VALUE = 2\n"})
    repo.git("submodule", "update", "-q", "--remote")
    repo.branch({})
    return repo


def clone(repo, *options):
    made = object.__new__(Repo)
    made.path = repo.path.with_name("clone")
    repo.git("clone", "-q", *options, repo.path.as_uri(), str(made.path))
    return made


def test_each_side_gets_the_submodule_that_it_pins(with_submodule):
    with prepared(with_submodule) as (base, head, _):
        assert (value(base, "vendor"), value(head, "vendor")) == ("1", "2")


def test_a_submodule_that_was_never_fetched_is_fetched_privately(with_submodule):
    repo = clone(with_submodule, "--depth=1", "--no-single-branch")
    with prepared(repo, "origin/main") as (base, head, _):
        assert (value(base, "vendor"), value(head, "vendor")) == ("1", "2")
    assert list((repo.path / "vendor").iterdir()) == []


def test_uncommitted_edits_in_a_submodule_reach_head(with_submodule):
    with_submodule.write({"vendor/__init__.py": "from .new import *", "vendor/new.py": "VALUE = 3"})
    before = with_submodule.git("-C", "vendor", "status", "--porcelain")
    with prepared(with_submodule, "HEAD") as (base, head, _):
        assert (value(base, "vendor"), value(head, "vendor")) == ("2", "3")
    assert with_submodule.git("-C", "vendor", "status", "--porcelain") == before


@pytest.fixture
def shallow(make_repo):
    """Neither of its two commits is the merge base."""
    origin = make_repo()
    fork = origin.git("rev-parse", "HEAD")
    origin.branch({"NOTES.md": "Words."})
    origin.git("checkout", "-q", "main")
    origin.commit({"shapes.py": "def work():\n    raise RuntimeError('Only on main.')\n"})
    return clone(origin, "--depth=1", "--no-single-branch", "--branch=change"), fork


def test_a_shallow_clone_is_deepened_to_the_merge_base(shallow, capsys):
    repo, fork = shallow
    refs = repo.git("for-each-ref")
    request = request_for(open_project(None, repo.path), None, None, [])
    assert request.base == fork
    assert "The clone is shallow" in capsys.readouterr().err
    with prepared(repo, fork) as (base, _, _):
        assert value(base, "shapes", "m.work() > 0") == "True"
    assert repo.git("for-each-ref") == refs


def test_a_shallow_clone_whose_origin_is_gone_says_what_to_fetch(shallow, tmp_path):
    repo, _ = shallow
    repo.git("remote", "set-url", "origin", str(tmp_path / "gone"))
    result = drcompile("compare", cwd=repo.path)
    assert result.status == 2
    assert "git fetch --unshallow" in result.err


def test_a_submodule_change_without_setup_is_reported_as_unmeasured(make_repo):
    pinned = '[project]\ndependencies = ["torch=={}"]\n' + SETTINGS
    repo = make_repo({"pyproject.toml": pinned.format("2.13.0")})
    repo.branch({"pyproject.toml": pinned.format("2.14.1")})
    (note,) = compare_natively(repo).notes
    assert "`pyproject.toml` changes, but no `setup` ran" in note


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_ignore_reaches_head(make_repo, mark):
    repo = make_repo({"size.py": "VALUE = 1\n"})
    repo.git("update-index", mark, "size.py")
    repo.write({"size.py": "VALUE = 22\n"})
    with prepared(repo) as (base, head, _):
        assert (value(base, "size"), value(head, "size")) == ("1", "22")
    assert repo.git("status", "--porcelain") == ""


def test_what_a_sparse_checkout_leaves_out_is_not_deleted_on_head(make_repo):
    repo = make_repo({"far/size.py": "VALUE = 1\n"})
    repo.git("sparse-checkout", "set", "benchmarks")
    with prepared(repo) as (_, head, _):
        assert value(head, "far.size") == "1"


@pytest.mark.parametrize("target", ["{repo}/real/size.py", "../project/real/size.py", "{alias}"])
def test_a_link_into_the_checkout_leads_to_each_sides_own_file(make_repo, tmp_path, target):
    repo = make_repo({"real/size.py": "VALUE = 1\n"})
    (tmp_path / "alias.py").symlink_to(repo.path / "real/size.py")
    (repo.path / "size.py").symlink_to(target.format(repo=repo.path, alias=tmp_path / "alias.py"))
    repo.commit({})
    repo.branch({"real/size.py": "VALUE = 2\n"})
    with prepared(repo) as (base, head, _):
        assert (value(base, "size"), value(head, "size")) == ("1", "2")


def test_the_sides_go_into_the_runners_own_temporary_folder(make_repo, tmp_path, monkeypatch):
    (tmp_path / "runner").mkdir()
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path / "runner"))
    with prepared(make_repo()) as (base, _, _):
        assert base.folder.is_relative_to(tmp_path / "runner")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can hand a folder to another user")
def test_a_container_job_works_in_a_workspace_that_another_user_owns(make_repo, monkeypatch):
    repo = make_repo()
    base, head = repo.git("rev-parse", "HEAD"), repo.branch({"shapes.py": library(40_000)})
    os.chown(repo.path, 1001, 1001)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    request = Request(repo.path, base, head, Settings(suite=["benchmarks"]))
    with standing_in():
        assert measure(request).error
        monkeypatch.setenv("GITHUB_WORKSPACE", str(repo.path))
        assert judge([measure(request)], request.settings).outcome == "blocked"
