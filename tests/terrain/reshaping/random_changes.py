"""Seeded random worlds and local changes, and what must hold of each.

`python -m tests.terrain.reshaping.random_changes FIRST LAST [FOLDER]` tries those seeds, and draws each change there.
"""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import scipy
import shapely
from PIL import Image

import worldbake
from tests.support import assert_same_world
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.flow_routing import components_with, flow_path
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.preview import render
from worldbake_pipeline.recipe.features.kinds import KINDS
from worldbake_pipeline.terrain.reshaping.extent import AFTEREFFECTS, reach_of
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT
from worldbake_pipeline.terrain.sketch.geometry import shape_of

SIZE = 640
CHANGES = ("peak", "bend", "lake", "ridge", "river", "valley", "lower", "plateau", "gorge", "pass")
ROAD_REACH = 64  # cells
KEPT = ("cells", "chunks", "rivers")
LANDS = ("island", "refined", "file", "mainland", "towns")


def random_world(seed, folder, size=SIZE):
    """The overrides of `island` for one of the `LANDS`."""
    land, keys = LANDS[seed % len(LANDS)], {"seed": seed, "size": size, "region_size": 256}
    if land == "file":
        with worldbake.bake("island", folder / "survey", overrides=keys | {"voxels.bare": True}) as world:
            np.save(folder / "land.npy", world.read("height") * 5)
        return keys | {"landscape": {"file": str(folder / "land.npy")}, "cell_size": 10.0}
    towns = {"towns.enabled": True, "life.structures": dict.fromkeys(("mill", "mine", "dungeon", "summit_ruin"), True)}
    return (
        keys
        | {
            "island": {},
            "refined": {"landscape.resolution": 256, "landscape.land": 0.7},
            "mainland": {"landscape.land": 1.0, "cell_size": 2.0},
            "towns": towns | {"landscape.land": 0.7},
        }[land]
    )


def _path(random, start, length, heading=None):
    turns = (random.uniform(0, 2 * np.pi) if heading is None else heading) + np.cumsum(random.normal(0, 0.35, 3))
    points = complex(*start) + np.append(0, np.cumsum(np.exp(1j * turns))) * length / 3
    return np.column_stack([points.real, points.imag])


def _bend(random, world):
    """A new course for a reach of one of the longer rivers, which bulges to one side."""
    rivers = world.rivers
    receivers, points = np.arange(rivers["x"].size), rivers["x"] + 1j * rivers["z"]
    receivers[rivers["edges"][:, 0]] = rivers["edges"][:, 1]
    reaches = [points[flow_path(receivers, int(node), 90)] for node in random.choice(points.size, 40)]
    first, last = max(reaches, key=lambda reach: min(abs(reach[-1] - reach[0]), 110))[[0, -1]]
    bulge = random.choice([-1, 1]) * random.uniform(0.2, 0.4) * 1j * (last - first)
    path = first + (last - first) * np.array([0, 0.3, 0.7, 1]) + bulge * np.array([0, 1, 0.9, 0])
    return np.column_stack([path.real, path.imag])


def random_change(random, world, change):
    """A feature of one of the `CHANGES`, such as a designer might draw on a world."""
    height, dry, unit = world.read("height"), world.read("water_kind") % 3 == 0, world.cell_size
    ashore = scipy.ndimage.distance_transform_edt(dry)
    inland = ashore >= np.percentile(ashore[dry], 60)
    if change in ("lower", "pass", "gorge", "river"):
        inland &= height >= np.percentile(height[inland], 97 if change in ("lower", "pass") else 60)
    z, x = np.argwhere(inland)[random.integers(np.count_nonzero(inland))].tolist()
    ground, radius = float(height[z, x]), float(random.uniform(50, 110))
    apart = np.hypot(*np.ogrid[-z : dry.shape[0] - z, -x : dry.shape[1] - x])
    lowest = np.unravel_index(np.where(abs(apart - 170) < 2, height, np.inf).argmin(), dry.shape)
    downhill = _path(random, (x, z), 170, np.arctan2(lowest[0] - z, lowest[1] - x))
    ring = complex(x, z) + random.uniform(0.6, 1, 7) * radius * 0.7 * np.exp(2j * np.pi * np.arange(7) / 7)
    keys = {
        "peak": {"at": [x, z], "radius": radius, "height": ground + random.uniform(0.3, 0.6) * radius * unit},
        "lower": {"kind": "peak", "at": [x, z], "radius": radius, "height": ground * 0.65},
        "ridge": {"path": _path(random, (x, z), 200), "width": 1.5 * radius, "height": ground + 0.4 * radius * unit},
        "lake": {"at": [x, z], "radius": radius / 3},
        "bend": {"kind": "river", "path": _bend(random, world)},
        "river": {"path": downhill, "widths": [3, None, None, 7]},
        "valley": {"path": downhill, "width": radius, "depth": 14 * unit},
        "gorge": {"path": downhill, "width": radius / 3, "depth": 20 * unit},
        "plateau": {"outline": np.column_stack([ring.real, ring.imag]), "height": ground + 22 * unit},
        "pass": {"at": [x, z], "height": ground * 0.7},
    }[change]
    lines = {
        key: value.clip(1, min(world.size) - 2).tolist() for key, value in keys.items() if isinstance(value, np.ndarray)
    }
    return {"kind": change, "local": True} | keys | lines


def chunk_hashes(world):
    """Of every column of chunks, by its corner. A chunk's ETag is made of its hash."""
    found = {}
    for region in world.manifest.regions:
        with h5py.File(world.path / region.file) as file:
            tables = np.concatenate([file[f"hashes/{name}"][()] for name in ("blocks", "water_meta", "block_state")])
        for row, column in np.ndindex(tables.shape[1:]):
            found[region.x + 32 * column, region.z + 32 * row] = tables[:, row, column].tobytes()
    return found


def edges_of(world):
    """Each edge as the bytes of all columns at both of its ends, with where it starts."""
    rivers = world.rivers | {"lake": np.append(world.lakes["level"], -1)[world.rivers["lake"]]}
    nodes = np.column_stack([column for name, column in rivers.items() if name not in ("edges", "name")])
    return {nodes[edge].tobytes(): (rivers["x"][edge[0]], rivers["z"][edge[0]]) for edge in rivers["edges"]}


def reach_of_last(after):
    """What the last feature's reach counts from, and that reach."""
    keys, number = after.recipe["features"][-1], len(after.recipe["features"]) - 1
    feature, built = KINDS[keys["kind"]](**keys), after.manifest.surveys.get(str(number), {})
    lines = [shapely.MultiPoint(built[name]) for name in ("outflow", "replaced") if name in built]
    return shapely.GeometryCollection([shape_of(feature), *lines]), reach_of(feature, after.cell_size)


def _by_roads(before, after, shape, reach):
    """The exception: the cells beside the roads and towns that lead out from the new ground."""
    built = scipy.ndimage.binary_dilation((before.read("drawn") | after.read("drawn"))[..., BUILT] > 0, iterations=4)
    z, x = np.nonzero(built)
    meets = np.zeros_like(built)
    meets[z, x] = shapely.dwithin(shape, shapely.points(x, z), reach - AFTEREFFECTS)
    return distance_to(components_with(built, meets)) <= ROAD_REACH if meets.any() else meets


def excess(before, after):
    """Cells by which the furthest change of each kind lies beyond the stated reach of the last feature, or −inf."""
    shape, reach = reach_of_last(after)
    differs = np.zeros(after.size[::-1], np.bool_)
    for name, layer in after.manifest.stored_layers.items():
        if not layer.voxels:
            one, other = (world.read(name).reshape(*differs.shape, -1).view(np.uint8) for world in (before, after))
            differs |= (one != other).any(axis=2)
    excused = _by_roads(before, after, shape, reach) if before.towns else np.zeros_like(differs)
    old, new, old_edges, new_edges = chunk_hashes(before), chunk_hashes(after), edges_of(before), edges_of(after)
    chunks = [(x, z) for x, z in new if new[x, z] != old[x, z] and not excused[z : z + 32, x : x + 32].any()]
    changed = {
        "cells": shapely.points(np.argwhere(differs & ~excused)[:, ::-1]),
        "chunks": [shapely.box(x, z, x + 31, z + 31) for x, z in chunks],
        "rivers": [
            shapely.Point(old_edges.get(edge) or new_edges[edge]) for edge in old_edges.keys() ^ new_edges.keys()
        ],
    }
    return {
        name: float(np.rint(shapely.distance(shape, parts).max(initial=-np.inf) - reach))
        for name, parts in changed.items()
    }


def apply(keys, features, before, folder):
    """Rebake a copy of a world with some features."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(before.path, folder)
    return worldbake.bake("island", folder, overrides=keys | {"features": features}, workers=1)


def picture(before, after, side=400):
    x, z = shape_of(KINDS[(keys := after.recipe["features"][-1])["kind"]](**keys)).centroid.coords[0]
    x, z = (int(np.clip(at - side / 2, 0, length - side)) for at, length in zip((x, z), after.size, strict=True))
    return Image.fromarray(np.vstack([render(world, window=Window(x, z, side, side)) for world in (before, after)]))


def try_seed(seed, folder, changes, size=SIZE, pictures=None):
    """Make some changes to a world, each on top of the last. Yields each one's name and refusal or `excess`."""
    keys, random, features = random_world(seed, folder, size), np.random.default_rng(seed), []
    world = worldbake.bake("island", folder / "natural", overrides=keys, workers=1)
    for number, change in enumerate(changes):
        feature = random_change(random, world, change)
        try:
            after = apply(keys, [*features, feature], world, folder / str(number))
        except InputError as error:
            yield change, str(error)
            continue
        assert not np.array_equal(world.read("height"), after.read("height")), feature
        if pictures:
            picture(world, after).save(pictures / f"{seed}-{change}.png")
        yield change, excess(world, after) | {"violations": check_world(after.path)}
        world.close()
        world, features = after, [*features, feature]
    with (
        world,
        worldbake.bake(
            "island", folder / "fresh", overrides=keys | {"features": features, "region_size": 512}
        ) as fresh,
    ):
        assert_same_world(world, fresh)


def is_sound(outcome):
    return not outcome["violations"] and max(map(outcome.get, KEPT)) <= 0


def main(first, last, pictures=None):
    counts = Counter()
    for seed in range(int(first), int(last) + 1):
        with tempfile.TemporaryDirectory() as scratch:
            changes = np.random.default_rng(seed).permutation(CHANGES)[:5].tolist()
            for change, outcome in try_seed(seed, Path(scratch), changes, SIZE, pictures and Path(pictures)):
                counts["refused" if isinstance(outcome, str) else "sound" if is_sound(outcome) else "FAILED"] += 1
                print(seed, LANDS[seed % len(LANDS)], change, outcome, flush=True)
    print(dict(counts))
    sys.exit(counts["FAILED"] > 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
