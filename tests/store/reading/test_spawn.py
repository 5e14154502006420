import numpy as np
import pytest

from tests.export.scenes import resized, with_voxels
from tests.support import SMALL
from worldbake import bake, export, grow, open_world
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.spawn import find_spawn
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, RIVER, SEA

SITES = [
    {"kind": "site", "name": "Mill", "at": [150, 130], "radius": 14},
    {"kind": "site", "name": "Fort", "outline": [[90, 170], [130, 170], [130, 200], [90, 200]]},
]


def assert_on_open_ground(world):
    x, y, z = world.spawn
    column = world.read("blocks", x, z, 1, 1).ravel()
    assert block_table(world.manifest).terrain[column[y - 1]] and not column[y:].any()


@pytest.mark.parametrize("stored", [True, False], ids=["as baked", "as an earlier release stored it"])
def test_the_spawn_is_on_a_level_dry_plot_near_trees_and_fresh_water(island, stored):
    world = island if stored else resized(island, spawn=None)
    assert_on_open_ground(world)
    x, _, z = world.spawn
    table, plot = block_table(world.manifest), world.read("blocks", x - 8, z - 8, 16, 16)
    assert np.ptp((table.terrain[plot] * np.arange(len(plot))[:, None, None]).max(axis=0)) <= 2
    assert not world.read("water_kind", x - 8, z - 8, 16, 16).any()
    assert (table.kinds[world.read("blocks", x - 16, z - 16, 33, 33)] == "wood").any()
    assert np.isin(world.read("water_kind", x - 32, z - 32, 65, 65), (LAKE, RIVER)).any()


def test_it_moves_away_from_a_pit_and_from_under_leaves(island_copy):
    world = island_copy
    x, y, z = world.spawn
    area = Window(x, z, 1, 1).grown(12).snapped(32)
    for heights, name in ((slice(y - 6, y), "air"), (y + 5, "oak_leaves")):
        blocks, meta = (world.read(layer, *area) for layer in ("blocks", "water_meta"))
        blocks[(heights, *Window(x, z, 1, 1).grown(10).within(area))] = world.palette.index(name)
        east, _, south = with_voxels(world, area, blocks, meta).spawn
        assert max(abs(east - x), abs(south - z)) > 10


def test_a_window_without_it_has_its_own_which_without_land_is_over_the_water(island):
    x, _, z = island.spawn
    assert find_spawn(island, Window(x - 3, z - 30, 40, 40)) == island.spawn
    east, _, south = find_spawn(island, Window(x + 1, z - 30, 60, 60))
    assert x < east <= x + 60 and z - 30 <= south < z + 30
    assert find_spawn(island, Window(0, 0, 8, 8))[1] == island.sea_level + 1


@pytest.mark.slow
def test_the_games_and_the_engines_start_at_the_same_cell(island, tmp_path):
    x, y, z = island.spawn
    window = Window(x - 5, z - 7, 20, 20)
    game, engine = (
        read_sidecar(export(island, host, tmp_path / host, window=window))["spawn"] for host in ("minecraft", "unity")
    )
    assert (game["x"], game["z"]) == (x, z) and (engine["x"], engine["z"]) == (5, 7)
    assert island.sea_level + (engine["y"] - island.datum) / island.block_height == pytest.approx(y - 1, abs=0.51)


@pytest.mark.slow
def test_it_is_the_same_in_one_region_as_in_all(island, tmp_path):
    x, _, z = island.spawn
    with bake("island", tmp_path, overrides=SMALL, area=(x, z, 1, 1)) as world:
        assert len(world.manifest.regions) == 1 and world.spawn == island.spawn
    grow(tmp_path, (x - 256 if x >= 256 else x + 256, z, 1, 1))
    with open_world(tmp_path) as world:
        assert len(world.manifest.regions) == 2 and world.spawn == island.spawn


@pytest.mark.slow
def test_it_is_at_the_first_site_or_where_the_recipe_says(tmp_path):
    for keys, cell in (({}, (150, 130)), ({"spawn": "Fort"}, (110, 185)), ({"spawn": "145,135"}, (145, 135))):
        with bake("island", tmp_path, overrides={"size": 300, "features": SITES} | keys) as world:
            assert world.spawn[::2] == pytest.approx(cell, abs=1)
            assert_on_open_ground(world)


@pytest.mark.slow
def test_a_place_out_at_sea_gives_the_nearest_shore(island, tmp_path):
    rows, columns = np.nonzero(island.read("water_kind") != SEA)
    with bake("island", tmp_path, overrides=SMALL | {"spawn": [700, 0]}, area="spawn") as world:
        assert_on_open_ground(world)
        x, _, z = world.spawn
    assert np.hypot(700 - x, z) < np.hypot(700 - columns, rows).min() + 12


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"spawn": [300, 0]}, r"spawn: \[300, 0\] is outside the world's 300 × 300"),
        ({"spawn": [-1, 5]}, "is outside"),
        ({"spawn": [1, 2, 3]}, r"spawn: must be \[x, z\], or the name of a site"),
        ({"spawn": [1, float("nan")]}, "must be"),
        ({"spawn": "Fort"}, "No site among the features has a name"),
        ({"spawn": "Forte", "features": SITES}, r"no site called Forte.*Fort\b"),
    ],
)
def test_a_spawn_that_is_nowhere_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load_recipe("island", {"size": 300} | keys)
