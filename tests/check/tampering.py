"""Changing a stored world, with its hashes updated so that only an invariant can fail."""

import hashlib
import json
from contextlib import contextmanager

import h5py
import numpy as np

from worldbake_pipeline.store.format.compression import digest


def _hash_chunks(file):
    for name in ("blocks", "water_meta"):
        voxels = np.pad(file[name], [(0, -side % 32) for side in file[name].shape])
        hashes = file[f"hashes/{name}"][()]
        for place in np.ndindex(hashes.shape):
            hashes[place] = digest(voxels[tuple(slice(32 * at, 32 * at + 32) for at in place)])
        file[f"hashes/{name}"][...] = hashes


@contextmanager
def tampering(world, x=None, z=None):
    """Open for writing the file of the region that has the cell (x, z), or with no cell, the river network's."""
    path, side = world.path / "world.json", world.manifest.region_size
    manifest = json.loads(path.read_text())
    regions = (r for r in manifest["regions"] if (r["x"], r["z"]) == (x - x % side, z - z % side))
    entry = manifest["network"] if x is None else next(regions)
    with h5py.File(world.path / entry["file"], "r+") as file:
        yield file
        if x is not None:
            _hash_chunks(file)
    digest = hashlib.sha256((world.path / entry["file"]).read_bytes()).hexdigest()
    path.write_text(path.read_text().replace(entry["sha256"], digest))  # the kept land may list the same file
