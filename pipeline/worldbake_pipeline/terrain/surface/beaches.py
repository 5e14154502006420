"""Where the sea leaves beaches, and how wide they are."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import smallness
from worldbake_pipeline.terrain.landscape.cliffs import FETCH, exposure
from worldbake_pipeline.terrain.landscape.global_grid import grain

USUAL_WIDTH = 17.0  # cells, in a sheltered bay
DRIFT = 80.0  # cells along the shore over which a river's sand is spread


def beach_field(
    recipe: SizedRecipe,
    grid: Window,
    sea: Array,
    to_sea: Array,
    to_fresh: Array,
    smooth: Array,
    pitch: int,
    width: float,
) -> Array:
    """Float32 [z, x] over a grid of `pitch` cells: 1 at the water, and 0 from the beach's back.

    Waves take the sand from headlands, and leave it in bays and in the wind's lee. Rivers bring more, and the drift
    along the shore starves some stretches to feed others. `smooth` is the ground in metres, and `width` a multiplier.
    """
    unit, scale = grain(recipe), smallness(recipe)
    exposed = exposure(sea, recipe.climate.wind, FETCH * scale / pitch)
    exposed += 0.1 * fractal(subkey(recipe.seed, "beaches"), grid, 120 / pitch, 2)
    mouths = scipy.ndimage.maximum_filter((to_fresh <= pitch) & (to_sea <= 2 * pitch), int(DRIFT * scale / pitch) | 1)
    supply = scipy.ndimage.uniform_filter(mouths.astype(np.float32), int(DRIFT * scale / pitch) | 1)
    drift = fractal(subkey(recipe.seed, "longshore drift"), grid, max(170 * scale / pitch, 4), 3).clip(-0.9, 0.9)
    widths = (
        width * USUAL_WIDTH * scale * smoothstep(0.6, 0.3, exposed) * (1 + 0.6 * supply) * np.square(1 + 0.6 * drift)
    )
    low = smoothstep(9 * unit, 4 * unit, smooth)  # a steep coast keeps its cliffs
    return blur(np.clip(1 - to_sea / (widths + 1), 0, 1).astype(np.float32) * low, 1)
