"""Voids that a file does not declare. A value such as −9999 marks a void if cliffs part it from all ground."""

from collections.abc import Callable, Sequence

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import Assumptions
from worldbake_pipeline.elevation.raster import SCAN_SIDE
from worldbake_pipeline.grids.window import Window

# The values that files customarily put in their voids, far below or above any ground.
BELOW, ABOVE = (-32768.0, -32767.0, -9999.0, -999.0), (9999.0, 32767.0, 65535.0)
# A cliff is a step of over CLIFF + CLIFF_PER_METRE · a cell's width, in metres, or HIGHEST_CLIFF if less.
CLIFF, CLIFF_PER_METRE, HIGHEST_CLIFF = 100.0, 0.2, 500.0
# Zeros are often the sea. They get a warning from this share of a cliff.
DOUBTFUL = 0.2
NEARLY_ALL = 0.95  # of a mark's edge


class NodataDetector:
    """Clears the marks from windows of samples. The file is searched for a mark only once a window holds it."""

    def __init__(
        self,
        samples: Callable[[Window], Array],
        grid: Window,
        marks: Sequence[float],
        cliff: float,
        assumed: Assumptions,
    ) -> None:
        """`cliff` is in the samples' own unit."""
        self._samples, self._grid, self._marks, self._cliff, self._account = samples, grid, marks, cliff, assumed
        self._is_void: dict[float, bool] = {}

    def _judge(self, mark: float) -> bool:
        pairs = cliffs = steps = 0
        for tile in self._grid.tiles(SCAN_SIDE):
            values = self._samples(tile.grown(1).clipped(self._grid))
            marked = values == mark
            for ahead, behind in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])) if marked.any() else ():
                edge = marked[ahead] != marked[behind]
                rise = np.abs(values[ahead][edge] - values[behind][edge])
                pairs += int(np.count_nonzero(rise > 0))
                cliffs += int(np.count_nonzero(rise > self._cliff))
                steps += int(np.count_nonzero(rise > DOUBTFUL * self._cliff))
        is_void = cliffs >= NEARLY_ALL * pairs if pairs else mark != 0
        if is_void:
            overrule = "If they are sea, set landscape.sea=true." if mark == 0 else f"nodata={mark:g} declares it."
            self._account.add(f"Samples of {mark:g} lie far from the ground, and are taken for voids. {overrule}")
        elif mark == 0 and pairs and steps >= NEARLY_ALL * pairs:
            self._account.add("Samples of 0 lie under cliffs all round. If they are voids, set nodata=0.", warning=True)
        return is_void

    def cleared(self, window: Window) -> Array:
        values = self._samples(window)
        for mark in self._marks:
            if self._is_void.get(mark, True) and (marked := values == mark).any():
                if mark not in self._is_void:
                    self._is_void[mark] = self._judge(mark)
                if self._is_void[mark]:
                    values[marked] = np.nan
        return values
