import logging


def test_the_debug_log_has_every_request_and_no_token(world, caplog):
    caplog.set_level(logging.DEBUG, "drcompile")
    # The client changes this logger's level, which the fixture then restores.
    caplog.set_level(logging.DEBUG, "urllib3.connectionpool")
    world.open({"src/a": 106})
    lines = [
        record.getMessage() for record in caplog.records if record.name.startswith("drcompile")
    ]
    assert sum("/api/" in line for line in lines) == len(world.server.requests)
    assert any("PullRequestEvent" in line for line in lines)
    assert any(line.endswith("to pending") for line in lines)
    assert "ghs_" not in caplog.text
