"""`TiledHeightMap`: an unbounded world, made a tile at a time.

The generator gives heights for any window, and each erosion has a finite reach. A tile is computed with a
halo of the sum of those reaches and cropped, so it equals the same cells of any larger window.
"""

import functools
import math
import threading
from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.halos import HaloStep, trace_footprints
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.toolkit.arguments import MAX_CELLS, MAX_HEIGHT, MIN_SPACING, check_integer, check_number
from worldbake_pipeline.toolkit.erosion import Erosion
from worldbake_pipeline.toolkit.heightmap import HeightMap
from worldbake_pipeline.toolkit.point_queries import Terrain
from worldbake_pipeline.toolkit.splat import SplatMapper
from worldbake_pipeline.toolkit.user_generators import (
    GeneratorFactory,
    MapGenerator,
    PositionFunction,
    make_height_function,
)

# Cells from the origin to the furthest that can be asked for.
MAX_COORDINATE = 2**40
# Each tile keeps this many cells of its neighbours, so that no query needs a second tile.
APRON = 2
MAX_RADIUS, MAX_EROSIONS = 64, 8


class HeightTile:
    """The cells from (x·tile_size, z·tile_size). Its normals and splat take the neighbouring tiles into account."""

    def __init__(self, x: int, z: int, with_apron: HeightMap) -> None:
        self.x, self.z, self._ground = x, z, with_apron

    @property
    def data(self) -> Array:
        """The heights, as read-only float32 [z, x]."""
        return self._ground.data[APRON:-APRON, APRON:-APRON]

    @property
    def vertices(self) -> Array:
        """Float32 [z + 1, x + 1]: the heights with the next tiles' first row and column, as a mesh needs them."""
        return self._ground.data[APRON : 1 - APRON, APRON : 1 - APRON]

    def normals(self) -> Array:
        """Unit normals, as read-only float32 [z, x, 3]."""
        return self._ground.normals()[APRON:-APRON, APRON:-APRON]

    def splat(self, mapper: SplatMapper | None = None) -> Array:
        """Material weights, as uint8 [z, x, 4]."""
        return (mapper or SplatMapper()).generate(self._ground)[APRON:-APRON, APRON:-APRON]


class TiledHeightMap(Terrain):
    """An unbounded height map. It is thread-safe.

    `generator` is one of the toolkit's, or a function of world x and z; these leave no seams. It may also be
    any object with `generate(ground)`, or a function from a tile's seed (drawn from `seed` and the tile's
    place) to such an object; these fill each tile on its own, so tiles meet in seams.

    The generator's values are multiplied by `relief`, and the erosions follow in order. `span` cells stand for
    the width of a map wherever a setting refers to one (`frequency`, `points`, `drops`). Past `max_tiles`,
    the least recently used tiles are dropped.
    """

    def __init__(
        self,
        generator: MapGenerator | PositionFunction | GeneratorFactory,
        erosion: Erosion | Sequence[Erosion] = (),
        *,
        tile_size: int = 256,
        scale: float = 1.0,
        relief: float = 1.0,
        span: int = 512,
        max_tiles: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(scale)
        steps = tuple(erosion) if isinstance(erosion, Sequence) else (erosion,)
        if len(steps) > MAX_EROSIONS or not all(isinstance(step, Erosion) for step in steps):
            raise InputError(f"erosion: must be a list of up to {MAX_EROSIONS} of ThermalErosion and HydraulicErosion")
        self._erosion = steps
        self._size, self._span = check_integer("tile_size", tile_size, 1, 8192), check_integer("span", span, 2, 2**24)
        seed = check_integer("seed", seed, 0, 2**64 - 1)
        self._source = make_height_function(generator, seed, self._size, self.scale, self._span)
        self._relief = np.float32(check_number("relief", relief, MIN_SPACING, MAX_HEIGHT))
        self._max_tiles = math.inf if max_tiles is None else check_integer("max_tiles", max_tiles, 1, 2**31)
        self._tiles: LRUCache[tuple[int, int], HeightTile] = LRUCache(self._max_tiles)
        self._lock = threading.Lock()
        for step in steps:
            step._input_window(Window(0, 0, 1, 1), self._span)  # raises now, not at the first tile, if it is too costly

    @property
    def loaded(self) -> list[tuple[int, int]]:
        """The x and z of each tile in memory."""
        with self._lock:
            return sorted(self._tiles)

    def _compute(self, wanted: Window) -> Array:
        """Generate and erode the heights of a window, as float32 [z, x]."""
        steps = [HaloStep((), lambda window: window)]  # the generator
        for previous, erosion in enumerate(self._erosion):
            steps.append(HaloStep([previous], functools.partial(erosion._input_window, span=self._span)))
        generated, *footprints = trace_footprints(steps, [len(steps) - 1], wanted).values()
        heights = self._source(generated.output)
        heights *= self._relief
        for erosion, footprint in zip(self._erosion, footprints, strict=True):
            erosion._apply(heights, footprint.output, self._span)
            heights = np.ascontiguousarray(heights[footprint.output.within(footprint.input)])
        return heights

    def _check_tile(self, x: int, z: int) -> tuple[int, int]:
        last = MAX_COORDINATE // self._size
        return check_integer("tile x", x, -last, last), check_integer("tile z", z, -last, last)

    def tile(self, x: int, z: int) -> HeightTile:
        """A tile, made if it is not in memory. One that was dropped comes back the same, bit for bit."""
        place, size = self._check_tile(x, z), self._size
        with self._lock:
            tile = self._tiles.get(place)
        if tile is not None:
            return tile
        window = Window(place[0] * size, place[1] * size, size, size).grown(APRON)
        tile = HeightTile(*place, HeightMap(self._compute(window), self.scale))
        with self._lock:
            return self._tiles.setdefault(place, tile)  # another thread may have made it meanwhile

    def tile_of(self, x: float, z: float) -> tuple[int, int]:
        """The tile that holds a world position."""
        reach = MAX_COORDINATE * self.scale
        column, row = (
            math.floor(check_number(name, at, -reach, reach) / self.scale) for name, at in (("x", x), ("z", z))
        )
        return column // self._size, row // self._size

    def ensure_radius(self, x: int, z: int, radius: int) -> list[HeightTile]:
        """Make the square of tiles within `radius` of the tile (x, z). Returns those that are new, nearest first."""
        (x, z), radius = self._check_tile(x, z), check_integer("radius", radius, 0, MAX_RADIUS)
        if (2 * radius + 1) ** 2 > self._max_tiles:
            raise InputError(
                f"radius: {radius} needs {(2 * radius + 1) ** 2} tiles, and max_tiles is {self._max_tiles}"
            )
        steps = [(east, south) for south in range(-radius, radius + 1) for east in range(-radius, radius + 1)]
        places = [(x + east, z + south) for east, south in sorted(steps, key=lambda step: math.hypot(*step))]
        with self._lock:
            # `get` also marks a tile as just used, so that making the others does not drop it.
            missing = [place for place in places if self._tiles.get(place) is None]
        return [self.tile(*place) for place in missing]

    def evict_outside(self, x: int, z: int, radius: int) -> list[tuple[int, int]]:
        """Drop the tiles outside that square. Returns the x and z of each."""
        (x, z), radius = self._check_tile(x, z), check_integer("radius", radius, 0, 2 * MAX_COORDINATE)
        with self._lock:
            far = sorted(place for place in self._tiles if max(abs(place[0] - x), abs(place[1] - z)) > radius)
            for place in far:
                del self._tiles[place]
        return far

    def read(self, x: int, z: int, width: int, depth: int) -> Array:
        """Any rectangle of cells, as float32 [z, x]. It is computed in one piece, and no tile is kept."""
        x = check_integer("x", x, -MAX_COORDINATE, MAX_COORDINATE)
        z = check_integer("z", z, -MAX_COORDINATE, MAX_COORDINATE)
        width = check_integer("width", width, 1, 2**16)
        return self._compute(Window(x, z, width, check_integer("depth", depth, 1, min(2**16, MAX_CELLS // width))))

    def _in_tile(self, x: int, z: int, xs: Array, zs: Array, steps: tuple[tuple[int, int], ...]) -> list[Array]:
        """`_interpolate`, for positions that all lie in the tile (x, z)."""
        across, down = xs - (x * self._size - APRON), zs - (z * self._size - APRON)
        return self.tile(x, z)._ground._interpolate(across, down, steps)

    def _interpolate(self, xs: Array, zs: Array, steps: tuple[tuple[int, int], ...]) -> list[Array]:
        if xs.size == 1 and max(abs(xs.item()), abs(zs.item())) <= MAX_COORDINATE:  # a fast path for one point
            return self._in_tile(int(xs.item() // self._size), int(zs.item() // self._size), xs, zs, steps)
        if xs.size and max(np.abs(xs).max(), np.abs(zs).max()) > MAX_COORDINATE:
            raise InputError(f"x and z: must be within ±{MAX_COORDINATE * self.scale:g}")
        # Sorted by tile, so that each tile is fetched once and answers all of its points together.
        columns, rows = xs // self._size, zs // self._size
        order = np.lexsort((columns, rows))
        results = [np.empty(xs.size, np.float32) for _ in steps]
        breaks = np.flatnonzero((np.diff(columns[order]) != 0) | (np.diff(rows[order]) != 0)) + 1
        for group in np.split(order, breaks) if xs.size else ():
            parts = self._in_tile(int(columns[group[0]]), int(rows[group[0]]), xs[group], zs[group], steps)
            for result, part in zip(results, parts, strict=True):
                result[group] = part
        return results
