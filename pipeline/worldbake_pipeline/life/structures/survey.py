"""The land as it is known before any region: the same from wherever it is asked for."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import Scale


class SurveyedLand(NamedTuple):
    """[z, x] maps over `window`. The water is exact, and the ground lacks only the erosion's detail."""

    window: Window
    ground: Array  # int16: the y of the top solid block
    water: Array  # int16: the y of the top source, or −1
    kind: Array  # as in `water_kind`
    built: Array  # the first channel of `drawn`

    def part(self, window: Window) -> "SurveyedLand":
        return SurveyedLand(window, *(values[window.within(self.window)] for values in self[1:]))


class LandSurvey:
    """The source `survey`. `sample` runs the regions' own steps over a window, except erosion, for some maps."""

    def __init__(
        self,
        sample: Callable[[Window, Sequence[str]], Mapping[str, Array]],
        whole: Window,
        scale: Scale,
        biomes: Sequence[str],
    ) -> None:
        self.sample, self.whole, self.scale, self._biomes = sample, whole, scale, biomes

    def __call__(self, window: Window) -> SurveyedLand:
        """The part of a window that is inside the world."""
        maps = self.sample(window := window.clipped(self.whole), ("height", "water_surface", "water_kind", "drawn"))
        tops = column_tops(self.scale, maps["height"], maps["water_surface"])
        return SurveyedLand(window, *tops, maps["water_kind"], maps["drawn"][..., BUILT])

    def biomes(self, window: Window) -> Array:
        """The name of each cell's biome."""
        return np.asarray(np.array(self._biomes)[self.sample(window, ("biome",))["biome"]])

    def biome(self, x: int, z: int) -> str:
        return str(self.biomes(Window(x, z, 1, 1))[0, 0])
