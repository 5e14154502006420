"""Where to aim the spawn, from the global grid alone, so that a bake can start there.

`store/reading/spawn.py` finds the exact column once the land is baked.
"""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.climate import TemperatureModel, potential_evaporation
from worldbake_pipeline.life.environment import RAIN_CONTRAST
from worldbake_pipeline.recipe.features.built import Site
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.recipe.places import requested_spawn
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.terrain.geology.relief import smallness
from worldbake_pipeline.terrain.hydrology.network import Network
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain
from worldbake_pipeline.terrain.landscape.provinces import largeness

SURVEY_SIDE = 512  # of the grid on which distances and land masses are measured
MAX_CANDIDATES = 50_000  # river nodes
MILD, GREEN = 13.0, 1.0  # °C and moisture, between those of forest and grassland
# In cells of a full-sized world: how far the sea may be, and how far one sees.
NEAR_SEA, IN_SIGHT = 700, 500
PLOT_RADIUS = 20  # cells
TILE_MARGIN = 48  # cells from the border of its tile, which the exact search does not cross


def _candidates(network: Network, dry: Array, pitch: int) -> tuple[Array, Array, Array]:
    """The x and z of places on rivers, and of a lattice over the land, and whether each is on a river."""
    rivers, (rows, columns) = network.rivers, np.nonzero(dry[::4, ::4])
    nodes = np.flatnonzero(rivers["lake"] < 0)
    nodes = nodes[:: nodes.size // MAX_CANDIDATES + 1]
    x = np.append(rivers["x"][nodes], 4 * pitch * columns).astype(np.int64)
    z = np.append(rivers["z"][nodes], 4 * pitch * rows).astype(np.int64)
    return x, z, np.arange(x.size) < nodes.size


def _best_place(
    recipe: SizedRecipe, landscape: Landscape, network: Network, warmth: TemperatureModel, rain_step: int
) -> tuple[int, int] | None:
    """Mild, green, gentle lowland on a large land mass, by a river, near the sea and in sight of high ground."""
    step, every = landscape.step, -(-max(landscape.sea.shape) // SURVEY_SIDE)
    pitch, sea, small = step * every, landscape.sea[::every, ::every], smallness(recipe)
    x, z, on_river = _candidates(network, network.bodies.grid[::every, ::every] == 0, pitch)
    if not x.size:
        return None

    def at(field: Array, cells: int, east: int = 0, south: int = 0) -> Array:
        rows, columns = (z + south) // cells, (x + east) // cells
        return field[rows.clip(0, field.shape[0] - 1), columns.clip(0, field.shape[1] - 1)]

    ground, reach = at(landscape.heights, step), max(PLOT_RADIUS, step)
    relief = max(landscape.high - warmth.lowest, grain(recipe))
    around = [at(landscape.heights, step, *offset) for offset in ((reach, 0), (-reach, 0), (0, reach), (0, -reach))]
    slope = np.ptp([ground, *around], axis=0) / (2 * reach * recipe.cell_size)
    degrees = at(warmth.over(landscape.heights[::every, ::every], Window.from_shape(sea.shape), pitch), pitch)
    mean = recipe.climate.runoff / 1000
    rain = 1000 * mean * (at(network.rain, rain_step).clip(1e-3) / mean) ** RAIN_CONTRAST
    masses = scipy.ndimage.label(~sea)[0]
    areas = np.bincount(masses.ravel()) * (np.arange(masses.max() + 1) > 0)
    tops = scipy.ndimage.maximum_filter(landscape.heights[::every, ::every], 2 * int(IN_SIGHT * small / pitch) + 1)
    borders = np.min([x % TILE, -x % TILE, z % TILE, -z % TILE, recipe.size[0] - x, recipe.size[1] - z], axis=0)

    penalty = 3.0 * ~on_river + 4.0 * (at(network.bodies.grid, step) > 0) + 2.0 * (at(network.built, step) != 0)
    penalty += (np.abs(degrees - MILD) / 3 - 1).clip(0) + 3 * np.abs(
        np.log(rain / potential_evaporation(degrees) / GREEN)
    )
    penalty += 20 * (slope - 0.03).clip(0) + 6 * ((ground - warmth.lowest) / relief - 0.12).clip(0)
    penalty += 2 * (1 - (ground - warmth.lowest) / (3 * grain(recipe))).clip(0, 1)  # beach and marsh
    penalty += 4 * (1 - at(areas[masses], pitch) / (0.5 * areas.max() + 1)).clip(0)
    penalty += 2 * (1 - (at(tops, pitch) - ground) / (0.45 * relief)).clip(0)
    penalty += 3 * (1 - borders / TILE_MARGIN).clip(0)
    off_centre = np.maximum(np.abs(x / recipe.size[0] - 0.5), np.abs(z / recipe.size[1] - 0.5))
    penalty += 15 * largeness(recipe) * (off_centre - 0.25).clip(0)  # leaves room to travel every way
    if sea.any():
        penalty += (at(distance_to(sea), pitch) * pitch / (NEAR_SEA * small) - 1).clip(0, 3)
    best = penalty.argmin()
    return int(x[best]), int(z[best])


def _nearest_land(place: tuple[int, int], dry: Array, step: int) -> tuple[int, int]:
    """The place itself, unless it lies far out in a lake or the sea, where its tile may have no land."""
    rows, columns = np.nonzero(dry)
    x, z = columns * step + step // 2, rows * step + step // 2
    if not x.size:
        return place
    nearest = np.hypot(x - place[0], z - place[1]).argmin()
    is_near = max(abs(x[nearest] - place[0]), abs(z[nearest] - place[1])) <= max(step, PLOT_RADIUS)
    return place if is_near else (int(x[nearest]), int(z[nearest]))


def aim_spawn(
    recipe: SizedRecipe, landscape: Landscape, network: Network, warmth: TemperatureModel, rain_step: int
) -> tuple[int, int]:
    """The cell (x, z) to aim for. `rain_step` is the world cells across a cell of `network.rain`."""
    place = requested_spawn(recipe.spawn, recipe.drawn(Site), recipe.size)
    if place is None:
        place = _best_place(recipe, landscape, network, warmth, rain_step)
    elif isinstance(recipe.spawn, tuple):  # a site makes land of its own
        place = _nearest_land(place, (network.bodies.grid == 0) | (network.built > 0), landscape.step)
    x, z = place or (recipe.size[0] // 2, recipe.size[1] // 2)
    return min(max(x, 0), recipe.size[0] - 1), min(max(z, 0), recipe.size[1] - 1)
