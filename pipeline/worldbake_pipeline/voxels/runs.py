"""Strokes: vertical runs of one block, which caves, plants and flowing water paint over the strata."""

from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK


class Strokes(NamedTuple):
    """Runs in a window. Where two cross, the later one shows."""

    window: Window
    runs: Array  # int64 [stroke], as `packed` makes them


NO_STROKES = Strokes(Window(0, 0, 0, 0), np.empty(0, np.int64))


def packed(x: Any, z: Any, bottom: Any, top: Any, block: Any, level: Any) -> Any:
    """The voxels from y = `bottom` to `top`, both included, of the column (x, z) from the window's corner.

    Each argument is a whole number or an int64 array.
    """
    return x << 48 | z << 34 | bottom << 23 | top << 12 | block << 4 | level


stroke = inlined(packed)  # the same, for kernels


@kernel
def _sort(strokes: Array, west: int, north: int, ends: Array, out: Array) -> None:
    """Count the pieces of strokes in each chunk into `ends`, [y, z, x], or with room in `out` put them there too.

    A piece is a uint32: its first voxel's place in the chunk, its length less 1, its block and its level.
    """
    for bits in strokes:
        x, z, bottom, top = (bits >> 48) + west, (bits >> 34 & 16383) + north, bits >> 23 & 2047, bits >> 12 & 2047
        if x < 0 or z < 0 or x >> 5 >= ends.shape[2] or z >> 5 >= ends.shape[1]:
            continue
        for layer in range(bottom >> 5, min((top >> 5) + 1, len(ends))):
            if out.size:
                low, high = max(bottom - 32 * layer, 0), min(top - 32 * layer, 31)
                place = low << 10 | (z & 31) << 5 | x & 31
                out[ends[layer, z >> 5, x >> 5]] = place << 17 | (high - low) << 12 | bits & 4095
            ends[layer, z >> 5, x >> 5] += 1


@kernel
def paint(pieces: Array, out: Array) -> None:
    """Paint one chunk's pieces into it."""
    blocks, meta = out[0].reshape(-1), out[1].reshape(-1)
    for piece in pieces:
        place = np.uint64(piece >> 17)
        for _ in range((piece >> 12 & 31) + 1):
            blocks[place], meta[place] = piece >> 4 & 255, piece & 15
            place += np.uint64(CHUNK * CHUNK)


def by_chunk(layers: list[Strokes], window: Window, voxel_height: int) -> tuple[Array, Array]:
    """The pieces in the chunks that a window touches, and each chunk's first and end among them: int64 [y, z, x, 2]."""
    area = window.snapped(CHUNK)
    ends = np.zeros((voxel_height // CHUNK, *area.reduced(CHUNK).shape), np.int64)

    def sort(out: Array) -> None:
        for strokes in layers:
            _sort(strokes.runs, strokes.window.x - area.x, strokes.window.z - area.z, ends, out)

    sort(np.empty(0, np.uint32))
    pieces = np.empty(ends.sum(), np.uint32)
    ends[...] = firsts = np.cumsum(ends).reshape(ends.shape) - ends
    if pieces.size:
        sort(pieces)
    return pieces, np.stack([firsts, ends], axis=-1)
