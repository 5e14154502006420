"""What features cost to bake, in about microseconds of one core."""

import itertools
import math

from worldbake_pipeline.recipe.features import (
    Disc,
    DrawnFeature,
    Lake,
    Land,
    Mound,
    Peak,
    Ridge,
    River,
    Road,
    Site,
    Zone,
)
from worldbake_pipeline.recipe.model import SizedRecipe

# For each cell of a feature's box, and of the box of each of its sides.
BOX, SIDE = 0.5, 0.01
# For each cell of a road's length, and for each leg that is routed.
ROAD, LEG = 400, 300_000
# For each cell of the global grid: the search for an outlet from a lake or a river, and a bay before a delta.
PATH, BAY = 0.03, 0.6
MARGIN, GRID = 100, 2048**2  # cells around a box, and in the largest global grid


def _feature_cost(feature: DrawnFeature, recipe: SizedRecipe) -> float:
    (width, depth), points = recipe.size, feature.points
    grid = min(width * depth / 4, GRID)

    def box(*corners: tuple[float, float], radius: float = 0) -> float:
        across, down = (max(axis) - min(axis) + 2 * radius + MARGIN for axis in zip(*corners, strict=True))
        return min(across, width) * min(down, depth)

    sides = list(itertools.pairwise(points))
    length = sum(itertools.starmap(math.dist, sides))
    if isinstance(feature, Peak | Ridge):
        given = feature.radius if isinstance(feature, Peak) else feature.width and feature.width / 2
        radius = given or max(2 * feature.height / recipe.cell_size, 24)
        return 0.05 * min(box(points[0], radius=1.4 * radius), 4 * grid) * (1 + 5 * length / radius)
    if isinstance(feature, Road):
        return ROAD * length + LEG * len(sides) * feature.routed
    if isinstance(feature, River):
        return 10 * length + grid * (PATH + BAY * feature.delta)
    if not points:  # a zone's mask is read again for each region
        return width * depth * (BOX + 0.02 * 4 * grid / recipe.region_size**2)
    area = box(*points, radius=(feature.radius or 0) if isinstance(feature, Disc | Mound) else 0)
    outline = SIDE * sum(itertools.starmap(box, sides)) if isinstance(feature, Site | Zone | Land) else 0
    return BOX * area + outline + grid * PATH * isinstance(feature, Lake)


def features_cost(recipe: SizedRecipe) -> float:
    return sum(_feature_cost(feature, recipe) for feature in recipe.drawn(DrawnFeature))
