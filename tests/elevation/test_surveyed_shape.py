"""Surveyed ground keeps its shape: rivers cut no deeper and no further than the survey could have missed.

WORLDBAKE_COASTS sets the number of seeded coasts, and WORLDBAKE_SIZES the sizes of the real files, such as 200,900.
"""

import os

import numpy as np
import pytest
from scipy import ndimage

from tests.elevation.samples import baked, noise, raster
from tests.support import real_data
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.elevation.edge_voids import MEASURED
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, RIVER, SEA
from worldbake_pipeline.toolkit.supplied_land import open_supplied_land

pytestmark = pytest.mark.slow

Z, X = np.indices((96, 128))
REAL_FILES = [
    *("N42E001.hgt.zip", "N44W072.hgt", "N55W003.hgt.zip", "nz_elev.tif", "zion_srtm.tif"),
    *("hugo_site.asc", "west_bijou_gully.asc"),
]
SIZES = [int(size) for size in os.environ.get("WORLDBAKE_SIZES", "150,500").split(",")]


def bake_ground(tmp_path, ground, cell, **keys):
    world = baked(raster(tmp_path / "a.tif", ground, cell), tmp_path, droplets__density=0, **keys)
    return world.read("height") - ground, world.read("water_kind")


def enters_the_sea(kind):
    """Whether there are rivers, and each reaches the sea, perhaps through a lagoon."""
    rivers, count = ndimage.label((kind == RIVER) | (kind == LAKE))
    return count > 0 and len(set(rivers[ndimage.binary_dilation(kind == SEA)]) - {0}) == count


@pytest.mark.parametrize("sea", [np.nan, 0])
@pytest.mark.parametrize("dips", [(-4, -9), (-30, -45), (1, 0.5)])
def test_rivers_cross_the_dips_behind_a_beach_and_enter_the_sea(tmp_path, sea, dips):
    ground = np.minimum(2.5 * np.abs(X % 64 - 32) + 0.5 * (84 - Z), np.maximum(2 + 25 * (80 - Z), 2)).clip(2)
    for column, floor in zip((32, 96), dips, strict=True):
        ground[np.hypot(X - column, Z - 74) < 2.5] = floor
    moved, kind = bake_ground(tmp_path, np.where(Z > 82, sea, ground), 90)
    assert enters_the_sea(kind) and (kind[81, 20:44] == RIVER).any() and (kind[81, 84:108] == RIVER).any()
    assert not (kind[:, 44:84] == RIVER).any() and moved[:83][kind[:83] != LAKE].min() > -15


def test_a_dip_behind_a_beach_gets_no_canal_through_the_plateau_beside_it(tmp_path):
    ground = np.minimum(130, 2 + 8.0 * np.abs(X - 20) + 1.2 * (86 - Z).clip(0))
    ground[np.hypot(X - 20, Z - 80) < 2.5], ground[70:80, 122:] = -5, -8
    moved, kind = bake_ground(tmp_path, np.where(Z > 86, np.nan, ground), 180, rivers__catchment=300)
    assert (kind[85, 16:25] == RIVER).any() and moved[:87, 40:118].min() > -8


@pytest.mark.parametrize("cell", [1, 30, 1000])
def test_a_pothole_gets_no_trench(tmp_path, cell):
    away, depth = np.hypot(X - 70, Z - 48), min(18 * cell, 200)
    ground = 400 + depth * np.where(X < 70, away / 20, np.minimum(away / 20, 1))
    moved, _ = bake_ground(tmp_path, ground, cell, rivers__catchment=300)
    assert moved[:, 75:].min() > -5 - 3 * (cell > 1)


def test_a_shallow_dip_gets_no_long_ditch_across_a_plain(tmp_path):
    ground = 100 + 2.0 * np.abs(Z - 48) + 3.0 * (20 - X).clip(0) - 0.01 * X
    ground[47:50, 20:23], ground[:, 124:] = 84, 70
    moved, kind = bake_ground(tmp_path, ground, 90, rivers__catchment=300)
    assert (kind[:, 30:120] == RIVER).any(axis=0).all() and moved[:, 40:120].min() > -12


def test_a_waterfall_does_not_sink_the_valley_below_it(tmp_path):
    ground = 100 + 4.0 * np.abs(Z - 48) - 0.05 * X + 150 * (X < 40) - 90 * (X > 124)
    moved, kind = bake_ground(tmp_path, ground, 90, rivers__catchment=300)
    assert (kind[48, 30:120] == RIVER).all() and moved[48, 45:120].min() > -8


def test_a_river_leaves_the_walls_of_its_canyon(tmp_path):
    ground = 500 + np.minimum(120.0 * (np.abs(Z - 48) - 1).clip(0), 400 + np.abs(Z - 48)) - 0.5 * X
    moved, kind = bake_ground(tmp_path, ground, 60, rivers__catchment=1000)
    assert (kind[47:50, 60:] == RIVER).any(axis=0).all() and np.abs(moved[kind == DRY]).max() <= 5.01


def assert_keeps_its_shape(world):
    """The limits in docs/elevation.md, worked out on the world's own cells."""
    recipe, height, kind = load_recipe(world.recipe, stored=True), world.read("height"), world.read("water_kind")
    with open_supplied_land(recipe) as (supplied, file):
        survey, is_surveyed = supplied(world.manifest.window), file.origins(world.manifest.window, 1) == MEASURED
    cell, step = world.cell_size, 1 << ((max(world.size) - 1) // (recipe.landscape.resolution or 2048)).bit_length()
    sample, grain = max(cell, np.sqrt(np.prod(file.file.spacing))), min(cell, 2)
    error, moved = np.clip(0.3 * sample, grain, 20), height - survey

    is_dry = is_surveyed & (kind == DRY)
    detail, shelf = min(0.04 * cell, 4), 2 * grain * (step > 1)
    assert moved[is_dry].min() >= -(detail + 2.5 * grain + shelf) - 0.01
    assert moved[is_dry & ~ndimage.binary_dilation(kind != DRY, iterations=2)].max() <= detail + 2.5 * grain + shelf
    away = is_dry & ~ndimage.binary_dilation(kind != DRY, np.ones((3, 3)), 9 + 2 * step)
    assert np.abs(moved[away]).max(initial=0) <= detail + 0.01

    notch = ndimage.black_tophat(survey, 2 * int(np.ceil(3 * max(sample / cell, step))) + 1).clip(0, 300)
    near = 2 * round(3 * step + np.clip(4 * sample, 100, 400) / cell / 2) + 1
    is_river, surface = is_surveyed & (kind == RIVER), world.read("water_surface")
    under = ndimage.minimum_filter(survey - notch, near) - surface
    assert under[is_river].max(initial=0) <= error + max(error / 4, grain)
    assert (surface - ndimage.maximum_filter(survey, near))[is_river].max(initial=0) <= error
    cuts, _ = ndimage.label(is_river & (under > max(error / 2, 2 * grain)), np.ones((3, 3)))
    longest = max((part.stop - part.start for box in ndimage.find_objects(cuts) for part in box), default=0)
    assert longest <= max(16 * max(sample / cell, step), 100 / cell)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", REAL_FILES)
def test_real_files_keep_their_shape_at_any_size(tmp_path, name, size):
    keys = {"size": size, "landscape__resolution": 256 if size < 512 else None, "rivers__catchment": 400}
    assert_keeps_its_shape(baked(real_data(name), tmp_path, **keys))


def random_coast(seed):
    """Heights whose sea is a void that reaches the northern edge, with fjords and dips; and the cell size."""
    random = np.random.default_rng(seed)
    cell, slope = random.choice([5, 30, 90, 500]), random.choice([0.003, 0.03, 0.3])
    ground = min(cell * slope, 20) * (Z - 36 + 9 * noise(seed, Z.shape, 40) + 2 * noise(seed + 1, Z.shape, 8))
    ground += random.uniform(0, 3) * noise(seed + 2, Z.shape, 3)
    void = ground <= random.uniform(-2, 2)
    for _ in range(random.integers(3)):
        course = random.uniform(15, 110) + 5 * np.sin(Z / 9 + random.uniform(0, 6))
        void |= (np.abs(X - course) < random.uniform(1, 4)) & (random.uniform(55, 100) > Z)
    for x, z in random.uniform((5, 30), (120, 90), (4, 2)):
        ground[np.hypot(X - x, Z - z) < 2.5] -= random.uniform(3, 40)
    parts, _ = ndimage.label(void)
    return np.where(np.isin(parts, parts[0][void[0]]), np.nan, ground), cell


# 95 has a void beside a polder, on a coarse grid.
@pytest.mark.parametrize("seed", sorted({95, *range(int(os.environ.get("WORLDBAKE_COASTS", "12")))}))
def test_random_coasts_keep_their_shape_and_their_sea(tmp_path, seed):
    ground, cell = random_coast(seed)
    scale, resolution = [(1, 128), (3, 512), (0.5, 64), (3, 128)][seed % 4]
    keys = {"size": int(128 * scale), "landscape__resolution": resolution, "rivers__catchment": 150 * scale**2}
    world = baked(raster(tmp_path / "a.tif", ground, cell), tmp_path, **keys)
    assert_keeps_its_shape(world)
    # At the middle of each sample, or where the cells are larger, in those that are all void.
    void, kind = np.isnan(ground), world.read("water_kind")
    void, kind = (
        (void.reshape(48, 2, 64, 2).all((1, 3)), kind)
        if scale < 1
        else (void, kind[scale // 2 :: scale, scale // 2 :: scale])
    )
    assert (kind[void] == SEA).all()
