"""The log, and the state that is worked out from it."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from drcompile.gate.state import gate_state
from drcompile.gate.state.log import (
    HeadSeen,
    OverrideGranted,
    RunFinished,
    RunStarted,
    Status,
    from_status,
    log_description,
    to_status,
)

HERE = {"text": "words", "url": "https://example.test/run", "pull": 1, "base_key": "s"}
SEEN = HeadSeen(**HERE, need="run")


def started(run, attempt=1, settings="one"):
    return RunStarted(**HERE, run=run, attempt=attempt, settings=settings)


def finished(run, outcome, attempt=1, settings="one"):
    return RunFinished(**HERE, run=run, attempt=attempt, settings=settings, outcome=outcome)


def phase(*entries):
    return gate_state.state_of([SEEN, *entries], 1).phase


@given(st.text(), st.text())
def test_an_entry_reads_back_as_written_and_fits_a_status(text, by):
    entry = OverrideGranted(
        **HERE | {"text": log_description(f"a{text}")}, by=by, source="comment-1", after=3
    )
    status = to_status(entry)
    assert from_status(status) == entry
    assert len(status.description) <= 140
    assert max(map(ord, status.description)) <= 0xFFFF


@given(st.text(min_size=1))
def test_a_green_tick_of_the_log_does_not_read_as_a_verdict(text):
    entry = finished(1, "blocked").model_copy(
        update={"text": log_description(f"1 regression: {text}")}
    )
    assert "regression" not in to_status(entry).description
    assert from_status(to_status(entry)) == entry


def test_a_field_that_a_later_release_adds_is_passed_over():
    status = to_status(SEEN)
    assert from_status(replace(status, url=f"{status.url},more,colour=red")) == SEEN


def test_other_statuses_are_not_log_entries():
    link = to_status(SEEN).url
    assert from_status(Status("ci", "success", "", link)) is None
    assert from_status(Status("drcompile/runs", "success", "", link.replace(",run", ",x"))) is None
    assert from_status(Status("drcompile/runs", "success", "", "")) is None


def test_the_first_result_stands():
    assert phase(started(1), finished(1, "blocked"), started(2), finished(2, "pass")) == "blocked"
    assert phase(started(1), finished(1, "pass"), finished(1, "error", attempt=2)) == "pass"


def test_an_error_gives_way_to_the_next_run():
    assert phase(started(1), finished(1, "error"), started(2)) == "running"
    assert phase(started(1), finished(1, "error"), finished(1, "pass", attempt=2)) == "pass"


def test_a_slow_run_under_old_settings_does_not_replace_a_newer_one():
    newer = [started(2, settings="two"), finished(2, "blocked", settings="two")]
    assert phase(started(1), *newer, finished(1, "pass")) == "blocked"


def test_of_two_runs_started_at_once_the_first_counts():
    assert gate_state.deciding_run([started(1), started(2)], "s", "one") == started(1)


def test_an_override_is_for_one_pull_request_and_one_base():
    def state(**changes):
        override = OverrideGranted(**HERE | changes, by="admin", source="comment-1", after=0)
        return gate_state.state_of([SEEN, finished(1, "blocked"), override], 1).status_state

    assert [state(), state(pull=2), state(base_key="other")] == ["success", "failure", "failure"]
