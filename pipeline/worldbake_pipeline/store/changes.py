"""Which chunks and tiles differ between two revisions, from the hashes in their region files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store.files import verify_once
from worldbake_pipeline.store.hdf5 import open_file, reading
from worldbake_pipeline.store.layers import CHUNK, TILE, VOXELS
from worldbake_pipeline.store.manifest import Manifest, RegionFile

# Where one of these differs, equal bytes no longer mean the same thing, or lie in the same place.
FRAME = ("size", "cell_size", "region_size", "voxel_height", "sea_level", "datum", "block_height", "stored_layers")


class Changes(NamedTuple):
    chunks: list[list[int]]  # cx, cy, cz
    tiles: dict[str, list[list[int]]]  # for each map layer, x and z at full resolution


def _hashes(folder: Path, region: RegionFile, layers: tuple[str, ...]) -> dict[str, Array]:
    verify_once(folder, region)
    with open_file(folder / region.file) as file, reading(folder / region.file):
        return {layer: file[f"hashes/{layer}"][()] for layer in layers}


def changes_between(folder: Path, old: Manifest, new: Manifest, most: int) -> Changes | None:
    """None means that a reader must load everything again: the world's frame differs, or over `most` pieces do."""
    if any(getattr(old, key) != getattr(new, key) for key in FRAME) or new.palette[: len(old.palette)] != old.palette:
        return None
    earlier = {(region.x, region.z): region for region in old.regions}
    chunks: list[list[int]] = []
    tiles: dict[str, list[list[int]]] = {layer: [] for layer in new.layers if layer not in VOXELS}
    for region in new.regions:
        if earlier[region.x, region.z].sha256 == region.sha256:
            continue
        before, after = (_hashes(folder, file, new.layers) for file in (earlier[region.x, region.z], region))
        changed = np.logical_or.reduce([before[layer] != after[layer] for layer in VOXELS])
        chunks += (np.argwhere(changed)[:, [2, 0, 1]] + np.array([region.x, 0, region.z]) // CHUNK).tolist()
        for layer, found in tiles.items():
            found += (np.argwhere((before[layer] != after[layer]).T) + np.array([region.x, region.z]) // TILE).tolist()
        if len(chunks) + sum(map(len, tiles.values())) > most:
            return None
    return Changes(chunks, tiles)
