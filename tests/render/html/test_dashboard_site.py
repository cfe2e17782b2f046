"""`drcompile history site`, on a real data branch."""

import re

import pytest

from drcompile.cli.commands.history.site import site
from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.history.store import Store
from drcompile.models.history import RecordedOverride, RecordedResult
from drcompile.render.html.dashboard import overview
from drcompile.render.html.dashboard.links import plot_path, web_address
from drcompile.render.html.dashboard.site import dashboard
from drcompile.trend.chain import trend
from tests.support.history.dashboard_story import URL, record, sha, step, story
from tests.support.repos import SETTINGS


@pytest.fixture
def repo(make_repo, monkeypatch):
    made = make_repo()
    Store(made.path).append_all([*story()])
    monkeypatch.chdir(made.path)
    return made


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text("utf-8") for path in files}


def test_the_site_takes_the_projects_budgets_and_links_but_not_its_token(repo, tmp_path):
    repo.git("remote", "add", "origin", "git@github.com:fork/r.git")
    repo.git("remote", "add", "upstream", "https://someone:secret@github.com/o/r.git")
    repo.write({"pyproject.toml": SETTINGS + 'creep-budget = "20%"\n'})
    done = repo.run("history", "site", tmp_path / "new folder/site")
    assert (done.status, done.err) == (0, "")
    assert "index.html, from 28 records" in done.out
    files = contents(tmp_path / "new folder/site")
    assert "<h1>⚠️ 1 Broken</h1>" in files["index.html"]
    assert 'href="https://github.com/o/r/pull/112"' in files["plots/creeps.html"]
    assert not [name for name, text in files.items() if "secret" in text]


def test_with_no_web_address_there_are_no_links_until_one_is_given(repo, tmp_path, capsys):
    site(folder := tmp_path / "site")
    assert "--repo-url" in capsys.readouterr().err
    assert "/pull/" not in contents(folder)["overrides.html"]
    with pytest.raises(UserError, match="--repo-url takes"):
        site(folder, repo_url="github")
    site(folder, repo_url="https://github.com/o/r/")
    assert "https://github.com/o/r/pull/112" in contents(folder)["overrides.html"]


def test_a_second_run_replaces_and_removes_only_its_own_files(repo, tmp_path):
    site(folder := tmp_path / "site")
    first = contents(folder)
    theirs = {"CNAME": "x", "assets/logo.svg": "x", "plots/copy.html": first["plots/gone.html"]}
    for name, text in theirs.items():
        (folder / name).write_text(text, "utf-8")
    repo.git("branch", "-D", "drcompile-history")
    Store(repo.path).append(record(1, {"creeps": step(0)}))
    site(folder)
    second = contents(folder)
    assert theirs.items() <= second.items()
    assert {name for name in second if "plots/" in name} == {"plots/copy.html", "plots/creeps.html"}
    versions = [re.search(r"records.js\?\w+", f["plots/creeps.html"])[0] for f in (first, second)]
    assert versions[0] != versions[1]


def test_a_users_file_is_never_overwritten(repo, tmp_path):
    (folder := tmp_path / "site").mkdir()
    (folder / "index.html").write_text("Our home page")
    with pytest.raises(UserError, match=r"already has index\.html, which this command did not"):
        site(folder)
    with pytest.raises(UserError, match=r"index\.html is not a folder"):
        site(folder / "index.html/below")
    assert contents(folder) == {"index.html": "Our home page"}


def test_an_empty_history_says_what_to_do_and_leaves_the_last_site(repo, tmp_path):
    site(folder := tmp_path / "site")
    before = contents(folder)
    repo.git("branch", "-D", "drcompile-history")
    with pytest.raises(UserError, match=r"drcompile history record.*--remote origin"):
        site(folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("steps", "headline"),
    [
        ({"a": step(1)}, "✅ No Creep Over Budget"),
        ({"a": step(9, True)}, "⚠️ 1 Unconfirmed"),
        (
            {"a": RecordedResult("flaky"), "b": step(0, quarantined=True)},
            "⚠️ 1 Flaky, 1 Quarantined",
        ),
        ({"a": RecordedResult("skipped")}, "⚠️ Nothing Measured"),
    ],
)
def test_the_headline(steps, headline):
    assert (
        overview.headline(overview.overview_rows(trend([record(1, steps)]), Settings())) == headline
    )


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("git@github.com:o/r.git", "https://github.com/o/r"),
        ("ssh://git@ssh.github.com:443/o/r.js", "https://github.com/o/r.js"),
        ("https://token@git.example.org:8443/o/r/?key=1", "https://git.example.org:8443/o/r"),
        ("/srv/git/o/r.git", None),
        ("file:///srv/o/r", None),
        ("https://github.com:port/o/r", None),
        ("javascript://github.com/o/r", None),
    ],
)
def test_a_remotes_web_address(remote, address):
    assert web_address(remote) == address


def test_every_name_gets_a_file_of_its_own_that_pages_will_serve():
    names = ["a_b", "A_b", "a/b", "a b", "a-b", "_a", "../index", "", "模型", "x" * 400, "x" * 399]
    paths = {plot_path(name).lower() for name in names}
    assert len(paths) == len(names)
    assert all(re.fullmatch(r"plots/[a-z0-9][\w.-]{,100}", path, re.ASCII) for path in paths)


def test_the_first_commit_with_a_count_is_not_blamed_alone():
    records = [
        record(1, {"a": RecordedResult("failure")}),
        record(2, {"a": step(4, True, base=sha(0))}),
    ]
    page = dashboard(trend(records), Settings(), URL)["plots/a.html"]()
    assert f'{URL}/compare/{sha(0)}...{sha(2)}">2 commits' in page


def test_an_override_is_not_blamed_for_what_broke_among_other_commits():
    given = RecordedOverride(by="lead", reason="A known cost")
    records = [record(3, {"a": RecordedResult("failure")}, after=0, override=given)]
    assert "in one of 3 commits" in dashboard(trend(records), Settings(), URL)["overrides.html"]()
