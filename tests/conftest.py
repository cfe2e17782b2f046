import pytest
from hypothesis import HealthCheck, settings

from tests.support.repos import Repo

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _outside_actions(monkeypatch):
    monkeypatch.delenv("RUNNER_TEMP", raising=False)
    monkeypatch.delenv("RUNNER_DEBUG", raising=False)


@pytest.fixture
def make_repo(tmp_path):
    return lambda files=None, name="project": Repo(tmp_path / name, files)


def pytest_collection_modifyitems(items):
    """Whole workflows take minutes on one core, and at the end would leave the other idle."""
    items.sort(key=lambda item: item.path.name != "test_act.py")
