"""The world's own mod: `init.lua`, and the numbers and the map of biomes that it reads."""

import json
from pathlib import Path

from worldbake_pipeline.export.common.biomes import BIOME_CELLS, HostBiomes
from worldbake_pipeline.export.common.context import Export
from worldbake_pipeline.export.luanti.games import FLOWING_ALIAS, LuantiMapping
from worldbake_pipeline.export.luanti.tile_maker import TileMaker
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN

FOLDER = "worldmods/worldbake"
# Our callbacks run after these mods' callbacks, and so override their spawn.
CONF = "name = worldbake\noptional_depends = default, beds, spawn, mcl_init, mcl_spawn\n"
STRIP = 256  # cells


def write_mod(
    export: Export, mapping: LuantiMapping, maker: TileMaker, biomes: HostBiomes, spawn: dict[str, int]
) -> None:
    window, used = export.window, maker.nodes.numbers
    with export.path(f"{FOLDER}/biomes.bin").open("wb") as file:
        for z in range(window.z - window.z % STRIP, window.south, STRIP):
            file.write(biomes.read(Window(window.x, z, window.width, STRIP).clipped(window)).tobytes())
    corner, squares = window.snapped(BIOME_CELLS), window.reduced(BIOME_CELLS)
    west, floor, north = maker.place(corner.x, 0, corner.z)
    grid = {"west": west, "north": north, "width": squares.width, "depth": squares.depth, "cells": BIOME_CELLS}
    numbers = {
        "spawn": spawn,
        "floor": floor,
        "liquids": {
            name: {"liquid_range": liquid.range, "liquid_renewable": liquid.renewable}
            for source, liquid in mapping.liquids.items()
            for name in (source, liquid.flowing)
            if source in used
        },
        "aliases": {
            liquid.flowing: source
            for source, liquid in mapping.liquids.items()
            if liquid.flowing.startswith(FLOWING_ALIAS)
        },
        "crowns": {trunk: leaves for trunk, leaves in mapping.crowns.items() if trunk in used},
        "crown_radius": WIDEST_CROWN,
        "biomes": grid | {"names": biomes.names[1:]},
    }
    export.path(f"{FOLDER}/world.json").write_bytes(json.dumps(numbers, indent=1).encode())
    export.path(f"{FOLDER}/mod.conf").write_bytes(CONF.encode())
    export.path(f"{FOLDER}/init.lua").write_bytes(Path(__file__).with_name("init.lua").read_bytes())
