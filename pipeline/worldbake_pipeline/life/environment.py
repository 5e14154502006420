"""The environment: the large-scale fields that biomes, caves, beaches and dunes need, on one coarse grid."""

from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.sharing import spread_anywhere
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import at_points, blur, halve, smoothstep, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import smallness
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, WaterBodies
from worldbake_pipeline.terrain.hydrology.network import Network
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain
from worldbake_pipeline.terrain.surface.beaches import beach_field

MIN_PITCH = 4  # world cells across a grid cell, unless the global grid is coarser
GREEN_BANKS = 13.0  # cells of one grain: how far a river greens its banks
NARROW_RADIUS = 16.0  # cells: the distance to a narrower river is measured from its centreline
DUNE_HEIGHT = 7.0  # grains
TILE, REACH = 512, 240  # grid cells across a tile, and its halo in world cells
MAX_THREADS = 4  # each holds a tile's arrays
# Plants feel the rain's pattern more than rivers do, since a dry slope also has less cloud.
RAIN_CONTRAST = 1.9


class Environment(NamedTuple):
    """Float32 [z, x] on a grid of `pitch` cells. A large world's fields are not in memory: only slice them."""

    pitch: int
    tallest_dune: float
    smooth: Array  # metres: the land without its gullies
    lowest: Array  # metres: the lowest ground nearby, and far below any under the sea
    ashore: Array  # cells to the nearest water of any kind
    rainfall: Array  # √(metres a year) that plants get, from rain and groundwater
    marsh: Array  # 0 to 1
    beach: Array  # 1 at a sheltered shore, and 0 from the beach's back
    dunes: Array  # metres from a dune's foot to its crest

    def over(self, field: Array, window: Window, stride: int = 1) -> Array:
        """Upsample a field to a window whose cells are `stride` world cells across."""
        step = self.pitch // stride
        near = window.reduced(step).grown(2).clipped(Window.from_shape(field.shape))
        if not (part := _read_window(field, near)).any():  # true of most fields at sea
            return np.zeros(window.shape, np.float32)
        return upsample(part, step, window._replace(x=window.x - step * near.x, z=window.z - step * near.z))

    def at(self, field: Array, x: Array, z: Array) -> Array:
        """A field at world positions."""
        across, down = (np.ravel((axis + 0.5) / self.pitch - 0.5).astype(np.float64) for axis in (x, z))
        if not across.size:
            return np.empty(x.shape, np.float32)
        (west, east), (north, south) = (
            np.clip([axis.min(), axis.max()], 0, side - 1).astype(int).tolist()
            for axis, side in zip((across, down), field.shape[::-1], strict=True)
        )
        part = _read_window(field, Window(west, north, east + 2 - west, south + 2 - north))
        return at_points(part, across - west, down - north).reshape(x.shape)


FIELDS = Environment._fields[2:]


class LandFields(NamedTuple):
    """What an environment is derived from, as [z, x] over a window of its grid."""

    heights: Array  # metres, with the deltas
    built: Array  # as in `Network`
    sea: Array  # bool
    levels: Array  # from `fresh_levels`
    rain: Array  # runoff, in metres a year
    protected: Array  # 0 to 1


def _read_window(field: Array, window: Window) -> Array:
    return np.ascontiguousarray(field[window.within(Window(0, 0, 0, 0))])


def _distance(mask: Array, pitch: int, levels: Array | None = None) -> tuple[Array, Array]:
    """Cells to the nearest true grid cell, and the `levels` there."""
    if not mask.any():
        return np.full(mask.shape, 1e4, np.float32), np.zeros(mask.shape, np.float32)
    cells, nearest = nearest_true(mask)
    return (cells * pitch).astype(np.float32), (mask if levels is None else levels).take(nearest)


def with_banks(ends: Array) -> Array:
    """`ends` for `fresh_levels`, from [4, edges, 2] that also hold the radius in cells. A wide river gains its banks.

    Or all that lies near water, such as green banks, marsh and the gap before dunes, would lie in the river itself.
    """
    wide = ends[:, ends[3].min(axis=1) > NARROW_RADIUS]
    run = np.diff(wide[0] + 1j * wide[1])
    aside = 1j * run / (np.abs(run) + 1e-9) * np.minimum(2 * (wide[3] - NARROW_RADIUS), wide[3])
    shift = np.stack([aside.real, aside.imag, np.zeros(aside.shape)])
    return np.concatenate([wide[:3] - shift, wide[:3] + shift, ends[:3]], axis=1) if wide.size else ends[:3]


def fresh_levels(bodies: WaterBodies, ends: Array, grid: Window, pitch: int) -> Array:
    """The surface of a lake or a river in each cell of a window of the grid, or NaN.

    `bodies.grid` covers that window. `ends` is [3, edges, 2]: the x, z and surface at both ends of the rivers' edges.
    """
    levels = np.where(bodies.grid >= FIRST_LAKE, bodies.levels[bodies.grid], np.float32(np.nan))
    for share in (0.0, 0.5):  # each node, and the middle of its edge
        x, z, surface = ends @ [1 - share, share]
        inside = grid.holds(x := (x // pitch).astype(np.intp), z := (z // pitch).astype(np.intp))
        levels[z[inside] - grid.z, x[inside] - grid.x] = surface[inside]
    return levels


def build_environment(recipe: SizedRecipe, landscape: Landscape, network: Network, rain: Array) -> Environment:
    """`rain` is the runoff on the global grid, in metres a year. The work is tiled, to save memory."""
    pitch = max(landscape.step, MIN_PITCH)

    def reduced(field: Array) -> Array:
        for _ in range((pitch // landscape.step).bit_length() - 1):
            field = halve(field.astype(np.float32))
        return field.astype(np.float32, copy=False)

    heights, every = reduced(landscape.heights + network.built), pitch // landscape.step
    grid, protected = Window.from_shape(heights.shape), painted_mask(recipe.masks.protected, heights.shape)
    protected = np.broadcast_to(np.float32(0), heights.shape) if protected is None else protected
    bodies, rivers = network.bodies._replace(grid=network.bodies.grid[::every, ::every]), network.rivers
    sea = (reduced(landscape.sea) > 0) & (heights < 0.01)
    columns = rivers["x"], rivers["z"], rivers["surface"], rivers["width"] / np.float32(2 * recipe.cell_size)
    ends = np.stack([column[rivers["edges"]] for column in columns])
    ends = with_banks(ends) if pitch < NARROW_RADIUS else ends[:3]
    land = (
        heights,
        reduced(network.built),
        sea,
        fresh_levels(bodies, ends, grid, pitch),
        reduced(rain),
        protected,
    )
    fields, peak = np.empty((len(FIELDS), *heights.shape), np.float32), float(heights.max())

    def fill(tile: Window) -> None:
        around = tile.grown(REACH // pitch + 24).clipped(grid)
        part = LandFields(*(np.ascontiguousarray(field[around.within(grid)]) for field in land))
        for whole, values in zip(fields, derive_fields(recipe, around, pitch, part, peak), strict=True):
            whole[tile.within(grid)] = values[tile.within(around)]

    spread_anywhere(fill, grid.tiles(TILE), MAX_THREADS)
    named = dict(zip(FIELDS, fields, strict=True))
    return Environment(pitch, float(named["dunes"].max()), **named)


def tallest_dune(recipe: SizedRecipe) -> float:
    """The most that the field `dunes` can be."""
    sand = float(recipe.landscape.generated) if recipe.ground.dunes is None else recipe.ground.dunes
    return sand * DUNE_HEIGHT * grain(recipe) * smallness(recipe)


def derive_fields(recipe: SizedRecipe, grid: Window, pitch: int, land: LandFields, peak: float) -> tuple[Array, ...]:
    """The `FIELDS` of an environment, over a window of its grid."""
    (heights, built, sea, levels, rain, protected), unit = land, grain(recipe)
    smooth = blur(heights, int(np.clip(2 * (11 / pitch) ** 2, 1, 16)))

    def steepness(field: Array) -> Array:
        return np.hypot(*(scipy.ndimage.sobel(field, axis) for axis in (0, 1))) / (8 * pitch * recipe.cell_size)

    slope = steepness(smooth)
    (to_fresh, level), (to_sea, _) = _distance(np.isfinite(levels), pitch, levels), _distance(sea, pitch)

    def noise(name: str, wavelength: float) -> Array:
        return fractal(subkey(recipe.seed, name), grid, wavelength * smallness(recipe) / pitch, 3)

    mean, banks = recipe.climate.runoff / 1000, max(GREEN_BANKS * unit / recipe.cell_size, pitch / 2)
    rainfall = mean * (rain / mean) ** RAIN_CONTRAST * (1 + 0.3 * noise("wet years", 420).clip(-1.5, 1.5))
    near = blur(smoothstep(2 * banks, 0.3 * banks, to_fresh) * smoothstep(9 * unit, 3 * unit, heights - level), 1)
    rainfall += 0.55 * near * (1 + 0.3 * rainfall)
    marsh = smoothstep(5 * banks, 2 * banks, to_fresh / max(recipe.ground.marsh, 0.01)) * (recipe.ground.marsh > 0)
    marsh *= smoothstep(2.4 * unit, 1.2 * unit, (heights - level) / max(recipe.ground.marsh, 1) ** 0.5)
    flat = smoothstep(0.1, 0.05, slope)
    marsh *= flat * smoothstep(-0.3, 0.3, noise("marshes", 240)) * smoothstep(0.3, 0.6, rainfall)
    marsh = blur(np.maximum(marsh, smoothstep(0, 0.5 * unit, np.maximum(built, -built * (recipe.ground.marsh > 0)))), 1)

    usual, ground = float(recipe.landscape.generated), recipe.ground
    width, sand = (usual if given is None else given for given in (ground.beaches, ground.dunes))
    free = (built == 0) * (1 - protected)
    # Sand gathers on open ground where nothing grows, and keeps back from water. It leaves the peak the highest.
    barren = smoothstep(0.075, 0.045, rainfall) * smoothstep(0.3, 0.14, slope)
    dunes = barren * smoothstep(-1.1, -0.4, noise("ergs", 520))
    dunes *= smoothstep(16, 60, np.minimum(to_fresh, to_sea)) * smoothstep(0.8, 0.6, smooth / max(peak, unit))
    dunes = blur((dunes * free).astype(np.float32), int(np.clip(2 * (12 / pitch) ** 2, 1, 18)))
    beach = beach_field(recipe, grid, sea, to_sea, to_fresh, smooth, pitch, width)
    return (
        smooth,
        np.where(sea, -1e6, scipy.ndimage.minimum_filter(heights, 3)),
        np.minimum(to_fresh, to_sea),
        np.sqrt(rainfall.clip(0)),
        marsh,
        beach * free * smoothstep(3, 9 + pitch, to_fresh) * (width > 0),
        smoothstep(0.1, 0.9, dunes) * sand * DUNE_HEIGHT * unit * smallness(recipe),
    )
