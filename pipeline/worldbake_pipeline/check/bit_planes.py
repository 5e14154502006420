"""Voxels as bit planes, so that one operation tests a whole column of a chunk.

Planes are uint32 [plane, cy, z, x], and bit n of a word is the voxel at y = 32·cy + n. The first three planes hold
the class of each voxel's block in binary, lowest bit first, and the last two the class of its `water_meta`.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from worldbake_pipeline.base.intrinsics import unequal_bits
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.store.reading.chunk_batches import ChunkColumns
from worldbake_pipeline.store.reading.life import block_table, world_life
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.voxels.blocks import BLOCK_IDS, SOURCE

# Classes of block. A plant is anything that stands on the terrain, a boulder included.
AIR, WATER, OTHER_FLUID, UNKNOWN, PLANT, TERRAIN, TURF = 0b000, 0b001, 0b011, 0b100, 0b101, 0b110, 0b111
AQUATIC = 0b010  # kelp, coral or ice, in the place of a source
# Classes of `water_meta`: 0, 8 (a source), 1 to 7, and above 8.
NO_LEVEL, FULL, FLOWING, OVERFULL = 0b00, 0b01, 0b10, 0b11
PLANES, PLANE_COUNT = {"blocks": slice(0, 3), "water_meta": slice(3, 5)}, 5
ALL, TOP = (1 << CHUNK) - 1, CHUNK - 1  # every bit of a word, and the number of its highest
HALF, AREA = CHUNK // 2, CHUNK * CHUNK

Place = tuple[int, int]  # the cx and cz of a column of chunks


def block_classes(world: World) -> Array:
    """The class of every block id."""
    table, biomes = block_table(world.manifest), world_life(world.manifest).biomes
    kinds = [table.terrain, table.kinds == "air", table.kinds == "fluid"]
    classes = np.select(kinds, [TERRAIN, AIR, OTHER_FLUID], PLANT)
    classes[np.flatnonzero([block.aquatic for block in table.blocks.values()])] = AQUATIC
    classes[len(world.palette) :] = UNKNOWN
    turfs = {"grass", *(biomes[name].turf for name in world.biomes)}
    for number, name in enumerate(world.palette):
        if name in turfs:
            classes[number] = TURF
        elif name == "water" and classes[number] == OTHER_FLUID:
            classes[number] = WATER
    return classes


def _spread_bits(classes: Array) -> Array:
    """Space each class's bits `HALF` apart, so that one int64 holds three planes of `HALF` voxels."""
    return np.asarray(sum((classes >> plane & 1) << (HALF * plane) for plane in range(3)), np.int64)


@kernel
def _slice_chunks(chunks: Array, spread: Array, out: Array) -> None:
    """Fill `out`, [chunk, plane, z, x], from the flat chunks.

    Few voxels differ from the one under them. So this records the bits that flip, and then takes a prefix XOR.
    """
    flips, words = np.empty((2, AREA), np.int64), out.reshape(len(out), out.shape[1], AREA)  # by the chunk's halves
    for index in range(len(chunks)):
        flat = chunks[index]
        for place in range(AREA):
            flips[0, place], flips[1, place] = spread[flat[place]], 0
        for first in range(AREA, CHUNK * AREA, 64):
            differing, y = unequal_bits(flat, first, first - AREA), np.uint64(first // AREA)
            while differing:
                at = np.uint64(first) + trailing_zeros(differing)
                flipped = spread[flat[at]] ^ spread[flat[at - np.uint64(AREA)]]
                flips[y // np.uint64(HALF), at % np.uint64(AREA)] |= flipped << np.int64(y) % HALF
                differing &= differing - np.uint64(1)
        for plane in range(out.shape[1]):
            for place in range(AREA):
                word = (flips[0, place] >> HALF * plane & 0xFFFF) | (flips[1, place] >> HALF * plane & 0xFFFF) << HALF
                for doubling in range(5):
                    word ^= word << (1 << doubling)
                words[index, plane, place] = word


def _places(window: Window) -> list[Place]:
    chunks = window.reduced(CHUNK)
    return [(cx, cz) for cz in range(chunks.z, chunks.south) for cx in range(chunks.x, chunks.east)]


class PlaneReader:
    """Reads given windows, on one thread. A shared chunk is decompressed once, and cached until its last use."""

    def __init__(self, world: World, classes: Array, windows: Iterable[Window]) -> None:
        self._chunks, self._max_chunks = regions_of(world).voxels, world.voxel_height // CHUNK
        levels = np.arange(BLOCK_IDS)  # `water_meta` has the type of `blocks`
        meta = np.select([levels == 0, levels < SOURCE, levels == SOURCE], [NO_LEVEL, FLOWING, FULL], OVERFULL)
        self._spreads = {"blocks": _spread_bits(classes), "water_meta": _spread_bits(meta)}
        self._uses_left = Counter(place for one in windows for place in _places(one))
        self._cached: dict[Place, Array] = {}
        self._buffer = np.empty(0, np.uint32)  # reused, to avoid page faults

    def _read_columns(self, places: list[Place]) -> Array:
        """Their planes as [column, plane, cy, z, x], up to the highest chunk that is not all zeros."""
        layers = {layer: ChunkColumns(self._chunks, layer, np.array(places)) for layer in PLANES}
        tall = max(columns.tall for columns in layers.values())
        out = np.zeros((len(places), PLANE_COUNT, tall, CHUNK, CHUNK), np.uint32)
        for layer, columns in layers.items():
            for cy in range(columns.tall):
                (chunks, rows), planes = columns.level(cy), out[:, PLANES[layer], cy]
                sliced = np.empty((len(chunks), *planes.shape[1:]), np.uint32)
                _slice_chunks(chunks, self._spreads[layer], sliced)
                planes[...] = sliced[rows]
        return out

    def _take(self, places: list[Place]) -> dict[Place, Array]:
        columns = {place: self._cached.pop(place) for place in places if place in self._cached}
        if new := [place for place in places if place not in columns]:
            columns.update(zip(new, self._read_columns(new), strict=True))
        self._uses_left.subtract(places)
        self._cached |= {place: column.copy() for place, column in columns.items() if self._uses_left[place]}
        return columns

    def read(self, window: Window, highest: int) -> Array:
        """A window's planes, valid until the next call. They reach y = `highest`, and above them there is only air.

        Unbaked land reads as solid rock, which lets no fluid out.
        """
        places = _places(window)
        columns = self._take([place for place in places if self._chunks.is_baked(*place)])
        tall = min(max(highest // CHUNK + 1, 1, *(column.shape[1] for column in columns.values())), self._max_chunks)
        if (size := PLANE_COUNT * tall * window.depth * window.width) > self._buffer.size:
            self._buffer = np.empty(size, np.uint32)
        out = self._buffer[:size].reshape(PLANE_COUNT, tall, *window.shape)
        if len(columns) < len(places):
            out[...] = np.array([ALL * (TERRAIN >> plane & 1) for plane in range(PLANE_COUNT)])[:, None, None, None]
        for (cx, cz), column in columns.items():
            cells = Window(cx * CHUNK, cz * CHUNK, CHUNK, CHUNK)
            shared, held = cells.clipped(window), column.shape[1]
            target = out[..., *shared.within(window)]
            target[:, :held], target[:, held:] = column[..., *shared.within(cells)], 0
        return out
