"""Roads in seeded sketches. `python -m tests.terrain.roads.test_sketched_roads N [FIRST]` measures N of them."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import scipy

from tests.terrain.sketch.drawing import unwalked
from tests.terrain.sketch.random_sketches import random_sketch, with_roads
from worldbake import InputError, bake
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.terrain.sketch.geometry import chainage, resample_line

LIMIT = 4.0  # metres


def shares_near(world, natural):
    """For each road, the share of its length within `LIMIT` of the ground, or of the water that it crosses."""
    for survey in (survey for survey in world.manifest.surveys.values() if "path" in survey):
        x, z, height = resample_line(np.array(survey["path"]), 1).T
        yield float(np.mean(np.abs(height - scipy.ndimage.map_coordinates(natural, (z, x), order=1)) <= LIMIT))


def bake_roads(recipe, folder):
    """A world, and its ground with all its features but the roads."""
    others = [feature for feature in recipe["features"] if feature["kind"] != "road"]
    with bake(recipe | {"features": others}, folder) as world:
        natural = np.fmax(world.read("height"), world.read("water_surface"))
    return bake(recipe, folder), natural


def bake_sketch(seed, folder):
    recipe = random_sketch(seed) | {"voxels": {"bare": True}}
    with bake(recipe, folder) as world:
        recipe = with_roads(recipe, world)
    return bake_roads(recipe, folder)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_walker_passes_every_road_and_each_keeps_to_the_ground(seed, tmp_path):
    world, natural = bake_sketch(seed, tmp_path / "world")
    assert min(shares_near(world, natural)) >= 0.95
    assert not any(unwalked(world))
    assert check_world(world.path) == []


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], 0][:2])
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as folder:
            try:
                world, natural = bake_sketch(seed, Path(folder))
            except InputError as error:
                print(f"seed {seed}: {error}", flush=True)
                continue
            lengths = [chainage(np.array(one["path"]))[-1] for one in world.manifest.surveys.values() if "path" in one]
            roads = zip(lengths, shares_near(world, natural), unwalked(world), strict=True)
            figures = (f"{cells:.0f} cells, {share:.1%} near, {len(left)} unwalked;" for cells, share, left in roads)
            print(f"seed {seed}, {world.cell_size:g} m:", *figures, *check_world(world.path), flush=True)
