"""A Luanti (Minetest) world folder: lit, walled, and with its liquids at rest under Luanti's own rule.

A node is Luanti's word for a voxel, and a mapblock is 16³ of them. A box is uint8 [y, z, x] of node numbers, as
`nodes.Nodes` assigns them. Each node has two more bytes: param1 for light, and param2 for a liquid's level.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from worldbake_pipeline.base.errors import InputError, WorldbakeError
from worldbake_pipeline.export.context import Export, Facts
from worldbake_pipeline.export.luanti.mapblocks import SIDE
from worldbake_pipeline.export.luanti.nodes import EDGE, LuantiMapping, number_nodes
from worldbake_pipeline.export.luanti.tiles import WATER_LEVEL, Liquids, TileMaker, TileOrder, on_ring
from worldbake_pipeline.export.mappings import load_mapping
from worldbake_pipeline.export.spawn import find_spawn
from worldbake_pipeline.grids.window import Window

TILE = 256
MOST_ROUNDS = 4096  # a stream may cross a border once for each node that it drops
# The map ends some 31,000 nodes from the origin. This leaves room for the wall and for centring on a mapblock.
WIDEST = 61_800

WORLD = """\
gameid = {game}
backend = sqlite3
player_backend = sqlite3
auth_backend = sqlite3
mod_storage_backend = sqlite3
"""
# The generator only adds air around the map. It relights all of a chunk, so a chunk is one mapblock.
MAP_META = f"""\
mg_name = singlenode
chunksize = 1
water_level = {WATER_LEVEL}
seed = {{seed}}
[end_of_params]
"""
MOD = """\
-- The invisible wall around and under the map, which keeps its water in.
minetest.register_node("{edge}", {{
	drawtype = "airlike",
	paramtype = "light",
	sunlight_propagates = true,
	pointable = false,
	diggable = false,
	is_ground_content = false,
	groups = {{not_in_creative_inventory = 1}},
	on_blast = function() end,
}})

-- The liquids were run to rest with these values, so the game must use the same.
local liquids = {{
{liquids}}}
minetest.register_on_mods_loaded(function()
	for name, values in pairs(liquids) do
		if minetest.registered_nodes[name] then
			minetest.override_item(name, values)
		end
	end
end)

-- The server's own static_spawnpoint wins over this one, and so does a player's bed.
local function spawn(player)
	if minetest.setting_get_pos("static_spawnpoint") then
		return
	end
	local beds = rawget(_G, "beds")
	if beds and beds.spawn and beds.spawn[player:get_player_name()] then
		return
	end
	player:set_pos({{x = {x}, y = {y}, z = {z}}})
	return true
end

minetest.register_on_newplayer(spawn)
minetest.register_on_respawnplayer(spawn)
"""


def _mapblocks(export: Export, maker: TileMaker) -> Iterator[tuple[int, bytes]]:
    """Every mapblock, and again those of any tile whose water turns out to depend on a neighbour's."""
    walled = export.window.grown(1).snapped(SIDE)
    tiles = {(tile.x // TILE, tile.z // TILE): tile for tile in walled.tiles(TILE)}
    flows, rings = dict[Window, Liquids](), dict[Window, Liquids]()
    tasks = [TileOrder(tile) for tile in tiles.values()]
    for _ in range(MOST_ROUNDS):
        for made, task in zip(export.each(maker.make, tasks), tasks, strict=True):
            flows[task.tile], rings[task.tile] = made.flow, made.ring
            yield from made.rows
        # Tiles to redo are split like a chessboard's squares, and a round takes one colour. Otherwise two
        # neighbours could run at once, each on the other's old flow.
        stale: tuple[list[TileOrder], list[TileOrder]] = [], []
        for (column, row), tile in tiles.items():
            beside = ((column - 1, row), (column + 1, row), (column, row - 1), (column, row + 1))
            nodes = (node for place in beside if place in tiles for node in flows[tiles[place]])
            if (ring := frozenset(node for node in nodes if on_ring(tile, node[1], node[2]))) != rings[tile]:
                stale[(column + row) % 2].append(TileOrder(tile, ring, flows[tile]))
        if not (tasks := stale[0] or stale[1]):
            return
    raise WorldbakeError(f"the liquids near x={tasks[0].tile.x}, z={tasks[0].tile.z} never come to rest in Luanti")


def write(export: Export) -> Facts:
    world, window = export.world, export.window
    if max(window.shape) > WIDEST:
        raise InputError(
            f"window: {window.width} × {window.depth} cells are too wide for Luanti, whose map is at most "
            f"{WIDEST:,} nodes across. Export a window."
        )
    mapping = load_mapping(LuantiMapping, "luanti", export.settings.mapping)
    maker = TileMaker(world, window, number_nodes(mapping, world.palette))
    try:
        with closing(sqlite3.connect(export.path("map.sqlite"))) as database, database:
            database.execute("PRAGMA journal_mode = OFF")  # a failed export is deleted whole
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE blocks (pos INT PRIMARY KEY, data BLOB)")
            database.executemany("INSERT OR REPLACE INTO blocks VALUES (?, ?)", _mapblocks(export, maker))
    except sqlite3.Error as error:
        raise OSError(f"map.sqlite: {error}") from None

    x, y, z = maker.place(*find_spawn(world, window))
    liquids = "".join(
        f'\t["{name}"] = {{liquid_range = {liquid.range}, liquid_renewable = {str(liquid.renewable).lower()}}},\n'
        for source, liquid in mapping.liquids.items()
        for name in (source, liquid.flowing)
    )
    texts = {
        "world.mt": WORLD.format(game=mapping.game),
        "map_meta.txt": MAP_META.format(seed=int(world.recipe.get("seed", 0))),
        "worldmods/worldbake/mod.conf": "name = worldbake\n",
        "worldmods/worldbake/init.lua": MOD.format(edge=EDGE, liquids=liquids, x=x, y=y, z=z),
    }
    for name, text in texts.items():
        export.path(name).write_bytes(text.encode())
    return {
        "game": mapping.game,
        "axes": "voxel (x, y, z) is the node (origin.x + x, origin.y + y, origin.z - z)",
        "origin": dict(zip("xyz", maker.place(0, 0, 0), strict=True)),
        "spawn": {"x": x, "y": y, "z": z},
    }
