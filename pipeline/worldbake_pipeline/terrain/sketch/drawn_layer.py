"""The layer `drawn`: what local features have left on each cell, which later weather respects."""

from collections.abc import Iterable

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.recipe.features.drawn import MATERIALS
from worldbake_pipeline.recipe.life_definitions import Species

# Its channels. PAINT is 0, or 1 + an index into `MATERIALS`. CLEARED is the share of plants removed, up to 255.
BUILT, PAINT, CLEARED = range(3)
VERGE, SITE, ROAD, FORD, BRIDGE, STRUCTURE = range(1, 7)  # the values of BUILT
MIXED = 255  # as PAINT: a user's step has set the splat maps themselves


def lay_paint(splat: Array, sediments: Array, drawn: Array) -> None:
    """In place, cover each painted cell with its material alone."""
    if drawn.any():
        cells = z, x = np.nonzero(drawn[..., PAINT] % MIXED)
        shares = 255 * np.eye(len(MATERIALS), dtype=np.uint8)[drawn[..., PAINT][cells] - 1]
        sediments[z, x, :3] = shares[:, 4:]
        splat[cells] = np.where(shares[:, :4].any(axis=1, keepdims=True), shares[:, :4], splat[cells])


def clear_plants(plants: Array, drawn: Array, species: Iterable[Species]) -> Array:
    """The layer `plants` with nothing on bare ground, and no tree or boulder near enough to hang over what is built."""
    if not drawn.any():
        return plants
    large = np.array([False, *(plant.is_instance for plant in species)])
    return plants * ((drawn[..., CLEARED] < 255) & ~(large[plants] & (drawn[..., BUILT] > 0)))
