"""Voxel runs: vertical spans of one block, which steps paint over the strata."""

from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.voxels.blocks import STATE_BITS, STATE_MASK, block_of, level_of, state_of

# Bit offsets. From the lowest, a run has state, top, bottom, z and x; a piece has state, length, place and variant.
BOTTOM, ROW, COLUMN = STATE_BITS + 11, STATE_BITS + 22, STATE_BITS + 36
PLACE, VARIANT = STATE_BITS + 5, STATE_BITS + 20
HIGHEST = 2047


class VoxelRuns(NamedTuple):
    """Runs in a window. Where two overlap, the later one wins."""

    window: Window
    runs: Array  # int64, from `pack_runs`
    states: Array = np.empty(0, np.uint8)  # each one's `block_state`, or empty if all are 0


NO_RUNS = VoxelRuns(Window(0, 0, 0, 0), np.empty(0, np.int64))


def pack_runs(x: Any, z: Any, bottom: Any, top: Any, block: Any, level: Any) -> Any:
    """Pack the run from y = `bottom` to `top` inclusive, in the column (x, z) relative to the window's corner.

    Each argument is a whole number or an int64 array.
    """
    return x << COLUMN | z << ROW | bottom << BOTTOM | top << STATE_BITS | state_of(block, level)


pack_run = inlined(pack_runs)  # the same, for kernels


def voxel_runs(window: Window, x: Any, y: Any, z: Any, blocks: Any, states: Any = 0, top: Any = None) -> VoxelRuns:
    """Runs of dry blocks from `y` to `top`, or of one voxel each, at world positions. The arguments broadcast.

    What lies outside the window, or under y = 0, is left out.
    """
    columns = np.broadcast_arrays(x, y, z, blocks, states, y if top is None else top)
    x, y, z, blocks, states, top = (column.astype(np.int64).ravel() for column in columns)
    y, top = np.maximum(y, 0), np.minimum(top, HIGHEST)
    inside = (window.x <= x) & (x < window.east) & (window.z <= z) & (z < window.south) & (y <= top)
    runs = pack_runs(x - window.x, z - window.z, y, top, blocks, 0)
    return VoxelRuns(window, runs[inside], states[inside].astype(np.uint8))


def unpack_runs(layer: VoxelRuns) -> tuple[Array, Array, Array, Array]:
    """Each run's x and z in the world, and its lowest and highest y."""
    x, z = (layer.runs >> COLUMN) + layer.window.x, (layer.runs >> ROW & 16383) + layer.window.z
    return x, z, layer.runs >> BOTTOM & HIGHEST, layer.runs >> STATE_BITS & HIGHEST


def run_voxels(layer: VoxelRuns, window: Window) -> tuple[Array, Array, Array, Array]:
    """The x, y, z and block of each voxel of the runs that are inside a window, in the order of the runs."""
    x, z, bottom, top = unpack_runs(layer)
    lengths = (top - bottom + 1) * window.holds(x, z)
    run = np.repeat(np.arange(len(lengths)), lengths)
    y = (bottom - lengths.cumsum() + lengths)[run] + np.arange(len(run))
    return x[run], y, z[run], block_of(layer.runs[run])


@kernel
def _bucket_pieces(runs: Array, states: Array, west: int, north: int, ends: Array, out: Array) -> None:
    """Count each chunk's pieces into `ends`, [y, z, x]. If `out` is not empty, also write each piece at that index.

    A piece is the part of a run inside one chunk, as an int64. It has its first voxel's place, and its length − 1.
    """
    for index in range(len(runs)):
        bits, variant = runs[index], np.int64(states[index]) if states.size else 0
        x, z = (bits >> COLUMN) + west, (bits >> ROW & 16383) + north
        bottom, top = bits >> BOTTOM & 2047, bits >> STATE_BITS & 2047
        if x < 0 or z < 0 or x >> 5 >= ends.shape[2] or z >> 5 >= ends.shape[1]:
            continue
        for layer in range(bottom >> 5, min((top >> 5) + 1, len(ends))):
            if out.size:
                low, high = max(bottom - 32 * layer, 0), min(top - 32 * layer, 31)
                place = low << 10 | (z & 31) << 5 | x & 31
                piece = place << PLACE | (high - low) << STATE_BITS | bits & STATE_MASK
                out[ends[layer, z >> 5, x >> 5]] = variant << VARIANT | piece
            ends[layer, z >> 5, x >> 5] += 1


@kernel
def paint_pieces(pieces: Array, out: Array) -> None:
    """Paint one chunk's pieces into it. Nothing else has a `block_state`."""
    blocks, meta, variants = out[0].reshape(-1), out[1].reshape(-1), out[2].reshape(-1)
    variants.fill(0)
    for piece in pieces:
        place = np.uint64(piece >> PLACE & 32767)
        for _ in range((piece >> STATE_BITS & 31) + 1):
            blocks[place], meta[place] = block_of(piece), level_of(piece)
            variants[place] = piece >> VARIANT
            place += np.uint64(CHUNK * CHUNK)


def split_by_chunk(layers: list[VoxelRuns], window: Window, voxel_height: int) -> tuple[Array, Array]:
    """Counting-sort runs into a window's chunks. Returns the pieces, and each chunk's range of them: [y, z, x, 2]."""
    area = window.snapped(CHUNK)
    ends = np.zeros((voxel_height // CHUNK, *area.reduced(CHUNK).shape), np.int64)

    def sort(out: Array) -> None:
        for layer in layers:
            _bucket_pieces(layer.runs, layer.states, layer.window.x - area.x, layer.window.z - area.z, ends, out)

    sort(np.empty(0, np.int64))
    pieces = np.empty(ends.sum(), np.int64)
    ends[...] = firsts = np.cumsum(ends).reshape(ends.shape) - ends
    if pieces.size:
        sort(pieces)
    return pieces, np.stack([firsts, ends], axis=-1)
