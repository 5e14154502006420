"""The history that makes generated land: uplift and erosion, from coarse grids to fine. Heights are in world cells.

1. On the coarsest grid, ranges rise until erosion balances their uplift. That settles the large valleys cheaply, and
   finer grids add their branches (Tzathas and others, 2024).
2. What the ranges shed fills the lowland.
3. The uplift slows. Rivers cut down into what they had left, so lowland gains small valleys and terraces, and hard beds
   stand out as ridges.
4. The last sediment is laid down as fans, aprons and floodplains, and the rivers cut their way through it.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.sharing import spread
from worldbake_pipeline.grids.bands import in_bands, row_bands
from worldbake_pipeline.grids.flow_routing import Routing, accumulate, border, route
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, halve, smoothstep, upsample, warp
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.land import GeologySettings
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import RELIEF, relief
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, feature_scale
from worldbake_pipeline.terrain.landscape.incision import OFFSET, PLATEAU, RATE, TALUS, bedrock, between, incise
from worldbake_pipeline.terrain.landscape.sediment import colluvium, deposit
from worldbake_pipeline.terrain.landscape.stream_power import JITTER
from worldbake_pipeline.terrain.landscape.swales import swales
from worldbake_pipeline.terrain.landscape.uplift import Tectonics

COARSEST_SIDE = 64
RIM = 0.45  # a continent starts with a raised rim, which gathers its water into fewer rivers


class Epoch(NamedTuple):
    """What happens on one grid."""

    steps: int
    floors: float  # the width of valley floors, as a share of the last epoch's
    alluvial: float  # multiplies ALLUVIAL
    shed: float = 0.0  # cells of rock that the ranges shed as sediment
    shed_at: int = 0  # the step before which they do


FIRST = Epoch(36, 0.7, 1.5)
FIRST_RATE = 0.6  # fast enough for the uplift to be steered
# The others, from the finest grid back. The last serves all that remain.
EPOCHS = (Epoch(6, 1, 1, 2.0, 1), Epoch(11, 0.7, 1), Epoch(14, 0.7, 1.5, 4.0, 13), Epoch(20, 0.7, 1.5))
# By a grid's spacing, the share of the uplift that is left, on plains and in ranges. On coarser grids it is all.
WANING = {2: (0.5, 0.22), 4: (0.55, 0.3), 8: (0.8, 0.55)}
SIDE_VALLEY = 40_000.0  # cells: it is the valleys that drain less which deepen as it wanes
# Cells that a river drains before it starts to flatten, where `geology.valleys` is 0.
ALLUVIAL = (1500.0, 100_000.0)
# The slope times √area, for each unit of uplift; and the most that a range may add to it to reach its peak.
STEEPNESS, MAX_GAIN = 10.0, 26.0
# A global grid of this step or more lacks the hillslopes that crown a range, so its last gain is this much higher.
COARSE_STEP, COARSE_GAIN = 32, 1.7
CARRYING = 0.0052  # the slope that a stream needs to carry its load
# The least slope of a great river, and the cells that it drains. On a continent both are less, or short rivers would
# lie lower than long ones and capture them.
GREAT_RIVER, CONTINENTAL_RIVER = (0.0004, 1e6), (0.00005, 1e5)
MAX_CORE_GAIN, CORES = 260.0, (0.86, 0.99)  # and in their cores, which lie between these quantiles of the land's uplift
RILLS, RILL = 0.54, 600.0  # uplift that is added where under this many cells drain, so that plains have small valleys
UNTILTING = 0.4  # the share of a base's slope that routing ignores, or streams would run down it side by side
ROUGHNESS = 0.04  # of a new grid's flattest ground, as a share of its spacing


class Boundary(NamedTuple):
    """What a sketch fixes on one grid."""

    outlets: Array  # bool [z, x]: water besides the sea
    levels: Array  # float32 [z, x]: its heights, and 0 elsewhere
    base: Array | None = None  # float32 [z, x]: a surface that every stream climbs, besides its own slope
    steepening: Array | float = 1.0  # multiplies the slope that loose ground keeps
    lowland: Array | float = 1.0  # multiplies the slopes that even plains have


class Steering(Protocol):
    """Steers erosion toward the heights that are wanted."""

    def begin(self, halvings: int) -> Boundary:
        """Start a grid."""

    def steer(self, heights: Array) -> Array:
        """The uplift for the next step. It may raise the heights in place."""

    def grown(self, heights: Array) -> Array:
        """The final heights."""


class PeakSteering:
    """Brings the highest ground to one height by the ranges' uplift, and leaves the lowland's as it is.

    Only the ranges' cores rise faster than MAX_GAIN. If all of them did, they would be too steep to have valleys.
    """

    def __init__(self, fields: Tectonics, step: int, peak: float, geology: GeologySettings) -> None:
        self._whole, self._step, self._peak, self._planed = fields, step, peak, geology.plateau
        self._glaciation = geology.glaciation
        self._gain, self._waning = 10.0, 1.0

    def begin(self, halvings: int) -> Boundary:
        (coast, uplift, _), spacing = self._whole, self._step << halvings
        for _ in range(halvings):
            coast, uplift = halve(coast), halve(uplift)
        self._plains = uplift * np.float32(STEEPNESS * min(self._peak / RELIEF, 1) ** 0.7)
        self._ranges, broad = (
            uplift * smoothstep(0.06, 0.35, uplift),
            blur(uplift, int(np.clip(2 * (30 / spacing) ** 2, 1, 30))),
        )
        low, high = np.quantile(broad[::2, ::2][coast[::2, ::2] > 0], CORES) if (coast[::2, ::2] > 0).any() else (0, 1)
        self._cores = np.maximum(smoothstep(low, high + 1e-3, broad), np.float32(self._planed))
        coarse_gain = COARSE_GAIN if self._step >= COARSE_STEP and not halvings else 1
        self._flank_gain = MAX_GAIN * (1 + self._glaciation) * coarse_gain  # ice gives even a steep range its valleys
        self._waning = WANING.get(spacing, (1, 1))[1] ** (1 - self._planed)
        return Boundary(np.zeros(uplift.shape, np.bool_), np.zeros(uplift.shape, np.float32))

    def _stretch(self, heights: Array, ratio: float) -> None:
        def stretch(part: Array) -> None:
            part *= 1 + np.float32(ratio - 1) * smoothstep(0.4 * self._peak, 0.9 * self._peak, part)

        spread(stretch, [heights[rows] for rows in row_bands(heights.shape)])

    def _shortfall(self, heights: Array) -> float:
        return self._peak / max(float(heights.max()), 1e-6)

    def steer(self, heights: Array) -> Array:
        ratio = float(np.clip(np.sqrt(self._shortfall(heights)), 0.85, 1.15))
        self._stretch(heights, ratio ** (1 - self._planed))
        self._gain = min(self._gain * max(ratio, 1.1 * self._planed), MAX_CORE_GAIN * (1 - 0.85 * self._planed))
        gain = min(self._gain / self._waning, MAX_CORE_GAIN)
        gains = min(gain, self._flank_gain), gain
        return in_bands(
            lambda rows: self._plains[rows] + self._ranges[rows] * between(gains, self._cores[rows]), heights.shape
        )

    def grown(self, heights: Array) -> Array:
        self._stretch(heights, float(np.clip(self._shortfall(heights), 0.85, 1.15)))
        return heights * np.float32(self._shortfall(heights))


class Evolved(NamedTuple):
    """Float32 [z, x]."""

    heights: Array  # 0 at the sea
    sediment: Array  # the thickness that was laid down and is still there


def _bend(heights: Array, key: int, amount: float) -> Array:
    grid = Window.from_shape(heights.shape)
    return warp(heights, *(fractal(subkey(key, axis), grid, 13, 3, 0.45) * np.float32(amount) for axis in "xz"))


def _refine(heights: Array, shape: tuple[int, ...], key: int, spacing: int) -> Array:
    """Double the grid. Bending and roughening it keeps the coarse grid's straight lines out."""
    grid = Window.from_shape(shape)
    fine = _bend(upsample(heights, 2, grid), key, 1.7)
    relief = blur(np.abs(fine - blur(fine, 2)), 2) + np.float32(ROUGHNESS * spacing)
    return np.maximum(fine + 1.6 * relief * fractal(subkey(key, "roughness"), grid, 5, 2, 0.7), 0)


def _edge_outlets(coast: Array, uplift: Array) -> list[tuple[float, float]]:
    """Two outlets for land that has no sea, each as (z, x) from 0 to 1. With a sea, there are none.

    One is the border cell of least uplift. The other is the one of least uplift among those far from the first.
    """
    if (coast <= 0).any():
        return []
    rows, columns = np.nonzero(border(coast.shape))
    corner = np.minimum(rows, coast.shape[0] - 1 - rows) + np.minimum(columns, coast.shape[1] - 1 - columns) < 2
    lift = np.where(corner, np.inf, blur(uplift, 16)[rows, columns])
    first = np.argmin(lift)
    apart = np.hypot(rows - rows[first], columns - columns[first])
    second = np.argmin(np.where(apart > 0.7 * apart.max(), lift, np.inf))
    return [(rows[cell] / (coast.shape[0] - 1), columns[cell] / (coast.shape[1] - 1)) for cell in (first, second)]


class _Grid:
    """The erosion of one grid. Where land meets the map's edge it goes on beyond it, so the edge is a wall."""

    def __init__(
        self,
        recipe: SizedRecipe,
        epoch: Epoch,
        fields: Tectonics,
        spacing: int,
        boundary: Boundary,
        drowning: float,
    ) -> None:
        outlets, self._levels, self._base, steepening, lowland = boundary
        self._recipe, self._epoch, self._outlets = recipe, epoch, outlets
        self._key, self._wall = subkey(recipe.seed, f"epoch {spacing}"), border(outlets.shape) & ~outlets
        self._inside = tuple(
            np.clip(index, 1, side - 2) for index, side in zip(np.nonzero(self._wall), outlets.shape, strict=True)
        )
        self._ruggedness = rugged = smoothstep(0.1, 0.8, fields.uplift)
        rock = bedrock(recipe, Window.from_shape(outlets.shape), spacing, rugged)
        rock.ground[..., PLATEAU] = fields.plateau + drowning
        rock.ground[..., OFFSET] -= drowning
        rock.ground[..., TALUS] *= steepening
        if epoch is FIRST:
            rock.ground[..., RATE] = FIRST_RATE
        self._rock = rock._replace(floor_width=rock.floor_width * epoch.floors)
        self._hillslopes, self._share = (
            np.square(rock.hillslope).ravel(),
            between(WANING.get(spacing, (1, 1)), rugged.ravel()) * np.float32(SIDE_VALLEY),
        )
        self._lowland = np.asarray(lowland, np.float32).ravel()
        self._rills = np.float32(RILLS * feature_scale(recipe)) * self._lowland
        alluvial = ALLUVIAL[0], ALLUVIAL[0] + ALLUVIAL[1] / (1 + 30 * recipe.geology.valleys**2)
        self._alluvial = between(alluvial, rugged.ravel()) * np.float32(epoch.alluvial)

    def _walled(self, heights: Array) -> Array:
        surface = heights.copy()
        surface[self._wall] = 100 * surface.max() + 1 if min(heights.shape) > 2 else 0
        return surface

    def sediment(self, heights: Array) -> Array:
        scale, spacing = feature_scale(self._recipe), self._rock.spacing
        kept = self._recipe.geology.fans * (1 - 0.8 * self._recipe.geology.glaciation)  # ice scours most of it away
        shed = (self._ruggedness + np.float32(0.1)) * np.float32(kept * scale * self._epoch.shed)
        return deposit(self._key, self._walled(heights), self._outlets, shed, spacing, scale) * ~self._wall

    def route(self, heights: Array) -> Routing:
        """Its random weights stay the same, or streams on gentle ground would never settle into valleys."""
        untilted = heights if self._base is None else heights - UNTILTING * self._base
        return route(self._walled(untilted), self._outlets, JITTER, self._key)

    def _settled_slopes(self, uplift: Array, areas: Array, rows: slice) -> Array:
        """For some rows of the grid."""
        width = uplift.shape[1]
        area, share, rills, hillslopes, alluvial, lowland = (
            values[rows.start * width : rows.stop * width] if values.size > 1 else values
            for values in (areas, self._share, self._rills, self._hillslopes, self._alluvial, self._lowland)
        )
        slopes = uplift[rows].ravel() * (area + share) / (area + np.float32(SIDE_VALLEY))
        slopes += rills / (1 + area * np.float32(1 / RILL))
        slopes /= np.sqrt((area + hillslopes) * np.sqrt(1 + area / alluvial))
        least, great = CONTINENTAL_RIVER if self._recipe.geology.continents else GREAT_RIVER
        slopes += least + CARRYING * lowland / np.sqrt(1 + area * np.float32(1 / great))
        return slopes.reshape(-1, width)

    def step(self, heights: Array, uplift: Array, water: Array) -> None:
        flow = self.route(heights)
        heights[self._wall] = 0  # in case a wall is all that some cell can drain to
        area = accumulate(flow.receivers, flow.order, water)
        slopes = in_bands(lambda rows: self._settled_slopes(uplift, area, rows), heights.shape).ravel()
        if self._base is not None:
            climb = self._base.ravel() - self._base.take(flow.receivers)
            slopes += climb.clip(0) / np.float32(1.1 * self._rock.spacing)
        incise(heights, flow, area, slopes, self._rock)
        heights[self._wall] = heights[self._inside]
        self._rock.creep_over(heights)
        np.copyto(heights, self._levels, where=self._outlets)


def evolve(
    recipe: SizedRecipe,
    fields: Tectonics,
    step: int,
    rain: Callable[[Array, Array], Array],
    steering: Steering,
    drowning: float,
) -> Evolved:
    """`rain` takes a grid's heights and its bool land, and returns its rain.

    `drowning` is how far the caller will lower the land. The beds are met that much higher, so cliffs end up on theirs.
    """
    levels, seed = [fields], recipe.seed
    while max(levels[-1].coast.shape) > 1.5 * COARSEST_SIDE and min(levels[-1].coast.shape) >= 16:
        levels.append(Tectonics(*map(halve, levels[-1])))
    coast, uplift, _ = levels[-1]
    grid, edge_outlets = Window.from_shape(coast.shape), _edge_outlets(coast, uplift)
    slope = RIM * smoothstep(0.5, 0, coast) + 0.05 if recipe.geology.continents else 0.3 * np.clip(coast, 0, 1)
    start = uplift + slope + 0.05 * fractal(subkey(seed, "first relief"), grid, 12, 3)
    heights = start.clip(0) * np.float32(relief(recipe) / recipe.cell_size / 2)
    for halvings, level in reversed(list(enumerate(levels))):
        spacing, (depth, width) = step << halvings, level.coast.shape
        epoch = FIRST if level is levels[-1] else EPOCHS[min(halvings, len(EPOCHS) - 1)]
        if epoch is not FIRST:
            heights = _refine(heights, level.coast.shape, subkey(seed, f"refine {halvings}"), spacing)
        boundary = steering.begin(halvings)
        outlets = (level.coast <= 0) | boundary.outlets
        for z, x in edge_outlets:
            outlets[round(z * (depth - 1)), round(x * (width - 1))] = True
        np.copyto(heights, boundary.levels, where=outlets)
        work = _Grid(recipe, epoch, level, spacing, boundary._replace(outlets=outlets), drowning)
        rock, laid = heights, np.zeros_like(heights)
        water = rain(heights, ~outlets).ravel() * np.float32(spacing * spacing)
        for turn in range(epoch.steps):
            if epoch.shed and turn == epoch.shed_at:
                rock, laid = heights, work.sediment(heights)
                heights = rock + laid
            work.step(heights, steering.steer(heights), water)
    if step <= FINEST:
        soil = colluvium(heights)
        heights, laid = heights + soil, laid + soil
        heights -= swales(heights, work.route(heights), step) * np.float32(feature_scale(recipe))
    sediment, heights = (heights - rock).clip(0, laid), _bend(heights, subkey(seed, "last bend"), 1.0)
    np.copyto(heights, boundary.levels, where=outlets)
    return Evolved(steering.grown(heights), sediment)
