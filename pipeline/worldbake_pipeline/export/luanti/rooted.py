"""Luanti's rooted plants. One node in the floor draws the whole plant, and the water above it stays whole."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.luanti.nodes import Nodes


def root_plants(box: Array, variants: Array, nodes: Nodes) -> Array:
    """In place, turn each stalk of a rooted node into the liquid over it, or air, and put that node in its floor.

    `variants` is the box's rows of (y, z, x, variant). They are returned with a root in place of each stalk, and a
    fifth column: what its height adds to its param2.
    """
    variants = np.pad(variants, ((0, 0), (0, 1)))
    if not (is_stalk := nodes.rooted[variants[:, 3]] >= 0).any():
        return variants
    stalks = variants[is_stalk]
    places = (stalks[:, 1] * box.shape[2] + stalks[:, 2]) * (len(box) + 1) + stalks[:, 0]
    order = places.argsort()
    starts = np.flatnonzero(np.diff(places[order], prepend=-2) != 1)
    roots, heights = stalks[order[starts]], np.diff(starts, append=len(stalks))
    above = box[np.minimum(roots[:, 0] + heights, len(box) - 1), roots[:, 1], roots[:, 2]]
    box[*stalks[order].T[:3]] = (above * ((nodes.first_liquid <= above) & (above < nodes.first_opaque))).repeat(heights)
    steps = nodes.rooted[roots[:, 3]]
    roots[:, 0], roots[:, 4] = roots[:, 0] - 1, steps * np.minimum(heights, 255 // steps.clip(1))
    roots = roots[(roots[:, 0] > 0) & (box[*roots.T[:3]] >= nodes.first_opaque)]
    box[*roots.T[:3]] = nodes.variants.numbers[roots[:, 3]]
    return np.concatenate([variants[~is_stalk], roots])
