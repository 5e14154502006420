import shutil

import pytest

from tests.api.running import Service
from tests.export.luanti.live.scene import TOKEN, bake_island


@pytest.fixture(scope="session")
def baked(tmp_path_factory):
    return bake_island(tmp_path_factory.mktemp("live") / "island")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("data"), "--no-worker", WORLDBAKE_TOKEN=TOKEN) as service:
        yield service


@pytest.fixture
def world(baked, service, tmp_path):
    """A copy of the island, which the service serves and a test may change."""
    return shutil.copytree(baked, service.data / "worlds" / tmp_path.name)
