"""Seeded sketches, as varied as a designer's. Even seeds are a mainland with several ridges.

Odd seeds are an island, a generated coast, or land with no sea.
"""

import numpy as np
import shapely
from scipy import ndimage
from shapely import affinity

from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, RIVER

CELL_SIZES = 4, 1, 2, 8, 1, 4, 8
TRIES = 300


class _Sheet:
    """A sketch on the unit square, with its river running south. Heights are shares of the side too."""

    def __init__(self, random, land):
        self.random, self.land, self.features, self.taken = random, land, [], []

    def wander(self, start, heading, length, points):
        headings = heading + np.cumsum(self.random.normal(0, 0.35, points - 1))
        steps = np.column_stack([np.cos(headings), np.sin(headings)]) * length / (points - 1)
        return shapely.LineString(np.cumsum([start, *steps], axis=0))

    def anywhere(self):
        return self.random.uniform(0.08, 0.92, 2)

    def add(self, shape, room, **keys):
        self.features.append((shape, keys))
        self.taken.append((shape, room))

    def fit(self, draw, room, **keys):
        """Add the first shape that lies inland and clear of the others. Returns it, or None."""
        inland = (self.land & shapely.box(0, 0, 1, 1)).buffer(-0.06)
        for _ in range(TRIES):
            shape = draw()
            if inland.contains(shape) and all(shape.distance(other) > room + clear for other, clear in self.taken):
                self.add(shape, room, **keys)
                return shape
        return None


def _land(seed, random):
    if seed % 2:
        angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        radii = random.uniform(0.39, 0.47, 12)
        return shapely.Polygon(0.5 + np.column_stack([np.sin(angles), np.cos(angles)]) * radii[:, None])
    shore = np.column_stack([np.linspace(1, 0, 7), random.uniform(0.8, 0.92, 7)])
    return shapely.Polygon([(0, 0), (1, 0), *shore])


def _draw(seed, random):
    sheet, uniform, is_mainland = _Sheet(random, _land(seed, random)), random.uniform, seed % 2 == 0
    if is_mainland or seed % 6 == 1:
        sheet.features.append((sheet.land, {"kind": "land"}))
    tallest = uniform(0.1, 0.24)
    course = np.column_stack([0.5 + uniform(-0.08, 0.08, 5), np.linspace(uniform(0.28, 0.4), 0.8, 5)])
    last = shapely.LineString([course[-1] - (0, 0.02), (course[-1][0], 1)]) & sheet.land
    course[-1] = last.coords[-1] if last.geom_type == "LineString" and last.length else course[-1]
    sheet.add(shapely.LineString(course), 0.03, kind="river", name="River")
    level = {"level": tallest * uniform(0.1, 0.4)} if random.random() < 0.7 else {}
    radius = uniform(0.025, 0.05)
    sheet.add(shapely.Point(course[0]), radius + 0.02, kind="lake", name="Lake", radius=radius, **level)
    radius = uniform(0.16, 0.28)
    sheet.fit(lambda: shapely.Point(sheet.anywhere()), 0.45 * radius, kind="peak", height=tallest, radius=radius)
    for _ in range(random.integers(3, 5) if is_mainland else 1):
        width, points = uniform(0.12, 0.22), random.integers(2, 5)
        sheet.fit(
            lambda points=points: sheet.wander(sheet.anywhere(), uniform(0, 2 * np.pi), uniform(0.12, 0.4), points),
            0.3 * width,
            kind="ridge",
            height=tallest * uniform(0.25, 0.7),
            width=width,
        )
    return sheet.features


def random_sketch(seed, size=512):
    random, cell_size = np.random.default_rng([seed, 1]), CELL_SIZES[seed % len(CELL_SIZES)]
    drawn, angle, features = _draw(seed, random), 90 * random.integers(4), []
    for shape, keys in drawn:
        turned = affinity.rotate(shape, angle, (0.5, 0.5))
        points = (shapely.get_coordinates(turned) * (size - 1)).round(1).clip(0, size - 1).tolist()
        place = {"Point": {"at": points[0]}, "LineString": {"path": points}, "Polygon": {"outline": points[:-1]}}
        units = {"radius": size, "width": size} | dict.fromkeys(("height", "level", "depth"), size * cell_size)
        sizes = {key: round(keys[key] * unit, 1) for key, unit in units.items() if key in keys}
        features.append(keys | place[shape.geom_type] | sizes)
    landscape = {"mountains": round(random.uniform(0.05, 0.3), 2)} | ({"land": 1} if seed % 6 == 5 else {})
    return {"seed": seed, "size": size, "cell_size": cell_size, "landscape": landscape, "features": features}


def with_roads(recipe, world):
    """A sketch with what a designer would add once it is baked: three sites on gentle ground, and routed roads.

    One road joins two of the sites, and one climbs from the third to any dry place in the upper half of the land.
    """
    random, height, kind = np.random.default_rng([recipe["seed"], 2]), world.read("height"), world.read("water_kind")
    room = ndimage.distance_transform_edt(np.pad((kind == DRY) | (kind == RIVER), 1))[1:-1, 1:-1]
    slope = np.hypot(*np.gradient(ndimage.gaussian_filter(height, 4), world.cell_size))
    is_dry = (ndimage.distance_transform_edt(kind == DRY) > 6) & (room > 20)
    is_dry &= (land := ndimage.label(room > 0)[0]) == np.bincount(land[room > 0]).argmax()
    places = []
    for is_fit in (*[slope < 0.25] * 3, (slope < 0.5) & (height > np.median(height[is_dry]))):
        spots = random.permutation(np.argwhere(is_dry & is_fit)[:, ::-1])
        places.append(next(at.tolist() for at in spots if all(np.hypot(*(at - other)) > 90 for other in places)))
    sites = [
        {"kind": "site", "name": name, "at": at, "radius": int(random.integers(6, 14))}
        for name, at in zip(("Town", "Farm", "Mine"), places, strict=False)
    ]
    keys = {"kind": "road", "routed": True, "width": float(np.clip(6 / world.cell_size, 1.5, 4))}
    roads = [keys | {"path": ["Town", "Farm"], "grade": 0.12}, keys | {"path": ["Mine", places[3]], "grade": 0.15}]
    return recipe | {"features": [*recipe["features"], *sites, *roads]}
