"""Strokes: vertical runs of one block, which caves, plants and flowing water paint over the strata."""

from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.voxels.blocks import STATE_BITS, STATE_MASK, block_of, level_of, state_of

# Where each field starts in a packed run, after its state and its top; and in a piece, after its state and its length.
BOTTOM, ROW, COLUMN = STATE_BITS + 11, STATE_BITS + 22, STATE_BITS + 36
PLACE = STATE_BITS + 5


class VoxelRuns(NamedTuple):
    """Runs in a window. Where two cross, the later one shows."""

    window: Window
    runs: Array  # int64 [stroke], as `packed` makes them


NO_RUNS = VoxelRuns(Window(0, 0, 0, 0), np.empty(0, np.int64))


def pack_runs(x: Any, z: Any, bottom: Any, top: Any, block: Any, level: Any) -> Any:
    """The voxels from y = `bottom` to `top`, both included, of the column (x, z) from the window's corner.

    Each argument is a whole number or an int64 array.
    """
    return x << COLUMN | z << ROW | bottom << BOTTOM | top << STATE_BITS | state_of(block, level)


pack_run = inlined(pack_runs)  # the same, for kernels


@kernel
def _bucket_pieces(strokes: Array, west: int, north: int, ends: Array, out: Array) -> None:
    """Count the pieces of strokes in each chunk into `ends`, [y, z, x], or with room in `out` put them there too.

    A piece is a uint32: its first voxel's place in the chunk, its length less 1, its block and its level.
    """
    for bits in strokes:
        x, z, bottom, top = (
            (bits >> COLUMN) + west,
            (bits >> ROW & 16383) + north,
            bits >> BOTTOM & 2047,
            bits >> STATE_BITS & 2047,
        )
        if x < 0 or z < 0 or x >> 5 >= ends.shape[2] or z >> 5 >= ends.shape[1]:
            continue
        for layer in range(bottom >> 5, min((top >> 5) + 1, len(ends))):
            if out.size:
                low, high = max(bottom - 32 * layer, 0), min(top - 32 * layer, 31)
                place = low << 10 | (z & 31) << 5 | x & 31
                out[ends[layer, z >> 5, x >> 5]] = place << PLACE | (high - low) << STATE_BITS | bits & STATE_MASK
            ends[layer, z >> 5, x >> 5] += 1


@kernel
def paint_pieces(pieces: Array, out: Array) -> None:
    """Paint one chunk's pieces into it."""
    blocks, meta = out[0].reshape(-1), out[1].reshape(-1)
    for piece in pieces:
        place = np.uint64(piece >> PLACE)
        for _ in range((piece >> STATE_BITS & 31) + 1):
            blocks[place], meta[place] = block_of(piece & STATE_MASK), level_of(piece)
            place += np.uint64(CHUNK * CHUNK)


def split_by_chunk(layers: list[VoxelRuns], window: Window, voxel_height: int) -> tuple[Array, Array]:
    """The pieces in the chunks that a window touches, and each chunk's first and end among them: int64 [y, z, x, 2]."""
    area = window.snapped(CHUNK)
    ends = np.zeros((voxel_height // CHUNK, *area.reduced(CHUNK).shape), np.int64)

    def sort(out: Array) -> None:
        for strokes in layers:
            _bucket_pieces(strokes.runs, strokes.window.x - area.x, strokes.window.z - area.z, ends, out)

    sort(np.empty(0, np.uint32))
    pieces = np.empty(ends.sum(), np.uint32)
    ends[...] = firsts = np.cumsum(ends).reshape(ends.shape) - ends
    if pieces.size:
        sort(pieces)
    return pieces, np.stack([firsts, ends], axis=-1)
