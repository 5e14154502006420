"""Bake every preset, and draw it whole and close up into docs/pictures/gallery/.

    python3 run.py python docs/scripts/gallery.py [N44W072.hgt]

The optional SRTM tile is drawn in the same way, for comparison. `frontier` has a script of its own.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from on_foot import view
from PIL import Image
from scipy import ndimage

from worldbake import World, bake
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.base.bundled import presets
from worldbake_pipeline.base.jit import Array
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


def best(score: Array, side: int) -> tuple[int, int]:
    """The x and z around which a square has the highest mean score."""
    z, x = np.unravel_index(np.argmax(ndimage.uniform_filter(score.astype(np.float32), side)), score.shape)
    return int(x), int(z)


def among(world: World, layer: str, *names: str) -> Array:
    listed, first = (world.biomes, 0) if layer == "biome" else (world.species, 1)
    return np.isin(world.read(layer), [first + listed.index(name) for name in names])


def standing(world: World, x: int, z: int, above: float = 1.7) -> tuple[float, float, float]:
    """The eye of someone on the ground, or on the water."""
    metres = np.fmax(*(world.read(name, x, z, 1, 1)[0, 0] for name in ("height", "water_surface")))
    return x + 0.5, world.sea_level + round((metres - world.datum) / world.block_height) + 1 + above, z + 0.5


def toward(x: float, z: float, to_x: float, to_z: float) -> float:
    return float(np.degrees(np.arctan2(to_x - x, z - to_z)))


def forest(world: World) -> Image.Image:
    """From a wide river in thick woods, upstream."""
    rivers, woods = (
        world.rivers,
        ndimage.uniform_filter(world.read("vegetation")[..., 1] * among(world, "biome", "forest"), 70),
    )
    upper, lower = rivers["edges"].T
    x, z = rivers["x"].astype(int), rivers["z"].astype(int)
    node = int(np.argmax(woods[z, x] * np.minimum(rivers["width"], 7) * np.isin(np.arange(x.size), lower)))
    ahead = node
    for _ in range(10):
        ahead = max(upper[lower == ahead], key=lambda above: rivers["width"][above], default=ahead)
    return view(world, standing(world, x[node], z[node], 2.4), toward(x[node], z[node], x[ahead], z[ahead]), 4)


def tree_line(world: World) -> Image.Image:
    """From the moss above the last spruces, across the slope."""
    spruces, tundra = (
        among(world, "plants", "spruce"),
        among(world, "biome", "tundra") & (world.read("splat")[..., 0] > 128),
    )
    x, z = best(ndimage.uniform_filter(spruces * 1.0, 70) * tundra * ~ndimage.maximum_filter(spruces, 25), 9)
    south, east = np.gradient(ndimage.gaussian_filter(world.read("height", x - 60, z - 60, 121, 121), 20))
    return view(world, standing(world, x, z, 5), toward(0, 0, east[60, 60], south[60, 60]) + 95, -3)


def desert(world: World) -> Image.Image:
    """From among cactus, toward the trees on a river."""
    palms, cactus = among(world, "plants", "palm", "acacia"), among(world, "plants", "cactus")
    apart, nearest = ndimage.distance_transform_edt(~palms, return_indices=True)
    x, z = best(ndimage.uniform_filter(cactus * 1.0, 40) * ndimage.uniform_filter(palms * 1.0, 110) * (apart > 25), 5)
    return view(world, standing(world, x, z, 2.7), toward(x, z, nearest[1, z, x], nearest[0, z, x]), 2)


SCENES = {
    "forest": ("island", forest),
    "tree-line": ("island", tree_line),
    "oasis": ("desert", desert),
}


def draw(name: str, source: str, folder: Path) -> None:
    with bake(source, folder / name) as world:
        whole = Image.fromarray(render(world, longest=2048))
        if name == "island":
            whole.resize((1280, 1280), Image.Resampling.LANCZOS).save(GALLERY / "top.webp", quality=78)
        for scene, (preset, find) in SCENES.items():
            if preset == name:
                find(world).save(GALLERY / f"{scene}.webp", quality=80)
        whole.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
        both = np.hstack([np.array(whole), render(world, window=close_up(world, name))])
    Image.fromarray(both).save(GALLERY / f"{name}.webp", quality=76)


if __name__ == "__main__":
    GALLERY.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        whole = [(name, name) for name in presets() if not load_recipe(name).area]
        for name, source in [*whole, *(("real", path) for path in sys.argv[1:2])]:
            draw(name, source, Path(scratch))
