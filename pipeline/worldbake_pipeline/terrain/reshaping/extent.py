"""How far a local landform acts. Distances are in cells, from its point, path or outline."""

import math

import numpy as np

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.drawn import Landform
from worldbake_pipeline.recipe.features.landforms import Lake, Pass, Peak, Plateau, Ridge, River, Trough
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.geometry import FOOT, box_around

# Past its foot: the room in which streams go round it and hollows silt up; and then as far as their banks, the weather
# and the plants feel that.
MARGIN, AFTEREFFECTS = 48, 80
SHORE, SCARP, RIVER_VALLEY, TROUGH_MOUTH = 32, 56, 24, 24
USUAL_FOOT, USUAL_PASS = (24, 160), 64
LARGEST_SIDE = 4096  # one landform's box holds at most as many cells as a square of this side
COST, LEAST_COST = 8.0, 300_000  # microseconds of one core: for each cell of that box, and for any landform


def foot_of(feature: Landform, cell_size: float) -> float:
    """As far as its own form goes."""
    match feature:
        case Peak():
            return feature.radius or float(np.clip(FOOT * feature.height / cell_size, *USUAL_FOOT))
        case Ridge():
            widest = max(filter(None, (feature.width, *feature.widths)), default=0)
            return widest / 2 or float(np.clip(FOOT * feature.height / cell_size, *USUAL_FOOT))
        case Pass():
            return 2 * (feature.width or USUAL_PASS)
        case Trough():
            return 0.6 * feature.width + TROUGH_MOUTH
        case River():
            return max(filter(None, feature.widths), default=0) / 2 + RIVER_VALLEY
    assert isinstance(feature, Lake | Plateau)
    return SHORE if isinstance(feature, Lake) else SCARP


def reach_of(feature: Landform, cell_size: float) -> float:
    """No cell further away changes. It also counts from an outflow, and from the reach that a river replaces."""
    return foot_of(feature, cell_size) + MARGIN + AFTEREFFECTS


def box_of(feature: Landform, recipe: SizedRecipe) -> Window:
    """Around the ground that it may change, but for an outflow and a replaced reach."""
    margin = foot_of(feature, recipe.cell_size) + MARGIN
    return box_around(np.array(feature.points), margin).clipped(Window(0, 0, *recipe.size))


def size_errors(recipe: SizedRecipe) -> list[str]:
    return [
        f"{feature.label} would reshape {box.width:,} × {box.depth:,} cells, and the limit for a local one is "
        f"{LARGEST_SIDE:,}². Divide it, or let it shape the whole land."
        for feature in recipe.reshaping
        if math.prod((box := box_of(feature, recipe)).shape) > LARGEST_SIDE**2
    ][:1]


def reshaping_cost(recipe: SizedRecipe) -> float:
    """As in `sketch.cost`."""
    return sum(LEAST_COST + COST * math.prod(box_of(feature, recipe).shape) for feature in recipe.reshaping)
