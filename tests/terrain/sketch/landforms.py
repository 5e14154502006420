"""Measuring the faults of sketched land. Heights are [z, x], in cells, on a grid whose cells are `step` wide."""

import numpy as np
import shapely
from scipy import ndimage

from worldbake_pipeline.recipe.features.landforms import Peak, Ridge
from worldbake_pipeline.terrain.sketch.geometry import foot_radius, resample_line, shape_of


def longest_straight_scarp(heights, step):
    """Cells along the longest straight step in the land: a steep face with gentler ground on both sides."""
    longest, aside = 0, max(8 // step, 2)
    for angle in range(0, 180, 6):
        turned = ndimage.rotate(heights, angle, order=1, cval=np.nan)
        slope = np.abs(np.gradient(turned, step, axis=0))
        beside = np.maximum(np.roll(slope, aside, 0), np.roll(slope, -aside, 0))
        for facing in (1, -1):
            face = (slope > 0.3) & (slope > 2.5 * beside) & (facing * np.gradient(turned, axis=0) > 0) & (turned > 1)
            runs, _ = ndimage.label(ndimage.maximum_filter1d(face, 3, axis=0), [[0, 0, 0], [1, 1, 1], [0, 0, 0]])
            longest = max(longest, np.bincount(runs.ravel(), minlength=2)[1:].max() * step)
    return int(longest)


def _radii_away(feature, recipe, shape, step):
    z, x = (np.indices(shape) + 0.5) * step - 0.5
    return shapely.distance(shape_of(feature), shapely.points(x, z)) / foot_radius(feature, recipe.cell_size)


def crest_faults(recipe, heights, water, step):
    """The worst of two figures among the peaks and ridges.

    A moat, wet or silted up, is a share of the ground about the foot that is dead level, and was not drawn as water.
    Sunk is the height of the valleys there, as a share of the crest's.
    """
    level = ndimage.binary_opening(np.abs(ndimage.laplace(heights)) < 0.004 * step, np.ones((8 // step + 1,) * 2))
    level &= ~ndimage.binary_dilation(water, iterations=16 // step) & (heights > 3)
    moat = sunk = 0
    for feature in (*recipe.drawn(Peak), *recipe.drawn(Ridge)):
        away = _radii_away(feature, recipe, heights.shape, step)
        points = resample_line(np.array(feature.points * 2)[: max(len(feature.points), 2)], step)
        crest = ndimage.maximum_filter(heights, 24 // step + 1)[tuple((points[:, ::-1] // step).astype(int).T)]
        moat = max(moat, level[away < 1.3].mean())
        sunk = max(sunk, np.quantile(heights[(away > 0.9) & (away < 1.5)], 0.25) / np.median(crest))
    return {"moat": round(float(moat), 3), "sunk": round(float(sunk), 2)}
