"""The roads between a stored world's towns. A region's file has the built line of each stretch that touches it."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store.files import verify_once
from worldbake_pipeline.store.format.hdf5 import read_datasets
from worldbake_pipeline.store.format.manifest import Manifest, RegionFile
from worldbake_pipeline.store.format.roads import read_roads
from worldbake_pipeline.store.format.towns import read_towns
from worldbake_pipeline.terrain.roads.ways import Way

DATASET = "roads"  # float32 [points, 4]: the stretch's number, x, z, and metres of height


def road_rows(ways: Sequence[Way]) -> list[list[float]]:
    """The rows of a region's dataset, from every other station of the stretches among some roads."""
    lines = ((way.stretch, np.vstack([way.stations[:-1:2], way.stations[-1:]])) for way in ways)
    return [[number, *point] for number, line in lines if number is not None for point in line[:, :3].tolist()]


def road_tables(rows: list[list[float]]) -> dict[str, Array]:
    return {DATASET: np.array(rows, np.float32)} if rows else {}


@functools.lru_cache(maxsize=256)
def _built_lines(folder: Path, file: RegionFile) -> dict[int, Array]:
    verify_once(folder, file)
    rows = read_datasets(folder / file.file, [DATASET]).get(DATASET, np.empty((0, 4)))
    return {int(number): rows[rows[:, 0] == number, 1:].astype(np.float64) for number in np.unique(rows[:, 0])}


def town_roads(folder: Path, manifest: Manifest) -> list[Array]:
    """Each road from one town or junction to the next, as [points, 3]: x, z and metres of height.

    Away from baked land it has its planned line, and NaN for heights.
    """
    if not (manifest.roads and manifest.towns):
        return []
    plan, built, roads = read_roads(folder, manifest.roads), dict[int, Array](), list[list[Array]]()
    for file in manifest.regions:
        built |= _built_lines(folder, file)
    passes = np.bincount(plan.ends.ravel(), minlength=len(plan.waypoints)) == 2
    passes[: len(read_towns(folder, manifest.towns)) + 1] = False
    for number, start in enumerate(plan.ends[:, 0].tolist()):
        line = built[number] if number in built else np.insert(plan.line(number), 2, np.nan, axis=1)
        if number and passes[start] and start == plan.ends[number - 1, 1]:
            roads[-1].append(line[int(number - 1 in built) :])
        else:
            roads.append([line])
    return [np.vstack(lines) for lines in roads]
