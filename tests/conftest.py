import pytest
from hypothesis import HealthCheck, settings

from tests.repos import Repo

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def make_repo(tmp_path):
    return lambda files=None, name="project": Repo(tmp_path / name, files)
