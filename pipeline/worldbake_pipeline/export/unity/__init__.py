"""Unity terrain: RAW heights of 2ⁿ + 1 samples with the south row first, and splat maps of 2ⁿ."""

from pathlib import Path

import numpy as np
import xxhash

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.engines import heightmaps
from worldbake_pipeline.export.common.engines.heightmaps import HostTile, Strip, StripWriter
from worldbake_pipeline.export.common.engines.importers import asset_name, write_importer
from worldbake_pipeline.export.common.surface import material_weights
from worldbake_pipeline.pictures.ground import GROUND_LAYERS, read_maps, world_colours
from worldbake_pipeline.pictures.png import PngFile
from worldbake_pipeline.recipe.features.drawn import MATERIALS
from worldbake_pipeline.recipe.host_sizes import TILE_SIZES

MAX_FITTED_TILES = 16
OVERVIEW = 256  # samples along a window, for its mean colours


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


def _open(path: Path, tile: HostTile) -> StripWriter:
    kind = _RawFile if path.suffix == ".raw" else _SplatFile if path.parent.name.startswith("splat") else PngFile
    return kind(path, tile.cells.depth)


def _side(export: Export) -> int:
    sides, window = TILE_SIZES["unity"], export.window
    usual = heightmaps.tile_side(export, sides)
    if not export.settings.fit:
        return usual
    counts = {side: -(-(window.width - 1) // (side - 1)) * -(-(window.depth - 1) // (side - 1)) for side in sides}
    few = (side for side in sides if counts[side] <= MAX_FITTED_TILES or side == usual)
    return min(few, key=lambda side: (counts[side] * (side - 1) ** 2, -side))


def _layer_colours(export: Export) -> list[SidecarFields]:
    """Each material's mean colour where it lies, in sRGB."""
    world, step = export.world, 1 << (max(export.window.shape) // OVERVIEW).bit_length()
    maps = read_maps(world, GROUND_LAYERS, export.window, step)
    weights = material_weights(maps["splat"], maps["splat2"]) + 1e-6  # so that an absent one has a colour too
    sums = np.einsum("mzx,zxmc->mc", weights, world_colours(world).materials[maps["biome"]])
    means = sums / weights.sum(axis=(1, 2))[:, None] / 255
    return [dict(zip("rgb", colour, strict=True)) for colour in means.round(3).tolist()]


def write(export: Export) -> SidecarFields:
    side, revision = _side(export), export.world.revision
    tiles, heights = heightmaps.shared_edge_tiles(export.window, side, side), heightmaps.height_range(export)
    identity = f"{asset_name(export)} {revision} {side} {export.world.manifest.fingerprint()}"
    unique = xxhash.xxh32_hexdigest(identity.encode())
    write_importer(export, EXPORT_ID=f"Export_{unique}", REVISION_NUMBER=str(revision))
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
            **{named(tile, name): values for name, values in strip.pictures.items()},
        }

    shared = heightmaps.write_tiles(export, tiles, heights, maps, _open)
    return {
        "heights": heights.facts() | {"formula": "metres = lowest + span * value / 65536"},
        "import_raw": {"depth": "Bit 16", "resolution": side, "byte_order": "Windows", "flip_vertically": False},
        "terrain_size": {"x": length, "y": heights.span, "z": length},
        "control_texture_resolution": side - 1,
        "terrain_layers": MATERIALS,
        "layer_colours": _layer_colours(export),
        "origin": {"x": 0, "y": 0, "z": (last_row + 1) * length},
        "flow": heightmaps.FLOW.format("north"),
        **shared,
        "tiles": [
            {
                "height": named(tile, "height", "raw"),
                "position": {"x": tile.column * length, "y": heights.low, "z": (last_row - tile.row) * length},
                "cells": tile.cells.clipped(export.window)._asdict(),
            }
            for tile in tiles
        ],
    }
