"""Reading a file with its voids filled, in memory that does not grow with the file."""

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.edge_voids import MEASURED, OPEN_SEA, fill_voids
from worldbake_pipeline.elevation.inpainting import SMOOTHING, block_nanmean, inpaint
from worldbake_pipeline.elevation.projections import on_earth
from worldbake_pipeline.elevation.raster import SCAN_SIDE, Elevation, overview_step
from worldbake_pipeline.grids.resample import as_blocks
from worldbake_pipeline.grids.window import Window

# Ground counts as coast up to min(SHORE + SHORE_PER_METRE · cell width, HIGHEST_SHORE) metres.
SHORE, SHORE_PER_METRE, HIGHEST_SHORE = 15.0, 0.08, 200.0
SHORE_SHADE = 0.05  # the same in an image, as a share of white


class FilledDem:
    """Large voids are filled from a coarse overview of the whole file, and small ones from the cells around them."""

    def __init__(self, file: Elevation, sea: bool | None = None, edge_voids: bool = True) -> None:
        """`sea` is `landscape.sea`. Without `edge_voids`, as for a mask, edge voids are filled like inner ones."""
        self.file, self._sea, self._edge_voids = file, sea, edge_voids
        self._step = overview_step(file.grid)
        self._levels = self._step.bit_length() - 1
        self._coarse = file.grid.reduced(self._step)
        self._overview: tuple[Array, Array] | None = None  # heights and origins, made when the first void is met

    def _shore(self) -> float:
        if self._sea is not None or not on_earth(self.file.georeference):
            return np.inf if self._sea else -np.inf
        if self.file.white is not None:
            return SHORE_SHADE * self.file.white
        return min(SHORE + SHORE_PER_METRE * max(self.file.spacing or (1,)) * self._step, HIGHEST_SHORE)

    def _build_overview(self) -> tuple[Array, Array]:
        heights, (void, beyond) = np.empty(self._coarse.shape, np.float32), np.zeros((2, *self._coarse.shape), np.bool_)
        for tile in self.file.grid.tiles(SCAN_SIDE):
            values, part = self.file.read(tile), tile.reduced(self._step).within(self._coarse)
            heights[part] = block_nanmean(values, self._step)
            if self._edge_voids:
                covered = self.file.covers(tile) if self.file.covers else np.ones(tile.shape, np.bool_)
                void[part] = as_blocks(np.isnan(values) & covered, self._step).any((1, 3))
                beyond[part] = ~as_blocks(covered, self._step).all((1, 3)) & ~void[part]
        if np.isnan(heights).all():
            hint = ", or too large for metres. If so, set height_unit" * self.file.guessed_metres
            raise InputError(f"{self.file.path}: every cell is nodata{hint}")
        return fill_voids(heights, void, beyond, self._shore())

    def read_with_sea(self, window: Window) -> tuple[Array, Array]:
        """The heights, float32 [z, x] in metres, and the voids that are sea, bool [z, x]."""
        heights = self.file.read(window)
        if not (void := np.isnan(heights)).any():
            return heights, void
        overview, origins = self._overview = self._overview or self._build_overview()
        around = window.grown((SMOOTHING + 2) * self._step).snapped(self._step).clipped(self.file.grid)
        heights, part = self.file.read(around), around.reduced(self._step).within(self._coarse)
        sea, is_level = (
            blocks.repeat(self._step, 0).repeat(self._step, 1)[: around.depth, : around.width]
            for blocks in (origins[part] == OPEN_SEA, overview[part] >= 0)
        )
        sea = sea & np.isnan(heights)
        heights = inpaint(np.where(sea & is_level, np.float32(0), heights), overview[part], self._levels)
        return np.where(sea, np.minimum(heights, 0), heights)[window.within(around)], sea[window.within(around)]

    def read(self, window: Window) -> Array:
        return self.read_with_sea(window)[0]

    def origins(self, world: Window, step: int) -> Array:
        """Uint8 [z, x]: the origin of each block of `step`² cells of a world, once all the file has been read."""
        grid = world.reduced(step)
        if self._overview is None:
            return np.full(grid.shape, MEASURED, np.uint8)
        rows, columns = (
            np.minimum((np.arange(count) + 0.5) * step * samples / cells, samples - 1).astype(np.intp) // self._step
            for count, samples, cells in zip(grid.shape, self.file.grid.shape, world.shape, strict=True)
        )
        return self._overview[1][np.ix_(rows, columns)]
