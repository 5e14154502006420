"""A Godot project, with Terrain3D's inputs: float EXR heights in metres, in whole regions, and control maps."""

from pathlib import Path

import numpy as np
import OpenEXR

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.engines import heightmaps
from worldbake_pipeline.export.common.engines.heightmaps import HostTile, Strip, StripWriter
from worldbake_pipeline.export.common.meshes.patches import patches_of
from worldbake_pipeline.export.godot.project import write_project
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.png import PngFile
from worldbake_pipeline.recipe.features.drawn import MATERIALS
from worldbake_pipeline.recipe.host_sizes import REGION_SIZES, REGIONS_ACROSS

DEFAULT_TILE = 4096
MIN_SPACING, MAX_SPACING = 0.25, 100.0
BASE_BIT, OVERLAY_BIT, BLEND_BIT, HOLE_BIT = 27, 22, 14, 2


@kernel
def _control(weights: Array, holes: Array) -> Array:
    """Terrain3D's control map, uint32 [z, x], from [material, z, x] weights and bool [z, x] holes.

    The heaviest material is the base. The next is the overlay, blended by its share of the two.
    """
    out = np.empty(holes.shape, np.uint32)
    for z in range(holes.shape[0]):
        for x in range(holes.shape[1]):
            base, overlay, heaviest, second = 0, 0, 0, 0
            for material in range(len(weights)):
                weight = int(weights[material, z, x])
                if weight > heaviest:
                    base, overlay, heaviest, second = material, base, weight, heaviest
                elif weight > second:
                    overlay, second = material, weight
            blend, overlay = 255 * second // max(heaviest + second, 1), overlay if second else base
            out[z, x] = base << BASE_BIT | overlay << OVERLAY_BIT | blend << BLEND_BIT | int(holes[z, x]) << HOLE_BIT
    return out


class _ExrFile:
    """Godot reads EXR only as colour, so the three channels are the same. OpenEXR takes a whole picture."""

    def __init__(self, path: Path, cells: Window) -> None:
        self._path, self._values, self._row = path, np.empty(cells.shape, np.float32), 0

    def add(self, strip: Array) -> None:
        self._values[self._row : self._row + len(strip)] = strip
        self._row += len(strip)
        if self._row == len(self._values):
            header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
            try:
                OpenEXR.File(header, dict.fromkeys("RGB", self._values)).write(str(self._path))
            except RuntimeError as error:
                raise OSError(f"{self._path.name}: {error}") from None


def _open(path: Path, tile: HostTile) -> StripWriter:
    return _ExrFile(path, tile.cells) if path.suffix == ".exr" else PngFile(path, tile.cells.depth)


def _file_name(tile: HostTile, name: str, suffix: str) -> str:
    return f"{name}_{tile.column}_{tile.row}.{suffix}"


def _maps(tile: HostTile, strip: Strip) -> dict[str, Array]:
    return {
        _file_name(tile, "height", "exr"): strip.height,
        _file_name(tile, "control", "exr"): _control(strip.weights, strip.padding).view(np.float32),
        _file_name(tile, "water_surface", "exr"): strip.water_surface,
        _file_name(tile, "water_mask", "png"): strip.wet,
        _file_name(tile, "normal", "png"): strip.normal_map("north"),
        _file_name(tile, "flow", "png"): strip.flow_map("south"),
        **{_file_name(tile, name, "png"): values for name, values in strip.pictures.items()},
    }


def write(export: Export) -> SidecarFields:
    window, cell_size = export.window, export.world.cell_size
    region = next((size for size in REGION_SIZES if size * REGIONS_ACROSS >= max(window.shape)), None)
    if region is None:
        raise InputError(
            f"window: {window.width} × {window.depth} cells are too wide for Terrain3D, which holds at most "
            f"{REGION_SIZES[-1] * REGIONS_ACROSS:,} across. Export a window."
        )
    side = export.settings.tile_size or DEFAULT_TILE
    if side < region:
        raise InputError(f"tile_size: must be at least {region}, the region size that this window needs (got {side})")
    padded = Window(0, 0, window.width, window.depth).snapped(region)
    tiles = [
        HostTile(part.x // side, part.z // side, part._replace(x=window.x + part.x, z=window.z + part.z))
        for part in padded.tiles(side)
    ]
    heights = heightmaps.height_range(export)
    export.expect(len(patches_of(window)))
    shared = heightmaps.write_tiles(export, tiles, heights, _maps, _open)
    shared |= write_project(export, shared["spawn"])

    spacing = min(max(cell_size, MIN_SPACING), MAX_SPACING)
    # Terrain3D's regions reach equally far each way from the origin.
    west, north = (-(cells // region // 2) * region for cells in (padded.width, padded.depth))
    return {
        "heights": {"lowest": heights.low, "formula": "metres = value"},
        "region_size": region,
        "vertex_spacing": spacing,
        "import_scale": spacing / cell_size,
        "texture_ids": {name: index for index, name in enumerate(MATERIALS)},
        "flow": heightmaps.FLOW.format("south"),
        **shared,
        "tiles": [
            {
                "height": _file_name(tile, "height", "exr"),
                "control": _file_name(tile, "control", "exr"),
                "colour": _file_name(tile, "colour", "png"),
                "import_cell": {"x": west + tile.column * side, "z": north + tile.row * side},
                "import_position": {
                    "x": (west + tile.column * side) * spacing,
                    "z": (north + tile.row * side) * spacing,
                },
                "cells": tile.cells.clipped(window)._asdict(),
            }
            for tile in tiles
        ],
    }
