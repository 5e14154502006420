"""Swales: the shallow, dry channels by which gullies go on across aprons and floors to a river. Heights are in cells.

Wide floors and fresh sediment have none of their own, so without them each valley would end in a blank flat.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import Routing, drained_cells
from worldbake_pipeline.grids.resample import blur, smoothstep

HEAD, MATURE = 60.0, 2500.0  # the cells that one drains where it starts, and where it is half as deep as DEEPEST
DEEPEST = 1.8  # before its sides slump, which leaves about half
STEEP = (0.05, 0.16)  # between these mean slopes they fade, since hills have gullies of their own


def swales(heights: Array, flow: Routing, step: int) -> Array:
    """Float32 [z, x]: what to cut from a grid whose cells are `step` wide. None cuts half way down to the sea."""
    root = np.sqrt((drained_cells(flow).reshape(heights.shape) * np.float32(step * step) - np.float32(HEAD)).clip(0))
    depth = np.float32(DEEPEST) * root / (root + np.float32(np.sqrt(MATURE)))
    depth *= smoothstep(*STEEP[::-1], blur(np.hypot(*np.gradient(heights, np.float32(step))), 40))
    return np.minimum(0.25 * depth + 0.75 * blur(depth, 1), 0.5 * heights.clip(0))
