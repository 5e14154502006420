"""Draw the gallery's landforms, and our hillshades among real ones.

python3 run.py python docs/scripts/landforms.py forms FOLDER     # bakes the presets there
python3 run.py python docs/scripts/landforms.py hillshades FILE FILE FILE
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

from benchmarks.hillshades import hillshade
from worldbake import ErosionMaps, World, bake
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


def forms(folder: str) -> None:
    pictures = []
    for preset, keys, score in FORMS.values():
        with bake(preset, Path(folder, preset), overrides=keys) as world:
            scores = score(world, world.read("height"), world.read("water_kind"))
            pictures.append(render(world, window=around(world, *best(scores, SIDE // 2), SIDE)))
    sheet(pictures, 3).save(GALLERY / "landforms.webp", quality=78)


def hillshades(*files: str) -> None:
    """The steepest part of each world: ours above, and the files' below."""
    pictures, ours = [], [(preset, {}) for preset in ("island", "survival", "alpine")]
    for source, keys in (*ours, *((file, {"detail.limit": 0}) for file in files)):
        with (
            tempfile.TemporaryDirectory() as scratch,
            bake(source, scratch, overrides=keys | {"voxels.bare": True}) as world,
        ):
            pictures.append(np.asarray(hillshade(world.read("height", *summit(world, SIDE)))))
    sheet(pictures, 3).save(GALLERY / "hillshades.webp", quality=76)


if __name__ == "__main__":
    {"forms": forms, "hillshades": hillshades}[sys.argv[1]](*sys.argv[2:])
