import numpy as np
import pytest

from tests.export.showroom import build_showroom
from worldbake import Layer, Step, bake

LAKE = "Loch 'Ùr' <i>/%s"
FEATURES = [
    {"kind": "lake", "name": LAKE, "at": [250, 150], "radius": 24},  # across a border of patches, and one of tiles
    {"kind": "road", "name": 'High "Road"/<b>', "path": [[90, 120], [150, 190], [200, 215]], "width": 5, "grade": 0.3},
    {"kind": "zone", "outline": [[100, 60], [100, 90], [140, 90], [140, 60]], "material": "sand"},  # drawn clockwise
]


def _drift(window, maps):
    return {"drift": (maps["height"] * 3 - 500).astype(np.float32)}


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """A world whose cells are not metres, with a lake, a road, a layer of a user's own, and an awkward name."""
    step = Step("drift", _drift, reads=["height"], writes=[Layer("drift", "float32", "Snow.")], reach=0, version="1")
    keys = {"seed": 3, "size": [380, 300], "cell_size": 2.5, "features": FEATURES}
    with bake("island", tmp_path_factory.mktemp("worlds") / "O'Neil's {town}", overrides=keys, steps=[step]) as world:
        yield world


@pytest.fixture(scope="session")
def showroom(tmp_path_factory):
    with build_showroom(tmp_path_factory.mktemp("worlds") / "showroom") as world:
        yield world
