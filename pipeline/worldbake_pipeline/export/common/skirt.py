"""Plain ground around a window. It fills the host's edge chunks, beyond which the host's generator takes over."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA
from worldbake_pipeline.voxels.scale import world_scale

SHALLOWS = 4  # blocks under the sea at which the slope ends
SOIL = 3  # blocks


def edge_heights(world: World, window: Window) -> Array:
    """[z, x]: the y of ground that would hold each cell's water in. It dams a river or a lake, and not the sea."""
    height, surface, kind = (world.read(name, *window) for name in ("height", "water_surface", "water_kind"))
    return world_scale(world.manifest).top_blocks(np.where(kind == SEA, height, np.fmax(height, surface)))


class Ground(NamedTuple):
    outside: Array  # bool [z, x]
    heights: Array  # the ground's y in each of those columns
    sea_level: int
    # Rock over that ground, [runs, 3]: an index into `heights`, the y under the run, and the y of its top.
    overhangs: Array = np.empty((0, 3), np.int64)

    @classmethod
    def sloping(cls, world: World, window: Window, area: Window) -> Self:
        """Over `area`, the window's edge falls by one block a cell into the sea."""
        rows, columns = np.arange(area.z, area.south), np.arange(area.x, area.east)
        z, x = rows.clip(window.z, window.south - 1), columns.clip(window.x, window.east - 1)
        nearest = Window(int(x[0]), int(z[0]), int(x[-1] - x[0]) + 1, int(z[-1] - z[0]) + 1)
        edge = edge_heights(world, nearest)[np.ix_(z - z[0], x - x[0])]
        away = np.maximum(abs(rows - z)[:, None], abs(columns - x))
        heights = np.maximum(edge - away + 1, np.minimum(edge, world.sea_level - SHALLOWS))[away > 0].clip(1)
        return cls(away > 0, heights, world.sea_level)

    @property
    def ceiling(self) -> int:
        """From here up it is air."""
        return int(max(self.heights.max(initial=self.sea_level), self.overhangs[:, 2].max(initial=0))) + 1

    def fill(self, box: Array, state: Callable[[str], int]) -> None:
        """Write the outside columns, in a [y, z, x] box from y = 0. `state` numbers a block, or `sea`."""
        tops, y = np.arange(self.ceiling), np.arange(len(box))[:, None]
        grassy, under = tops > self.sea_level + 1, tops - y
        layers = (
            (y == 0, state("bedrock")),
            (under > SOIL, state("stone")),
            ((under >= 0) & ~grassy, state("sand")),
            (under > 0, state("dirt")),
            (under == 0, state("grass")),
            (y <= self.sea_level, state("sea")),
        )
        conditions, states = zip(*layers, strict=True)
        columns = np.select(conditions, states, state("air")).astype(np.uint8)  # [y, the ground's y]
        box[:, self.outside] = columns[:, self.heights]
        index, under, top = self.overhangs.T
        run, y = np.nonzero((under[:, None] < tops) & (tops <= top[:, None]))
        z, x = (axis[index[run]] for axis in np.nonzero(self.outside))
        box[y, z, x] = columns[y, top[run]]


Skirt = Ground.sloping
