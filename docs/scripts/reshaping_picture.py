"""Draw four local changes for docs/reshaping.md, each under the land as it was."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from tests.terrain.reshaping.random_changes import apply, picture, random_change
from worldbake import bake

PICTURES = Path(__file__).resolve().parents[1] / "pictures"
KEYS = {"seed": 5, "size": 1536, "region_size": 256, "landscape.land": 0.7, "voxels.bare": True}
CHANGES = {"peak": 0, "bend": 0, "lake": 0, "gorge": 0}  # and the seed of each one's place

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, bake("island", Path(scratch) / "before", overrides=KEYS) as before:
        pairs = []
        for number, (change, seed) in enumerate(CHANGES.items()):
            feature = random_change(np.random.default_rng([number, seed]), before, change)
            with apply(KEYS, [feature], before, Path(scratch) / "after") as after:
                pairs.append(np.pad(picture(before, after, 300), ((0, 0), (2, 2), (0, 0)), constant_values=255))
    Image.fromarray(np.hstack(pairs)).save(PICTURES / "reshaping.jpg", quality=85)
