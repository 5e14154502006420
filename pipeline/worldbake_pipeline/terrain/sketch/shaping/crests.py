"""Drawn peaks, ridges and passes as crests: lines with a height and a radius at each point, all in cells."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.landforms import Pass, Peak, Ridge
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.geometry import FOOT, chainage, foot_radius, smooth_line

ALONG_A_RADIUS = 16  # points of a crest in the length of one radius
COLS = 0.76  # the height of a ridge's own cols, as a share of its summits'
SWAY, MOST_SWAY = 0.12, 10.0  # how far a crest strays from its line: as a share of its radius, and in cells
SHOULDERS = 1.35  # the height of the ground beside a pass, as a multiple of the saddle's


class Crest(NamedTuple):
    """Its arrays are [points]. A peak has one point."""

    key: int
    line: Array  # [points, 2]
    heights: Array
    radii: Array  # to the foot
    given: Array  # from 0 to 1: how closely the height there is held, where 0 holds only the nearby summits'

    @property
    def radius(self) -> float:
        return float(self.radii.mean())


class Saddle(NamedTuple):
    """A pass."""

    at: Array
    along: Array  # the unit vector of the crest that it cuts
    height: float
    half_width: float


def _waves(key: int, name: str, count: int, radii: float) -> Array:
    """From −1 to 1 along a crest, with a wavelength of so many radii."""
    return fractal(subkey(key, name), Window(0, 0, count, 1), radii * ALONG_A_RADIUS, 3)[0].clip(-1, 1)


def _at_points(values: tuple[float | None, ...], drawn: Array, along: Array) -> tuple[Array, Array] | None:
    """The values that a path's points are given, interpolated to `along`, and the distance to the nearest such."""
    if not (known := [number for number, value in enumerate(values) if value is not None]):
        return None
    apart = np.abs(along - drawn[known][np.interp(along, drawn[known], range(len(known))).round().astype(int)])
    return np.interp(along, drawn[known], [float(values[number] or 0) for number in known]), apart


def _ridge(ridge: Ridge, recipe: SizedRecipe) -> Crest:
    key, path = subkey(recipe.seed, f"ridge {ridge.path[0]}"), np.array(ridge.path)
    widths = [width for width in ridge.widths if width]
    radius = float(np.mean(widths)) / 2 if widths else foot_radius(ridge, recipe.cell_size)
    line = smooth_line(path, min(0.1 * radius, MOST_SWAY / 2), max(radius / ALONG_A_RADIUS, 1))
    along, drawn, count = chainage(line), chainage(path), len(line)
    drawn *= along[-1] / drawn[-1]
    summits = COLS + (1 - COLS) * smoothstep(-0.6, 0.6, _waves(key, "summits", count, 1.3))
    if profile := _at_points(ridge.heights, drawn, along):
        heights, given = profile[0].clip(1e-3), smoothstep(0.5 * radius, 0, profile[1])
        heights *= 1 - 0.6 * (1 - summits) * (1 - given)
    else:
        summits *= 0.88 + 0.12 * smoothstep(0, 1.2 * radius, np.minimum(along, along[-1] - along))
        heights, given = ridge.height * summits / summits.max(), np.zeros(count)
    radii = profile[0] / 2 if (profile := _at_points(ridge.widths, drawn, along)) else np.full(count, radius)
    sway = np.column_stack([_waves(key, f"sway {axis}", count, 0.9) for axis in "xz"])
    line += sway * (min(SWAY * radius, MOST_SWAY) * (1 - given))[:, None]
    return Crest(key, line, heights / recipe.cell_size, radii.clip(4), given)


def _saddle(gap: Pass, crests: list[Crest], recipe: SizedRecipe) -> Saddle:
    """It cuts a ridge that it lies on. Any other lies across the way to the nearest high ground."""
    at, height = np.array(gap.at), gap.height / recipe.cell_size
    if not crests:
        angle = np.pi * uniform(subkey(recipe.seed, f"pass {gap.at}"), np.arange(1), np.arange(1))[0]
        return Saddle(at, np.array([np.cos(angle), np.sin(angle)]), height, (gap.width or max(height, 16)) / 2)
    crest = min(crests, key=lambda one: (np.hypot(*(one.line - at).T) / one.radii).min())
    point = int(np.hypot(*(crest.line - at).T).argmin())
    along = crest.line[point] - at
    if len(crest.line) > 1 and np.hypot(*along) < 0.4 * crest.radii[point]:
        along = crest.line[min(point + 8, len(crest.line) - 1)] - crest.line[max(point - 8, 0)]
    half_width = gap.width / 2 if gap.width else float(np.clip(2 * (crest.heights[point] - height), 24, 2048))
    return Saddle(at, along / max(np.hypot(*along), 1e-6), height, half_width)


def _notched(crest: Crest, saddle: Saddle) -> Crest:
    inside = smoothstep(1.3 * saddle.half_width, 0, np.hypot(*(crest.line - saddle.at).T)) * (len(crest.line) > 1)
    heights = crest.heights - inside * (crest.heights - saddle.height).clip(0)
    return crest._replace(heights=heights, given=np.maximum(crest.given, inside))


def _shoulders(saddle: Saddle, seed: int) -> Crest:
    """The least high ground that makes a saddle, for where none is drawn."""
    radius = max(FOOT * saddle.height, 24)
    aside = np.linspace(-1.5, 1.5, 2 * int(1.5 * saddle.half_width / radius * ALONG_A_RADIUS) + 7)
    heights = saddle.height * (1 + (SHOULDERS - 1) * smoothstep(0, 1.3, np.abs(aside)))
    line = saddle.at + saddle.half_width * aside[:, None] * saddle.along
    return Crest(subkey(seed, f"pass {saddle.at}"), line, heights, np.full(len(line), radius), np.ones(len(line)))


def drawn_crests(recipe: SizedRecipe) -> tuple[list[Crest], list[Saddle]]:
    crests = [_ridge(ridge, recipe) for ridge in recipe.drawn(Ridge)]
    for peak in recipe.drawn(Peak):
        sizes = np.array([[peak.height / recipe.cell_size], [foot_radius(peak, recipe.cell_size)], [1]])
        crests.append(Crest(subkey(recipe.seed, f"peak {peak.at}"), np.array([peak.at]), *sizes))
    saddles = [_saddle(gap, crests, recipe) for gap in recipe.drawn(Pass)]
    for saddle in saddles:
        crests = [_notched(crest, saddle) for crest in crests]
    for saddle in saddles:
        if not any((np.hypot(*(one.line - saddle.at).T) < 0.2 * one.radii)[1:-1].any() for one in crests):
            crests.append(_shoulders(saddle, recipe.seed))
    return crests, saddles
