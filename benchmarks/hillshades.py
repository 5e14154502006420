"""Sheets of seeded hillshades, for someone who has not seen the land to judge.

    python -m benchmarks.hillshades crops OURS.npy [--seed N]
    python -m benchmarks.hillshades pairs FOLDER OURS.npy EARLIER.npy      # which of each pair looks more real?
    python -m benchmarks.hillshades shuffled FOLDER OURS.npy FILE...       # which 12 of the 24 are real?

`crops` bakes six worlds and takes two windows of dry land from each, at random. It uses only the public interface, so
it also runs in an earlier release. A window is 768² cells, at two cells a pixel; one of an elevation file is 384² of
its samples. Water shows its surface, as in a survey. All are stretched to one mean slope. The answers go to key.json.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from worldbake import World, bake

SIDE, COUNT = 384, 12
PRESETS = ("island", "island", "survival", "continent", "alpine", "fjords")
Heights = NDArray[np.float32]


def _windows(world: World, scale: int, count: int, random: np.random.Generator) -> list[Heights]:
    """Of 400 random windows, the first that are under 3% sea and do not share half their area; else the driest."""
    surface, is_sea = np.fmax(world.read("height"), world.read("water_surface")), world.read("water_kind") == 1
    side, chosen = SIDE * scale, list[NDArray[np.int64]]()
    corners = random.integers(0, np.subtract(surface.shape, side), (400, 2))
    sea = [max(is_sea[z : z + side : 8, x : x + side : 8].mean(), 0.03) for z, x in corners]
    for corner in corners[np.argsort(sea, kind="stable")]:
        if len(chosen) < count and all(np.abs(corner - other).max() > side / 2 for other in chosen):
            chosen.append(corner)
    return [surface[z : z + side, x : x + side].reshape(SIDE, scale, SIDE, scale).mean((1, 3)) for z, x in chosen]


def _crops(source: str, keys: dict[str, float], scale: int, count: int, random: np.random.Generator) -> list[Heights]:
    keys = keys | {"voxels.bare": True}
    with tempfile.TemporaryDirectory() as scratch, bake(source, scratch, overrides=keys) as world:
        return _windows(world, scale, count, random)


def hillshade(heights: Heights) -> Image.Image:
    south, east = np.gradient(ndimage.gaussian_filter(heights, 0.5))
    south, east = np.array([south, east]) * 0.45 / np.hypot(south, east).mean()
    light = (0.5 * (south + east) + 0.707) / np.sqrt(south**2 + east**2 + 1)
    return Image.fromarray((255 * light).clip(0, 255).astype(np.uint8))


def _write(folder: Path, labelled: list[tuple[str, Heights]], across: int, key: object) -> None:
    """Six to a sheet."""
    folder.mkdir(parents=True, exist_ok=True)
    for first in range(0, len(labelled), 6):
        sheet = Image.new("L", (across * (SIDE + 4), 6 // across * (SIDE + 4)), 255)
        for place, (label, heights) in enumerate(labelled[first : first + 6]):
            corner = place % across * (SIDE + 4), place // across * (SIDE + 4)
            sheet.paste(hillshade(heights), corner)
            ImageDraw.Draw(sheet).text(corner, label, 0, font_size=18, stroke_width=3, stroke_fill=255)
        sheet.save(folder / f"sheet-{first // 6 + 1}.png")
    (folder / "key.json").write_text(json.dumps(key))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=("crops", "pairs", "shuffled"))
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    (out, *inputs), random = options.paths, np.random.default_rng(options.seed)
    if options.task == "crops":
        seeds = random.integers(10, 10_000, len(PRESETS)).tolist()
        worlds = [(preset, {"seed": seed, "size": 2048}) for preset, seed in zip(PRESETS, seeds, strict=True)]
        np.save(out, [crop for preset, keys in worlds for crop in _crops(preset, keys, 2, 2, random)])
    elif options.task == "pairs":
        sides, pairs = random.integers(0, 2, COUNT), np.stack([np.load(path) for path in inputs], axis=1)
        labelled = [(f"{n + 1}{'AB'[k]}", pairs[n, k ^ side]) for n, side in enumerate(sides) for k in (0, 1)]
        _write(out, labelled, 2, {"ours": [f"{n + 1}{'AB'[side]}" for n, side in enumerate(sides)]})
    else:
        ours, *files = inputs
        real = [
            crop for path in files for crop in _crops(str(path), {"detail.limit": 0}, 1, COUNT // len(files), random)
        ]
        order, crops = random.permutation(COUNT + len(real)), [*np.load(ours), *real]
        labelled = [(str(place + 1), crops[number]) for place, number in enumerate(order)]
        _write(out, labelled, 3, {"real": (np.flatnonzero(order >= COUNT) + 1).tolist()})


if __name__ == "__main__":
    main()
