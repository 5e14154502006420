import shutil
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings


@pytest.fixture
def data(island, tmp_path):
    """A data folder that holds a copy of the island, as the world `island`."""
    shutil.copytree(island.path, tmp_path / "data" / "worlds" / "island")
    return tmp_path / "data"


@pytest.fixture
def half(partial_island, data):
    """The folder of the world `half`, a partly baked copy of the island."""
    return shutil.copytree(partial_island.path, data / "worlds" / "half")


@pytest.fixture
def make_client(data):
    """A client of the app in this process, with any settings. No worker runs, so jobs stay queued."""
    with ExitStack() as stack:

        def make(**settings):
            app = create_app(load_settings(data=data, **settings))
            return stack.enter_context(TestClient(app, base_url="http://127.0.0.1"))

        yield make


@pytest.fixture
def client(make_client):
    return make_client()
