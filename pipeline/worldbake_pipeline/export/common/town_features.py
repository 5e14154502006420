"""Towns, and the roads between them, as shapes for maps."""

import numpy as np

from worldbake_pipeline.export.common.water_features import MapFeature, bounds_of
from worldbake_pipeline.store.reading.roads import town_roads
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.sketch.geometry import chainage


def towns(world: World) -> list[MapFeature]:
    places = ((town, np.array([town["x"], town["z"]], np.float64)) for town in world.towns)
    return [MapFeature("Point", at, bounds_of(at[None]), town["radius"], town.copy) for town, at in places]


def roads(world: World) -> list[MapFeature]:
    features = []
    for road in town_roads(world.path, world.manifest):
        line, length = road[:, :2], round(float(chainage(road)[-1]) * world.cell_size, 1)
        properties = {"length": length, "baked": bool(np.isfinite(road).all())}
        features.append(MapFeature("LineString", line, bounds_of(line), length, properties.copy))
    return features


SETTLEMENT = {"towns": towns, "roads": roads}
