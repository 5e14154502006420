"""The alluvium beside finished rivers. A bend that migrates leaves its bars behind it, as deep as its own bed."""

from collections.abc import Mapping

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import smoothstep, upsample
from worldbake_pipeline.grids.window import Window

PITCH, NODES = 4, 16  # cells between samples; and the nearest nodes, whose mean evens out pools and riffles
FLOOD = 1.0  # how far over its surface a river has built its plain, in its own depths


class Floodplains:
    """Those of the rivers that were shaped, which is on generated land."""

    def __init__(self, rivers: Mapping[str, Array], cell_size: float) -> None:
        shaped = np.flatnonzero(rivers.get("valley", np.empty(0)))
        names = "z", "x", "surface", "depth", "width", "bar", "valley"
        z, x, self._surface, self._depth, width, bar, valley = (rivers.get(name, shaped)[shaped] for name in names)
        self._reach, self._cell_size = (width / 2 + bar + valley) / cell_size, cell_size
        self._nodes = scipy.spatial.KDTree(np.column_stack([z, x]), balanced_tree=False)

    def thickness(self, window: Window, ground: Array) -> Array:
        """Float32 [z, x], in metres as `ground` is."""
        if self._nodes.n < NODES:
            return np.zeros(window.shape, np.float32)
        grid = window.reduced(PITCH).grown(2)
        samples = np.moveaxis(np.mgrid[grid.z : grid.south, grid.x : grid.east], 0, 2) * PITCH + (PITCH - 1) / 2
        apart, nodes = self._nodes.query(samples, NODES)
        within = smoothstep(1, 0.5, (apart / self._reach[nodes]).min(axis=2))
        part = window._replace(x=window.x - PITCH * grid.x, z=window.z - PITCH * grid.z)
        fields = within, self._surface[nodes].mean(axis=2), self._depth[nodes].mean(axis=2)
        within, surface, depth = (upsample(field.astype(np.float32), PITCH, part) for field in fields)
        is_low = smoothstep(1, 0.5, (ground - surface) / (FLOOD * depth.clip(0) + self._cell_size))
        return (ground - surface + depth).clip(0) * is_low * within.clip(0, 1)
