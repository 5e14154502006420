"""Block states in the real server. WORLDBAKE_TEST_VOXELIBRE and WORLDBAKE_TEST_MINECLONIA may name those games."""

import json
import os
import shutil

import numpy as np
import pytest

from tests.export.luanti.test_in_game import Land
from tests.export.luanti_game import Game, vector
from tests.export.showroom import FLOOR, NATIVE, NATIVE_CELLS, SIDE, put, states_in
from tests.export.update.updates import update
from worldbake import fluids
from worldbake_pipeline.export.luanti.live.columns import Column, StoredColumn, column_cells
from worldbake_pipeline.export.luanti.terrain import LuantiTerrain
from worldbake_pipeline.recipe.block_states import split_block
from worldbake_pipeline.recipe.exports import ExportOptions
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.voxels.shapes import shape_boxes

pytestmark = pytest.mark.slow
GAMES = {game: os.environ.get(f"WORLDBAKE_TEST_{game.upper()}") for game in ("voxelibre", "mineclonia")}
THINGS = {"things": 'for n = 0, 299 do minetest.register_node("things:thing_" .. n, {}) end'}
# The game's own timers and block modifiers would grow the crops and drop the vines.
STILL = {"abm_interval": 1000, "nodetimer_interval": 1000}


@pytest.fixture(scope="module", params=[None, *filter(GAMES.get, GAMES)])
def land(request, showroom, tmp_path_factory):
    land = Land(showroom, tmp_path_factory.mktemp("luanti") / "world", mapping=request.param)
    if request.param:
        (land.folder / "game").symlink_to(GAMES[request.param])
    return land


def room(land, margin=0):
    """The corners of what stands on the floor, in Lua."""
    corners = (
        land.place(-margin, FLOOR - margin, SIDE - 1 + margin),
        land.place(SIDE - 1 + margin, FLOOR + 4 + margin, -margin),
    )
    return ", ".join(map(vector, corners))


def start(folder):
    return Game(folder, folder.with_name("server"), THINGS, STILL)


def nodes_at(game, land, cells):
    places = ", ".join(vector(land.place(*cell)) for cell in cells)
    found = game.lua(f"local o = {{}} for i, at in ipairs({{{places}}}) do o[i] = minetest.get_node(at) end return o")
    return [(node["name"], int(node["param2"])) for node in found]


@pytest.fixture(scope="module")
def game(land, tmp_path_factory):
    with start(shutil.copytree(land.folder, tmp_path_factory.mktemp("game") / "world", symlinks=True)) as game:
        game.lua(f"minetest.load_area({room(land, 16)})")
        yield game


def test_the_game_has_every_node_and_gets_its_own_unchanged(showroom, land, game):
    names = {name for name, _ in nodes_at(game, land, states_in(showroom))}
    assert len(names) > 150 and not names - set(
        game.lua("local o = {} for name in pairs(minetest.registered_nodes) do o[#o + 1] = name end return o")
    )
    native = nodes_at(game, land, NATIVE_CELLS)
    assert [f"{name}[param2={param2}]" for name, param2 in native[300:]] == NATIVE[300:]
    assert len(set(native[:300])) == 1 and "wood" in native[0][0]


def test_each_shape_lies_as_ours_does(showroom, land, game):
    """Rays from above and below, near each corner of a voxel, meet the game's node where they meet our boxes."""
    palette, rays, expected = block_table(showroom.manifest).palette, [], []
    for (x, y, z), text in states_in(showroom).items():
        (name, properties), state = split_block(text), palette.find(text)[1]
        is_door = name == "door" and (properties["open"], properties["half"]) == ("false", "lower")
        if is_door or palette.blocks[name].shape in ("stairs", "slab", "trapdoor"):
            for east, south in ((0.05, 0.05), (0.95, 0.05), (0.05, 0.95), (0.95, 0.95)):
                boxes = shape_boxes(palette.blocks[name], state)
                spans = [(y0, y1) for x0, y0, z0, x1, y1, z1 in boxes if x0 < east < x1 and z0 < south < z1]
                expected.append((text, [any(low < at < high for low, high in spans) for at in (0.05, 0.95)]))
                rays.append(np.add(land.place(x, y, z), (east - 0.5, -0.5, 0.5 - south)).tolist())
    found = game.lua(f"""
        local found = {{}}
        for index, at in ipairs(minetest.parse_json("{json.dumps(rays)}")) do
            local function hits(from, to)
                local first, last = vector.new(at[1], at[2] + from, at[3]), vector.new(at[1], at[2] + to, at[3])
                for thing in minetest.raycast(first, last, false) do
                    if thing.under.y == at[2] + 0.5 then return true end
                end
                return false
            end
            found[index] = {{hits(0.02, 0.06), hits(0.98, 0.94)}}
        end
        return found""")
    assert len(found) > 1500 and not [
        text for (text, ours), theirs in zip(expected, found, strict=True) if ours != theirs
    ]


def test_what_hangs_has_its_wall_behind_it_and_a_bed_its_head_in_front(showroom, land, game):
    toward = {"north": [0, 0, 1], "east": [1, 0, 0], "south": [0, 0, -1], "west": [-1, 0, 0], "up": [0, 1, 0]}
    kinds = {
        "torch": ("wallmounted", -1),
        "ladder": ("wallmounted", -1),
        "bed": ("facedir", 1),
        "chest": ("facedir", -1),
    }
    cells = {cell: split_block(text) for cell, text in states_in(showroom).items() if split_block(text)[0] in kinds}
    for (name, properties), (_, param2) in zip(cells.values(), nodes_at(game, land, cells), strict=True):
        kind, sign = kinds[name]
        found = game.lua(f"local to = minetest.{kind}_to_dir({param2}) return {{to.x, to.y, to.z}}")
        assert [sign * part for part in found] == toward[properties["facing"]], (name, properties)


def test_light_is_as_the_server_would_make_it(land, game):
    corners = room(land)
    assert game.lua(f"return minetest.get_node_light({vector(land.place(75, FLOOR + 1, 3))}, 0)") in (8, 10)
    assert not game.lua(f"""
        local before = VoxelManip({corners})
        local light, ids, wrong = before:get_light_data(), before:get_data(), {{}}
        minetest.fix_light({corners})
        for index, value in ipairs(VoxelManip({corners}):get_light_data()) do
            if value ~= light[index] then
                wrong[minetest.get_name_from_content_id(ids[index])] = {{light[index], value}}
            end
        end
        return wrong""")


def test_a_live_column_has_the_exports_nodes_as_far_as_it_can_name_them(showroom):
    terrain = LuantiTerrain.of(showroom, showroom.manifest.window, ExportOptions(format="luanti"))
    for key in ("-1_0", "-1_1", "0_0"):
        column, box = (
            StoredColumn.read(Column.of(terrain, key).packet(), ""),
            terrain.box(column_cells(terrain.layout, key)),
        )
        ours, sent = box.wide_nodes(), np.array([terrain.names.index(name) for name in column.names])[column.nodes]
        lost, kinds = np.unique(ours[ours != sent]), len(np.unique(ours))
        assert np.array_equal(column.param2, box.param2) and len(lost) <= max(kinds - 250, 0)


def test_an_update_turns_stairs_and_leaves_an_opened_door(showroom, tmp_path):
    land, world = Land(showroom, tmp_path / "world"), shutil.copytree(showroom.path, tmp_path / "copy")
    cells = {text: cell for cell, text in states_in(showroom).items()}
    door = cells["door[material=oak,facing=north,half=lower,hinge=left,open=false]"]
    stairs = cells["stairs[material=oak,facing=north,half=bottom]"]
    load = f"minetest.load_area({room(land, 16)})"
    with start(land.folder) as game:
        game.lua(f'{load} minetest.swap_node({vector(land.place(*door))}, {{name = "doors:door_wood_c", param2 = 1}})')
    fluids.edit(world, put({stairs: "oak_stairs[facing=west]"}))
    assert not update(world, "luanti", land.folder).builds
    with start(land.folder) as game:
        game.lua(load)
        found = nodes_at(game, land, [door, stairs, NATIVE_CELLS[-1]])
    assert found == [("doors:door_wood_c", 1), ("stairs:stair_wood", 3), ("things:thing_299", 4)]
