"""Each species as Godot draws it: near the camera a model with cards of foliage, and from afar a picture of that.

A material is named for its texture. The second texture coordinate holds the share of the sky that a vertex sees.
"""

import functools
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.meshes.glb import Primitive, matte_material
from worldbake_pipeline.export.common.meshes.models import CROWNS
from worldbake_pipeline.export.godot.foliage import FOLIAGE, draws, foliage_picture
from worldbake_pipeline.export.godot.textures import GREY
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.recipe.life_definitions import Colour

UP = np.array([0.0, 1, 0])
PICTURE, SAMPLES = 128, 5  # pixels along the picture, and the points drawn for each pixel that a face covers


class Sheets(NamedTuple):
    """Grids of quads. Each is [grids, rows, columns, ...]."""

    places: Array
    normals: Array
    texels: Array
    light: Array

    def arrays(self) -> dict[str, Array]:
        at = np.arange(self.light.size, dtype=np.uint16).reshape(self.light.shape)
        a, b, c, d = at[:, :-1, :-1], at[:, :-1, 1:], at[:, 1:, :-1], at[:, 1:, 1:]
        named = {"POSITION": self.places, "NORMAL": _unit(self.normals), "TEXCOORD_0": self.texels}
        named["TEXCOORD_1"] = np.stack([self.light] * 2, axis=-1)
        flat = {name: values.reshape(at.size, -1).astype(np.float32) for name, values in named.items()}
        return flat | {"indices": np.stack([a, c, b, b, c, d], axis=-1).ravel()}


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))


def _outward(turns: Array) -> Array:
    return np.stack([np.cos(2 * np.pi * turns), 0 * turns, np.sin(2 * np.pi * turns)], axis=-1)


def _tubes(lines: Array, radii: Array, sides: int = 6) -> Sheets:
    """Around [tubes, points, 3] lines that mostly rise. Texture coordinates are about metres."""
    along, turns = _unit(np.gradient(lines, axis=1)), np.linspace(0, 1, sides + 1)
    across = _unit(np.cross(along, (0.05, 0, 1)))
    cos, _, sin = _outward(turns).T[:, :, None]
    normals = across[:, :, None] * cos + np.cross(across, along)[:, :, None] * sin
    places = lines[:, :, None] + normals * radii[..., None, None]
    texels = np.stack(np.broadcast_arrays(turns, places[..., 1] / 2), axis=-1)
    return Sheets(places, normals, texels, np.full(places.shape[:3], 0.9))


def _cards(ribs: Array, across: Array, middle: Array, size: Array) -> Sheets:
    """Strips along [cards, points, 3] ribs. They are lit as the crown is, an ellipsoid of a `middle` and a `size`."""
    places = ribs[:, :, None] + across[:, None, None] * np.array([-1, 1])[:, None]
    texels = np.dstack(np.meshgrid([0, 1], np.linspace(1, 0, ribs.shape[1]))) + 0 * places[..., :2]
    within = (places - middle) / size
    light = 0.5 + 0.42 * np.linalg.norm(within, axis=-1).clip(0, 1.1) + 0.14 * within[..., 1]
    return Sheets(places, _unit(within) + 0.55 * UP, texels, light)


def _trunk(height: float, top: float) -> tuple[Array, Array]:
    shares = np.array([-0.08, 0.05, 0.3, 0.65, 1])
    line = np.outer(shares * top, UP) + 0.012 * height * _outward(1.3 * shares) * (shares > 0.1)[:, None]
    return line[None], 0.024 * height * np.array([[1.7, 1, 0.85, 0.55, 0.12]])


def _broadleaf(form: str, radius: float, height: float) -> dict[str, Sheets]:
    """Boughs from the trunk to clumps of cards, which fill the crown's outline."""
    widths, levels = np.array(CROWNS[form])[1:].T * [[radius], [height]]
    clumps = 7 if form == "bush" else 18
    shares, depth = (np.arange(clumps) + 0.5) / clumps, draws(form, clumps, 1)
    y = levels[0] + shares * (0.92 * height - levels[0])
    reach = np.interp(y, levels, widths)[:, None] * (0.5 + 0.4 * depth)
    tips = _outward(0.382 * np.arange(clumps)) * reach + np.outer(y, UP)
    card, random = 0.3 * radius + 0.22, 2 * draws(f"{form} cards", 7 * clumps, 9).reshape(-1, 3, 3) - 1
    centres = tips.repeat(7, axis=0) + 0.7 * card * random[:, 0]
    along = _unit(random[:, 1] * ((0.4, 2, 0.4) if form == "weeping" else (1, 0.7, 1)))
    ribs = centres[:, None] + card * along[:, None] * np.array([-1, 1])[:, None]
    middle, size = UP * (levels[0] + height) / 2, np.array([radius, (height - levels[0]) / 2 + card / 2, radius])
    forks = np.outer(np.maximum(0.55 * y, 0.75 * levels[0]), UP)
    boughs = forks[:, None] + (tips - forks)[:, None] * np.linspace(0, 1, 5)[:, None] ** (0.8, 1.2, 0.8)
    line, radii = _trunk(height, 0.85 * height)
    wood = _tubes(
        np.vstack([line, boughs[::2]]), np.vstack([radii, 0.4 * radii[:, [1, 2, 3, 3, 4]].repeat(len(boughs[::2]), 0)])
    )
    return {"leaves": _cards(ribs, card * _unit(np.cross(along, random[:, 2])), middle, size), "bark": wood}


def _conifer(form: str, radius: float, height: float) -> dict[str, Sheets]:
    """A spiral of drooping boughs. A pine has them only near its top."""
    count, lowest = (130, 0.14) if form == "conifer" else (80, 0.5)
    shares, (size, roll) = np.linspace(0, 1, count) ** 0.9, draws(form, count, 2).T
    taper = 1 - shares if form == "conifer" else np.sin(0.7 + 2.4 * shares)
    lengths, outward = (radius * taper * (0.8 + 0.45 * size) + 0.45)[:, None], _outward(0.382 * np.arange(count))
    feet, rise = np.outer(lowest + (0.96 - lowest) * shares, UP) * height, (1.3 * shares**5 - 0.3 + lowest / 2)[:, None]
    ribs = np.stack(
        [feet + lengths * (out * outward + (rise * out - sag) * UP) for out, sag in ((0, 0), (0.55, 0), (1, 0.1))], 1
    )
    across = 0.42 * lengths * _unit(np.cross(outward, UP) + np.outer(2.4 * roll - 1.2, UP))
    middle, half = (
        UP * height * (0.3 + 0.7 * lowest),
        np.array([0.8 * radius, 0.7 * height * (1 - lowest), 0.8 * radius]),
    )
    return {"needles": _cards(ribs, across, middle, half), "bark": _tubes(*_trunk(0.75 * height, 0.97 * height))}


def _palm(_: str, radius: float, height: float) -> dict[str, Sheets]:
    (line, radii), out = _trunk(0.8 * height, 0.85 * height), np.linspace(0, 1, 5)[:, None]
    outward, rise = _outward(0.382 * np.arange(20)), np.linspace(-0.2, 1.1, 20)[:, None, None]
    ribs = line[0, -1] + radius * (outward[:, None] * out * (1 - 0.3 * rise**2) + (rise * out - 0.65 * out**2) * UP)
    fronds = _cards(ribs, 0.24 * radius * np.cross(outward, UP), line[0, -1] - UP, np.full(3, 0.7 * radius))
    return {"frond": fronds, "bark": _tubes(line, np.maximum(radii, 0.7 * radii[0, 1]))}


def _cactus(_: str, radius: float, height: float) -> dict[str, Sheets]:
    stem = np.outer([-0.1, 0.3, 0.6, 0.93, 0.98, 1], UP)
    arm = np.array([(0, 0, 0), (0.17, 0.02, 0), (0.23, 0.1, 0), (0.23, 0.3, 0), (0.23, 0.34, 0), (0.23, 0.35, 0)])
    lines = height * np.stack([stem, arm + 0.45 * UP, arm * (-1, 1, 1) + 0.3 * UP])
    return {"bark": _tubes(lines, 0.55 * radius * np.outer([1, 0.7, 0.7], [0.9, 1, 1, 0.95, 0.6, 0]), 8)}


def _boulder(form: str, radius: float, height: float) -> dict[str, Sheets]:
    """A sphere, cut by planes and partly buried."""
    tilts = np.linspace(0, np.pi, 11)[:, None, None]
    ways = _outward(np.linspace(0, 1, 17)) * np.sin(tilts) - UP * np.cos(tilts)
    planes = _unit(draws(form, 22, 3) - 0.5)
    nearness = ways @ planes.T / np.linspace(0.7, 1, len(planes))
    size = np.array([radius, 0.8 * height, 0.8 * radius])
    places = ways / nearness.max(axis=-1, keepdims=True).clip(0.95) * size + 0.15 * height * UP
    normals, texels = (
        (planes[nearness.argmax(axis=-1)] + 0.6 * ways) / size,
        places[..., ::2] + places[..., 1:2] * (0.3, 1),
    )
    return {"rock": Sheets(places[None], normals[None], texels[None] / 5, 0.9 + 0.15 * ways[None, ..., 1])}


BUILDERS = {"conifer": _conifer, "pine": _conifer, "palm": _palm, "cactus": _cactus, "boulder": _boulder}


def _picture(parts: list[Primitive], colours: list[Colour], side: float) -> bytes:
    """The model from the south, in a square of `side` metres that stands on its foot."""
    points = []
    for part, colour in zip(parts, colours, strict=True):
        vertices = np.hstack([part.arrays[name] for name in ("POSITION", "TEXCOORD_0", "TEXCOORD_1")])
        a, b, c = vertices[part.arrays["indices"].reshape(-1, 3).T]
        pixels = np.abs(np.cross((b - a)[:, :3], (c - a)[:, :3])[:, 2]) / 2 * (PICTURE / side) ** 2
        face = np.repeat(np.arange(len(a)), np.ceil(SAMPLES * pixels).astype(int))
        shares = np.outer(np.arange(len(face)), (0.754878, 0.56984)) % 1  # a sequence that covers a square evenly
        u, v = np.where(shares.sum(axis=1, keepdims=True) > 1, 1 - shares, shares).T[..., None]
        found = a[face] + u * (b - a)[face] + v * (c - a)[face]
        shades, solid = found[:, 5:6] * colour, np.ones(len(face), np.bool_)
        if (name := part.material["name"]) in FOLIAGE:
            leaves = foliage_picture(name)
            texels = leaves[*(found[:, [4, 3]].clip(0, 1) * (len(leaves) - 1)).astype(int).T]
            shades, solid = shades * texels[:, :3] / (255 * GREY), texels[:, 3] > 127
        points.append(np.hstack([found[:, :3], shades])[solid & (found[:, 1] >= 0)])
    drawn = np.vstack(points)
    drawn = drawn[np.argsort(drawn[:, 2], kind="stable")]
    rows, columns = (
        (PICTURE * np.array([1 - drawn[:, 1] / side, 0.5 + drawn[:, 0] / side])).astype(int).clip(0, PICTURE - 1)
    )
    picture = np.full((PICTURE, PICTURE, 4), (*drawn[:, 3:].mean(axis=0), 0))
    picture[rows, columns, :3], picture[rows, columns, 3] = drawn[:, 3:], 255
    return png(picture.clip(0, 255).astype(np.uint8))


@functools.lru_cache(maxsize=64)
def tree_model(
    form: str, radius: float, height: float, body: Colour, leaves: Colour
) -> tuple[list[Primitive], bytes, float]:
    """The model, its picture as a PNG, and the metres along that."""
    sheets = BUILDERS.get(form, _broadleaf)(form, radius, height)
    colours = [leaves if name in FOLIAGE else body for name in sheets]
    parts = [
        Primitive(sheet.arrays(), matte_material(name, colour))
        for (name, sheet), colour in zip(sheets.items(), colours, strict=True)
    ]
    side = max(float((np.abs(part.arrays["POSITION"]) * (2, 1, 0)).max()) for part in parts)
    return parts, _picture(parts, colours, side), side
