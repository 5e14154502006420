import tarfile
from pathlib import Path

import pytest

from worldbake import bake, open_world

SIZE = [224, 192]
OLD_ROAD, NEW_ROAD = [[50, 70], [170, 70]], [[50, 104], [170, 104]]


def recipe(road, seed=3, **more):
    return {"seed": seed, "size": SIZE, "features": [{"kind": "road", "path": road, "width": 5, "grade": 0.3}], **more}


@pytest.fixture(scope="session")
def valley(tmp_path_factory):
    """Three revisions: a road, the road moved, and another island altogether. Tests must not change it."""
    folder = tmp_path_factory.mktemp("worlds") / "valley"
    for keys in (recipe(OLD_ROAD), recipe(NEW_ROAD), recipe(NEW_ROAD, seed=4)):
        bake("island", folder, overrides=keys, workers=1).close()
    with open_world(folder) as world:
        yield world


@pytest.fixture
def first_release(tmp_path):
    """A folder with an island of seed 3 and 96 × 80 cells, and its exports, as b8251e2 wrote them."""
    with tarfile.open(Path(__file__).with_name("releases") / "b8251e2.tar.xz") as archive:
        archive.extractall(tmp_path / "release", filter="data")
    return tmp_path / "release"
