"""Unity terrain: RAW heights of 2ⁿ + 1 samples with the south row first, and splat maps of 2ⁿ."""

from pathlib import Path

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export import heightmaps
from worldbake_pipeline.export.context import Export, Facts
from worldbake_pipeline.export.heightmaps import File, HostTile, Strip
from worldbake_pipeline.export.surface import MATERIALS
from worldbake_pipeline.pictures.png import PngFile
from worldbake_pipeline.recipe.exports import TILE_SIZES


class _RawFile:
    """Strips come from the north, so the file fills from its end."""

    def __init__(self, path: Path, rows: int) -> None:
        self._path, self._remaining = path, rows
        path.touch()

    def add(self, strip: Array) -> None:
        self._remaining -= len(strip)
        with self._path.open("rb+") as file:
            file.seek(self._remaining * strip[0].nbytes)
            file.write(strip[::-1].astype("<u2").tobytes())


class _SplatFile:
    """A splat map, which has one row and one column fewer than the heights.

    The middle ones are dropped, since Unity stretches the outer texels to the tile's edges.
    """

    def __init__(self, path: Path, side: int) -> None:
        self._picture, self._middle, self._row = PngFile(path, side - 1), side // 2, 0

    def add(self, strip: Array) -> None:
        rows, self._row = np.arange(self._row, self._row + len(strip)), self._row + len(strip)
        self._picture.add(np.delete(strip[rows != self._middle], self._middle, axis=1))


def _open(path: Path, tile: HostTile) -> File:
    kind = _RawFile if path.suffix == ".raw" else _SplatFile if path.parent.name.startswith("splat") else PngFile
    return kind(path, tile.cells.depth)


def write(export: Export) -> Facts:
    sides = TILE_SIZES["unity"]
    side = export.settings.tile_size or heightmaps.fitting_side(export.window, sides, sides[-2])
    tiles, heights = heightmaps.shared_edge_tiles(export.window, side), heightmaps.height_range(export)
    length, last_row = (side - 1) * export.world.cell_size, tiles[-1].row

    def named(tile: HostTile, name: str, suffix: str = "png") -> str:
        """Terrain Tools imports a folder of tiles that end in their x and z. Unity's z runs north."""
        return f"{name}/{name}_{tile.column}_{last_row - tile.row}.{suffix}"

    def maps(tile: HostTile, strip: Strip) -> dict[str, Array]:
        return {
            named(tile, "height", "raw"): heights.encode(strip.height),
            named(tile, "water_surface", "raw"): heights.encode(strip.water_surface),
            named(tile, "water_mask"): strip.wet,
            named(tile, "splat0"): np.stack(list(strip.weights[:4]), axis=-1),
            named(tile, "splat1"): np.stack([*strip.weights[4:], np.zeros_like(strip.wet)], axis=-1),
            named(tile, "normal"): strip.normal_map("north"),
            named(tile, "flow"): strip.flow_map("north"),
            **{named(tile, name): values for name, values in strip.life.items()},
        }

    life = heightmaps.write_tiles(export, tiles, heights, maps, _open)
    return {
        "heights": heights.facts() | {"formula": "metres = lowest + span * value / 65536"},
        "import_raw": {"depth": "Bit 16", "resolution": side, "byte_order": "Windows", "flip_vertically": False},
        "terrain_size": {"x": length, "y": heights.span, "z": length},
        "control_texture_resolution": side - 1,
        "terrain_layers": MATERIALS,
        "flow": heightmaps.FLOW.format("north"),
        **life,
        "tiles": [
            {
                "height": named(tile, "height", "raw"),
                "position": {"x": tile.column * length, "y": heights.low, "z": (last_row - tile.row) * length},
                "cells": heightmaps.used_cells(tile, export.window),
            }
            for tile in tiles
        ],
    }
