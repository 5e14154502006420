"""Any mixture of landforms, on any land and grid, gives sound ground or a message that names a feature."""

import sys

import numpy as np
import pytest

from worldbake import InputError
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.terrain.landscape.generated import generate

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::RuntimeWarning")]


def jumble(seed):
    random = np.random.default_rng(seed)
    size = random.choice([16, 90, 300, 3000, 20_000], 2, p=[0.1, 0.2, 0.4, 0.2, 0.1]).tolist()
    side, cell_size = min(*size, 2000), float(random.choice([0.5, 1, 30]))

    def points(count):
        return (np.sort(random.uniform(0, 1, (count, 2)), axis=0)[:, :: random.choice([1, -1])] * size).tolist()

    def area():
        (west, north), (east, south) = points(2)
        return [[west, north], [east, north], [east, south], [west, south]]

    def height():
        return float(side * cell_size * random.uniform(0.01, 0.3))

    def width():
        return float(8 + side * random.uniform(0, 0.3))

    river = points(3)
    features = [
        {"kind": "peak", "at": points(1)[0], "height": height()},
        {"kind": "ridge", "path": points(3), "heights": [height(), None, height()], "widths": [None, width(), 8]},
        {"kind": "pass", "at": points(1)[0], "height": height()},
        {"kind": "plateau", "outline": area(), "height": height()},
        {"kind": "valley", "path": points(2), "width": width(), "depth": height()},
        {"kind": "gorge", "path": river[1:], "width": width(), "depth": height()},
        {"kind": "zone", "outline": area(), "land": str(random.choice(["mesas", "hills", "mountains"]))},
        {"kind": "lake", "at": points(1)[0], "radius": width() / 4},
    ]
    features = [feature for feature in features if random.random() < 0.45]
    if random.random() < 0.5:
        features += [{"kind": "river", "path": river}, {"kind": "waterfall", "at": river[1], "height": height() / 4}]
    landscape = {"resolution": 128, "land": float(random.choice([0.4, 1]))}
    geology = {"glaciers": float(random.random() < 0.2)}
    keys = {"size": size, "cell_size": cell_size, "landscape": landscape, "geology": geology}
    return {"seed": seed, "features": features} | keys


def outcome(seed):
    recipe = jumble(seed)
    try:
        land = generate(load_recipe(recipe))
    except InputError as error:
        assert "features" in str(error)
        return str(error)
    heights = ([one.get("height"), one.get("depth"), *one.get("heights", ())] for one in recipe["features"])
    drawn = sum(max(filter(None, values), default=0) for values in heights)
    assert np.isfinite(land.heights).all()
    assert land.high < 2 * drawn + 700 * recipe["cell_size"]
    return "sound"


def test_most_jumbles_can_be_grown():
    assert [outcome(seed) for seed in range(40, 68)].count("sound") >= 16


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        print(seed, outcome(seed))
