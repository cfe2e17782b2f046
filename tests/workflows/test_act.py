import os
import subprocess
import sys

import pytest

from tests.support.act.tools import ROOT, lacking, tool


def isolated():
    """At every start act asks the network for its own address, and no flag stops that."""
    # Even root may lack the right to a network namespace outside a user namespace of its own.
    for options in (["--net"], ["--net", "--map-root-user"]):
        command = [tool("unshare"), *options]
        trial = subprocess.run([*command, "true"], capture_output=True, text=True)
        if trial.returncode == 0:
            return command
    return lacking(f"act runs only in a network namespace, and {trial.stderr.strip()}")


def play(story, folder):
    tool("act")
    tool("ip")
    done = subprocess.run(
        [*isolated(), sys.executable, "-m", "tests.support.act.scenarios", story, folder],
        cwd=ROOT,
        env=os.environ | {"no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr


@pytest.mark.slow
def test_a_pull_request_is_blocked_overridden_and_blocked_again(tmp_path):
    play("gate", tmp_path)


@pytest.mark.slow
@pytest.mark.long
def test_history_is_recorded_by_two_shards_and_a_comment_moves_the_anchor(tmp_path):
    play("trunk", tmp_path)


@pytest.mark.slow
@pytest.mark.long
def test_the_released_workflows_drive_the_action_and_a_failed_fetch_is_reported(tmp_path):
    play("released", tmp_path)
