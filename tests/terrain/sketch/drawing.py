"""Seeded sketches, and measuring how well a world keeps to its own."""

import numpy as np
import shapely
from scipy import ndimage

from tests.walking import walker_on
from worldbake_pipeline.recipe.features.built import Road, Site
from worldbake_pipeline.recipe.features.landforms import Lake, Peak, Ridge, River
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, ROAD, SITE, STRUCTURE
from worldbake_pipeline.terrain.sketch.geometry import chainage, foot_radius, resample_line, shape_of
from worldbake_pipeline.voxels.scale import world_scale


def random_sketch(seed, size=640):
    """A peak, a ridge, a lake, a river with a tributary and a delta, a site and a road, turned by any angle.

    Odd seeds draw the coast too, and the others leave it to the generator.
    """
    random = np.random.default_rng(seed)
    angle = random.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def placed(*points, shake=0.03):
        moved = np.array(points) + random.uniform(-shake, shake, (len(points), 2))
        return (size / 2 * (1 + moved @ turn)).round(1).tolist()

    def share(low, high):
        return round(size * random.uniform(low, high), 1)

    river = placed((0, -0.3), (0.1, -0.1), (-0.05, 0.15), (0.05, 0.4), shake=0.05) + placed((0, 0.7), shake=0)
    lake = {"at": placed((-0.4, 0.12))[0], "radius": share(0.025, 0.05)} | (
        {"level": share(0.005, 0.025)} if seed % 3 else {}
    )
    features = [
        {"kind": "peak", "at": placed((-0.3, -0.4))[0], "height": share(0.06, 0.25), "radius": share(0.14, 0.2)},
        {
            "kind": "ridge",
            "path": placed((0.2, -0.52), (0.48, -0.3)),
            "height": share(0.04, 0.08),
            "width": share(0.2, 0.3),
        },
        {"kind": "lake", **lake},
        {"kind": "river", "path": river, "delta": True},
        {"kind": "river", "path": [*placed((0.45, 0), (0.25, 0.05)), river[2]]},
        {"kind": "site", "at": placed((0.3, 0.35))[0], "radius": share(0.02, 0.04)},
        {"kind": "road", "path": placed((0.3, 0.35), (-0.3, 0.42)), "grade": 0.15, "routed": seed % 4 < 2},
    ]
    if seed % 2:
        corners = [(np.sin(a), np.cos(a)) for a in np.linspace(0, 2 * np.pi, 12, endpoint=False)]
        radii = [0.7, *random.uniform(0.75, 0.92, 11)]
        features.append({"kind": "land", "outline": placed(*(np.array(corners).T * radii).T, shake=0)})
    return {"seed": seed, "size": size, "features": features}


def cells_on(path):
    x, z = np.rint(resample_line(np.array(path, float)[:, :2], 1)).astype(int).T
    return z, x


def unwalked(world):
    """For each drawn road, its points that a walker who starts at its first cannot reach along roads without a jump."""
    built = world.read("drawn")[..., 0]
    walker, scale = walker_on(world, (built >= SITE) & (built <= BRIDGE)), world_scale(world.manifest)
    for path in (np.array(survey["path"]) for survey in world.manifest.surveys.values() if "path" in survey):
        reached = walker.reached((path[0, 0], scale.top_blocks(np.float32(path[:1, 2:])).item() + 1, path[0, 1]))
        yield [(x, z) for x, z, _ in path.tolist() if reached.distance(x, z) > 1.5]


def measure(world):
    """The worst figure of each kind among the world's features."""
    recipe, figures = SizedRecipe.model_validate(world.recipe), {}
    height, kind, built = world.read("height"), world.read("water_kind"), world.read("drawn")[..., 0]
    z, x = np.indices(height.shape)

    def note(name, value):
        figures[name] = max(figures.get(name, 0), round(float(value), 3))

    for peak in recipe.drawn(Peak):
        apart = np.hypot(x - peak.at[0], z - peak.at[1])
        summit = np.argmax(np.where(apart < 0.7 * foot_radius(peak, world.cell_size), height, -np.inf))
        note("peak's error in height", abs(height.flat[summit] / peak.height - 1))
        note("peak's cells from its place", apart.flat[summit])
    for ridge in recipe.drawn(Ridge):
        crest = ndimage.maximum_filter(height, 25)[cells_on(ridge.path)] / ridge.height
        note("ridge's error in height", abs(crest.max() - 1))
        if not ridge.heights:
            note("ridge's deepest pass", 1 - crest.min())
    for lake in recipe.drawn(Lake):
        inside, middle = shapely.intersects_xy(shape_of(lake), x, z), shape_of(lake).centroid
        surface = world.read("water_surface", round(middle.x), round(middle.y), 1, 1).item()
        note("lake's point is dry", kind[round(middle.y), round(middle.x)] != 2)
        note("lake's dry share", (kind[inside] != 2).mean())
        note("lake's error in level", abs(surface - (lake.level or surface)))
    to_water = ndimage.distance_transform_edt(kind == 0)
    for river in recipe.drawn(River):
        note("river's share over 12 cells from water", (to_water[cells_on(river.path)] > 12).mean())
        if river.delta:
            gaps = np.hypot(world.deltas["x"] - river.path[-1][0], world.deltas["z"] - river.path[-1][1])
            note("delta's cells from the mouth", gaps.min(initial=999))
    for number, feature in enumerate(recipe.features):
        if isinstance(feature, Site):
            inside = shapely.intersects_xy(shape_of(feature), x, z)
            level = world.manifest.surveys[str(number)]["height"]
            note("site's metres from level", np.abs(height[inside & (kind == 0) & (built != STRUCTURE)] - level).max())
            note("site's wet share", (kind[inside] > 0).mean())
        if isinstance(feature, Road):
            line = np.array(world.manifest.surveys[str(number)]["path"])
            cells, along = tuple(np.rint(line[:, 1::-1]).astype(int).T), chainage(line)
            is_own = built[cells] == ROAD  # at a junction, the paving may have the other road's slope
            for index, other in enumerate(recipe.features):
                if isinstance(other, Road) and index != number:
                    path = shapely.LineString(world.manifest.surveys[str(index)]["path"])
                    is_own &= ~shapely.dwithin(path, shapely.points(line), other.widest / 2)
            surface = np.where(is_own, height[cells], line[:, 2])
            step = round(8 / np.diff(along).mean())
            runs = np.maximum(along[step:] - along[:-step], np.hypot(*(axis[step:] - axis[:-step] for axis in cells)))
            grades = np.abs(surface[step:] - surface[:-step]) / runs / world.cell_size
            note("road's steepest over its grade", grades.max() / feature.grade)
            is_paved = np.isin(built[cells], (ROAD, BRIDGE, STRUCTURE))  # a town's square is a structure
            note("road's share neither paved nor bridged", 1 - is_paved.mean())
            note("road's wet cells", (kind[built == ROAD] > 0).sum())
    return figures
