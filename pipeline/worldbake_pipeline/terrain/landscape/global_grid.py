"""`Landscape`, the world's large forms on the global grid, and the scales that a recipe implies for it."""

from dataclasses import dataclass, field

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import Assumptions
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import RELIEF, relief, smallness
from worldbake_pipeline.terrain.geology.rock_model import rock_model
from worldbake_pipeline.terrain.landscape.lake_basins import dam_valleys, find_valleys
from worldbake_pipeline.terrain.landscape.provinces import land_mass_share, largeness

FINEST = 2  # world cells across a cell of the finest grid on which valleys are cut
CELLS_PER_LAKE = 220_000
# A large world gets up to GREAT_LAKES more, each as large for it as a usual lake is for a world of this side.
GREAT_LAKES, GREAT_LAKE_SPAN = 5, 2200


@dataclass(frozen=True)
class Landscape:
    """Arrays are on the global grid, and heights in metres."""

    heights: Array  # float32 [z, x]: what water flows over; for a file, each block's lowest cell
    change: Array  # float32 [z, x]: what is added to a file's own heights; 0 for generated land
    sea: Array  # bool [z, x]
    flat_lakes: Array  # float32 [z, x]: the levels of lakes that a file shows as flat areas, and NaN elsewhere
    lowest: Array  # float32 [z, x, 2]: the x and z of each block's lowest cell, from the block's corner
    step: int  # world cells across a grid cell
    low: float  # the lowest ground, with the beds of lakes and the sea
    high: float  # the highest ground
    crater_x: int = -1  # a volcano's vent, in world cells, or -1
    crater_z: int = -1
    origins: Array | None = None  # for a file, uint8 [z, x]: each cell's origin; see `elevation.edge_voids`
    fills: bool = True  # whether depressions fill to their rims. If not, the lakes are the `flat_lakes`.
    highest: Array | None = None  # for a file, float32 [z, x]: each block's highest cell
    sample_size: float = 0.0  # for a file, metres between its samples, or across a world cell if that is more
    springs: Array | None = None  # float32 [n, 2]: the x and z of the drawn rivers' sources, in world cells
    mouths: Array | None = None  # float32 [n, 2]: the same for the drawn mouths that ask for a delta
    # Float32 [n, 4], along each mapped river from its source: x and z in world cells, its number, and metres of width.
    courses: Array | None = None
    # Float32 [z, x]: what ice, waves or carving took off, and the sediment. They are stored apart, for exports.
    worn: Array | None = None
    sediment: Array | None = None
    assumed: Assumptions = field(default_factory=Assumptions)


def grid_step(recipe: SizedRecipe) -> int:
    """World cells across a grid cell: a power of two.

    Generated land gets at least 2, since the eight directions of routing would show in single cells.
    """
    longest, generated = max(recipe.size), recipe.landscape.generated
    resolution = recipe.landscape.resolution or (1024 if generated and longest <= 4096 else 2048)
    return max(1 << ((longest - 1) // resolution).bit_length(), 2 if generated else 1)


def refinement_step(recipe: SizedRecipe) -> int:
    """World cells across a cell of the level that refinement starts from, or `FINEST` if there is nothing to refine.

    An amplified file gets only the valleys that are too small for its own cells.
    """
    settings, step = recipe.landscape, grid_step(recipe)
    if settings.generated:
        return step
    return max(min(step, 1 << int(settings.amplify).bit_length() - 1), FINEST) if settings.carving else FINEST


def grain(recipe: SizedRecipe) -> float:
    """Metres of height for features of about a block: banks, beds and beaches.

    Generated land scales with its cells. Real land does not, however coarse its DEM.
    """
    return recipe.cell_size if recipe.landscape.generated else min(recipe.cell_size, 2.0)


def vertical_error(recipe: SizedRecipe) -> float:
    """The height, in metres, of the false dams that a DEM's errors put in valleys. It grows with the cell size."""
    unit = grain(recipe)
    return unit if recipe.landscape.generated else float(np.clip(0.3 * recipe.cell_size, unit, 20))


def feature_scale(recipe: SizedRecipe) -> float:
    """How large valley floors, shores and the sea's depth are on generated land, up to 1."""
    return min(smallness(recipe), float(np.sqrt(relief(recipe) / recipe.cell_size / RELIEF)))


def sink_lakes(recipe: SizedRecipe, cells: Array, receivers: Array, area: Array, step: int) -> None:
    """Lower the recipe's lake basins, in place. `cells` is [z, x] heights in cells; the others are flat."""
    count, scale = recipe.lakes.count, smallness(recipe)
    if count is None:
        land = float((cells > 0).sum()) * step * step
        count = min(round(9 * (land / (9 * CELLS_PER_LAKE * scale**3)) ** 0.75), 200)
    if not count:
        return
    protected = painted_mask(recipe.masks.protected, cells.shape)
    if (rain := painted_mask(recipe.masks.rain, cells.shape)) is not None:  # a basin there would be an oasis
        protected = np.maximum(rain < 0.05, 0 if protected is None else protected)
    valleys = find_valleys(rock_model(recipe), cells, receivers, area, step)
    dam_valleys(recipe.seed, cells, valleys, step, count, scale, protected)
    share = land_mass_share(recipe)
    if recipe.landscape.generated and (great := round(GREAT_LAKES * largeness(recipe) / share**2)):
        # Give `dam_valleys` a smaller step, so that the basins come out wider but no deeper.
        scaled_step = max(round(step * min(GREAT_LAKE_SPAN / (min(recipe.size) * share), 0.5)), 1)
        seed = subkey(recipe.seed, "great lakes")
        valleys = valleys._replace(area=area * (scaled_step / step) ** 3)
        dam_valleys(seed, cells, valleys, scaled_step, great, scale, protected)
