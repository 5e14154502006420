"""Unreal landscapes: 16-bit PNG heights in the recommended sizes, and an 8-bit file for each weight layer."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.engines import heightmaps
from worldbake_pipeline.export.common.engines.heightmaps import HostTile, Strip
from worldbake_pipeline.export.common.engines.importers import write_importer
from worldbake_pipeline.export.common.engines.scenery import write_mesh_files
from worldbake_pipeline.export.common.meshes.patches import patches_of
from worldbake_pipeline.recipe.features.drawn import MATERIALS
from worldbake_pipeline.recipe.host_sizes import TILE_SIZES

CENTIMETRES = 100
SPAN_AT_UNIT_SCALE = 512  # centimetres: a step is 1/128
# Quads along a section and sections along a component, largest component first.
COMPONENTS = ((127, 2), (127, 1), (63, 2), (63, 1))
MAX_COMPONENTS = 32  # along a side
GROUND_ERROR = 0.5  # cells, unless `max_error` is set


class LandscapeSize(NamedTuple):
    quads: int
    sections: int
    components: tuple[int, int]  # along X and Y

    @property
    def samples(self) -> list[int]:
        return [count * self.sections * self.quads + 1 for count in self.components]


def _landscape(export: Export) -> LandscapeSize:
    sides, window = TILE_SIZES["unreal"], export.window
    if not export.settings.fit:
        side = heightmaps.tile_side(export, sides)
        quads = 63 if (side - 1) % 63 == 0 else 127
        return LandscapeSize(quads, 2, ((side - 1) // (2 * quads),) * 2)
    # As few tiles as the largest landscape allows, and the quads that each then needs.
    x, y = (math.ceil(span / math.ceil(span / (sides[-1] - 1))) for span in (window.width - 1, window.depth - 1))
    candidates = (LandscapeSize(q, n, (math.ceil(x / (q * n)), math.ceil(y / (q * n)))) for q, n in COMPONENTS)
    legal = (one for one in candidates if max(one.components) <= MAX_COMPONENTS)
    return min(legal, key=lambda one: math.prod(one.samples))


def _scalar_if_square(pair: Sequence[int]) -> int | list[int]:
    return pair[0] if pair[0] == pair[1] else list(pair)


def _file_name(tile: HostTile, name: str) -> str:
    return f"{name}/{name}_x{tile.column}_y{tile.row}.png"


def write(export: Export) -> SidecarFields:
    width, depth = (landscape := _landscape(export)).samples
    tiles, heights = heightmaps.shared_edge_tiles(export.window, width, depth), heightmaps.height_range(export)

    def maps(tile: HostTile, strip: Strip) -> dict[str, Array]:
        pictures = {
            "height": heights.encode(strip.height),
            "water_surface": heights.encode(strip.water_surface),
            "water_mask": strip.wet,
            "normal": strip.normal_map("south"),
            "flow": strip.flow_map("south"),
            "visibility": strip.padding * np.uint8(255),  # 255 cuts a hole
            **dict(zip(MATERIALS, strip.weights, strict=True)),
            **strip.pictures,
        }
        return {_file_name(tile, name): values for name, values in pictures.items()}

    export.expect(len(patches_of(export.window)))
    shared = heightmaps.write_tiles(export, tiles, heights, maps)
    error = export.settings.max_error or GROUND_ERROR * export.world.cell_size
    ground = write_mesh_files(export, "ground", lambda patch: patch.ground_within([error]))
    write_importer(export)
    cell, middle = export.world.cell_size * CENTIMETRES, (heights.low + heights.span / 2) * CENTIMETRES

    def check(tile: HostTile) -> SidecarFields:
        """One pixel's value, with which the importer verifies that the heights arrived unchanged."""
        x, y = (cells // 3 for cells in tile.cells.clipped(export.window).shape[::-1])
        metres = export.world.read("height", tile.cells.x + x, tile.cells.z + y, 1, 1)
        return {"x": x, "y": y, "value": heights.encode(metres).item()}

    def location(tile: HostTile, share: float) -> SidecarFields:
        return {
            "x": (tile.column + share) * (width - 1) * cell,
            "y": (tile.row + share) * (depth - 1) * cell,
            "z": middle,
        }

    return {
        "heights": heights.facts() | {"formula": "centimetres = location.z + scale.z * (value - 32768) / 128"},
        "scale": {"x": cell, "y": cell, "z": heights.span * CENTIMETRES / SPAN_AT_UNIT_SCALE},
        "resolution": _scalar_if_square(landscape.samples),
        "samples": landscape.samples,
        "section_size": f"{landscape.quads}x{landscape.quads} quads",
        "sections_per_component": f"{landscape.sections}x{landscape.sections}",
        "components": _scalar_if_square(landscape.components),
        "ground": {"files": ground, "max_error": error},
        "layers": MATERIALS,
        "flow": heightmaps.FLOW.format("south"),
        **shared,
        "tiles": [
            {
                "height": _file_name(tile, "height"),
                "location": location(tile, 0.5),
                "actor_location": location(tile, 0),
                "check": check(tile),
                "cells": tile.cells.clipped(export.window)._asdict(),
            }
            for tile in tiles
        ],
    }
