"""Counts that fall or vary for reasons other than the code's speed."""

import pytest

from tests.support.repos import Repo

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.xdist_group("misleading")]

SUITE = """
    import os, threading, time
    from drcompile import benchmark
    import shapes

    @benchmark(metric="instruction_count", warmup=False)
    def handed_off():
        return shapes.work

    @benchmark(metric="instruction_count", warmup=False)
    def beside_a_thread():
        # Levels far apart, and many of them, so that four samples never agree by chance.
        turns = int(300 * 1.2 ** (os.urandom(1)[0] / 10))
        def call():
            busy = threading.Thread(target=lambda: sum(range(turns * 9)), name="telemetry")
            busy.start()
            busy.join()
        return call
"""


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("misleading") / "project", {"benchmarks/plain.py": SUITE})
    repo.branch({"shapes.py": "import os\ndef work():\n    os.system('true')\n"})
    return repo.compare()


def test_work_moved_into_a_child_process_is_no_improvement(result):
    row = result.rows["handed_off"]
    assert row["change_percent"] < -50
    assert row["verdict"] == "unchanged"
    assert "child processes 0 → 1" in result.out


def test_a_busy_thread_makes_a_benchmark_flaky_and_is_named(result):
    row = result.rows["beside_a_thread"]
    assert (row["verdict"], result.status) == ("flaky", 0)
    assert "other threads (telemetry)" in row["note"]
