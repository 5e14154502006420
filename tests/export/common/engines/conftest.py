import pytest

from worldbake import bake

RIVER, BROOK, LAKE = 'The "Aire" <b>/', "Brook", "Tarn's ${x}"
FEATURES = [
    {"kind": "land", "outline": [[20, 10], [300, 10], [300, 290], [20, 290]]},
    {"kind": "lake", "name": LAKE, "at": [160, 100], "radius": 16},
    {"kind": "river", "name": RIVER, "path": [[150, 35], [160, 100], [165, 200], [160, 295]]},
    {"kind": "river", "name": BROOK, "path": [[270, 120], [215, 150], [163, 165]]},
    {"kind": "road", "path": [[90, 225], [235, 245]], "width": 2, "grade": 0.3},
    {"kind": "site", "at": [80, 150], "radius": 26, "town": True},
    {"kind": "zone", "outline": [[30, 20], [290, 20], [290, 280], [30, 280]], "biome": "forest"},
]


@pytest.fixture(scope="session", params=[1, 4])
def valley(request, tmp_path_factory):
    """A wood with a named lake, river and brook, a town, and a road over the river, in cells of 1 m and of 4 m."""
    keys = {"seed": 2, "size": 320, "cell_size": request.param, "landscape.mountains": 0.02, "features": FEATURES}
    with bake("island", tmp_path_factory.mktemp("valley") / "world", overrides=keys) as world:
        yield world
