"""Voxels as planes of bits, so that one operation judges a whole column of a chunk.

Planes are uint32 [plane, cy, z, x], and bit n of a word is of the voxel at y = 32·cy + n. The first three planes spell
the class of each voxel's block in binary, lowest bit first, and the last two the class of its `water_meta`.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.chunks import EMPTY
from worldbake_pipeline.store.layers import CHUNK
from worldbake_pipeline.store.life import block_table, world_life
from worldbake_pipeline.store.world import World, regions_of
from worldbake_pipeline.voxels.levels import SOURCE

# Classes of block. A plant is anything that stands on the terrain, a boulder included.
AIR, WATER, OTHER_FLUID, UNKNOWN, PLANT, TERRAIN, TURF = 0b000, 0b001, 0b011, 0b100, 0b101, 0b110, 0b111
# Classes of `water_meta`: 0, a source, less than that, and more.
NO_LEVEL, FULL, FLOWING, OVERFULL = 0b00, 0b01, 0b10, 0b11
PLANES, PLANE_COUNT = {"blocks": slice(0, 3), "water_meta": slice(3, 5)}, 5
ALL, TOP = (1 << CHUNK) - 1, CHUNK - 1  # every bit of a word, and the number of its highest
HALF = CHUNK // 2

Place = tuple[int, int]  # the cx and cz of a column of chunks
Seen = dict[tuple[str, int], Array]  # chunks' planes by layer and hash, since open sea repeats a few


def block_classes(world: World) -> Array:
    """The class of each of the 256 numbers that `blocks` can hold."""
    table, biomes = block_table(world.manifest), world_life(world.manifest).biomes
    kinds = [table.terrain, table.kinds == "air", table.kinds == "fluid"]
    classes = np.select(kinds, [TERRAIN, AIR, OTHER_FLUID], PLANT)
    classes[len(world.palette) :] = UNKNOWN
    turfs = {"grass", *(biomes[name].turf for name in world.biomes)}
    for number, name in enumerate(world.palette):
        if name in turfs:
            classes[number] = TURF
        elif name == "water" and classes[number] == OTHER_FLUID:
            classes[number] = WATER
    return classes


def _spread(classes: Array) -> Array:
    """Each class with its bits `HALF` apart, so that those of that many voxels fit between them."""
    return np.asarray(sum((classes >> plane & 1) << (HALF * plane) for plane in range(3)), np.int64)


@kernel
def _slice_chunk(values: Array, spread: Array, out: Array, first: int, end: int, cy: int) -> None:
    """Fill the planes from `first` to before `end` with a [y, z, x] chunk."""
    flat = values.reshape(-1)
    for z in range(CHUNK):
        for x in range(CHUNK):
            lower = upper = 0
            for y in range(HALF - 1, -1, -1):
                lower = 2 * lower + spread[flat[np.uint64((y * CHUNK + z) * CHUNK + x)]]
                upper = 2 * upper + spread[flat[np.uint64(((y + HALF) * CHUNK + z) * CHUNK + x)]]
            for plane in range(first, end):
                out[plane, cy, z, x] = (lower & 0xFFFF) | (upper & 0xFFFF) << HALF
                lower, upper = lower >> HALF, upper >> HALF


def _places(window: Window) -> list[Place]:
    chunks = window.reduced(CHUNK)
    return [(cx, cz) for cz in range(chunks.z, chunks.south) for cx in range(chunks.x, chunks.east)]


class PlaneReader:
    """Reads each of some windows, on one thread. A chunk that they share is inflated once, and kept for the last."""

    def __init__(self, world: World, classes: Array, windows: Iterable[Window]) -> None:
        self._chunks, self._most_chunks = regions_of(world).voxels, world.voxel_height // CHUNK
        levels = np.arange(256)
        meta = np.select([levels == 0, levels < SOURCE, levels == SOURCE], [NO_LEVEL, FLOWING, FULL], OVERFULL)
        self._spreads = {"blocks": _spread(classes), "water_meta": _spread(meta)}
        self._uses_left, self._kept = Counter(place for one in windows for place in _places(one)), dict[Place, Array]()
        self._buffer = np.empty(0, np.uint32)  # used again, since every page of a new one would fault

    def _read_column(self, cx: int, cz: int, seen: Seen) -> Array:
        """Up to its highest chunk that is not all zeros."""
        keys = ((cy, layer, key) for layer in PLANES for cy, key in enumerate(self._chunks.keys(layer, cx, cz)))
        stored = [chunk for chunk in keys if chunk[2] != EMPTY]
        column = np.zeros((PLANE_COUNT, max(stored)[0] + 1 if stored else 0, CHUNK, CHUNK), np.uint32)
        for cy, layer, key in stored:
            planes = PLANES[layer]
            if (layer, key) in seen:
                column[planes, cy] = seen[layer, key]
                continue
            values = self._chunks.chunk(layer, cx, cy, cz)
            values.flags.writeable = False  # as most are, or the kernel would be compiled for both kinds
            _slice_chunk(values, self._spreads[layer], column, planes.start, planes.stop, cy)
            seen[layer, key] = column[planes, cy]
        return column

    def _take(self, place: Place, seen: Seen) -> Array:
        column = self._kept.pop(place) if place in self._kept else self._read_column(*place, seen)
        self._uses_left[place] -= 1
        if self._uses_left[place]:
            self._kept[place] = column
        return column

    def read(self, window: Window, highest: int) -> Array:
        """A window's planes, valid until the next call. They reach y = `highest`, and above them there is only air."""
        seen = Seen()
        columns = {place: self._take(place, seen) for place in _places(window)}
        tall = min(max(highest // CHUNK + 1, 1, *(column.shape[1] for column in columns.values())), self._most_chunks)
        if (size := PLANE_COUNT * tall * window.depth * window.width) > self._buffer.size:
            self._buffer = np.empty(size, np.uint32)
        out = self._buffer[:size].reshape(PLANE_COUNT, tall, *window.shape)
        for (cx, cz), column in columns.items():
            cells = Window(cx * CHUNK, cz * CHUNK, CHUNK, CHUNK)
            shared, held = cells.clipped(window), column.shape[1]
            target = out[..., *shared.within(window)]
            target[:, :held], target[:, held:] = column[..., *shared.within(cells)], 0
        return out
