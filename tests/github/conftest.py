import contextlib
import itertools

import pytest

from tests.support.fake_github.actions import World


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
