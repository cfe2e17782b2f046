import re
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from drcompile.cli.app import app
from drcompile.errors import UserError
from tests.support.repos import drcompile

PUBLISHED = Path(__file__).parents[2].resolve() / "../shared/data/pytorch/expected_test.csv"


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(expected, result, names=("expected.csv", "result.csv", "new.csv")):
        Path(names[0]).write_text(expected)
        Path(names[1]).write_text(result)
        done = CliRunner().invoke(app, ["check", *names], catch_exceptions=False)
        return done.exit_code, done.stdout

    return run


@pytest.mark.parametrize(
    ("result", "prefix", "status", "refreshed"),
    [
        (1_070_001, "REGRESSION:", 1, 1_070_000),
        (1_070_000, "PASS:", 0, 1_070_000),
        (1_014_999, "PASS:", 0, 1_014_000),
        (1_014_000, "PASS:", 0, 1_000_000),
        (930_000, "PASS:", 0, 930_000),
        (929_999, "WIN:", 1, 929_900),
        (12, "WIN:", 1, 12),
    ],
)
def test_the_verdict_the_status_and_the_refreshed_row(check, result, prefix, status, refreshed):
    code, out = check("a,m,1000000,0.07\n", f"a,m,{result}\n")
    assert code == status
    assert out.startswith(f"{prefix} benchmark ('a', 'm') ")
    assert ("All benchmarks passed" in out) == (status == 0)
    assert Path("new.csv").read_text() == f"a,m,{refreshed},0.07\n"


def test_an_expected_row_with_no_result_stops_the_check(check):
    code, out = check("a,m,10,0.1\nb,m,10,0.1\nc,m,10,0.1\n", "a,m,10\nc,m,99\n")
    first, second = out.splitlines()
    assert (code, first[:5]) == (1, "PASS:")
    assert second.startswith("Missing entry for ('b', 'm') in result file")
    assert not Path("new.csv").exists()


def test_a_result_with_no_expected_row_is_named_and_passes(check):
    code, out = check("a,m,10,0.1\n", "a,m,10\na,other,7\n")
    assert code == 0
    assert "\nMISSING REGRESSION TEST: benchmark ('a', 'other') " in out
    assert Path("new.csv").read_text() == "a,m,10,0.1\n"


@pytest.mark.skipif(not PUBLISHED.exists(), reason="PyTorch's published files are not here")
def test_it_agrees_with_a_log_that_pytorch_published(check):
    results = "a, instruction count, 9011111111\nb, memory, 20011111111\nc, something, 107111111111"
    code, out = check(PUBLISHED.read_text(), results)
    verdicts = re.findall(r"(?m)^(\w+): benchmark .* is ([-+][\d.]+)%", out)
    assert verdicts == [("WIN", "-18.16"), ("REGRESSION", "+99.89"), ("REGRESSION", "+969.92")]
    assert code == 1


def test_the_printed_command_adopts_the_counts_and_runs_nothing_else(check, tmp_path):
    names = ("it's $(touch x).csv", "result.csv", "new.csv")
    row = '"$(touch y)`touch z`\nEOF\ntouch w",m'
    _, out = check(f"{row},100,0.1\n", f"{row},200\n", names)
    command = out.split("To adopt them:\n")[1].rpartition("Some benchmarks")[0]
    subprocess.run(["sh", "-c", command], check=True)
    assert Path(names[0]).read_text() == Path("new.csv").read_text() == f"{row},200,0.1\n"
    assert {path.name for path in tmp_path.iterdir()} == set(names)


def test_the_expected_file_can_be_refreshed_in_place_but_not_the_results(check):
    check("a;m;1,0E+02;0,1", "a,m,200", ("e.csv", "r.csv", "e.csv"))
    assert Path("e.csv").read_text() == "a,m,200,0.1\n"
    with pytest.raises(UserError, match="would destroy the results"):
        check("a,m,100,0.1", "a,m,200", ("e.csv", "r.csv", "r.csv"))
    assert Path("r.csv").read_text() == "a,m,200"


def test_a_missing_file_gives_exit_status_two(tmp_path):
    (tmp_path / "new.csv").write_text("kept")
    result = drcompile("check", "typo.csv", "result.csv", "new.csv", cwd=tmp_path)
    assert (result.status, result.out) == (2, "")
    assert "Cannot read typo.csv: No such file" in result.err
    assert (tmp_path / "new.csv").read_text() == "kept"


@pytest.mark.parametrize(
    ("first", "results"), [("a,memory,TBD,TBD", ""), ("a,memory,unknown,later", "a,memory,5\n")]
)
def test_a_first_row_without_numbers_is_not_taken_for_a_header(check, first, results):
    with pytest.raises(UserError, match=r"line 1: the count '\w+' is not a whole number"):
        check(f"{first}\nb,m,10,0.1\n", f"{results}b,m,10\n")


def test_a_refreshed_file_keeps_its_comments(check):
    text = "# Counts, by name\na,m,{},0.1,raised in May\n\n\n\n# Noisy\nb,m,10,0.2\n# The end\n"
    check(text.format(100), "a,m,200\nb,m,10\n", ("e.csv", "r.csv", "e.csv"))
    assert Path("e.csv").read_text() == text.format(200)
