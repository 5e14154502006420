"""Validating a sketch before any land is made."""

import graphlib
import itertools
from collections.abc import Iterator, Sequence

import shapely

from worldbake_pipeline.base.validation import MAX_LINES, suggest_name
from worldbake_pipeline.recipe.features.built import Road, Site, Structure, Zone
from worldbake_pipeline.recipe.features.drawn import DrawnFeature, Landform
from worldbake_pipeline.recipe.features.files import Map
from worldbake_pipeline.recipe.features.landforms import Lake, Land, Peak, Ridge, River, Waterfall
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.geometry import Shape, foot_radius, shape_of
from worldbake_pipeline.terrain.sketch.junctions import SNAP, junctions, mouths_first

WIDEST_SITE = 2052  # cells: 2,048, and room for the polygon that lies just outside a disc of that width
LONGEST_PATHS = 500_000  # cells, of all paths together
LAKES_APART = 24  # the fewest cells between two lakes
# Water keeps this share of a mountain's radius from its top.
SUMMIT = 0.12
# Cells from a drawn coast at which a delta can still be reached by a bay.
LONGEST_BAY = 64
WIDEST_RIVER = 256  # cells
FALL_SNAP = 16  # cells from a waterfall to its river


def _position(shape: Shape) -> str:
    x, z = shapely.get_coordinates(shape)[0]
    return f"[{x:.0f}, {z:.0f}]"


def _profile_errors(river: River) -> Iterator[str]:
    given = [(height, point) for height, point in zip(river.heights, river.path, strict=False) if height is not None]
    for (upper, _), (lower, (x, z)) in itertools.pairwise(given):
        if lower > upper:
            yield f"rises from {upper:g} m to {lower:g} m at [{x:g}, {z:g}]. Its heights must fall from the source."
    if given and given[-1][0] < 0 and not river.local:
        yield f"falls to {given[-1][0]:g} m, under the sea"
    if (widest := max(filter(None, river.widths), default=0)) > WIDEST_RIVER:
        yield f"is {widest:g} cells wide, over the limit of {WIDEST_RIVER}. Draw a lake there."


def _feature_errors(recipe: SizedRecipe, feature: DrawnFeature) -> Iterator[str]:
    if isinstance(feature, Map | Structure):  # their files are read later
        return
    (width, depth), shape = recipe.size, shape_of(feature)
    for x, z in feature.points:
        if not (-0.5 <= x <= width and -0.5 <= z <= depth):
            yield (
                f"has the point [{x:g}, {z:g}], outside the map of {width} × {depth} cells. x runs east, and z south. "
                "For other coordinates, set crs."
            )
            return
    if feature.shapes and recipe.landscape.supplied:
        remedy = "set local = true" if isinstance(feature, Landform) else "draw local features"
        yield f"shapes only generated land. On a file or a base, {remedy}."
    if shape.geom_type == "Polygon" and not shape.is_valid:
        yield "has an outline that crosses itself, or encloses nothing"
    if shape.geom_type == "LineString" and not shape.length:
        yield "has no length"
    elif (isinstance(feature, River) or (isinstance(feature, Road) and not feature.draped)) and not shape.is_simple:
        yield "crosses itself"
    if isinstance(feature, River):
        yield from _profile_errors(feature)
    if isinstance(feature, Site) and max(shape.bounds[2 + axis] - shape.bounds[axis] for axis in (0, 1)) > WIDEST_SITE:
        yield "is over the limit of 2,048 cells across"
    for biome in (*feature.biomes, *(feature.over or ())) if isinstance(feature, Zone) else ():
        if biome not in recipe.life.biomes:
            yield f"has the biome {biome}, which is unknown. {suggest_name(biome, recipe.life.biomes, 'biomes')}"


def _pairs_within(
    ones: Sequence[DrawnFeature], others: Sequence[DrawnFeature], cells: list[float]
) -> Iterator[tuple[int, int]]:
    """The indices of the pairs that are near: within `cells[n]` of the nth of `ones`."""
    tree = shapely.STRtree(list(map(shape_of, others)))
    for number, (one, radius) in enumerate(zip(ones, cells, strict=True)):
        for other in sorted(tree.query(shape_of(one), "dwithin", radius).tolist()):
            yield number, other


def _river_errors(rivers: list[River]) -> Iterator[str]:
    lines = list(map(shape_of, rivers))
    for one, other in _pairs_within(rivers, rivers, [0] * len(rivers)):
        if one < other:
            ends = shapely.MultiPoint([rivers[one].path[-1], rivers[other].path[-1]])
            if not (crossing := (lines[one] & lines[other]) - ends.buffer(SNAP)).is_empty:
                yield (
                    f"{rivers[one].label} crosses {rivers[other].label}, at {_position(crossing)}. "
                    "A tributary ends on its river, and only a delta forks."
                )
    try:
        mouths_first(len(rivers), joins := junctions(lines))
    except graphlib.CycleError as error:
        yield f"{rivers[error.args[1][0]].label} runs in a circle, through the rivers that it joins"
    for one, other in joins.items():
        if rivers[one].delta:
            yield f"{rivers[one].label} joins {rivers[other].label}, so it can have no delta"


def _coast_errors(recipe: SizedRecipe) -> Iterator[str]:
    """Conflicts with a drawn coast. A generated coast adapts to the features, and so has none."""
    land = shapely.union_all([shapely.Polygon(one.outline) for one in recipe.drawn(Land)])
    coast, lakes = land.boundary, shapely.STRtree(list(map(shape_of, recipe.drawn(Lake))))
    shapely.prepare(land)
    for feature in (*recipe.drawn(Peak), *recipe.drawn(Ridge), *recipe.drawn(Lake)):
        if not land.covers(shape := shape_of(feature)) and not (wet := shape - land).is_empty:
            yield f"{feature.label} lies in the sea, at {_position(wet)}"
    for river in recipe.drawn(River):
        line, end = shape_of(river), shapely.Point(river.path[-1])
        stretches = () if land.covers(line) else shapely.get_parts(shapely.line_merge(line & land))
        if not land.intersects(shapely.Point(river.path[0])):
            yield f"{river.label} rises in the sea. A path starts at the source."
        elif sum(part.length > 2 * SNAP for part in stretches) > 1:
            yield f"{river.label} crosses the sea, at {_position(line - land)}"
        elif river.delta and land.covers(end) and not len(lakes.query(end, "dwithin", SNAP)):
            inland = coast.distance(end)  # not by a buffer, which takes gigabytes for a jagged coast
            if inland >= LONGEST_BAY:
                yield f"{river.label} has a delta, but ends {inland:.0f} cells from the coast"


def _conflicts(recipe: SizedRecipe) -> Iterator[str]:
    rivers, lakes = recipe.drawn(River), recipe.drawn(Lake)
    heights: list[Peak | Ridge] = [*recipe.drawn(Peak), *recipe.drawn(Ridge)]
    waters, distances = [*rivers, *lakes], [max(SUMMIT * foot_radius(top, recipe.cell_size), SNAP) for top in heights]
    for top, water in _pairs_within(heights, waters, distances):
        yield f"{waters[water].label} lies over {heights[top].label}. Keep it {distances[top]:.0f} cells from the top."
    for one, other in _pairs_within(lakes, lakes, [LAKES_APART] * len(lakes)):
        if one < other:
            yield f"{lakes[one].label} is within {LAKES_APART} cells of {lakes[other].label}. Draw them as one."
    yield from _river_errors(rivers)
    falls = recipe.drawn(Waterfall)
    for fall in sorted(set(range(len(falls))) - {n for n, _ in _pairs_within(falls, rivers, [FALL_SNAP] * len(falls))}):
        yield f"{falls[fall].label} is not within {FALL_SNAP} cells of a drawn river that shapes the land"
    if recipe.drawn(Land):
        yield from _coast_errors(recipe)


def sketch_errors(recipe: SizedRecipe) -> list[str]:
    """The first few validation errors, as lines that each name a feature."""
    features = [*recipe.drawn(DrawnFeature), *recipe.reshaping]
    alone = (f"{feature.label} {problem}" for feature in features for problem in _feature_errors(recipe, feature))
    if found := list(itertools.islice(alone, MAX_LINES)):
        return found
    if (length := sum(shape_of(feature).length for feature in features if hasattr(feature, "path"))) > LONGEST_PATHS:
        return [f"their paths are {length:,.0f} cells long, over the limit of {LONGEST_PATHS:,}"]
    return list(itertools.islice(_conflicts(recipe), MAX_LINES))
