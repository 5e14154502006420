"""Pictures of a spray of leaves, a conifer's bough and a palm's frond. Each grows up from the middle of its foot."""

import functools

import numpy as np
from PIL import Image, ImageDraw

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.godot.textures import GREY
from worldbake_pipeline.grids.randomness import subkey, uniform

SIDE = 256
UP = -1j  # places are complex numbers, with the picture from 0 to 1 + 1j
LEAF = np.array([0, 0.25 + 0.42j, 0.6 + 0.45j, 1, 0.6 - 0.45j, 0.25 - 0.42j])
Blade = tuple[complex, complex, float]  # its foot, the way to its tip, and its width over its length


def draws(name: str, count: int, each: int) -> Array:
    """[count, each] numbers from 0 to 1, the same in every export."""
    return uniform(subkey(0, name), *np.ogrid[:count, :each]).astype(np.float64)


def _leaves() -> list[Blade]:
    blades = []
    for share, turn, tilt, size in draws("leaves", 230, 4):
        outward = np.exp(2j * np.pi * turn)
        foot = 0.5 + 0.5j + outward * np.sqrt(share) * (0.32 + 0.07 * np.sin(10 * np.pi * turn))
        blades.append((foot, outward * np.exp(2.4j * (tilt - 0.5)) * (0.06 + 0.04 * size), 0.62))
    return blades


def _needles() -> list[Blade]:
    blades = []
    for number, (size, tilt) in enumerate(draws("twigs", 34, 2)):
        foot, side = 0.5 + 1j + UP * 0.87 * (share := number / 34), 1 - number % 2 * 2
        twig = (
            UP * np.exp(side * 1j * (0.95 - 0.45 * share + 0.2 * tilt)) * (0.52 - 0.42 * share) * (0.65 + 0.35 * size)
        )
        blades.append((foot, twig, 0.05))
        for step in range(count := int(110 * abs(twig))):
            blades.append((foot + twig * step / count, twig / abs(twig) * np.exp(0.7j - step % 2 * 1.4j) * 0.055, 0.2))
    return [*blades, (0.5 + 1j, 0.98 * UP, 0.03)]


def _frond() -> list[Blade]:
    shares = np.linspace(0.08, 0.9, 60)
    ways = UP * np.exp(1j * (1.35 - 0.5 * shares) * (-1) ** np.arange(60)) * 0.5 * np.sin(0.5 + 2.6 * shares)
    return [
        *((0.5 + 1j + UP * share, way, 0.07) for share, way in zip(shares, ways, strict=True)),
        (0.5 + 1j, UP, 0.04),
    ]


FOLIAGE = {"leaves": _leaves, "needles": _needles, "frond": _frond}


@functools.cache
def foliage_picture(name: str) -> Array:
    """Uint8 [y, x, RGBA]. What is clear has the mean colour, so that no dark fringe shows from afar."""
    picture, blades = Image.new("RGBA", (SIDE, SIDE), (*[round(255 * GREY)] * 3, 0)), FOLIAGE[name]()
    canvas = ImageDraw.Draw(picture)
    for (foot, way, width), (shade, warmth) in zip(blades, draws(f"{name} colours", len(blades), 2), strict=True):
        corners = SIDE * (foot + way * (LEAF.real + 1j * width * LEAF.imag))
        colour = 255 * GREY * (0.76 + 0.48 * shade) * (1 + (warmth - 0.5) * np.array([0.25, 0.05, -0.2]))
        canvas.polygon([(at.real, at.imag) for at in corners], (*colour.astype(int).tolist(), 255))
    return np.asarray(picture)
