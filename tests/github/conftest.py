import contextlib
import itertools

import pytest

from tests.support.fake_github.actions import World
from tests.support.stories import MERGE_BOT


@pytest.fixture
def make_world(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    numbers = itertools.count()
    with contextlib.ExitStack() as worlds:

        def make(*args, **options):
            world = World(tmp_path / str(next(numbers)), *args, **options)
            return worlds.enter_context(contextlib.closing(world))

        yield make


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def merge_bot(make_world):
    """A repository whose bot reads the other checks, measures every push, and may merge."""
    world = make_world(f"{MERGE_BOT}auto = true")
    world.extra_rights = {"contents": "write"}
    return world
