"""Draw the gallery's large world, its landforms, and our hillshades among real ones.

python3 run.py python docs/scripts/landforms.py large FOLDER     # bakes 16384² there, unless it is baked already
python3 run.py python docs/scripts/landforms.py forms FOLDER     # bakes the presets there
python3 run.py python docs/scripts/landforms.py hillshades FOLDER FILE FILE FILE
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from gallery import GALLERY, best
from PIL import Image
from scipy import ndimage

from worldbake import ErosionMaps, World, bake, open_world
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.preview import render

SIDE = 420


def near(values: Array, side: int) -> Array:
    return ndimage.uniform_filter(values.astype(np.float32), side, mode="constant")


def steep(height: Array) -> Array:
    return np.hypot(*np.gradient(height))


def fans(world: World, height: Array, _: Array) -> Array:
    """Where thick sediment slopes gently."""
    return (ErosionMaps(world).read("deposition") > 2) * (np.abs(near(steep(height), 15) - 0.1) < 0.06)


def dunes(world: World, height: Array, _: Array) -> Array:
    with (
        tempfile.TemporaryDirectory() as scratch,
        bake(world.recipe, scratch, overrides={"ground.dunes": 0}) as without,
    ):
        return steep(height - without.read("height"))


def first_delta(world: World, *_: Array) -> Array:
    z, x = np.ogrid[: world.size[1], : world.size[0]]
    return -np.hypot(x - world.deltas["x"][0], z - world.deltas["z"][0])


# Each form's preset and keys, and a score for each cell from the world, its heights and its kinds of water.
FORMS: dict[str, tuple[str, dict[str, Any], Callable[[World, Array, Array], Array]]] = {
    "trough": ("alpine", {}, lambda _, height, kind: (kind == 2) * near(steep(height), 200)),
    "fjord": ("fjords", {}, lambda _, height, kind: (kind == 1) * near(height.clip(0), 250)),
    "tarns": ("fjords", {}, lambda _, height, kind: (kind == 2) * height),
    "cliffs": ("island", {}, lambda _, height, kind: (near(kind == 1, 9) > 0.1) * height.clip(0)),
    "fans": ("desert", {"ground.dunes": 0}, fans),
    "dunes": ("desert", {}, dunes),
    "oxbows": ("delta", {}, lambda _, height, kind: (kind == 2) * (near(kind == 2, 61) < 0.3) * near(kind == 3, 121)),
    "birds-foot": ("island", {"deltas.waves": 0}, first_delta),
    "arc": ("island", {"deltas.waves": 1}, first_delta),
}


def around(world: World, x: float, z: float, side: int) -> Window:
    west, north = (int(np.clip(at - side / 2, 0, most - side)) for at, most in zip((x, z), world.size, strict=True))
    return Window(west, north, side, side)


def sheet(pictures: list[Array], across: int) -> Image.Image:
    return Image.fromarray(np.vstack([np.hstack(pictures[n : n + across]) for n in range(0, len(pictures), across)]))


def summit(world: World, side: int) -> Window:
    """The window with the most relief."""
    step = 1 << max(max(world.size) // 1024, 1).bit_length()
    x, z = best(np.hypot(*np.gradient(world.read("height", step=step).clip(0))), side // step)
    return around(world, step * x, step * z, side)


def large(folder: str) -> None:
    with bake("island", folder, overrides={"size": 16384}) as world:
        whole = Image.fromarray(render(world, longest=2048)).resize((1280, 1280), Image.Resampling.LANCZOS)
        whole.save(GALLERY / "large.webp", quality=76)
        rivers, deltas, lakes = world.rivers, world.deltas, world.lakes
        wide = np.argmax(np.where(rivers["surface"] > 6, rivers["discharge"], 0))
        at_sea = np.flatnonzero(deltas["lake"] < 0)
        delta = at_sea[np.argmin(np.abs(deltas["area"][at_sea] - 90_000))]  # one that fits the picture
        places = ((rivers, wide), (deltas, delta), (lakes, 1))
        windows = [summit(world, 640), *(around(world, table["x"][n], table["z"][n], 640) for table, n in places)]
        sheet([render(world, window=window) for window in windows], 2).save(GALLERY / "large-close.webp", quality=76)


def forms(folder: str) -> None:
    pictures = []
    for preset, keys, score in FORMS.values():
        with bake(preset, Path(folder, preset), overrides=keys) as world:
            scores = score(world, world.read("height"), world.read("water_kind"))
            pictures.append(render(world, window=around(world, *best(scores, SIDE // 2), SIDE)))
    sheet(pictures, 3).save(GALLERY / "landforms.webp", quality=78)


def hillshade(world: World) -> Array:
    """Of its steepest part, stretched to one mean slope, so that worlds of any scale look alike."""
    south, east = np.gradient(ndimage.gaussian_filter(world.read("height", *summit(world, SIDE)), 0.5))
    south, east = np.array([south, east]) * 0.6 / np.hypot(south, east).mean()
    return (255 * (0.5 * (south + east) + 0.7) / np.sqrt(south**2 + east**2 + 1)).clip(0, 255).astype(np.uint8)


def hillshades(folder: str, *files: str) -> None:
    """Ours above, and the files' below."""
    bare, pictures = {"voxels.bare": True}, [hillshade(open_world(folder))]
    sources = [("island", {}), ("island", {"landscape.resolution": 64}), *((f, {"detail.limit": 0}) for f in files)]
    for source, keys in sources:
        with tempfile.TemporaryDirectory() as scratch, bake(source, scratch, overrides=bare | keys) as world:
            pictures.append(hillshade(world))
    sheet(pictures, 3).save(GALLERY / "hillshades.webp", quality=76)


if __name__ == "__main__":
    {"large": large, "forms": forms, "hillshades": hillshades}[sys.argv[1]](*sys.argv[2:])
