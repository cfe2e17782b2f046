"""What the report job makes of what the measure jobs hand it."""

import json

import cmarkgfm
import pytest

from drcompile.github.actions import artifacts
from drcompile.github.jobs import report, report_files
from drcompile.models.measurements import SideSamples


def started(world, files=None):
    pull = world.open(files or {"src/a": 106})
    world.hub.comment(pull, "@bot benchmark")
    return pull, world.start()


def test_the_full_report_is_in_the_summary_and_the_artifact(world):
    _, run = started(world)
    run.finish()
    assert "1 Regression" in (run.folder / "summary.md").read_text()
    assert "1 Regression" in (run.out / "report.md").read_text()
    assert "<html" in (run.out / "report.html").read_text()
    assert json.loads((run.out / "report.json").read_text())["outcome"] == "blocked"


def test_a_failure_to_render_changes_no_verdict(world, monkeypatch):
    monkeypatch.setattr(report_files, "page", lambda *_: 1 / 0)
    monkeypatch.setattr(report, "body", lambda *_: 1 / 0)
    pull, run = started(world)
    run.finish()
    assert world.state(pull) == "failure"
    assert "1 regression: +6.0% in a" in world.report(pull)
    assert (run.out / "report.json").exists()


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda raw: json.dumps(raw | {"format": 2}), "in format 2"),
        (lambda raw: json.dumps(raw)[:200], "cut short"),
        (lambda raw: "[" * 100_000, "not JSON"),
        (lambda raw: json.dumps(raw | {"head": "f" * 40}), "not of the commits"),
        (lambda raw: json.dumps(raw | {"shards": 2}), "not of the commits"),
        (lambda raw: json.dumps(raw | {"outcome": "pass"}), "not valid"),
        (lambda raw: json.dumps(raw | {"runs": [], "selected": []}), "No benchmark"),
        (lambda raw: json.dumps(raw).replace("1000000000", "0"), "not valid"),
    ],
)
def test_damaged_measurements_are_an_error(world, spoil, said):
    pull, run = started(world, {"notes.txt": "words"})
    run.upload(*run.parts())
    (file,) = run.measured.rglob("*.json")
    file.write_text(spoil(json.loads(file.read_text())))
    run.report_job()
    assert world.state(pull) == "error"
    assert said in world.status(pull)[1]


def test_measurements_are_capped_before_they_are_read(world):
    pull, run = started(world)
    run.measured.mkdir()
    with open(run.measured / "measurements-1-1.json", "wb") as file:
        file.truncate(2**32)
    run.report_job()
    assert "over the limit" in world.status(pull)[1]


def test_a_link_is_not_followed(world, tmp_path):
    pull, run = started(world, {"notes.txt": "words"})
    artifacts.write_shard_result(tmp_path, 1, run.parts()[0], 1)
    run.measured.mkdir()
    (run.measured / "measurements-1-1.json").symlink_to(tmp_path / "measurements-1-1.json")
    run.report_job()
    assert world.state(pull) == "error"


def test_names_and_errors_stay_text(world, capsys):
    name = "🚀 @everyone <img src=x>\n::error::x\n<!-- /results -->\n##[error]y"
    pull, run = started(world)
    (part,) = run.parts()
    row = part.runs[0].model_copy(update={"name": name, "head": SideSamples(errors=[name, name])})
    run.upload(part.model_copy(update={"runs": [row], "selected": [name]})).report_job()
    world.say(pull, '@bot benchmark -f "worth it"')
    html = cmarkgfm.github_flavored_markdown_to_html(
        world.report(pull), options=cmarkgfm.Options.CMARK_OPT_UNSAFE
    )
    assert "<img" not in html
    assert "How this was measured" in html
    log = capsys.readouterr().out
    assert "\n::error" not in log
    assert "##[" not in log


def test_two_thousand_rows_work_with_no_extra_requests(make_world):
    def calls(rows):
        names = [f"src/benchmark_with_quite_a_long_name_{n}" for n in range(rows)]
        world = make_world(files=dict.fromkeys(names, 100))
        pull, run = started(world, {name: 103 + n / 7 for n, name in enumerate(names)})
        run.finish()
        return world, pull, run, len(world.server.requests)

    world, pull, run, many = calls(2000)
    assert many == calls(2)[-1]
    assert len((run.out / "report.md").read_text()) > 100_000
    comment = world.report(pull)
    assert comment.startswith("<!-- drcompile report ")
    assert comment.index("name_1999`") < comment.index("name_1998`")
    assert "more in the [full report]" in comment
    assert comment.count("<details>") == comment.count("</details>")
    assert "name_0`" in (run.folder / "summary.md").read_text()

    world.say(pull, '@bot benchmark -f "worth it"')
    world.push(pull, {"src/benchmark_with_quite_a_long_name_0": 103.5})
    assert world.state(pull) == "success"
    assert "name_1999`" in world.report(pull)


def test_shards_are_pending_until_the_report(make_world):
    world = make_world('shards = 2\nruns-on = ["self-hosted", "perf"]')
    pull, run = started(world)
    assert json.loads(run.outputs["matrix"]) == {
        "shard": ["1/2", "2/2"],
        "runner": [["self-hosted", "perf"]],
    }
    assert "2 Pending" in world.report(pull)
    run.finish()
    assert "2 of 2 benchmarks" in world.report(pull)


def test_a_lost_shard_is_named_and_rerunning_it_completes_the_report(make_world):
    world = make_world("shards = 2")
    pull, run = started(world)
    first, second = run.parts()
    run.upload(first).report_job()
    assert world.state(pull) == "error"
    assert "Shard 2 of 2 is missing, with b" in world.report(pull)

    luckier = run.parts({"a": 100})[0]
    run.again().upload(second, luckier).report_job()
    assert world.status(pull) == ("failure", "1 regression: +6.0% in a")


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"selected": ["b"]}, "disagree on the commits or on the list"),
        ({"selected": ["a", "b", "c"]}, "disagree on the commits or on the list"),
        ({"runs": []}, "too few samples to judge b"),
    ],
)
def test_each_shards_whole_list_is_checked(make_world, changes, said):
    world = make_world("shards = 2")
    pull, run = started(world, {"notes.txt": "words"})
    first, second = run.parts()
    run.upload(first, second.model_copy(update=changes)).report_job()
    assert world.state(pull) == "error"
    assert said in world.status(pull)[1]


def test_a_shard_that_failed_gives_way_to_its_rerun(world):
    pull, run = started(world)
    (part,) = run.parts()
    run.upload(part.model_copy(update={"error": "The disk is full."})).report_job()
    assert world.status(pull) == ("error", "Could not measure: The disk is full.")
    run.again().finish()
    assert world.state(pull) == "failure"


def test_a_new_plan_takes_nothing_from_an_earlier_attempt(make_world):
    world = make_world("shards = 2")
    pull, run = started(world)
    first, second = run.parts()
    run.upload(first).report_job()
    run.again().plan_job().upload(second).report_job()
    assert "Shard 1 of 2 is missing" in world.status(pull)[1]
