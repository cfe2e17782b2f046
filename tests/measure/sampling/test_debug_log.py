"""The debug log shows what each worker did."""

import logging
import re

import pytest

from tests.support.stand_in_counter import compare_natively


@pytest.fixture
def log(caplog, monkeypatch):
    # The command line turns propagation off, and may have run in this process.
    monkeypatch.setattr(logging.getLogger("drcompile"), "propagate", True)
    caplog.set_level(logging.DEBUG, "drcompile")
    return caplog


def test_the_log_has_commands_counts_output_failures_and_retries(
    make_repo, tmp_path, monkeypatch, log
):
    (tmp_path / "home/data").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    repo = make_repo()
    source = """
        import os
        def work():
            os.listdir(os.path.expanduser("~/data"))
            print("about to fail", flush=True)
            raise OSError("no good")
    """
    repo.branch({"shapes.py": source})
    compare_natively(repo)
    assert re.search(r"Starting a fork server in \S+: \S+ \S+/start\.py fork_server", log.text)
    assert re.search(r"area on base counted \d+", log.text)
    assert "Retrying area in new private folders, since it looked up ['data']" in log.text
    assert "area on head printed: about to fail" in log.text
    assert re.search(r"(?s)area on head failed: .*OSError: no good", log.text)
