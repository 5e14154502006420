"""The finished land in a window, as a landform finds it. It is worked on in cells of `PITCH`, and in metres."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import as_blocks, at_points, halve, upsample_at
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.drawn import Landform
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.ground_samples import GroundSampler
from worldbake_pipeline.terrain.hydrology.lakes import WaterBodies, zones
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, grain
from worldbake_pipeline.terrain.landscape.refinement.pinned_channels import LevelGrid
from worldbake_pipeline.terrain.reshaping.local_rivers import LocalRivers
from worldbake_pipeline.terrain.sketch.geometry import Shape, chainage, covered, resample_line
from worldbake_pipeline.terrain.sketch.point_values import interpolated

PITCH = FINEST
FAR = 1e6  # cells to what is not there


class NeedsRoom(Exception):
    """The window is too small for a river's way to water, or for the reach that it replaces."""


def refusal(feature: Landform, cause: str) -> InputError:
    return InputError(f"features: {feature.label} {cause}")


def place_of(point: complex) -> str:
    return f"[{point.real:.0f}, {point.imag:.0f}]"


def as_points(line: Array) -> Array:
    """Points are x + iz, in world cells."""
    return line[:, 0] + 1j * line[:, 1]


def as_line(points: Array) -> Array:
    return np.column_stack([points.real, points.imag])


def distances_along(points: Array) -> Array:
    return chainage(as_line(points))


def values_along(values: Sequence[float | None], path: Array, count: int) -> Array:
    """A path's values at `count` points spread evenly along it. They are NaN beyond the outermost that is given."""
    along = chainage(path)
    spread = interpolated(values, along, places := np.linspace(0, along[-1], count))
    for place, value in zip(along, values, strict=False):  # one that stands alone holds at the nearest point
        if value is not None and np.isnan(spread[at := np.abs(places - place).argmin()]):
            spread[at] = value
    return spread


@dataclass(frozen=True)
class LocalLand:
    recipe: SizedRecipe
    window: Window  # in world cells
    detailed: Array  # float32 [z, x] in world cells: the ground, with the deltas and without the erosion's detail
    bodies: WaterBodies
    step: int  # world cells across a cell of `bodies.grid`
    rivers: LocalRivers
    rain: Array  # on the grid: runoff, in metres a year
    freedom: Array  # on the grid: from 0, where the ground must stay as it is, to 1

    @property
    def grid(self) -> LevelGrid:
        return LevelGrid(self.window.reduced(PITCH), PITCH)

    @property
    def grain(self) -> float:
        return grain(self.recipe)

    @functools.cached_property
    def ground(self) -> Array:
        return halve(self.detailed)

    @functools.cached_property
    def points(self) -> Array:
        """The middle of each cell of the grid."""
        x, z = self.grid.centres(np.arange(self.ground.size))
        return (x + 1j * z).reshape(self.ground.shape)

    @functools.cached_property
    def _zone_levels(self) -> Array:
        return as_blocks(self.bodies.levels[zones(self.bodies, self.step, self.window)], PITCH)

    @functools.cached_property
    def water_levels(self) -> Array:
        """The level of the standing water that covers all of each cell, or −inf."""
        levels = self._zone_levels.min(axis=(1, 3))
        return np.where(as_blocks(self.detailed, PITCH).max(axis=(1, 3)) < levels, levels, np.float32(-np.inf))

    @functools.cached_property
    def is_wet(self) -> Array:
        """Where standing water covers any of a cell."""
        return np.asarray((as_blocks(self.detailed, PITCH) < self._zone_levels).any(axis=(1, 3)))

    def flooded(self, heights: Array) -> tuple[Array, Array]:
        """`is_wet` and `water_levels`, once the grid has these heights."""
        is_raised, level = heights > self.ground + 0.1 * self.grain, self._zone_levels.min(axis=(1, 3))
        is_deep = ~is_raised | (heights < level - self.grain)
        return self.is_wet & (~is_raised | (heights < level)), np.where(is_deep, self.water_levels, np.float32(-np.inf))

    @functools.cached_property
    def on_edge(self) -> Array:
        """The world's outermost cells."""
        (width, depth), x, z = self.recipe.size, self.points.real, self.points.imag
        return np.asarray((x < PITCH) | (z < PITCH) | (x > width - 1 - PITCH) | (z > depth - 1 - PITCH))

    def onto_edge(self, point: complex) -> complex:
        """The world's cell at a point, or on the very edge if that is near."""
        at, last = np.round([point.real, point.imag]), np.array(self.recipe.size) - 1
        return complex(*np.where(at <= PITCH, 0, np.where(at >= last - PITCH, last, at)))

    def holds(self, points: Array) -> Array:
        return np.asarray(self.window.holds(points.real, points.imag))

    def marked(self, points: Array) -> Array:
        """The cells of some points."""
        mask = np.zeros(self.ground.shape, np.bool_)
        mask[self.cells(points[self.holds(points)])] = True
        return mask

    def cells(self, points: Array) -> tuple[Array, Array]:
        """The index of the cell of each point, or of the nearest cell."""
        (across, down), (depth, width) = self.grid.to_cells(points.real, points.imag), self.ground.shape
        return np.rint(down).clip(0, depth - 1).astype(np.intp), np.rint(across).clip(0, width - 1).astype(np.intp)

    def at(self, field: Array, points: Array) -> Array:
        return at_points(np.ascontiguousarray(field, np.float32), *self.grid.to_cells(points.real, points.imag))

    def nearest(self, points: Array) -> tuple[Array, Array]:
        """For each cell, the world cells to the nearest of some points, and its index. Of several, the last counts."""
        owners = np.full(self.ground.shape, -1)
        if not (inside := np.flatnonzero(self.holds(points))).size:
            return np.full(owners.shape, FAR, np.float32), owners
        owners[self.cells(points[inside])] = inside
        owners = owners.take(nearest_true(owners >= 0)[1])
        return np.abs(self.points - points[owners]).astype(np.float32), owners

    def distance_to(self, mask: Array) -> Array:
        """In world cells."""
        return (nearest_true(mask)[0] * PITCH if mask.any() else np.full(mask.shape, FAR)).astype(np.float32)

    def outside(self, shape: Shape) -> Array:
        """World cells from a shape. Inside a polygon they are negative, and count from its outline."""
        is_area = shape.geom_type == "Polygon"
        lines = map(shapely.get_coordinates, shapely.get_rings(shape) if is_area else [shape])
        distance = self.nearest(as_points(np.vstack([resample_line(line, 1) for line in lines])))[0]
        return np.where(covered(shape, *self.grid), -distance, distance) if is_area else distance

    def noise(self, name: str, wavelength: float, octaves: int = 4, ridged: bool = False) -> Array:
        """`wavelength` is in world cells."""
        key = subkey(self.recipe.seed, f"reshaping {name}")
        return fractal(key, self.grid.window, max(wavelength / PITCH, 2), octaves, 0.5, ridged)

    def sampler(self, heights: Array) -> GroundSampler:
        """Of the world cells' ground, once the grid has these heights."""
        change, (depth, width) = (heights - self.ground).astype(np.float32), self.window.shape

        def sample(x: Array, z: Array) -> Array:
            x, z = (x - self.window.x).clip(0, width - 1), (z - self.window.z).clip(0, depth - 1)
            return self.detailed[z, x] + upsample_at(change, PITCH, x, z)

        return sample
