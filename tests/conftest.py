import os
import shutil

import pytest

import worldbake_flows  # noqa: F401 (turns Prefect's telemetry off before any test imports it)
from tests.support import SMALL
from worldbake import bake, grow, open_world

# Files that start servers, longest first. They go first, so that none is left running alone at the end.
LONG = ("fleet/test_fleet", "api/test_service", "viewer/", "flows/", "api/test_fuzzing", "fleet/")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Also run the tests marked slow.")


def quick_only(config):
    return not (config.getoption("all") or config.getoption("file_or_dir") or "slow" in config.getoption("markexpr"))


def pytest_report_header(config):
    return "quick tests only: --all or a path runs the slow ones too" if quick_only(config) else []


def pytest_collection_modifyitems(config, items):
    if quick_only(config):
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    items.sort(key=lambda item: next((rank for rank, name in enumerate(LONG) if name in item.nodeid), len(LONG)))


@pytest.fixture(scope="session", autouse=True)
def private_prefect_home(tmp_path_factory):
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))
    os.environ.pop("PREFECT_API_URL", None)


@pytest.fixture(scope="session")
def island(tmp_path_factory):
    """An island of odd size in six regions, with lakes, rivers and waterfalls. Tests must not change it."""
    with bake("island", tmp_path_factory.mktemp("worlds") / "island", overrides=SMALL) as world:
        yield world


@pytest.fixture
def island_copy(island, tmp_path):
    """The same island, for a test to change."""
    with open_world(shutil.copytree(island.path, tmp_path / "copy")) as world:
        yield world


@pytest.fixture(scope="session")
def partial_island(tmp_path_factory):
    """Half of the same island: its middle two regions, and then the south-west one. Tests must not change it."""
    folder = tmp_path_factory.mktemp("worlds") / "partial"
    bake("island", folder, overrides=SMALL, area=(300, 0, 1, 467)).close()
    with grow(folder, (0, 300, 1, 1)) as world:
        yield world


@pytest.fixture
def partial_folder(partial_island, tmp_path):
    """A copy of that world, for a test to change."""
    return shutil.copytree(partial_island.path, tmp_path / "partial")
