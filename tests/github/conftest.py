import pytest

from tests.support.fake_github.actions import World


@pytest.fixture
def make_world(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    worlds = []

    def make(*args, **options):
        worlds.append(World(tmp_path / str(len(worlds)), *args, **options))
        return worlds[-1]

    yield make
    for world in worlds:
        world.server.close()


@pytest.fixture
def world(make_world):
    return make_world()
