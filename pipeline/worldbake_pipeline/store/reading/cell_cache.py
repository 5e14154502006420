"""Reading single map cells at random, for the editor."""

import cachetools
import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import BUILT_IN_LAYERS, EDIT_LAYERS, TILE
from worldbake_pipeline.store.format.patches import PIECE, Patch, piece_position, runs
from worldbake_pipeline.store.reading.world import Regions

CACHE_BYTES = 96 << 20  # all that edits need of a world of 2048²


def _size(tile: Array | Patch) -> int:
    return tile.cells.nbytes + tile.values.nbytes if isinstance(tile, Patch) else tile.nbytes


class CellCache:
    """An LRU cache of stored tiles. Not thread-safe.

    An edit's surroundings may reach into unbaked land, which reads as zeros: no plant, and nothing edited.
    """

    def __init__(self, regions: Regions) -> None:
        self._regions = regions
        self._tiles = cachetools.LRUCache[tuple[str, int], Array | Patch](CACHE_BYTES, _size)

    def move_to(self, regions: Regions) -> None:
        if regions.maps.stored is not self._regions.maps.stored:
            self._tiles.clear()
        self._regions = regions

    def _load(self, name: str, piece: int) -> Array | Patch:
        """A flattened tile. One of the `EDIT_LAYERS`, which are nearly all zeros, is kept as a sparse patch."""
        layer, (x, _, z) = BUILT_IN_LAYERS[name], piece_position(piece * PIECE)
        window = Window(x * TILE, z * TILE, TILE, TILE).clipped(self._regions.whole)
        tile = np.zeros((TILE, TILE, *layer.channel_shape), layer.dtype)
        if self._regions.coverage.has(window.x, window.z):
            self._regions.maps.stored.read(name, window, tile[: window.depth, : window.width])
        tile = tile.reshape(PIECE, *layer.channel_shape)
        if name not in EDIT_LAYERS:
            return tile
        cells = np.unique(np.flatnonzero(tile != 0) // (layer.channels or 1))
        cells = np.append(cells, PIECE)  # a patch is never empty
        return Patch(cells, tile.take(cells, axis=0, mode="clip"))

    def _stored(self, name: str, piece: int, cells: Array) -> Array:
        try:
            tile = self._tiles[name, piece]
        except KeyError:
            tile = self._tiles[name, piece] = self._load(name, piece)
        if not isinstance(tile, Patch):
            return tile.take(cells, axis=0)
        tile.correct(cells, values := np.zeros((len(cells), *tile.values.shape[1:]), tile.values.dtype))
        return values

    def read(self, cells: Array, *names: str) -> list[Array]:
        """Each layer's values at `cells`, which are numbers from `map_cells`. Sorted cells are fastest."""
        pieces, inside, found = cells >> 16, cells & (PIECE - 1), []
        parts = [(int(pieces[run.start]), inside[run]) for run in runs(pieces)]
        for name in names:
            values = np.concatenate([self._stored(name, piece, at) for piece, at in parts])
            if patch := self._regions.overlay.get(name):
                patch.correct(cells, values)
            found.append(values)
        return found
