import pytest

from tests.support.act.tools import play


@pytest.mark.slow
@pytest.mark.long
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
