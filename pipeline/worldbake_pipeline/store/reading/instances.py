"""A world's trees and boulders as objects for an engine, read from its `plants` layer."""

from collections.abc import Callable

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.plant_variation import SHAPES, plant_variants, variant_key
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import ALTERED, AS_BAKED, TILE
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.reading.life import world_species

COLUMNS = {"x": "i4", "y": "f4", "z": "i4", "species": "u1", "scale": "f4", "rotation": "f4"}
MapReader = Callable[[str, Window], Array]


def baked_heights(read: MapReader, tile: Window, rows: Array, columns: Array) -> Array:
    """A plant stays where it grew, whatever is built over it or dug from under it."""
    heights = read("height", tile)[rows, columns]
    if not read(ALTERED, tile)[rows, columns].any():
        return heights
    saved = read(AS_BAKED, tile)[rows, columns]
    return np.where(saved[:, 2] > 0, saved[:, 0], heights)


def read_instances(manifest: Manifest, read: MapReader, window: Window) -> dict[str, Array]:
    """`read` is `Regions.read_map`. Instances come tile by tile, and by rows within a tile."""
    parts = [{name: np.empty(0, kind) for name, kind in COLUMNS.items()}]
    species = world_species(manifest)
    is_instance = np.array([False, *(plant.is_instance for plant in species)])
    least, most = np.array([plant.height for plant in species]).reshape(-1, 2).T
    for tile in window.tiles(4 * TILE) if "plants" in manifest.layers else ():
        plants = read("plants", tile)
        rows, columns = np.nonzero(is_instance[plants])
        x, z, kind = columns + tile.x, rows + tile.z, plants[rows, columns] - 1
        shape, turn = plant_variants(variant_key(manifest.recipe["seed"]), x, z).T
        height = least[kind] + (most[kind] - least[kind]) * shape / (SHAPES - 1)
        found = {"x": x, "y": baked_heights(read, tile, rows, columns), "z": z, "species": kind}
        parts.append(found | {"scale": 2 * height / (least[kind] + most[kind]), "rotation": turn * (np.pi / 32768)})
    return {name: np.concatenate([part[name] for part in parts]).astype(kind) for name, kind in COLUMNS.items()}
