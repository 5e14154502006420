"""Reading maps from region files, with the overlay of uncompacted edits."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format import overviews
from worldbake_pipeline.store.format.layers import LAYERS, TILE
from worldbake_pipeline.store.format.patches import Overlay, map_positions
from worldbake_pipeline.store.reading.mosaic import Mosaic


class Maps:
    def __init__(self, mosaic: Mosaic, whole: Window, overlay: Overlay) -> None:
        self.stored, self._whole, self._overlay = mosaic, whole, overlay

    def read(self, name: str, window: Window, out: Array, step: int = 1) -> Array:
        """As `Mosaic.read`. In an edited tile, an overview is made again from the tile's cells."""
        self.stored.read(name, window, out, step)
        if not (patch := self._overlay.get(layer := name.rpartition("/")[2])):
            return out
        cells = window.scaled(step).clipped(self._whole)
        for part in cells.tiles(TILE):
            if not (piece := patch.piece(part.x // TILE, 0, part.z // TILE)):
                continue
            if step > 1:
                values = self.read(layer, part, np.empty((*part.shape, *out.shape[2:]), out.dtype))
                out[part.reduced(step).within(window)] = overviews.reduce(LAYERS[layer], values, step)
                continue
            x, z = map_positions(piece.cells)
            inside = (part.x <= x) & (x < part.east) & (part.z <= z) & (z < part.south)
            out[z[inside] - window.z, x[inside] - window.x] = piece.values[inside]
        return out
