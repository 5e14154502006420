"""Shared by the heightmap hosts: a grid of tiles, one height range, and reading a tile's maps in strips."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.engines.masks import Masks
from worldbake_pipeline.export.common.engines.scenery import write_mesh_files, write_scenery
from worldbake_pipeline.export.common.meshes.patches import MeshPatch, patches_of
from worldbake_pipeline.export.common.surface import material_weights
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.png import PngFile
from worldbake_pipeline.store.format.compression import pad_edges

STRIP = 256  # rows read at once
STEPS = 65_536
STILL_WATER = 128
FLOW = "red is east and green is {}, each 128 + 127 * speed / (4 m/s)"


class HostTile(NamedTuple):
    column: int  # from the west
    row: int  # from the north
    cells: Window


class HeightRange(NamedTuple):
    """The range of heights, in metres, that 16-bit values cover."""

    low: float
    span: float

    def encode(self, metres: Array) -> Array:
        """Heights as uint16, from 0 at `low` in steps of `span` / 65,536."""
        steps = np.rint((metres.astype(np.float64) - self.low) * (STEPS / self.span))
        return steps.clip(0, STEPS - 1).astype(np.uint16)

    def facts(self) -> SidecarFields:
        return {"lowest": self.low, "span": self.span, "step": self.span / STEPS}


def height_range(export: Export) -> HeightRange:
    """A range that holds the whole world's heights, in round numbers, so that separate windows fit together."""

    def extremes(part: Window) -> tuple[float, float]:
        ground, water = (export.world.read(name, *part) for name in ("height", "water_surface"))
        return float(ground.min()), float(np.fmax(ground, water).max())

    # Water, and ground that was edited, may lie outside the range that the bake recorded.
    lows, highs = zip(*map(extremes, export.window.tiles(4 * STRIP)), strict=True)
    recorded = export.world.manifest.height_range
    low, high = min(recorded[0], *lows), max(recorded[1], *highs)
    digits = 2 - math.floor(math.log10(max(high - low, 1e-3)))
    first, last = math.floor(low * 10**digits), math.floor(high * 10**digits) + 1
    return HeightRange(round(first / 10**digits, digits), round((last - first) / 10**digits, digits))


def shared_edge_tiles(window: Window, width: int, depth: int) -> list[HostTile]:
    """Tiles from the window's north-west corner. Each starts with the last row and column of the one before."""
    return [
        HostTile(column, row, Window(x, z, width, depth))
        for row, z in enumerate(range(window.z, window.south - 1, depth - 1))
        for column, x in enumerate(range(window.x, window.east - 1, width - 1))
    ]


def tile_side(export: Export, sides: Sequence[int]) -> int:
    """`tile_size`, or else the smallest of `sides` at which one tile holds the window, or else the second largest."""
    return export.settings.tile_size or next((side for side in sides if side >= max(export.window.shape)), sides[-2])


class Strip(NamedTuple):
    """Some rows of a tile, north row first."""

    height: Array  # float32 [z, x], metres
    water_surface: Array  # float32 [z, x], metres; the range's lowest height where dry
    wet: Array  # uint8 [z, x]: 255 or 0
    weights: Array  # uint8 [material, z, x], summing to 255
    normal: Array  # uint8 [z, x, 3]: east, up and south, as stored
    current: Array  # uint8 [z, x, 2]: east and south, as stored
    padding: Array  # bool [z, x]: true past the window
    pictures: dict[str, Array]  # from `Masks`

    def normal_map(self, green: str) -> Array:
        """Uint8 [z, x, 3] in tangent space: red is east, blue is up, and `green` is "north" or "south"."""
        normal = self.normal[..., [0, 2, 1]]
        if green == "north":
            normal[..., 1] ^= 255
        return normal

    def flow_map(self, green: str) -> Array:
        """Uint8 [z, x, 3]: red is the current east, green the current toward `green`, and blue is 0."""
        flow = np.zeros((*self.wet.shape, 3), np.uint8)
        flow[..., :2] = self.current
        if green == "north":
            flow[..., 1] = -np.maximum(flow[..., 1], 1)  # wraps to 256 − v, which leaves 128 still
        return flow


def _strips(export: Export, tile: HostTile, heights: HeightRange, masks: Masks) -> Iterator[Strip]:
    world, window, cells = export.world, export.window, tile.cells
    for z in range(cells.z, cells.south, STRIP):
        part = Window(cells.x, z, cells.width, min(STRIP, cells.south - z))
        # The part may extend east or south of the window, or lie wholly past it.
        inside = part._replace(x=min(part.x, window.east - 1), z=min(z, window.south - 1)).clipped(window)
        padded = functools.partial(pad_edges, shape=part.shape)
        height, surface, splat, sediments, normal = (
            padded(world.read(name, *inside)) for name in ("height", "water_surface", "splat", "splat2", "normal")
        )
        flows = "current" in world.layers
        current = padded(world.read("current", *inside)) if flows else np.full((*part.shape, 2), STILL_WATER, np.uint8)
        dry, padding = np.isnan(surface), np.ones(part.shape, np.bool_)
        padding[: max(window.south - z, 0), : window.east - part.x] = False
        surface[dry] = heights.low
        weights, pictures = material_weights(splat, sediments), masks.read(inside, padded)
        yield Strip(height, surface, ~dry * np.uint8(255), weights, normal, current, padding, pictures)


class StripWriter(Protocol):
    def add(self, strip: Array) -> None: ...


def write_tiles(
    export: Export,
    tiles: Sequence[HostTile],
    heights: HeightRange,
    maps: Callable[[HostTile, Strip], Mapping[str, Array]],
    open_file: Callable[[Path, HostTile], StripWriter] = lambda path, tile: PngFile(path, tile.cells.depth),
) -> SidecarFields:
    """Write each tile's files in strips, and then the water and scenery. Return their sidecar fields.

    `maps` gives the rows that a strip adds to each file, by its name.
    """
    masks = Masks(export)
    export.expect(len(tiles) + len(patches_of(export.window)) + len(export.world.structures(*export.window)))

    def write(tile: HostTile) -> None:
        files: dict[str, StripWriter] = {}
        for strip in _strips(export, tile, heights, masks):
            for name, values in maps(tile, strip).items():
                if name not in files:
                    files[name] = open_file(export.path(name), tile)
                files[name].add(values)

    for _ in export.each(write, tiles):
        pass
    return masks.facts() | write_scenery(export) | {"water": write_mesh_files(export, "water", MeshPatch.water)}
