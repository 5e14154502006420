"""A priority queue of cells by height, for the flooding kernels.

An entry is one int64, the height's bits above the cell's index, so that a comparison is one
instruction and ties always break the same way.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined

# Slots are unsigned, which spares numba's test for a negative one, and start at 1:
# a heap of n cells needs n + 1 entries.
ONE = np.uint64(1)


@inlined
def push(heap: Array, size: int, height: np.float32, cell: int) -> int:
    """Add a cell, in place, to an int64 heap that holds `size` cells. Returns the new size."""
    bits = np.int64(np.float32(height).view(np.int32))
    entry = ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | cell  # negative floats sort backwards
    slot = np.uint64(size + 1)
    while slot > ONE and heap[slot >> ONE] > entry:
        heap[slot] = heap[slot >> ONE]
        slot >>= ONE
    heap[slot] = entry
    return size + 1


@inlined
def lowest(heap: Array) -> int:
    """The lowest cell, which stays in the heap."""
    return heap[1] & 0xFFFFFFFF


@inlined
def pop(heap: Array, size: int) -> tuple[int, int]:
    """Remove the lowest cell, and return it with the new size."""
    cell, entry, last, slot, child = lowest(heap), heap[size], np.uint64(size), ONE, ONE + ONE
    while child < last:
        child += np.uint64(heap[child + ONE] < heap[child])
        if heap[child] >= entry:
            break
        heap[slot] = heap[child]
        slot, child = child, child + child
    heap[slot] = entry
    return cell, size - 1
