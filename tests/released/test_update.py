"""`drcompile init --update`, on the workflows that the release wrote."""

import shutil

import pytest

from drcompile.cli.commands.init import init
from drcompile.errors import UserError
from drcompile.scaffold.detect import detect_project
from drcompile.scaffold.update import Template
from tests.released.stored import FOLDER

ACTION, PINNED = "acme/drcompile@v1", "other/drcompile@" + "1234567890" * 4
MAIN, TRUNK, DAILY = "drcompile.yml", "drcompile-trunk.yml", "drcompile-daily.yml"
PLAN_RIGHTS = b"      actions: read\n      contents: read #"


@pytest.fixture
def repo(make_repo, monkeypatch):
    repo = make_repo({"models/__init__.py": "import torch"})
    monkeypatch.chdir(repo.path)
    shutil.copytree(FOLDER / "workflows", repo.path / ".github/workflows")
    return repo


@pytest.fixture
def folder(repo):
    return repo.path / ".github/workflows"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != DAILY}


def fresh(repo, name, action=ACTION, each_push=False, version=None):
    template = Template(name, "@bot", detect_project(repo.path), each_push)
    return template.render(action, version).encode()


def edit(file, old, new):
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new))


@pytest.mark.parametrize("each_push", [False, True])
def test_untouched_workflows_become_what_init_writes_today(repo, folder, each_push, capsys):
    released = FOLDER / ("workflows-each-push" if each_push else "workflows")
    shutil.copytree(released, folder, dirs_exist_ok=True)
    for name in (MAIN, TRUNK):
        assert fresh(repo, name, each_push=each_push, version=1) == (released / name).read_bytes()
    for verb in ("wrote ", "kept  "):
        init(update=True)
        assert f"{verb} .github/workflows/{MAIN}" in capsys.readouterr().out
        found = contents(folder)
        assert found == {name: fresh(repo, name, each_push=each_push) for name in found}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"contents: read # `merge` needs write, here and in the report job.", b"contents: write"),
        (b"    permissions:\n", b"    permissions:\n      id-token: write\n"),
        (b"runs-on: ubuntu-latest", b"runs-on: [self-hosted, caf\xe9]"),
        (b"name: Dr. Compile\n", b"# Our licence.\nname: Compile time\n"),
        (b"      - id: plan\n", b"      - run: echo $(date) '\\1'\n      - id: plan\n"),
        (b"\n", b"\r\n"),
    ],
)
def test_edits_are_kept_even_beside_a_line_that_changes(repo, folder, old, new):
    edit(folder / MAIN, old, new)
    init(update=True)
    assert (folder / MAIN).read_bytes() == fresh(repo, MAIN).replace(old, new)


@pytest.mark.parametrize("end", [b"  \n", b"\r\n"])
def test_an_odd_line_end_is_no_conflict_and_stays_on_the_other_lines(repo, folder, end):
    edit(folder / MAIN, b"actions: read\n", b"actions: read" + end)
    init(update=True)
    expected = fresh(repo, MAIN).replace(b"actions: read\n", b"actions: read" + end)
    assert (folder / MAIN).read_bytes() == expected


def test_a_byte_order_mark_a_link_and_a_missing_last_newline_are_kept(repo, folder):
    real = repo.path / "gate.yml"
    real.write_bytes(b"\xef\xbb\xbf" + (folder / MAIN).read_bytes().rstrip())
    (folder / MAIN).unlink()
    (folder / MAIN).symlink_to(real)
    init(update=True)
    assert real.read_bytes() == b"\xef\xbb\xbf" + fresh(repo, MAIN).rstrip()


def test_a_conflict_leaves_that_file_alone_and_shows_what_to_change(repo, folder):
    edit(folder / MAIN, PLAN_RIGHTS, PLAN_RIGHTS.replace(b"read\n", b"read # Audited.\n"))
    before = contents(folder)
    done = repo.run("init", "--update")
    assert done.status == 2
    assert "\n+      actions: write" in done.out
    assert f"Could not update {MAIN} without losing your edits" in done.err
    assert contents(folder) == before | {name: fresh(repo, name) for name in before if name != MAIN}


def test_a_change_that_the_user_undid_after_an_update_stays_undone(folder):
    init(update=True)
    edit(folder / MAIN, b"actions: write", b"actions: read")
    before = contents(folder)
    init(update=True)
    assert contents(folder) == before


@pytest.mark.parametrize("action", [PINNED, "acme/drcompile@v2"])
def test_the_options_choose_another_action_and_a_record_of_each_push(repo, folder, action):
    init(action, each_push=True, update=True)
    found = contents(folder)
    assert found == {name: fresh(repo, name, action, each_push=True) for name in found}


def test_turning_other_checks_on_adds_their_events_and_rights_around_the_users_edits(repo, folder):
    edit(folder / MAIN, b"contents: read # `merge` needs", b"contents: write # `merge` needs")
    repo.write({"pyproject.toml": "[tool.drcompile]\nother-checks = true"})
    init(update=True)
    text = (folder / MAIN).read_text()
    assert (text.count("checks: read"), text.count("contents: write")) == (2, 1)
    assert "      - Dr. Compile daily\n" in text
    assert "  check_suite:\n" in text


def test_a_deleted_workflow_stays_deleted(folder, capsys):
    (folder / TRUNK).unlink()
    init(update=True)
    assert TRUNK not in contents(folder)
    assert f"absent .github/workflows/{TRUNK}" in capsys.readouterr().out


def test_a_newer_workflow_is_refused_before_anything_is_written(folder):
    edit(folder / TRUNK, b"name:", b"# drcompile template 99.\nname:")
    before = contents(folder)
    with pytest.raises(UserError, match=r"from template 99.*Upgrade it"):
        init(update=True)
    assert contents(folder) == before


def test_without_workflows_or_an_action_the_next_step_is_named(folder):
    shutil.rmtree(folder)
    with pytest.raises(UserError, match=r"nothing to update.*leave out --update"):
        init(update=True)
    with pytest.raises(UserError, match=r"need --action\. Give the repository"):
        init(each_push=True)


def test_the_daily_workflow_still_starts_the_refresh(folder):
    init(update=True)
    assert (folder / DAILY).read_bytes() == (FOLDER / "workflows" / DAILY).read_bytes()
    assert "[Dr. Compile wake-up, Dr. Compile daily]" in (folder / MAIN).read_text()
