"""Detecting undeclared nodata. A sentinel such as −9999 is nodata if cliffs separate it from all other samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import Assumptions
from worldbake_pipeline.elevation.raster import SCAN_SIDE
from worldbake_pipeline.grids.window import Window

# Common nodata sentinels, far below or above any ground.
BELOW, ABOVE = (-32768.0, -32767.0, -9999.0, -999.0), (9999.0, 32767.0, 65535.0)
# A cliff is a step of over CLIFF + CLIFF_PER_METRE · a cell's width, in metres, or HIGHEST_CLIFF if less.
CLIFF, CLIFF_PER_METRE, HIGHEST_CLIFF = 100.0, 0.2, 500.0
# Zeros are often the sea, so steps above this share of a cliff only raise a warning.
DOUBTFUL = 0.2
NEARLY_ALL = 0.95  # of the edges around a sentinel's samples


@dataclass
class NodataDetector:
    """Replaces nodata sentinels by NaN. The file is scanned for a sentinel only once a window contains it."""

    samples: Callable[[Window], Array]
    grid: Window
    sentinels: Sequence[float]
    cliff: float  # in the samples' own unit
    assumed: Assumptions
    _is_void: dict[float, bool] = field(default_factory=dict)

    def _is_nodata(self, sentinel: float) -> bool:
        pairs = cliffs = steps = 0
        for tile in self.grid.tiles(SCAN_SIDE):
            values = self.samples(tile.grown(1).clipped(self.grid))
            matches = values == sentinel
            for ahead, behind in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])) if matches.any() else ():
                edge = matches[ahead] != matches[behind]
                rise = np.abs(values[ahead][edge] - values[behind][edge])
                pairs += int(np.count_nonzero(rise > 0))
                cliffs += int(np.count_nonzero(rise > self.cliff))
                steps += int(np.count_nonzero(rise > DOUBTFUL * self.cliff))
        is_void = cliffs >= NEARLY_ALL * pairs if pairs else sentinel != 0
        if is_void:
            hint = "If they are sea, set landscape.sea=true." if sentinel == 0 else f"nodata={sentinel:g} declares it."
            self.assumed.add(f"Samples of {sentinel:g} lie far from the ground, and are taken for voids. {hint}")
        elif sentinel == 0 and pairs and steps >= NEARLY_ALL * pairs:
            self.assumed.add("Samples of 0 lie under cliffs all round. If they are voids, set nodata=0.", warning=True)
        return is_void

    def read(self, window: Window) -> Array:
        values = self.samples(window)
        for sentinel in self.sentinels:
            if self._is_void.get(sentinel, True) and (matches := values == sentinel).any():
                if sentinel not in self._is_void:
                    self._is_void[sentinel] = self._is_nodata(sentinel)
                if self._is_void[sentinel]:
                    values[matches] = np.nan
        return values
