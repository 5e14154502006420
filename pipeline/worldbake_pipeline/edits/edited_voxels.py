"""Which voxels a world's edits have set, according to its log. A spell of weather leaves them alone."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import ALTERED, AS_BAKED, CHUNK, ChunkIndex
from worldbake_pipeline.store.history.edit_log import Entry
from worldbake_pipeline.store.reading.world import Regions


def _paint(boxes: Array, corner: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """A mask of `shape` from `corner`, true inside the boxes, which are int [box, start or stop, axis]."""
    mask, cut = np.zeros(shape, np.bool_), (boxes - corner).clip(0, shape)
    for start, stop in cut[(cut[:, 0] < cut[:, 1]).all(axis=1)].tolist():
        mask[*map(slice, start, stop)] = True
    return mask


class EditedVoxels(NamedTuple):
    boxes: Array  # int [edit, start or stop, y z x]
    complete: bool  # false if a part of the log is lost

    @classmethod
    def of(cls, entries: Iterable[Entry | None]) -> Self:
        rows, complete = set[tuple[int, ...]](), True
        for entry in entries:
            complete &= bool(entry)
            for edit in (edit for logged in entry or () for edit in logged["edits"] if edit.get("block")):
                (width, height, depth), y, z, x = edit.get("size", (1, 1, 1)), edit["y"], edit["z"], edit["x"]
                rows.add((y, z, x, y + height, z + depth, x + width))
        return cls(np.array(list(rows), np.int64).reshape(-1, 2, 3), complete)

    def then(self, later: Self) -> "EditedVoxels":
        return EditedVoxels(np.concatenate([self.boxes, later.boxes]), self.complete and later.complete)

    def columns(self, window: Window) -> Array:
        """Bool [z, x]: the columns in which an edit has set a voxel."""
        return _paint(self.boxes[:, :, 1:], (window.z, window.x), window.shape)


class SparedVoxels:
    """The voxels of a region that a spell must not change.

    Besides the edits' boxes, these are whole columns: where edits or their fluids have changed `height`, since the
    strata no longer follow from it, and all that are altered if the log cannot say how.
    """

    def __init__(self, edited: EditedVoxels, regions: Regions, region: Window) -> None:
        (start, stop), saved = edited.boxes[:, :, 1:].swapaxes(0, 1), regions.read_map(AS_BAKED, region)
        inside = (start < (region.south, region.east)) & (stop > (region.z, region.x))
        self._boxes, self._region = edited.boxes[inside.all(axis=1)], region
        self._whole = (saved[..., 2] > 0) & (saved[..., 0] != regions.read_map("height", region))
        if not edited.complete:
            self._whole |= regions.read_map(ALTERED, region) > 0

    def __call__(self, index: ChunkIndex) -> Array:
        """Bool [y, z, x] of one chunk."""
        y, z, x = (CHUNK * at for at in index)
        mask, columns = _paint(self._boxes, (y, z, x), (CHUNK,) * 3), Window(x, z, CHUNK, CHUNK).clipped(self._region)
        mask[:, : columns.depth, : columns.width] |= self._whole[columns.within(self._region)]
        return mask
