"""The fluid that can move once new regions are baked beside old ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.rule import Rules, distinct, pack_keys
from worldbake_pipeline.fluids.stored import StoredVolume
from worldbake_pipeline.fluids.volume import NO_KEYS
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.store.reading.chunks import EMPTY, ChunkReader
from worldbake_pipeline.store.reading.coverage import Coverage


def borders(coverage: Coverage, added: Sequence[Window]) -> Iterator[tuple[Window, Window]]:
    """For each side that an added region shares with an older one: its own line of cells there, and the other's."""
    new = Coverage((region[:2] for region in added), coverage.side, coverage.whole)
    for x, z, width, depth in added:
        for own, other in (
            (Window(x, z, 1, depth), Window(x - 1, z, 1, depth)),
            (Window(x + width - 1, z, 1, depth), Window(x + width, z, 1, depth)),
            (Window(x, z, width, 1), Window(x, z - 1, width, 1)),
            (Window(x, z + depth - 1, width, 1), Window(x, z + depth, width, 1)),
        ):
            if coverage.covers(other) and not new.has(other.x, other.z):
                yield own, other


def _fluid_cells(voxels: ChunkReader, line: Window) -> Iterator[Array]:
    """The keys of a window's cells that hold a fluid. Only the chunks that have one are read."""
    for part in line.tiles(CHUNK):
        cx, cz, inside = part.x // CHUNK, part.z // CHUNK, part.within(part.snapped(CHUNK))
        for cy, key in enumerate(voxels.keys("water_meta", cx, cz)):
            if key != EMPTY:
                y, z, x = np.nonzero(voxels.chunk("water_meta", cx, cy, cz)[:, *inside])
                yield pack_keys(part.x + x, cy * CHUNK + y, part.z + z)


def restless_at_borders(volume: StoredVolume, rules: Rules, added: Sequence[Window]) -> Array:
    """The cells that the rule would change on the borders between `added` regions and the volume's others.

    It goes by the stored voxels. What crosses a border starts from a fluid on it, or from the cell that faces one.
    """
    found, voxels = [NO_KEYS], volume.regions.voxels
    for own, other in borders(volume.regions.coverage, added):
        across = pack_keys(other.x, 0, other.z) - pack_keys(own.x, 0, own.z)
        ours, theirs = (np.concatenate([NO_KEYS, *_fluid_cells(voxels, line)]) for line in (own, other))
        found.append(volume.propose(rules, distinct(ours, ours + across, theirs, theirs - across))[0].keys)
    return distinct(*found)
