"""Surveying a road that a recipe draws. It keeps its grade, or is refused."""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.recipe.features.built import Road
from worldbake_pipeline.terrain.roads.alignment import STEP, align, drawn_heights
from worldbake_pipeline.terrain.roads.laying import with_bridges
from worldbake_pipeline.terrain.roads.routed import Overview, route_road
from worldbake_pipeline.terrain.roads.routing import stations_along
from worldbake_pipeline.terrain.roads.ways import Way, stations_of_points
from worldbake_pipeline.terrain.sketch.surveying import Surveyor, feature_error

DEEP = 24  # a cutting or a viaduct of more blocks than this is worth a warning


def lay_drawn_road(road: Road, surveyor: Surveyor, overview: Overview, earlier: Mapping[Way, Road]) -> Array:
    """The stations of a road, which meets the sites and the `earlier` roads at their own heights."""
    whole, block = surveyor.earthworks.whole, surveyor.block
    line, section, heights, fixed, met, *_ = (
        route_road(road, surveyor, overview, earlier)
        if road.routed
        else align(road, stations_along(np.array(road.path), 1, whole), surveyor, earlier)
    )
    for other, on in met:
        if (gap := np.abs(heights - fixed) * on).max(where=on, initial=0) > STEP * block:
            (x, z), feature = line[np.nanargmax(gap)], earlier[other] if isinstance(other, Way) else other.feature
            cause = f"cannot meet {feature.label}, near [{x:.0f}, {z:.0f}], at a grade of {road.grade:g}"
            raise feature_error(road, f"{cause}. Raise its grade, or give it a longer way.")
    drawn = np.array(road.heights or [None] * len(road.path), float)
    for point in np.flatnonzero(np.abs((built := heights[stations_of_points(road, line)]) - drawn) > STEP * block):
        (x, z), cause = road.points[point], f"what it meets, water or its grade of {road.grade:g} holds it at"
        raise feature_error(road, f"cannot lie at {drawn[point]:g} m at [{x:g}, {z:g}]: {cause} {built[point]:.1f} m")
    surveyor.check_range(road, heights)
    if (moved := np.abs(heights - section.ground) * np.isnan(drawn_heights(road, line))).max() > DEEP * block:
        (x, z), remedy = line[moved.argmax()], "Raise its grade" if road.routed else "Set routed = true"
        cause = f"lies {moved.max():.0f} m from the ground near [{x:.0f}, {z:.0f}]"
        surveyor.warnings.append(f"features: {road.label} {cause}. {remedy}, or give it a longer way.")
    return with_bridges(line, heights, section, block)
