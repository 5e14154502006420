"""The footprints of drawn lakes."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.landforms import Lake
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.geometry import shape_of
from worldbake_pipeline.terrain.sketch.shaping.drainage import DrawnLake
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid

RIM = 14.0  # the most cells from a lake's shore to its rim
RIM_CELLS = 3  # grid cells across that rim


def drawn_lakes(recipe: SizedRecipe, ponds: Array, grid: SketchGrid) -> list[DrawnLake]:
    """The drawn lakes, and one for each patch of `ponds` that is large enough and that none of them touches."""
    lakes, min_cells, owners = recipe.drawn(Lake), recipe.lakes.least_area, np.zeros(grid.window.shape, np.int32)
    named = [(lake.label, lake.level and lake.level / recipe.cell_size) for lake in lakes]
    for number, lake in enumerate(lakes, 1):
        owners[grid.rasterize(shape_of(lake))] = number
    patches, _ = scipy.ndimage.label(ponds)
    large = np.bincount(patches.ravel()) * grid.step**2 >= max(min_cells, 4 * grid.step**2)
    large[0] = large[patches[scipy.ndimage.maximum_filter(owners > 0, 2 * RIM_CELLS + 1)]] = False
    owners += (len(lakes) + np.cumsum(large, dtype=np.int32))[patches] * large[patches]
    named += [("a lake in the land", None)] * int(large.sum())
    found, fine = [], grid.noise("lake shores", 32)
    broad = grid.noise("lake bays", 110, 3)
    for number, spans in enumerate(scipy.ndimage.find_objects(owners), 1):
        if spans is None:  # another has taken its only cell
            continue
        box = Window(spans[1].start, spans[0].start, spans[1].stop - spans[1].start, spans[0].stop - spans[0].start)
        cells = box.grown(int(5 * RIM / grid.step) + 4 * RIM_CELLS).clipped(grid.window).within(grid.window)
        mask, others = owners[cells] == number, grid.distance_to((owners[cells] > 0) & (owners[cells] != number))
        inside = grid.distance_to(~mask).clip(0, 2048)
        radius = float(inside.max())
        stray = np.minimum(min(0.6 * radius, 2.5 * RIM), others / 4)
        broadness = min(radius / 100, 0.6)
        bays = 1.8 * (broadness * broad[cells] + (1 - broadness) * fine[cells])
        shore = grid.distance_to(mask) - inside + stray * bays.clip(-1, 0.5)
        shore -= max(2.0 * grid.step - radius, np.sqrt(min_cells / 2) - radius, 0)  # enough to count as a lake
        rim = float(np.clip(min(0.3 * radius, others[mask].min() / 4), grid.step, max(RIM, grid.step)))
        shore = np.where(shore < rim, shore, rim + grid.distance_to(shore < rim) - 0.5 * grid.step)  # an even rim
        found.append(DrawnLake(*named[number - 1], cells, shore, shore < rim + RIM_CELLS * grid.step, radius, rim))
    return found
