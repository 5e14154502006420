"""The texture atlas: every fluid's frames, as layers of 32² RGBA pixels."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.recipe.fluid_definitions import Fluid, Image
from worldbake_pipeline.recipe.fluid_library import BUNDLED
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.legacy import default_fluids

SIDE, MAX_FRAMES, MAX_LAYERS = 32, 64, 256
MAX_PIXELS = 4096 * 4096
FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP")


class Atlas(NamedTuple):
    layers: Array  # uint8 [layer, row, column, RGBA]
    places: dict[str, dict[str, dict[str, int]]]  # fluid → still or flowing → its first `layer`, and its `frames`
    warnings: list[str]  # problems found while building it; a stored atlas has none


def _placeholder() -> Array:
    """The usual missing-texture pattern: magenta and black squares."""
    rows, columns = np.indices((SIDE, SIDE)) // 8
    return np.array([(255, 0, 255, 255), (0, 0, 0, 255)], np.uint8)[(rows + columns) % 2][None]


def _frames(image: Image | None) -> tuple[Array, str | None]:
    """An image's frames as uint8 [frame, row, column, RGBA], and a warning if any are missing or replaced."""
    if image is None:
        return np.full((1, SIDE, SIDE, 4), 255, np.uint8), None
    path = BUNDLED / f"{image.bundled}.png" if image.bundled else image.file
    if path is None:
        return _placeholder(), f"{image.problem or 'no file is given'}; a placeholder stands in"
    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(path, formats=FORMATS) as picture:
            width, height = picture.size
            if width * height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            sixteen_bit = picture.mode.startswith("I")  # converting would clip it
            pixels = PIL.Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8)) if sixteen_bit else picture
            pixels = pixels.convert("RGBA")
    except PIL.Image.DecompressionBombError:
        return _placeholder(), f"{path}: more than the limit of {MAX_PIXELS:,} pixels; a placeholder stands in"
    except (OSError, ValueError, SyntaxError):
        return _placeholder(), f"{path}: not a readable image; a placeholder stands in"
    count = height // width if height % width == 0 else 1
    tall, method = height // count, PIL.Image.Resampling.BOX if width > SIDE else PIL.Image.Resampling.NEAREST
    frames = [
        np.asarray(pixels.crop((0, index * tall, width, (index + 1) * tall)).resize((SIDE, SIDE), method))
        for index in range(min(count, MAX_FRAMES))
    ]
    note = f"{path}: only {MAX_FRAMES} of its {count} frames are kept" if count > MAX_FRAMES else None
    return np.stack(frames), note


def build_atlas(fluids: Mapping[str, Fluid]) -> Atlas:
    """Pack the fluids' images in name order, each image once.

    An animation is cut to its first frame if it would not leave one layer for each image still to come.
    """
    uses: dict[Image | None, list[tuple[str, str]]] = {}
    for name, fluid in sorted(fluids.items()):
        still, flowing = fluid.textures.still, fluid.textures.flowing
        uses.setdefault(still or flowing, []).append((name, "still"))
        uses.setdefault(flowing or still, []).append((name, "flowing"))
    layers: list[Array] = []
    places: dict[str, dict[str, dict[str, int]]] = {name: {} for name in sorted(fluids)}
    notes = []
    for done, (image, users) in enumerate(uses.items(), 1):
        frames, note = _frames(image)
        if len(layers) + len(frames) + len(uses) - done > MAX_LAYERS:
            frames, note = frames[:1], f"the atlas holds {MAX_LAYERS} layers, so only the first frame is kept"
        if note:
            notes.append("fluid {}: textures.{}: {}".format(*users[0], note))
        for name, role in users:
            places[name][role] = {"layer": len(layers), "frames": len(frames)}
        layers.extend(frames)
    return Atlas(np.stack(layers), places, notes)


def world_atlas(folder: Path, manifest: Manifest) -> Atlas:
    if (record := manifest.fluids) is None:
        return build_atlas(default_fluids())
    return Atlas(read_all(folder, record.atlas)[0]["layers"], record.textures, [])
