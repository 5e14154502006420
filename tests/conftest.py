import gc
import os
import shutil

import pytest

import worldbake_flows  # noqa: F401 (turns Prefect's telemetry off before any test imports it)
from tests.support import SMALL
from worldbake import bake, grow, open_world

# Long files go first, so that none is left running alone at the end. The engine's tests come next to the first two,
# which start many processes, so that no third set of servers competes with their heartbeats.
ORDER = (
    *("fleet/test_fleet", "api/test_service", "terrain/", "bake/", "viewer/", "flows/", "export/luanti/"),
    *("export/update/", "api/test_fuzzing", "cli/", "docs/", "fleet/", "model/", "fluids/"),
)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Also run the tests marked slow.")


def quick_only(config):
    return not (config.getoption("all") or config.getoption("file_or_dir") or "slow" in config.getoption("markexpr"))


def pytest_report_header(config):
    return "quick tests only: --all or a path runs the slow ones too" if quick_only(config) else []


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import stays for good, so the garbage collector need never look through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def rank(item):
    return next((rank for rank, name in enumerate(ORDER) if item.nodeid.startswith(f"tests/{name}")), len(ORDER))


def pytest_collection_modifyitems(config, items):
    if quick_only(config):
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    items.sort(key=rank)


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
