"""Settings as the gate applies them: the mode, watched paths and what an override covers."""

import pytest

from drcompile import watched_paths
from drcompile.config import Settings
from drcompile.gate.policy import read_policy
from drcompile.gate.state import comment_data
from drcompile.gate.state.blocking_rows import BlockingRow, count_exceeding


def policy(table, variable=""):
    return read_policy(f"[tool.drcompile]\n{table}".encode(), variable)


def test_a_typo_keeps_the_mode_and_never_lowers_the_override_role():
    result = policy('mode = "report"\ntreshold = "1%"\noverride-role = "admins"')
    assert (result.mode, result.settings.override_role) == ("report", "admin")
    assert "treshold" in result.problem


@pytest.mark.parametrize(
    ("table", "role"),
    [
        ('override-role = "admin"\n[[[', "admin"),
        ('override-role = "admin"\noverride_role = "write"', "admin"),
        ('overide-role = "admin"', "admin"),
        ('overide-rol = ["admn"]', "admin"),
        ('[tool.drcompile.benchmarks.a]\noverride-role = "admin"', "admin"),
        ('[tool.drcompile.gate]\noverride-role = "admin"', "admin"),
        ('override-role = "maintain"\ntreshold = "1%"', "maintain"),
        ('treshold = "1%"\nmode = "blok"\npahts = ["src/**"]', "write"),
    ],
)
def test_broken_settings_need_admin_unless_the_role_is_clear(table, role):
    result = policy(table)
    assert (bool(result.problem), result.settings.override_role) == (True, role)


def test_a_syntax_error_keeps_the_mention_that_the_workflow_listens_for():
    assert policy('mention = "/perf"  # Ours.\r\n[[[').settings.mention == "/perf"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_broken_settings_are_read_alike_in_every_encoding(encoding):
    text = '# café\n[tool.drcompile]\nmode = "report"\n[tool.ruff]\noverride-role = "maintain"'
    result = read_policy(text.encode(encoding), "")
    assert "outside [tool.drcompile]" in result.problem
    assert (result.mode, result.settings.override_role) == ("report", "admin")


def test_the_variable_turns_the_gate_off_even_with_broken_settings():
    assert policy("[[[", "OFF").mode == "off"


def test_a_typo_in_the_variable_is_reported():
    typo = policy("", "of")
    assert typo.mode == "block"
    assert "block, report or off" in typo.problem


def test_the_digest_covers_only_settings_that_can_change_a_verdict():
    assert policy('auto = true\nmode = "report"\nshards = 4').digest == policy("").digest
    assert policy('threshold = "2%"').digest != policy("").digest
    budget, table = 'creep-budget = "9%"\n', "[tool.drcompile.benchmarks.a]\n"
    assert policy(budget + table + budget).digest == policy("").digest
    unstable = table + "unstable = true\n"
    assert policy(unstable + budget).digest == policy(unstable).digest != policy("").digest


@pytest.mark.parametrize(
    ("patterns", "file", "watched"),
    [
        (["torch/_dynamo"], "torch/_dynamo/a/b.py", True),
        (["./torch/_dynamo/"], "torch/_dynamo_other.py", False),
        (["src/**/*.py"], "src/a.py", True),
        (["src/**", "!src/docs"], "src/docs/a.md", False),
        (["!docs"], "src/a.py", True),
        (["!docs"], "docs/a.md", False),
        ([], "src/a.py", False),
        ([], "sub/requirements-dev.txt", True),
        ([], "requirements/base.txt", True),
        ([], "perf/bench_new.py", True),
        (["**/models/**/*.py"], "src/models/gpt.py", True),
        (["**/models/**/*.py"], "models/text/gpt.py", True),
        (["**/models/**/*.py"], "src/old_models/gpt.py", False),
        (["src", "!**/docs/**/*.md"], "src/docs/a.md", False),
        (["**/" * 40 + "[ab].py"], "src/a.py", True),
        (["."], "src/a.py", True),
        (["src/*.py"], "src/deep/.a.py", True),
        (["src/@(a|b)"], "src/@(a|b)/c.py", True),
        (["src/[**/a]"], "src/[x/a]", True),
    ],
)
def test_watched_paths(patterns, file, watched):
    assert (
        watched_paths.is_watched(Settings(paths=patterns, suite=["perf/bench_*.py"]), [file])
        == watched
    )


def test_a_benchmarks_own_paths_are_watched_and_select_only_it():
    settings = Settings(paths=["core"], benchmarks={"onnx_*": {"paths": ["onnx"]}})
    assert watched_paths.is_watched(settings, ["onnx/a.py"])
    chosen = [
        watched_paths.watches(settings, name, ["onnx/a.py"]) for name in ("onnx_export", "other")
    ]
    assert chosen == [True, False]
    assert watched_paths.watches(settings, "onnx_export", ["uv.lock"])


@pytest.mark.parametrize(
    ("row", "worse"),
    [
        (BlockingRow("regression", 6.0, 1.0, {"graph_breaks": 1}), 0),
        (BlockingRow("regression", 6.01, 1.0, {}), 1),
        (BlockingRow("regression", 2.0, 1.0, {"graph_breaks": 2}), 1),
        (BlockingRow("failure", 0.0, 1.0, {}), 1),
    ],
)
def test_an_override_covers_its_size_plus_the_threshold(row, worse):
    accepted = {"a": BlockingRow("regression", 5.0, 1.0, {"graph_breaks": 1})}
    assert count_exceeding([accepted], {"a": row}) == worse


@pytest.mark.parametrize("packed", ["", " AAAA", " eNo=", " A"])
def test_a_corrupt_comment_marker_reads_as_empty(packed):
    assert (
        comment_data.read(f"<!-- drcompile report{packed} -->").metadata
        == comment_data.CommentMetadata()
    )


@pytest.mark.parametrize("above", ["[tools.drcompile]", "[tool.drcompile]\n[tool.ruff]"])
def test_a_role_under_the_wrong_header_is_an_error_and_needs_admin(above):
    policy = read_policy(f'{above}\noverride-role = "maintain"'.encode(), "")
    assert "outside [tool.drcompile]" in policy.problem
    assert (policy.may_override("write"), policy.may_override("admin")) == (False, True)
