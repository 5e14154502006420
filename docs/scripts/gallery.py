"""Bake every preset, and draw it whole and close up into docs/pictures/gallery/.

    python3 run.py python docs/scripts/gallery.py [N44W072.hgt]

The optional SRTM tile is drawn in the same way, for comparison.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from worldbake import World, bake
from worldbake_pipeline.base.bundled import presets
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.preview import render

GALLERY = Path(__file__).resolve().parents[1] / "pictures" / "gallery"
SIDE = 640


def close_up(world: World, name: str) -> Window:
    """The crater, the largest delta of the preset named for it, or else the most relief beside fresh water."""
    if world.summary["crater"]:
        x, z = world.summary["crater"]
    elif name == "delta":
        x, z = world.deltas["x"][0], world.deltas["z"][0] + SIDE / 8
    else:
        height, kind = world.read("height", step=4).clip(0), world.read("water_kind", step=4)
        steep = ndimage.uniform_filter(np.hypot(*np.gradient(height)), SIDE // 4, mode="constant")
        fresh = ndimage.uniform_filter((kind > 1) * 1.0, SIDE // 4, mode="constant").clip(0, 0.06)
        z, x = 4 * np.array(np.unravel_index(np.argmax(steep * steep * fresh), height.shape))
    west, north = (int(np.clip(at - SIDE / 2, 0, side - SIDE)) for at, side in zip((x, z), world.size, strict=True))
    return Window(west, north, SIDE, SIDE)


def draw(name: str, source: str, folder: Path) -> None:
    with bake(source, folder / name) as world:
        whole = Image.fromarray(render(world, longest=2048))
        if name == "island":
            whole.resize((1280, 1280), Image.Resampling.LANCZOS).save(GALLERY / "top.webp", quality=78)
        whole.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
        both = np.hstack([np.array(whole), render(world, window=close_up(world, name))])
    Image.fromarray(both).save(GALLERY / f"{name}.webp", quality=76)


if __name__ == "__main__":
    GALLERY.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name, source in [*zip(presets(), presets(), strict=True), *(("real", path) for path in sys.argv[1:2])]:
            draw(name, source, Path(scratch))
