"""Unreal landscapes: 16-bit PNG heights in the recommended sizes, and an 8-bit file for each weight layer."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export import heightmaps
from worldbake_pipeline.export.context import Export, Facts
from worldbake_pipeline.export.heightmaps import HostTile, Strip
from worldbake_pipeline.export.surface import MATERIALS
from worldbake_pipeline.recipe.exports import TILE_SIZES

CENTIMETRES = 100
SPAN_AT_UNIT_SCALE = 512  # centimetres: a step is 1/128


def _named(tile: HostTile, name: str) -> str:
    return f"{name}/{name}_x{tile.column}_y{tile.row}.png"


def write(export: Export) -> Facts:
    sides = TILE_SIZES["unreal"]
    side = export.settings.tile_size or heightmaps.fitting_side(export.window, sides, sides[-2])
    tiles, heights = heightmaps.shared_edge_tiles(export.window, side), heightmaps.height_range(export)

    def maps(tile: HostTile, strip: Strip) -> dict[str, Array]:
        pictures = {
            "height": heights.encode(strip.height),
            "water_surface": heights.encode(strip.water_surface),
            "water_mask": strip.wet,
            "normal": strip.normal_map("south"),
            "flow": strip.flow_map("south"),
            "visibility": strip.padding * np.uint8(255),  # 255 cuts a hole
            **dict(zip(MATERIALS, strip.weights, strict=True)),
            **strip.life,
        }
        return {_named(tile, name): values for name, values in pictures.items()}

    life = heightmaps.write_tiles(export, tiles, heights, maps)
    cell, quads = export.world.cell_size * CENTIMETRES, 63 if (side - 1) % 63 == 0 else 127
    middle = (heights.low + heights.span / 2) * CENTIMETRES

    def location(tile: HostTile, share: float) -> Facts:
        return {
            "x": (tile.column + share) * (side - 1) * cell,
            "y": (tile.row + share) * (side - 1) * cell,
            "z": middle,
        }

    return {
        "heights": heights.facts() | {"formula": "centimetres = location.z + scale.z * (value - 32768) / 128"},
        "scale": {"x": cell, "y": cell, "z": heights.span * CENTIMETRES / SPAN_AT_UNIT_SCALE},
        "resolution": side,
        "section_size": f"{quads}x{quads} quads",
        "sections_per_component": "2x2",
        "components": (side - 1) // (2 * quads),
        "layers": MATERIALS,
        "flow": heightmaps.FLOW.format("south"),
        **life,
        "tiles": [
            {
                "height": _named(tile, "height"),
                "location": location(tile, 0.5),
                "actor_location": location(tile, 0),
                "cells": heightmaps.used_cells(tile, export.window),
            }
            for tile in tiles
        ],
    }
