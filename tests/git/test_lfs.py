"""Files in Git LFS, with the real git-lfs and a private LFS server on loopback."""

import hashlib
import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from drcompile.config_file import parse_settings
from drcompile.github.actions.runner import Runner
from drcompile.github.api.git_remote import url
from drcompile.github.jobs import measure
from drcompile.judge.report import judge
from drcompile.measure.progress import Progress
from drcompile.models.job_plan import Plan
from tests.support.repos import SETTINGS
from tests.support.stand_in_counter import compare_natively, standing_in, verdicts

LIBRARY = "def work():\n    return sum(1 for _ in open('rows.bin').read())\n"
SMALL, LARGE = "x" * 1000, "x" * 2000


@pytest.fixture
def repo(make_repo, monkeypatch):
    """Its change doubles the data. LFS is installed for this repository alone."""
    if not shutil.which("git-lfs"):
        (pytest.fail if os.environ.get("DRCOMPILE_REQUIRE_TOOLS") else pytest.skip)("No git-lfs.")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    repo = make_repo({"shapes.py": LIBRARY})
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.bin")
    repo.commit({"rows.bin": SMALL})
    repo.branch({"rows.bin": LARGE})
    return repo


def stored(repo, content):
    oid = hashlib.sha256(content.encode()).hexdigest()
    return repo.path / f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"


def test_each_side_reads_its_own_content(repo):
    report = compare_natively(repo)
    assert (verdicts(report), report.unmeasured) == ({"area": "regression"}, [])


def test_content_that_one_side_lacks_is_a_pointer_on_both_and_is_named(repo):
    stored(repo, SMALL).unlink()
    report = compare_natively(repo)
    assert verdicts(report) == {"area": "unchanged"}
    assert [(file.path, file.reason) for file in report.unmeasured] == [("rows.bin", "lfs")]


@pytest.fixture
def server(repo):
    """It answers only requests that have a credential."""
    objects = {stored(repo, content).name: content.encode() for content in (SMALL, LARGE)}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["objects"]
            links = [
                item
                | {"actions": {"download": {"href": f"{address}/me/project.git/{item['oid']}"}}}
                for item in asked
            ]
            self.answer(json.dumps({"objects": links}).encode())

        def do_GET(self):
            self.answer(objects[Path(self.path).name])

        def answer(self, body):
            self.send_response(200 if self.headers["Authorization"] else 403)
            self.send_header("Content-Type", "application/vnd.git-lfs+json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        address = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever).start()
        yield address
        running.shutdown()


def test_a_private_repositorys_content_comes_while_the_job_has_its_token(
    repo, server, tmp_path, monkeypatch
):
    base, head = repo.git("rev-parse", "main", "HEAD").split()
    workspace = tmp_path / "workspace"
    repo.git("clone", "-q", "--no-checkout", str(repo.path), str(workspace))
    # Git then has the commits already, and only git-lfs needs the server.
    monkeypatch.setattr(
        "drcompile.github.api.git_remote.fetch",
        lambda runner, *_: repo.git("-C", workspace, "remote", "set-url", "origin", url(runner)),
    )
    on_hosted_images = '[filter "lfs"]\nprocess = git-lfs filter-process\nrequired = true\n'
    (tmp_path / "gitconfig").write_text(on_hosted_images)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    variables = {"GITHUB_SERVER_URL": server, "GITHUB_REPOSITORY": "me/project"}
    plan = Plan(pull=1, head=head, base=base, target=base, settings_commit=base, subject="")
    measure.fetch(Runner(variables | {"DRCOMPILE_TOKEN": "secret"}), plan, workspace)
    with standing_in():
        measurements = measure.measure_job(
            Runner(variables), plan, "", workspace, tmp_path, Progress()
        )
    assert verdicts(judge([measurements], parse_settings(SETTINGS.encode()))) == {
        "area": "regression"
    }
