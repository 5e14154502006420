"""Boxes of a world's voxels, translated to a host's own numbering."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.intrinsics import put_word, word_at
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK, VOXELS
from worldbake_pipeline.store.reading.chunk_batches import ChunkColumns
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.voxels.blocks import BLOCK_IDS, LEVELS, SOURCE

State = TypeVar("State", bound=Hashable)
HOST_STATES = 256  # the length of a table that a host's number indexes. That is one byte, and is not a block id.
UNMAPPED = HOST_STATES - 1
ROW_WORDS = CHUNK // 8


@kernel
def _translate(blocks: Array, meta: Array, pairs: Array, table: Array, out: Array) -> bool:
    """Fill a row of `out` with host numbers for each of the `pairs` of rows. Return whether any is unmapped.

    The voxels are viewed as uint64. Most such words equal the one in the row before, and need not be looked up.
    """
    flat, highest, eight, mask = table.reshape(-1), np.uint8(0), np.uint64(8), np.uint64(BLOCK_IDS - 1)
    for index in range(len(out)):
        words, levels, into = blocks[pairs[index] // len(meta)], meta[pairs[index] % len(meta)], out[index]
        for x in range(np.uint64(ROW_WORDS)):
            word, level, states = ~words[x], np.uint64(0), np.uint64(0)
            for row in range(np.uint64(CHUNK * CHUNK)):
                place = row * np.uint64(ROW_WORDS) + x
                if words[place] != word or levels[place] != level:
                    word, level, states = words[place], levels[place], np.uint64(0)
                    for shift in range(eight):
                        block, depth = word >> shift * eight & mask, level >> shift * eight & np.uint64(LEVELS - 1)
                        state = flat[block * np.uint64(LEVELS) + depth]
                        states, highest = states | np.uint64(state) << shift * eight, max(highest, state)
                into[place] = states
    return bool(highest == UNMAPPED)


@kernel
def _copy_chunks(chunks: Array, rows: Array, part: tuple[int, int, int, int], box: Array, z0: int, x0: int) -> None:
    """Copy the window `part` of one level of chunks into `box` at (z0, x0), up to the box's top.

    `rows` is [cz, cx], and says which of the flat `chunks` lies there.
    """
    source, target, (west, north, width, depth) = chunks.reshape(-1), box.reshape(-1), part
    for y in range(min(CHUNK, len(box))):
        for z in range(north, north + depth):
            line = (y * box.shape[1] + z0 + z - north) * box.shape[2] + x0 - west
            for cx in range(rows.shape[1]):
                first, end = max(west - cx * CHUNK, 0), min(west + width - cx * CHUNK, CHUNK)
                start = rows[z // CHUNK, cx] * chunks.shape[1] + (y * CHUNK + z % CHUNK) * CHUNK
                into = line + cx * CHUNK
                if (end - first) % 8:
                    for x in range(first, end):
                        target[np.uint64(into + x)] = source[np.uint64(start + x)]
                    continue
                for word in range(first, first + CHUNK, 8):
                    if word < end:
                        put_word(target, into + word, word_at(source, start + word))


def number_states(states: Iterable[State]) -> dict[State, int]:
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
        self._table = np.full((BLOCK_IDS, LEVELS), UNMAPPED, np.uint8)
        for block, name in enumerate(world.palette):
            for meta in range(SOURCE + 1):
                self._table[block, meta] = UNMAPPED if (state := translate(name.lower(), meta)) is None else state

    def _columns(self, layer: str, window: Window) -> ChunkColumns:
        chunks = window.reduced(CHUNK)
        cz, cx = np.indices(chunks.shape).reshape(2, -1)
        return ChunkColumns(self._reader, layer, np.column_stack([chunks.x + cx, chunks.z + cz]))

    def ceiling(self, window: Window) -> int:
        """A multiple of 32 at and above which the window holds only air."""
        return CHUNK * max(self._columns("blocks", window).tall, 1)

    def fill(self, window: Window, box: Array, area: Window) -> None:
        """Fill a window of `box`, which is contiguous [y, z, x] over `area`, from y = 0 to any height.

        Only a block that occurs needs a mapping.
        """
        if box.shape[1:] != area.shape or window.clipped(area) != window:
            raise ValueError(f"a box of {box.shape} over {area} does not hold {window}")
        suspect, layers = False, [self._columns(layer, window) for layer in VOXELS]
        part = window.x % CHUNK, window.z % CHUNK, window.width, window.depth
        for y in range(0, len(box), CHUNK):
            (blocks, block_rows), (meta, meta_rows) = (layer.level(y // CHUNK) for layer in layers)
            pairs, rows = np.unique(block_rows * len(meta) + meta_rows, return_inverse=True)
            states, rows = np.empty((len(pairs), blocks.shape[1]), np.uint8), rows.reshape(window.reduced(CHUNK).shape)
            suspect |= _translate(blocks.view("u8"), meta.view("u8"), pairs, self._table, states.view("u8"))
            _copy_chunks(states, rows, part, box[y:], window.z - area.z, window.x - area.x)
        if suspect and (out := box[:, *window.within(area)]).max() == UNMAPPED:
            y, z, x = (np.unravel_index(out.argmax(), out.shape) + np.array([0, window.z, window.x])).tolist()
            name = self._world.palette[self._world.read("blocks", x, z, 1, 1)[y, 0, 0]]
            raise InputError(
                f"mapping: blocks.{name}: {self._host} has no mapping for this block, which is at "
                f"x={x}, y={y}, z={z}. Add it under [blocks] in a mapping file."
            )
