"""Joining a terrain editor's tiles, which have no coordinates and are placed by names such as hill_x0_y1.png."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import Assumptions
from worldbake_pipeline.elevation.merging import check_cover, mosaic
from worldbake_pipeline.elevation.raster import Raster
from worldbake_pipeline.grids.window import Window

Position = tuple[int, int]  # column and row
Tiles = Mapping[Position, Raster]
POSITION = re.compile(r"(?<![a-z])([xy])(-?\d{1,4})[-_ .]?(?!\1)[xy](-?\d{1,4})(?!\d)", re.IGNORECASE)
# Tiles are taken to run from the south only if their seams are then this many times smoother.
DECISIVE = 2.0


def tile_position(path: Path) -> Position | None:
    if not (found := POSITION.search(path.stem)):
        return None
    return (int(found[2]), int(found[3])) if found[1] in "xX" else (int(found[3]), int(found[2]))


def _line(tile: Raster, axis: int, index: int) -> Array:
    """A column (axis 0) or a row (1) of a tile. A negative index counts from the end."""
    width, depth = tile.grid.width, tile.grid.depth
    window = Window(0, index % depth, width, 1) if axis else Window(index % width, 0, 1, depth)
    return np.asarray(tile.samples(window), np.float64).ravel()


def _mismatch(tiles: Tiles, axis: int) -> float:
    """The summed difference between the facing edges of neighbours, along x (axis 0) or z (1)."""
    pairs = ((tile, tiles.get((column + 1 - axis, row + axis))) for (column, row), tile in tiles.items())
    return sum(float(np.nansum(np.abs(_line(one, axis, -1) - _line(other, axis, 0)))) for one, other in pairs if other)


def _starts(tiles: Tiles, axis: int, shared: bool) -> dict[int, int]:
    """The first sample of each column (axis 0) or row (1) of tiles. A missing one is as large as the largest."""
    sides = {position[axis]: tile.grid.shape[1 - axis] for position, tile in tiles.items()}
    numbers, usual = range(min(sides), max(sides) + 1), max(sides.values())
    return dict(
        zip(numbers, np.cumsum([0] + [sides.get(n, usual) - shared for n in numbers[:-1]]).tolist(), strict=True)
    )


def _by_position(rasters: Mapping[Path, Raster]) -> dict[Position, Raster]:
    paths, first = dict[Position, Path](), next(iter(rasters))
    for path, tile in rasters.items():
        if not (position := tile_position(path)):
            raise InputError(
                f"{path}: does not say where it lies, so it cannot be joined to other tiles. "
                "Name tiles by their column and row, as in hill_x0_y1.png."
            )
        if (tile.white, tile.relative) != (rasters[first].white, rasters[first].relative):
            raise InputError(f"{path}: has another type of sample than {first}")
        for (column, row), other in paths.items():
            if (column, row) == position:
                raise InputError(f"{path}: has the same x and y as {other}; list only the tiles of one heightmap")
            width, depth = rasters[other].grid.width, rasters[other].grid.depth
            if (column == position[0] and width != tile.grid.width) or (
                row == position[1] and depth != tile.grid.depth
            ):
                raise InputError(f"{path}: its {tile.grid.width} × {tile.grid.depth} samples do not fit beside {other}")
        paths[position] = path
    return {position: rasters[path] for position, path in paths.items()}


def join_editor_tiles(rasters: Mapping[Path, Raster], assumed: Assumptions) -> Raster:
    """One raster. The seams show whether y counts from the north or the south, and whether tiles share their edges."""
    tiles = _by_position(rasters)
    flipped = {(column, -row): tile for (column, row), tile in tiles.items()}
    if from_south := DECISIVE * _mismatch(flipped, 1) < _mismatch(tiles, 1):
        tiles = flipped
    # Level ground matches at any seam, so there an odd side decides, as in tiles of 2ⁿ + 1 samples.
    shared = _mismatch(tiles, 0) + _mismatch(tiles, 1) == 0 and any(
        tile.grid.width % 2 or any(np.ptp(_line(tile, axis, 0)) > 0 for axis in (0, 1)) for tile in tiles.values()
    )
    wests, norths = _starts(tiles, 0, shared), _starts(tiles, 1, shared)
    extents = [tile.grid._replace(x=wests[column], z=norths[row]) for (column, row), tile in tiles.items()]
    grid = check_cover(next(iter(rasters)), extents)
    edges = ", and each shares its edge with the next" * shared
    assumed.add(
        f"{len(tiles)} tiles are joined by their names. y counts from the {'south' if from_south else 'north'}{edges}."
    )
    samples = mosaic([tile.samples for tile in tiles.values()], extents)
    return replace(next(iter(tiles.values())), grid=grid, samples=samples)
