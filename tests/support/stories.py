"""The story that is played both in process and under act."""

from tests.support.fake_github.ci import PENDING

MERGE_BOT = 'other-checks = true\nmerge = "squash"\n'


def stuck_rock(world, change):
    pull = world.hub.open(change)
    world.hub.ci(pull, dict.fromkeys(["linux", "mac", "windows", "docs", "lint"], PENDING))
    world.drain()
    assert "## ⏳ Not measured yet (5 Pending)" in world.report(pull)

    assert world.say(pull, '@bot merge -f "stuck rock"') == []

    assert world.hub.merges == [pull.head]
    world.expect_replies(
        pull, "It is forced, so no other check is waited for or heeded. It is merged."
    )
    assert world.status(pull) == ("success", "Overridden by write: stuck rock")
    assert set(pull.labels) == {"benchmark -f", "Merged"}
