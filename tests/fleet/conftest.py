import secrets

import pytest
from ruamel.yaml import YAML

from tests.servers import BUCKET, object_store
from tests.support import ROOT


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Its bucket is made by the compose file's own health check."""
    _, health_check = YAML().load(ROOT / "docker-compose.yml")["services"]["store"]["healthcheck"]["test"]
    with object_store(tmp_path_factory.mktemp("store"), health_check=health_check) as server:
        server.wait()
        yield server


@pytest.fixture
def url(store, tmp_path, monkeypatch):
    """A new prefix in the store, which this process and its children can reach."""
    for name, value in (store.environment | {"WORLDBAKE_COPIES": str(tmp_path / "copies")}).items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/{secrets.token_hex(4)}"
