"""Plain ground around a window. It fills the host's edge chunks, beyond which the host's generator takes over."""

from collections.abc import Callable

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA
from worldbake_pipeline.voxels.scale import world_scale

SHALLOWS = 4  # blocks under the sea at which the slope ends
SOIL = 3  # blocks


class Skirt:
    """Over `area`, the window's edge falls by one block a cell into the sea. A river or a lake there is dammed."""

    def __init__(self, world: World, window: Window, area: Window) -> None:
        rows, columns = np.arange(area.z, area.south), np.arange(area.x, area.east)
        z, x = rows.clip(window.z, window.south - 1), columns.clip(window.x, window.east - 1)
        nearest = Window(int(x[0]), int(z[0]), int(x[-1] - x[0]) + 1, int(z[-1] - z[0]) + 1)
        height, surface, kind = (
            world.read(name, *nearest)[np.ix_(z - z[0], x - x[0])] for name in ("height", "water_surface", "water_kind")
        )
        edge = world_scale(world.manifest).top_blocks(np.where(kind == SEA, height, np.fmax(height, surface)))
        away = np.maximum(abs(rows - z)[:, None], abs(columns - x))
        self._outside, self._sea_level = away > 0, world.sea_level
        self._ground = np.maximum(edge - away + 1, np.minimum(edge, world.sea_level - SHALLOWS))[self._outside].clip(1)
        self.ceiling = int(self._ground.max(initial=world.sea_level)) + 1  # from here up it is air

    def fill(self, box: Array, state: Callable[[str], int]) -> None:
        """Write the columns outside the window, in a [y, z, x] box from y = 0. `state` numbers a block, or `sea`."""
        tops, y = np.arange(self.ceiling), np.arange(len(box))[:, None]
        grassy, under = tops > self._sea_level + 1, tops - y
        layers = (
            (y == 0, state("bedrock")),
            (under > SOIL, state("stone")),
            ((under >= 0) & ~grassy, state("sand")),
            (under > 0, state("dirt")),
            (under == 0, state("grass")),
            (y <= self._sea_level, state("sea")),
        )
        conditions, states = zip(*layers, strict=True)
        columns = np.select(conditions, states, state("air")).astype(np.uint8)  # [y, the ground's y]
        box[:, self._outside] = columns[:, self._ground]
