"""The project's textures, made from noise. Each tiles, and is nearly grey, since the world's colours tint it."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.pictures.png import png

SIDE = 512
GREY = 0.7  # the mean of each colour texture, by which the shaders divide
ROWS, COLUMNS = np.ogrid[:SIDE, :SIDE]


class TextureMaps(NamedTuple):
    height: Array  # [z, x], in any unit
    shade: Array  # [z, x], about 1
    warmth: Array  # [z, x], about 0: more red and less blue
    steepness: float  # the typical slope of its normals
    roughness: float = 0.9


def _noise(name: str, longest: float, decay: float = 1.0, stretch: float = 1.0) -> Array:
    """Noise of variance 1, with `longest` waves across the picture and shorter ones that weaken by `decay`."""
    waves = np.hypot(np.fft.fftfreq(SIDE, 1 / SIDE)[:, None] * stretch, np.fft.rfftfreq(SIDE, 1 / SIDE)) / longest
    phases = uniform(subkey(0, name), ROWS, COLUMNS[:, : waves.shape[1]])
    spectrum = np.where(waves < 1, waves**2, np.maximum(waves, 1) ** -(1 + decay)) * np.exp(2j * np.pi * phases)
    values = np.fft.irfft2(spectrum)
    return (values / values.std()).astype(np.float32)


def _cells(name: str, across: int, down: int, warp: Array | float = 0.0) -> tuple[Array, Array, Array]:
    """Voronoi cells: the distance to the nearest point, that to the cell's edge, and a number from 0 to 1 for each."""
    x, z = np.broadcast_arrays((COLUMNS + warp) * across / SIDE, (ROWS + np.transpose(warp)) * down / SIDE)
    points = [uniform(subkey(0, f"{name} {part}"), *np.ogrid[:down, :across]).ravel() for part in range(3)]
    (column, row), (u, v) = np.floor([x, z]).astype(int), np.mod([x, z], 1).astype(np.float32)
    nearest, second, owner = np.full((3, SIDE, SIDE), 9, np.float32)
    for south, east in np.ndindex(3, 3):
        at = (row + south - 1) % down * across + (column + east - 1) % across
        apart = (points[0][at] + east - 1 - u) ** 2 + (points[1][at] + south - 1 - v) ** 2
        owner, second = np.where(apart < nearest, points[2][at], owner), np.minimum(second, np.maximum(apart, nearest))
        nearest = np.minimum(nearest, apart)
    return np.sqrt(nearest), np.sqrt(second) - np.sqrt(nearest), owner


def _grass() -> TextureMaps:
    blades = np.maximum(_noise("blades", 70, 0.6, 3.5), _noise("more blades", 70, 0.6, 3.5).T)
    clumps = _noise("clumps", 9, 0.4)
    return TextureMaps(blades + 0.7 * clumps, 1 + 0.11 * blades + 0.05 * clumps, 0.05 * _noise("straw", 14, 0.1), 0.45)


def _dirt() -> TextureMaps:
    (apart, _, size), clods = _cells("grit", 36, 36), _noise("clods", 7, 0.45)
    stones = smoothstep(0, 0.15, 0.9 * size - 0.5 - apart)
    return TextureMaps(clods + 1.2 * stones, 1 + 0.07 * clods + 0.18 * stones, -0.1 * stones, 0.4)


def _rock() -> TextureMaps:
    """Beds broken by joints. The beds lie across the picture."""
    rough, stains = _noise("rock", 3, 0.85), _noise("stains", 5, 0.25)
    (_, joints, slabs), (_, cracks, chips) = _cells("slabs", 4, 8, 9 * rough), _cells("chips", 13, 21, 6 * rough)
    gaps = smoothstep(0.07, 0, joints) * smoothstep(-0.8, 0.8, stains) + 0.4 * smoothstep(0.1, 0, cracks) * chips
    height = rough + 1.1 * slabs * smoothstep(0, 0.2, joints) + 0.35 * chips * smoothstep(0, 0.25, cracks) - 0.3 * gaps
    shade = 1 + 0.13 * slabs + 0.08 * chips + 0.05 * stains - 0.25 * gaps
    return TextureMaps(height, shade, 0.02 * _noise("rust", 4, 0.5) + 0.03 * (slabs - 0.5), 0.55, 0.85)


def _snow() -> TextureMaps:
    drifts = _noise("drifts", 4, 1.0, 2)
    return TextureMaps(drifts, 1 + 0.012 * drifts, 0.006 * drifts, 0.16, 0.6)


def _sand() -> TextureMaps:
    bends, grains = _noise("bends", 3, 2), _noise("grains", 150, 0)
    ripples = np.sin(2 * np.pi * (13 * ROWS + 4 * COLUMNS) / SIDE + 1.5 * bends) * smoothstep(-2, 1, bends.T)
    return TextureMaps(ripples + 0.07 * grains + bends, 1 + 0.05 * grains + 0.035 * ripples, 0.008 * bends, 0.25)


def _mud() -> TextureMaps:
    lumps = _noise("lumps", 6, 0.8)
    return TextureMaps(np.maximum(lumps, -0.6), 1 + 0.08 * lumps, 0.02 * lumps.T, 0.25, 0.55)


def _gravel() -> TextureMaps:
    (apart, edges, tone), fines = _cells("pebbles", 46, 46), _noise("fines", 6, 0.2)
    stones = smoothstep(0, 0.35, edges) * smoothstep(0.75, 0.3, apart) * (tone + 0.25 * fines > 0.3)
    shade = 0.85 + stones * (0.45 * (7 * tone % 1) - 0.05) + 0.035 * fines
    return TextureMaps(stones + 0.15 * fines, shade, 0.05 - 0.07 * stones * (13 * tone % 1), 0.5)


def _bark() -> TextureMaps:
    furrows = np.abs(_noise("bark", 14, 0.7, 5))
    return TextureMaps(furrows, 0.8 + 0.25 * np.minimum(furrows, 1.5), 0.03 * _noise("lichen", 5), 0.6)


def _courses(name: str, across: int, down: int, joint: float, grain: Array) -> TextureMaps:
    """Stones or boards in rows, with joints of `joint` pixels."""
    key, z = subkey(0, name), ROWS * down / SIDE
    x = (COLUMNS * across / SIDE + uniform(key, z, np.zeros(1))) % across
    inside = np.minimum((0.5 - np.abs(x % 1 - 0.5)) / across, (0.5 - np.abs(z % 1 - 0.5)) / down) * SIDE
    faces, tone = smoothstep(0.3 * joint, joint, inside + 0.5 * grain), uniform(key + 1, x, z)
    shade = 0.68 + faces * (0.22 + 0.22 * tone) + 0.05 * grain
    return TextureMaps(faces + 0.15 * grain, shade, 0.05 * (7 * tone % 1 - 0.5), 0.4)


def _waves() -> TextureMaps:
    waves = _noise("waves", 5, 1.1, 1.5)
    return TextureMaps(waves, 1 + 0.15 * _noise("froth", 9, 0.35), 0 * waves, 0.3)


TEXTURES: dict[str, Callable[[], TextureMaps]] = {
    "grass": _grass,
    "dirt": _dirt,
    "rock": _rock,
    "snow": _snow,
    "sand": _sand,
    "mud": _mud,
    "gravel": _gravel,
    "bark": _bark,
    "masonry": lambda: _courses("masonry", 5, 9, 3.5, _noise("tooling", 16, 0.4)),
    "planks": lambda: _courses("planks", 1, 12, 2.0, _noise("grain", 40, 0.4, 12).T),
    "waves": _waves,
}


def _bytes(*channels: Array) -> bytes:
    return png(np.rint(255 * np.dstack(channels).clip(0, 1)).astype(np.uint8))


@functools.cache
def texture_files() -> dict[str, bytes]:
    """PNGs, packed as Terrain3D takes them: colour with height in alpha, and an OpenGL normal with roughness."""
    files = {"noise.png": _bytes(*(0.5 + 0.16 * _noise(f"mottle {band}", 4, 0.75) for band in range(3)))}
    for name, make in TEXTURES.items():
        height, shade, warmth, steepness, roughness = make()
        colour = GREY * shade[..., None] / shade.mean() * (1 + (warmth - warmth.mean())[..., None] * (1, 0.2, -1))
        files[f"{name}_albedo.png"] = _bytes(colour, 0.5 + 0.2 * (height - height.mean()) / height.std())
        slopes = np.dstack(
            [np.roll(height, step, axis) - np.roll(height, -step, axis) for step, axis in ((1, 1), (-1, 0))]
        )
        normal = np.dstack([slopes * (0.7 * steepness / slopes.std()), np.ones_like(height)])
        normal /= np.linalg.norm(normal, axis=2, keepdims=True)
        files[f"{name}_normal.png"] = _bytes(0.5 + normal / 2, np.full_like(height, roughness))
    return files
