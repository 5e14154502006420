"""Where a recipe's springs put their sources."""

import functools
import heapq
from collections.abc import Callable, Sequence

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.rule import distinct, pack_keys
from worldbake_pipeline.fluids.stored import StoredVolume
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.fluids import Spring
from worldbake_pipeline.store.format.layers import TILE

Column = tuple[int, int]  # x and z
# A stream ends in a depression that takes more cells than this to fill.
MAX_DEPRESSION = 20_000


def spring_centres(springs: Sequence[Spring], whole: Window, crater: Sequence[int] | None) -> list[Column]:
    """Each spring's column: its `at` plus its `offset`.

    The result is clamped to the world, so that a recipe which uses the crater works at any size.
    """
    centres = []
    for number, spring in enumerate(springs):
        where = f"fluids.springs.{number}.at"
        if (at := crater if spring.at == "crater" else spring.at) is None:
            raise InputError(f"{where}: this world has no crater. Set geology.volcano = true.")
        if not (0 <= at[0] < whole.width and 0 <= at[1] < whole.depth):
            raise InputError(f"{where}: {list(at)} is outside the world's {whole.width} × {whole.depth} cells")
        x, z = at[0] + spring.offset[0], at[1] + spring.offset[1]
        centres.append((min(max(x, 0), whole.width - 1), min(max(z, 0), whole.depth - 1)))
    return centres


class BakedColumns:
    """The baked columns, read a tile at a time. `barred` gives, for a window, those that no stream may cross."""

    def __init__(self, volume: StoredVolume, barred: Callable[[Window], Array]) -> None:
        self.whole, read = volume.window, volume.regions.read_map

        @functools.lru_cache(maxsize=16)
        def tile(x: int, z: int) -> tuple[Array, ...]:
            window = Window(x * TILE, z * TILE, TILE, TILE).clipped(self.whole)
            return read("height", window), volume.ground(window), read("water_kind", window), barred(window)

        self._tile = tile

    def is_open(self, x: int, z: int) -> bool:
        is_inside = 0 <= x < self.whole.width and 0 <= z < self.whole.depth
        return is_inside and not self._tile(x // TILE, z // TILE)[3][z % TILE, x % TILE]

    def at(self, x: int, z: int) -> tuple[float, int, bool]:
        """A column's height, the y of its top solid block, and whether it is wet."""
        height, top, kind, _ = (values[z % TILE, x % TILE] for values in self._tile(x // TILE, z // TILE))
        return float(height), int(top), bool(kind)


def _trace_stream(ground: BakedColumns, start: Column, longest: int) -> list[Column]:
    """The columns of a stream, from its end back to `start`. It ends in water or a large depression, or at `longest`.

    The search is a priority flood: it always expands the lowest cell seen, so it follows the slope and crosses pits.
    """
    came_from: dict[Column, Column] = {}
    frontier, lowest, end, stalled = [(0.0, 0, start)], np.inf, start, 0
    while frontier and stalled < MAX_DEPRESSION:
        _, length, (x, z) = heapq.heappop(frontier)
        height, _, wet = ground.at(x, z)
        arrived = wet or length >= longest
        lowest, end, stalled = (height, (x, z), 0) if height < lowest or arrived else (lowest, end, stalled + 1)
        if arrived:
            break
        for cell in ((x + east, z + south) for south in (-1, 0, 1) for east in (-1, 0, 1)):
            if cell != start and cell not in came_from and ground.is_open(*cell):
                came_from[cell] = x, z
                heapq.heappush(frontier, (ground.at(*cell)[0], length + 1, cell))
    path = [end]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path


def spring_cells(spring: Spring, centre: Column, ground: BakedColumns) -> Array:
    """The keys of a spring's sources: one on the ground of each column of its disc and of its stream.

    A column of the sea, a lake or a river gets none, since that would take the place of its own water.
    """
    reach = range(-spring.radius, spring.radius + 1)
    disc = [(centre[0] + x, centre[1] + z) for z in reach for x in reach if x * x + z * z <= spring.radius**2]
    columns = [column for column in disc + _trace_stream(ground, centre, spring.stream) if ground.is_open(*column)]
    cells = [(x, top + 1, z) for x, z in columns for _, top, wet in [ground.at(x, z)] if not wet]
    return distinct(pack_keys(*np.array(cells, np.int64).reshape(-1, 3).T))
