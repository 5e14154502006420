import os
import shutil

import pytest

import worldbake_flows  # noqa: F401 (turns Prefect's telemetry off before any test imports it)
from tests.support import ROOT, SMALL, slow_tests
from worldbake import bake, open_world

# Files that start servers, longest first. Begun late, one of them would run on alone.
LONG = ("fleet/test_fleet", "api/test_service", "viewer/", "flows/", "api/test_fuzzing", "fleet/")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Also run the tests that tests/slow.txt lists.")


def left_out(config):
    """The slow tests, unless all tests or some paths were asked for."""
    return set() if config.getoption("all") or config.getoption("file_or_dir") else slow_tests()


def pytest_report_header(config):
    return "quick tests only: --all or a path runs the slow ones too" if left_out(config) else []


def pytest_ignore_collect(collection_path, config):
    """A slow file is not even imported, which spares loading Playwright, Prefect's server and the like."""
    return any(collection_path == ROOT / entry for entry in left_out(config)) or None


def pytest_collection_modifyitems(config, items):
    slow = left_out(config)
    items[:] = [item for item in items if item.nodeid.partition("[")[0] not in slow]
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
