"""Weather on a published world."""

import numpy as np
import pytest

from tests.support import SMALL, assert_same_world, worldbake
from worldbake import InputError, bake, fluids, open_world, run_weather
from worldbake_pipeline.check.world import check_world

pytestmark = pytest.mark.slow


def mud_on_land(world):
    dry = world.read("water_kind") == 0
    return int((world.read("blocks")[:, dry] == world.palette.index("mud")).sum())


def test_rain_makes_mud_and_sun_dries_it(island_copy):
    wet = run_weather(island_copy.path, "rain", steps=16, amount=0.2)
    dry = run_weather(island_copy.path, steps=96, amount=0.3)
    assert (wet.revision, dry.revision) == (2, 3)
    assert mud_on_land(wet) > 3 * max(mud_on_land(island_copy), mud_on_land(dry))
    for layer, channel in (("puddles", ...), ("saturation", ...), ("splat2", (..., 1)), ("splat2", (..., 3))):
        before, after, later = (world.read(layer)[channel].mean() for world in (island_copy, wet, dry))
        assert before < after > later, layer
    grass = [world.read("vegetation")[..., 0].mean() for world in (island_copy, wet, dry)]
    assert grass[1] < 0.8 * grass[0] < grass[2]
    assert np.array_equal(dry.read("height"), island_copy.read("height"))
    assert check_world(dry.path) == []


def test_a_spell_is_the_same_for_any_region_size(island_copy, tmp_path):
    other = bake("island", tmp_path / "other", overrides=SMALL | {"region_size": 1024})
    assert_same_world(*(run_weather(world, "rain", steps=20) for world in (island_copy, other)))


def test_a_rebake_drops_weather_only_when_told_to(island, island_copy):
    assert "revision 2" in worldbake("weather", island_copy.path, "--sky", "rain").stdout
    with pytest.raises(InputError, match=r"weather.*--discard-changes"):
        bake("island", island_copy.path, overrides=SMALL)
    assert_same_world(bake("island", island_copy.path, overrides=SMALL, discard_changes=True), island)


def test_a_bad_spell_changes_nothing(island_copy):
    with pytest.raises(InputError, match="sky: should be 'rain' or 'sun'"):
        run_weather(island_copy.path, "snow")
    assert open_world(island_copy.path).revision == 1


def test_short_spells_move_as_much_soil_as_one_long_one(tmp_path):
    def change(name, spells, steps):
        before = bake("island", tmp_path / name, overrides={"size": 160, "voxels.bare": True}).read("sediment")
        for _ in range(spells):
            after = run_weather(tmp_path / name, "rain", steps=steps, amount=0.3).read("sediment")
        return int(after.sum(dtype=int) - before.sum(dtype=int))

    assert change("short", 24, 1) == pytest.approx(long := change("long", 1, 24), rel=0.15) and long < -1000


def test_a_storm_shows_in_the_splat_the_voxels_and_the_trees_but_spares_what_was_built(island, island_copy):
    trees = island.instances()
    x, z = int(trees["x"][500]), int(trees["z"][500])
    fluids.edit(island_copy, [{"x": x, "y": 150, "z": z, "block": "stone"}])
    world = run_weather(island_copy.path, "rain", steps=96, amount=2)
    worn = (world.read("ground_type") % 4 == 0) & (island.read("splat")[..., 0] > 200)
    worn[z - 1 : z + 2, x - 1 : x + 2] = False  # the edit has raised `height` here
    blocks, turfs = world.read("blocks"), [world.palette.index(name) for name in ("grass", "needle_litter", "moss")]
    assert worn.sum() > 1000 and (world.read("splat")[..., 2][worn] > 200).all()
    assert not np.isin(blocks[:, worn], turfs).any()
    drowned = (world.read("puddles") >= 20)[trees["z"], trees["x"]] & (trees["species"] == world.species.index("oak"))
    drowned &= np.maximum(abs(trees["x"] - x), abs(trees["z"] - z)) > 32 + 13  # past the edited chunk, and its crowns
    assert (
        drowned.sum() > 5
        and not (world.read("plants") == 1 + world.species.index("oak"))[trees["z"], trees["x"]][drowned].any()
    )
    ground = world.sea_level + np.rint(trees["y"]).astype(int)
    assert not (blocks[ground + 1, trees["z"], trees["x"]] == world.palette.index("oak_log"))[drowned].any()
    assert (
        blocks[150, z, x] == world.palette.index("stone") and world.read("plants")[z, x] == island.read("plants")[z, x]
    )
    assert check_world(world.path) == []


def test_a_spell_reports_each_region_and_leaves_no_records(island_copy):
    cache, calls = island_copy.path / "bake-cache", []
    before = set(cache.iterdir())
    run_weather(island_copy.path, steps=1, progress=lambda *at: calls.append(at))
    assert calls == [(done, 6) for done in range(1, 7)]
    assert set(cache.iterdir()) == before


def test_an_interrupted_spell_publishes_nothing_and_pruning_frees_its_files(island_copy):
    def interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    regions = island_copy.path / "regions"
    before = set(regions.iterdir())
    with pytest.raises(KeyboardInterrupt):
        run_weather(island_copy.path, steps=1, progress=interrupt)
    assert open_world(island_copy.path).revision == 1 and set(regions.iterdir()) > before
    worldbake("prune", island_copy.path, "--keep", 1)
    assert set(regions.iterdir()) == before
