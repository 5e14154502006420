"""A block's state, through all that happens to an edited world."""

import h5py
import pytest

from tests.support import read_with_h5py, worldbake
from worldbake import bake, export, fluids, open_world, repair, run_weather
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history.diff import changes_between
from worldbake_pipeline.store.history.revisions import find_revision, roll_back
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow
RECIPE = {"size": 64, "voxels": {"height": 128}, "block_height": 2}
PLACE = {"x": 40, "y": 120, "z": 9}


def standing(folder):
    with open_world(folder) as world:
        return fluids.Queries(world).block_state(*PLACE.values())


@pytest.fixture
def folder(tmp_path):
    bake(RECIPE, tmp_path / "world").close()
    return tmp_path / "world"


def test_a_state_outlasts_weather_a_rollback_a_repair_and_a_rebake(folder, tmp_path):
    east, west = (f"stairs[material=pine,facing={side},half=bottom]" for side in ("east", "west"))
    assert worldbake("edit", folder, "40,120,9=pine_stairs[facing=east]").returncode == 0
    before, done = read_manifest(folder), fluids.edit(folder, [PLACE | {"block": west}])
    assert (done.voxels, standing(folder)) == (1, west)
    assert changes_between(folder, find_revision(folder, before.revision), read_manifest(folder), 99).chunks == [
        [1, 3, 0]
    ]
    with open_for_writing(folder):
        roll_back(folder, find_revision(folder, before.revision))
    run_weather(folder)
    assert standing(folder) == east and check_world(folder) == []

    (folder / read_manifest(folder).regions[0].file).write_bytes(b"damaged")
    repair(folder)
    assert standing(folder) == east
    with bake(RECIPE | {"life": {"trees": 0.5}}, folder, keep_changes=True) as world:
        state = read_with_h5py(folder)["block_state"][120, 9, 40]
        assert (
            f"stairs[{world.block_states['stairs'][state]}]" == east
            and state == world.chunk(1, 3, 0, "block_state")[24, 9, 8]
        )
        out = export(world, "hdf5", tmp_path / "out")
    with h5py.File(out if out.is_file() else next(out.glob("*.h5"))) as file:
        assert file["block_state"][120, 9, 40] == state


def test_water_washes_a_crop_away_and_is_held_by_a_door_and_only_what_stops_a_player_raises_the_ground(folder):
    floor = {"x": 30, "y": 110, "z": 30, "size": (7, 2, 3), "block": "stone"}
    row = ["water", "carrot_crop[age=3]", "door[facing=east]", "torch", "oak_slab[type=top]"]
    fluids.edit(folder, [floor, *({"x": 31 + x, "y": 111, "z": 31, "block": text} for x, text in enumerate(row))])
    with open_world(folder) as world:
        found = [fluids.Queries(world).block(31 + x, 111, 31) for x in range(5)]
        assert found == ["water", "water", "door", "torch", "slab"] and world.read("block_state")[111, 31, 32] == 0
        door, torch, slab, wall = world.read("height", 33, 31, 4, 1)[0]
    assert door == torch == wall - 2 and slab == wall and check_world(folder) == []
