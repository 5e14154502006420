"""Where a player starts: on gentle, dry ground near the middle."""

import numpy as np

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.hydrology.kinds import DRY
from worldbake_pipeline.store.world import World

MOST_SAMPLES = 256  # along a side
MOST_TRIES = 24
CLEARANCE = 8  # cells: as far as a host's water runs on level ground


def find_spawn(world: World, window: Window) -> tuple[int, int, int]:
    """The x, y and z of the air over a column's top block. Without any land, that is over the water."""
    step = 1 << ((max(window.shape) - 1) // MOST_SAMPLES).bit_length()
    kind, normal = (world.read(name, *window, step=step) for name in ("water_kind", "normal"))
    rows, columns = np.indices(kind.shape)
    off_centre = np.hypot(rows / kind.shape[0] - 0.5, columns / kind.shape[1] - 0.5)
    cost = off_centre + (255 - normal[..., 1]) / 16 + 100 * (kind != DRY)
    corner, tried = window.snapped(step), []
    for _ in range(MOST_TRIES):
        row, column = np.unravel_index(np.argmin(cost), cost.shape)
        cost[(abs(rows - row) < 4) & (abs(columns - column) < 4)] += 10  # the next try is somewhere else
        x = min(max(corner.x + int(column) * step + step // 2, window.x), window.east - 1)
        z = min(max(corner.z + int(row) * step + step // 2, window.z), window.south - 1)
        top = int(np.flatnonzero(world.read("blocks", x, z, 1, 1)).max(initial=0))
        around = Window(x, z, 1, 1).grown(CLEARANCE).clipped(window)
        fluid = world.read("water_meta", *around)[top:] > 0
        tried.append((bool(fluid[0, z - around.z, x - around.x]), int(fluid.sum()), (x, top + 1, z)))
        if not fluid.any():
            break
    return min(tried)[2]
