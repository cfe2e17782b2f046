import pytest

from tests.github.conftest import make_world
from tests.released.stored import restore

__all__ = ["make_world"]


@pytest.fixture
def released(make_world, tmp_path):
    return lambda name: restore(make_world, tmp_path / "commits", name)
