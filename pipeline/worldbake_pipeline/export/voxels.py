"""Boxes of a world's voxels, translated to a host's own numbering."""

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.chunks import AIR
from worldbake_pipeline.store.layers import CHUNK
from worldbake_pipeline.store.packing import inflate
from worldbake_pipeline.store.world import World, regions_of
from worldbake_pipeline.voxels.levels import SOURCE

State = TypeVar("State", bound=Hashable)
UNMAPPED = 255
LEVELS = 16  # columns of a table; water_meta uses nine


@kernel
def _translate(blocks: Array, meta: Array, table: Array) -> Array:
    out = np.empty(blocks.size, np.uint8)
    for place in range(blocks.size):
        out[place] = table[blocks[place], meta[place] & (LEVELS - 1)]
    return out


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
        # Air, buried rock and open sea are the same few chunks again and again.
        self._chunk = functools.lru_cache(64)(self._decode)

    def _decode(self, *streams: bytes) -> tuple[Array, bool]:
        """A chunk in the host's numbers, and whether any of it has none."""
        blocks, meta = (np.frombuffer(inflate(stream), np.uint8) for stream in streams)
        states = _translate(blocks, meta, self._table).reshape((CHUNK,) * 3)
        return states, bool(states.max() == UNMAPPED)

    def ceiling(self, window: Window) -> int:
        """A multiple of 32 from which a window holds only air."""
        ceiling = 1
        for column in window.tiles(CHUNK):
            for cy in range(ceiling, self._world.voxel_height // CHUNK):
                if self._reader.stream("blocks", column.x // CHUNK, cy, column.z // CHUNK)[1] is not AIR:
                    ceiling = cy + 1
        return ceiling * CHUNK

    def fill(self, window: Window, out: Array) -> None:
        """Fill `out`, [y, z, x] from y = 0 to any height. Only a block that occurs needs a mapping."""
        suspect = False
        for column in window.tiles(CHUNK):
            cx, cz = column.x // CHUNK, column.z // CHUNK
            inside, target = column.within(column.snapped(CHUNK)), out[(slice(None), *column.within(window))]
            for cy in range(-(-len(out) // CHUNK)):
                blocks = self._reader.stream("blocks", cx, cy, cz)[1] if cy * CHUNK < self._world.voxel_height else AIR
                states, unmapped = self._chunk(
                    blocks, AIR if blocks is AIR else self._reader.stream("water_meta", cx, cy, cz)[1]
                )
                target[cy * CHUNK : (cy + 1) * CHUNK] = states[(slice(len(out) - cy * CHUNK), *inside)]
                suspect |= unmapped
        if suspect and out.max() == UNMAPPED:
            y, z, x = (np.unravel_index(out.argmax(), out.shape) + np.array([0, window.z, window.x])).tolist()
            name = self._world.palette[self._world.read("blocks", x, z, 1, 1)[y, 0, 0]]
            raise InputError(
                f"mapping: blocks.{name}: {self._host} has no mapping for this block, which is at "
                f"x={x}, y={y}, z={z}. Add it under [blocks] in a mapping file."
            )
