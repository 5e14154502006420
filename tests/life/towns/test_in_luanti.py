"""A walk through the nodes that the real Luanti server loads."""

import numpy as np
import pytest
import scipy

from tests.export.luanti_game import Game
from tests.walking import Walker, luanti_shapes
from worldbake import export
from worldbake_pipeline.export.luanti.layout import default_origin
from worldbake_pipeline.life.towns.siting import MAX_SHIFT
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT, ROAD
from worldbake_pipeline.voxels.scale import world_scale

pytestmark = pytest.mark.slow
BELOW, ABOVE = 3, 24  # blocks around the ground that are read


def test_a_walker_gets_from_the_spawn_by_road_to_every_town_and_through_every_door(settled, tmp_path):
    world, whole, (spawn_x, _, spawn_z) = settled, settled.manifest.window, settled.spawn
    built, (z, x) = world.read("drawn")[..., BUILT], np.indices(whole.shape)
    allowed = (built >= ROAD) & (built <= BRIDGE)
    for town in world.towns:
        allowed |= np.hypot(x - town["x"], z - town["z"]) <= town["radius"] + MAX_SHIFT
    ground, (east, up, north) = (
        world_scale(world.manifest).top_blocks(world.read("height")),
        default_origin(world, whole),
    )
    walker = Walker(step=0.5)
    with Game(export(world, "luanti", tmp_path / "world"), tmp_path) as game:
        for tile in (tile for tile in whole.tiles(64) if allowed[tile.within(whole)].any()):
            cells = tile.within(whole)
            bottom, top = int(ground[cells].min()) - BELOW, int(ground[cells].max()) + ABOVE
            low, high = (
                (east + tile.x, up + bottom, north - tile.south + 1),
                (east + tile.east - 1, up + top, north - tile.z),
            )
            walker.add(luanti_shapes(game, low, high), (tile.x, bottom, tile.z), allowed[cells])
    reached = walker.reached(world.spawn)
    assert reached.has(*world.spawn)

    islands = scipy.ndimage.label((world.read("water_kind") != SEA) | (built == BRIDGE))[0]
    marks = [(entry["town"], mark) for entry in world.structures() if "town" in entry for mark in entry["markers"]]
    home = {
        name for name, at in marks if at["kind"] == "square" and islands[at["z"], at["x"]] == islands[spawn_z, spawn_x]
    }
    wanted = [(name, at) for name, at in marks if name in home and at["kind"] in ("square", "door", "villager")]
    assert len(home) >= 2 and len(wanted) >= 12 * len(home)
    assert [(name, at) for name, at in wanted if not reached.has(at["x"], at["y"], at["z"])] == []
