"""What features cost to bake and to validate, in about microseconds of one core. No geometry is made."""

import itertools
import math

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.recipe.features.built import Mound, Road, Site, Zone
from worldbake_pipeline.recipe.features.drawn import Disc, DrawnFeature
from worldbake_pipeline.recipe.features.files import Map
from worldbake_pipeline.recipe.features.landforms import Lake, Land, Peak, Plateau, Ridge, River, Trough
from worldbake_pipeline.recipe.model import SizedRecipe

# For each cell of a feature's box, and of the box of each of its sides.
BOX, SIDE = 0.5, 0.01
SHARED = 0.12  # for each cell that the boxes of two sites or mounds share
# For each cell of a road's length, and if it is routed, for each cell again and for each leg.
ROAD, ROUTED, LEG = 400, 5000, 300_000
# For each cell of the global grid: the search for an outlet from a lake or a river, and a bay before a delta.
PATH, BAY = 0.03, 0.6
MASSIF, TABLELAND = 0.12, 0.6  # for each cell of a mountain's box; and of that grid, for a plateau or a kind of land
MAP_CELL, MAP_BYTE = 3, 10  # for each cell of a world that has a map, and each byte of its file
MARGIN, GRID = 100, 2048**2  # cells around a box, and in the largest global grid
# Validation, for each pair whose boxes overlap: of a feature's own sides, of two features' sides, and of whole rivers.
OWN_SIDES, OTHER_SIDES, RIVERS = 0.5, 25, 200
RIVER_MARGIN = 4  # cells around each river's box, so that those which may join overlap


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
        return MASSIF * min(box(*points, radius=2.2 * radius), 4 * grid)
    if isinstance(feature, Trough):
        return BOX * sum(box(*side, radius=feature.width) for side in sides)
    if isinstance(feature, Road):
        return ROAD * length + (ROUTED * length + LEG * len(sides)) * feature.routed
    if isinstance(feature, River):
        return 10 * length + grid * (PATH + BAY * feature.delta)
    if isinstance(feature, Map):
        return MAP_CELL * width * depth + MAP_BYTE * (feature.file.stat().st_size if feature.file.is_file() else 0)
    if not points:  # a zone's mask is read again for each region
        return width * depth * (BOX + 0.02 * 4 * grid / recipe.region_size**2)
    area = box(*points, radius=(feature.radius or 0) if isinstance(feature, Disc | Mound) else 0)
    outline = SIDE * sum(itertools.starmap(box, sides)) if isinstance(feature, Site | Zone | Land | Plateau) else 0
    outline += grid * TABLELAND * (isinstance(feature, Plateau | Zone) and feature.shapes)
    return BOX * area + outline + grid * PATH * isinstance(feature, Lake)


def _crowding_cost(recipe: SizedRecipe) -> float:
    """Surveying a site or a mound rebuilds the earlier ones around it, so the cost grows with the overlapping pairs."""
    boxes, shared = list[Array](), 0.0
    for feature in recipe.drawn(DrawnFeature):
        if isinstance(feature, Site | Mound):
            points, reach = np.array(feature.points), (feature.radius or 0) + MARGIN / 2
            boxes.append(np.clip([points.min(axis=0) - reach, points.max(axis=0) + reach], 0, recipe.size))
    corners = np.array(boxes)
    for number, (low, high) in enumerate(boxes):
        sides = np.minimum(corners[:number, 1], high) - np.maximum(corners[:number, 0], low)
        shared += sides.clip(0).prod(axis=1).sum()
    return SHARED * shared


def features_cost(recipe: SizedRecipe) -> float:
    return _crowding_cost(recipe) + sum(_feature_cost(feature, recipe) for feature in recipe.drawn(DrawnFeature))


def _side_boxes(feature: DrawnFeature) -> Array:
    """[side, 4]: the west, north, east and south of each side of its path or its rings."""
    keys = vars(feature)
    rings = ((*ring, ring[0]) for ring in (keys.get("outline"), *keys.get("holes", ())) if ring)
    sides = [side for line in (keys.get("path", ()), *rings) for side in itertools.pairwise(line)]
    return np.sort(np.reshape(sides, (-1, 2, 2)), axis=1).reshape(-1, 4)


def _overlapping_pairs(boxes: Array) -> int:
    """Count them by sweep and prune. The sides that GEOS must compare, and those that cross, are no more."""
    west, north, east, south = np.ascontiguousarray(boxes[np.argsort(boxes[:, 0])].T, np.float32)
    return sum(
        int(np.count_nonzero((north[one + 1 : end] <= south[one]) & (south[one + 1 : end] >= north[one])))
        for one, end in enumerate(np.searchsorted(west, east, "right").tolist())
    )


@np.errstate(over="ignore")  # a point far outside the map is refused by the validation
def validation_cost(recipe: SizedRecipe) -> float:
    """What `sketch_errors` costs. It grows with the square of the points, where sides crowd together or cross."""
    own = between = 0
    shaping, rivers = list[Array]([np.empty((0, 4))]), list[Array]([np.empty((0, 4))])
    for feature in (*recipe.drawn(DrawnFeature), *recipe.reshaping):
        own += (pairs := _overlapping_pairs(boxes := _side_boxes(feature)))
        if feature.shapes:
            shaping.append(boxes)
            between -= pairs
        if isinstance(feature, River):
            rivers.append(np.append(boxes[:, :2].min(axis=0) - RIVER_MARGIN, boxes[:, 2:].max(axis=0) + RIVER_MARGIN))
    between += _overlapping_pairs(np.vstack(shaping))
    return OWN_SIDES * own + OTHER_SIDES * between + RIVERS * _overlapping_pairs(np.vstack(rivers))
