"""All of a world's folder but its map: the settings, and the mod with the numbers that it reads."""

import functools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.luanti.games import FLOWING_ALIAS, SEA
from worldbake_pipeline.export.luanti.generator import SKY, generator_settings
from worldbake_pipeline.export.luanti.layout import MAPCHUNK, Position, chunk_start
from worldbake_pipeline.export.luanti.surface import surface_records
from worldbake_pipeline.export.luanti.terrain import LuantiTerrain
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN

FOLDER = "worldmods/worldbake"
# Ours loads after the mods whose tables it changes.
CONF = "name = worldbake\noptional_depends = default, beds, spawn, mcl_init, mcl_spawn, mcl_mapgen_core\n"
WORLD = """\
gameid = {game}
backend = sqlite3
player_backend = sqlite3
auth_backend = sqlite3
mod_storage_backend = sqlite3
"""
# What the mod notes about a map. A new export has them empty, so that it takes over none from a map that it replaces.
NOTES = ("worldbake-ores.txt", "worldbake-deleted.txt")
SURFACE_TILE = 8 * MAPCHUNK


def map_settings(terrain: LuantiTerrain) -> dict[str, str]:
    """The keys of map_meta.txt."""
    switches = {name: str(on).lower() for name, on in terrain.mapping.mapgen.items()}
    seed = {"seed": str(int(terrain.world.recipe.get("seed", 0)))}
    return generator_settings(terrain.endless, terrain.layout.bottom) | seed | switches


def _numbers(terrain: LuantiTerrain) -> dict[str, Any]:
    mapping, layout, nodes, window = terrain.mapping, terrain.layout, terrain.nodes, terrain.layout.window
    west, _, north = layout.place(window.x, 0, window.z)
    east, _, south = layout.place(window.east - 1, 0, window.south - 1)
    return {
        "revision": terrain.world.revision,
        "endless": terrain.endless,
        "window": {"west": west, "east": east, "south": south, "north": north},
        "floor": layout.floor,
        "bottom": layout.bottom,
        "top": chunk_start(max(layout.floor + terrain.world.voxel_height, SKY * terrain.endless)) + MAPCHUNK - 1,
        "bedrock": min(mapping.floor.y, layout.floor) if mapping.floor else layout.bottom - 1,
        "nodes": {block: nodes.blocks[block] for block in ("stone", "dirt", "grass", "sand", "water", SEA)},
        "baked": dict.fromkeys([*nodes.blocks.values(), *mapping.deep.values()], True),
        "game_mods": {node.partition(":")[0]: True for node in [*nodes.blocks.values(), *mapping.deep.values()]},
        "liquids": {
            name: {"liquid_range": liquid.range, "liquid_renewable": liquid.renewable}
            for source, liquid in mapping.liquids.items()
            for name in (source, liquid.flowing)
            if source in nodes.numbers
        },
        "aliases": {
            liquid.flowing: source
            for source, liquid in mapping.liquids.items()
            if liquid.flowing.startswith(FLOWING_ALIAS)
        },
        "crowns": {trunk: leaves for trunk, leaves in mapping.crowns.items() if trunk in nodes.numbers},
        "constructed": mapping.constructed,
        "crown_radius": WIDEST_CROWN,
        "biomes": terrain.biomes.names[1:],
    }


def write_world_files(
    export: Export,
    terrain: LuantiTerrain,
    spawn: Position,
    live: dict[str, Any] | None = None,
    surface: Iterable[bytes] | None = None,
) -> SidecarFields:
    """`spawn` is a voxel. A `live` world has that in its world.json, and fetches its surface as it goes.

    `surface` is the pieces of surface.bin, if they are already made.
    """
    layout = terrain.layout
    start = dict(zip("xyz", layout.place(*spawn), strict=True))
    numbers = _numbers(terrain) | {"spawn": start} | ({"live": live} if live else {})
    export.path(f"{FOLDER}/world.json").write_bytes(json.dumps(numbers, indent=1).encode())
    export.path(f"{FOLDER}/mod.conf").write_bytes(CONF.encode())
    for source in Path(__file__).with_name("mod").glob("*.lua"):
        export.path(f"{FOLDER}/{source.name}").write_bytes(source.read_bytes())
    for name in NOTES if export.origin is None else ():  # an update keeps them
        export.path(name).touch()
    if surface is None:
        tiles = [] if live else list(layout.tiles(SURFACE_TILE).values())
        surface = export.each(functools.partial(surface_records, terrain), tiles)
    with export.path(f"{FOLDER}/surface.bin").open("wb") as file:
        file.writelines(surface)
    settings = "".join(f"{name} = {value}\n" for name, value in map_settings(terrain).items())
    export.path("map_meta.txt").write_bytes(f"{settings}[end_of_params]\n".encode())
    export.path("world.mt").write_bytes(WORLD.format(game=terrain.mapping.game).encode())
    return {
        "game": terrain.mapping.game,
        "axes": "voxel (x, y, z) is the node (origin.x + x, origin.y + y, origin.z - z)",
        "origin": dict(zip("xyz", layout.origin, strict=True)),
        "spawn": start,
    }
