"""Reprojecting a map whose scale varies across it, so that lengths and slopes are true everywhere.

The new projection is Lambert's azimuthal equal-area, centred on the map. At an angle θ from its centre, it is out by
about θ²/8: 0.4% at 10°, and 3.5% at 30°.
"""

import functools
import math
from dataclasses import replace

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import percent
from worldbake_pipeline.elevation.coordinates import from_cells, to_cells, transform
from worldbake_pipeline.elevation.projections import ellipsoid, on_earth, parse_crs
from worldbake_pipeline.elevation.raster import SCAN_SIDE, Elevation, check_cells
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window

# A map is left as it is if no length on it is out by more than this, as in an SRTM tile up to 73° of latitude.
MAX_DISTORTION = 0.03
# One projection cannot be true over more than this, in degrees of longitude.
WIDEST = 180.0
PROBES = 7  # along a side
# PROJ places a lattice of this many squares along a side, and the cells between are interpolated.
LATTICE = 256
TILE = SCAN_SIDE // 4


def _radii(place: Georeference) -> tuple[float, float]:
    if not (radii := place.crs and ellipsoid(place.crs)):
        raise ValueError("the CRS lies on no planet")
    return radii


def distortion(place: Georeference, grid: Window, spacing: tuple[float, float]) -> float:
    """The greatest error of a length on the map, in any place and direction, as a share. Raises `ValueError`."""
    radii = _radii(place)
    x, z = np.meshgrid(*(np.linspace(0.5, side - 0.5, PROBES) for side in (grid.width, grid.depth)))
    # Each probe is the four points a quarter of a cell to its east, south, west and north.
    x, z = x.reshape(-1, 1) + np.array([1, 0, -1, 0]) / 4, z.reshape(-1, 1) + np.array([0, 1, 0, -1]) / 4
    east, north = map(np.radians, from_cells(place, (grid.width, grid.depth), x, z, _angles(place)))
    radius = radii[0] / np.sqrt(1 - (1 - (radii[1] / radii[0]) ** 2) * np.sin(north) ** 2)
    ring, height = radius * np.cos(north), radius * (radii[1] / radii[0]) ** 2 * np.sin(north)
    points = np.stack([ring * np.cos(east), ring * np.sin(east), height], axis=1)
    jacobians = 2 * (points[..., :2] - points[..., 2:]) / spacing
    return float(np.abs(np.linalg.svd(jacobians, compute_uv=False) - 1).max())


def _datum(place: Georeference) -> str:
    radii = _radii(place)
    return "+datum=WGS84" if on_earth(place) else f"+a={radii[0]!r} +b={radii[1]!r}"


def _angles(place: Georeference) -> str:
    return f"+proj=longlat {_datum(place)}"


def _local_grid(place: Georeference, cell: float) -> tuple[Georeference, Window]:
    """Square cells that cover a map, in a projection centred on it. Raises `ValueError` if it is too wide."""
    x, z = np.meshgrid(*[np.linspace(0, 1, 65)] * 2)
    east, north = from_cells(place, (1, 1), x, z, _angles(place))
    north = north.clip(-90, 90)
    if np.ptp(np.unwrap(east[32], period=360)) > WIDEST:
        raise ValueError("too wide")
    middle = f"+lon_0={east[32, 32]:.4f} +lat_0={north[:, 32].mean():.4f}"
    crs = parse_crs(f"+proj=laea {middle} {_datum(place)} +units=m").to_wkt()
    xs, ys = transform(_angles(place), crs, east, north)
    grid = Window(0, 0, math.ceil(np.ptp(xs) / cell), math.ceil(np.ptp(ys) / cell))
    west, top = float(xs.min()), float(ys.max())
    return Georeference(crs=crs, bounds=(west, top - grid.depth * cell, west + grid.width * cell, top)), grid


class _Warp:
    """A file's heights on another grid, by bilinear interpolation, which keeps level water level."""

    def __init__(self, file: Elevation, place: Georeference, grid: Window) -> None:
        assert file.georeference
        self._file, self._grid = file, grid
        x, z = np.meshgrid(*[np.arange(LATTICE + 1)] * 2)
        points = from_cells(place, (LATTICE, LATTICE), x, z, None)
        columns, rows = to_cells(file.georeference, (file.grid.width, file.grid.depth), *points, place.crs)
        # Beyond a pole, longitudes jump from one side of the map to the other. Nothing is interpolated across that.
        jumps = scipy.ndimage.morphological_gradient(columns, 3) > file.grid.width
        self._lattice = np.where(jumps, np.nan, rows), columns

    def _positions(self, window: Window) -> tuple[Array, Array, Array]:
        """Each cell's row and column in the file, from its north-west corner, and whether the file covers it."""
        at = np.meshgrid(
            (np.arange(window.z, window.south) + 0.5) * LATTICE / self._grid.depth,
            (np.arange(window.x, window.east) + 0.5) * LATTICE / self._grid.width,
            indexing="ij",
        )
        rows, columns = (scipy.ndimage.map_coordinates(part, at, order=1, mode="nearest") for part in self._lattice)
        depth, width = self._file.grid.shape
        return rows, columns, (rows >= 0) & (rows <= depth) & (columns >= 0) & (columns <= width)

    def covers(self, window: Window) -> Array:
        return self._positions(window)[2]

    def read(self, window: Window) -> Array:
        heights = np.full(window.shape, np.nan, np.float32)
        for part in window.tiles(TILE):
            rows, columns, covered = self._positions(part)
            if not covered.any():
                continue
            rows, columns = rows[covered] - 0.5, columns[covered] - 0.5
            x, z = int(columns.min()), int(rows.min())
            needed = Window(x, z, int(columns.max()) + 2 - x, int(rows.max()) + 2 - z).clipped(self._file.grid)
            samples = self._file.read(needed)
            at = functools.partial(
                scipy.ndimage.map_coordinates,
                coordinates=(rows - z, columns - x),
                output=float,
                order=1,
                mode="nearest",
            )
            known = at(np.isfinite(samples).astype(np.float32))
            heights[part.within(window)][covered] = at(np.nan_to_num(samples)) / np.where(known < 0.5, np.nan, known)
        return heights


def reprojected(file: Elevation, wanted: bool) -> Elevation:
    """The file on a projection of its own, if that is `wanted` and makes it truer. What stays untrue is reported."""
    place, spacing = file.georeference, file.spacing
    if not (place and spacing):
        return file
    before = 0.0
    try:
        if (before := distortion(place, file.grid, spacing)) <= MAX_DISTORTION:
            return file
        cell = float(f"{min(spacing):.4g}")
        local, grid = _local_grid(place, cell)
        after = distortion(local, grid, (cell, cell))
        warp = _Warp(file, local, grid) if after < before / 2 else None
    except ValueError:  # it has no real CRS, or a part of it lies outside one of the projections
        warp = None
    file = replace(file, can_reproject=bool(warp))
    if not (warp and wanted):
        if before:
            advice = "reproject=true mends that." if warp else "Set box to take a part of it."
            line = f"The map is true only near its middle, and lengths are out by up to {percent(before)}. {advice}"
            file.assumed.add(line, warning=wanted)
        return file
    check_cells(file.path, grid.width, grid.depth)
    file.assumed.add(
        f"The map is reprojected, so that lengths are true to {percent(after)} and not {percent(before)} (reproject)."
    )
    return replace(file, grid=grid, spacing=(cell, cell), read=warp.read, georeference=local, covers=warp.covers)
