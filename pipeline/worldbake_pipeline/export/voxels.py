"""Boxes of a world's voxels, translated to a host's own numbering."""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import numpy as np
from cachetools import LRUCache

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.chunks import EMPTY, ZEROS
from worldbake_pipeline.store.layers import CHUNK, VOXELS
from worldbake_pipeline.store.world import World, regions_of
from worldbake_pipeline.voxels.levels import SOURCE

State = TypeVar("State", bound=Hashable)
UNMAPPED = 255
KEPT_CHUNKS = 768  # 25 MB, in which a tile finds most of the margin that it shares with the last
LEVELS = 16  # columns of a table; water_meta uses nine


@kernel
def _translate(blocks: Array, meta: Array, table: Array, out: Array) -> bool:
    """Fill `out` with the host's numbers, and return whether any voxel has none.

    The voxels are viewed as uint64. Most such words equal the one in the row before, and need not be looked up.
    """
    flat, highest, eight, byte = table.reshape(-1), np.uint8(0), np.uint64(8), np.uint64(255)
    for place in range(blocks.size):
        word, levels, north = blocks[place], meta[place], max(place - CHUNK // 8, 0)
        if place and word == blocks[north] and levels == meta[north]:
            out[place] = out[north]
            continue
        states = np.uint64(0)
        for shift in range(np.uint64(8)):
            block, level = word >> shift * eight & byte, levels >> shift * eight & np.uint64(LEVELS - 1)
            state = flat[block * np.uint64(LEVELS) + level]
            states, highest = states | np.uint64(state) << shift * eight, max(highest, state)
        out[place] = states
    return bool(highest == UNMAPPED)


@kernel
def _place(chunk: Array, part: tuple[int, int, int, int], box: Array, y0: int, z0: int, x0: int) -> None:
    """Copy the window `part` of a flat chunk to a corner in a box, as far up as that goes."""
    source, target, (west, north, width, depth) = chunk, box.reshape(-1), part
    for y in range(min(CHUNK, len(box) - y0)):
        for z in range(depth):
            start = np.uint64((y * CHUNK + north + z) * CHUNK + west)
            into = np.uint64(((y0 + y) * box.shape[1] + z0 + z) * box.shape[2] + x0)
            if width == CHUNK:  # a fixed length is one vector move
                for x in range(np.uint64(CHUNK)):
                    target[into + x] = source[start + x]
            else:
                for x in range(np.uint64(width)):
                    target[into + x] = source[start + x]


def number(states: Iterable[State]) -> dict[State, int]:
    """Consecutive numbers for the distinct states, in order."""
    numbers = {state: index for index, state in enumerate(dict.fromkeys(states))}
    if len(numbers) > UNMAPPED:
        raise InputError(f"mapping: gives {len(numbers)} different blocks and levels, and the limit is {UNMAPPED}")
    return numbers


class HostVoxels:
    """`translate` gives the host's number for a block's lower-case name and its water_meta, or None.

    Chunks are inflated outside h5py's global lock, and threads may share this.
    """

    def __init__(self, world: World, host: str, translate: Callable[[str, int], int | None]) -> None:
        self._world, self._host, self._reader = world, host, regions_of(world).voxels
        self._table = np.full((256, LEVELS), UNMAPPED, np.uint8)
        for block, name in enumerate(world.palette):
            for meta in range(SOURCE + 1):
                self._table[block, meta] = UNMAPPED if (state := translate(name.lower(), meta)) is None else state
        # By the hashes of the blocks and the levels: air, buried rock and open sea are the same few chunks throughout.
        self._known, self._lock = LRUCache[tuple[int, int], tuple[Array, bool]](KEPT_CHUNKS), threading.Lock()

    def _chunk(self, keys: tuple[int, int], place: tuple[int, int, int]) -> tuple[Array, bool]:
        """A chunk in the host's numbers, and whether any of it has none."""
        with self._lock:
            if known := self._known.get(keys):
                return known
        blocks, meta = (
            (ZEROS if key == EMPTY else self._reader.chunk(layer, *place)).reshape(-1).view(np.uint64)
            for layer, key in zip(VOXELS, keys, strict=True)
        )
        states = np.empty(blocks.size, np.uint64)
        known = states.view(np.uint8), _translate(blocks, meta, self._table, states)
        with self._lock:
            self._known[keys] = known
        return known

    def ceiling(self, window: Window) -> int:
        """A multiple of 32 from which a window holds only air."""
        columns = (self._reader.keys("blocks", part.x // CHUNK, part.z // CHUNK) for part in window.tiles(CHUNK))
        return CHUNK * max((cy + 1 for keys in columns for cy, key in enumerate(keys) if key != EMPTY), default=1)

    def fill(self, window: Window, box: Array, area: Window) -> None:
        """Fill a window of `box`, which is contiguous [y, z, x] over `area`, from y = 0 to any height.

        Only a block that occurs needs a mapping.
        """
        if box.shape[1:] != area.shape or window.clipped(area) != window:
            raise ValueError(f"a box of {box.shape} over {area} does not hold {window}")
        suspect = False
        for column in window.tiles(CHUNK):
            cx, cz = column.x // CHUNK, column.z // CHUNK
            part = column.x % CHUNK, column.z % CHUNK, column.width, column.depth
            stored = zip(*(self._reader.keys(layer, cx, cz) for layer in VOXELS), strict=True)
            for cy in range(-(-len(box) // CHUNK)):
                states, unmapped = self._chunk(next(stored, (EMPTY, EMPTY)), (cx, cy, cz))
                _place(states, part, box, cy * CHUNK, column.z - area.z, column.x - area.x)
                suspect |= unmapped
        if suspect and (out := box[:, *window.within(area)]).max() == UNMAPPED:
            y, z, x = (np.unravel_index(out.argmax(), out.shape) + np.array([0, window.z, window.x])).tolist()
            name = self._world.palette[self._world.read("blocks", x, z, 1, 1)[y, 0, 0]]
            raise InputError(
                f"mapping: blocks.{name}: {self._host} has no mapping for this block, which is at "
                f"x={x}, y={y}, z={z}. Add it under [blocks] in a mapping file."
            )
