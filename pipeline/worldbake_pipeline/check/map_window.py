"""The maps that a check reads."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.surface_update import SURFACE_MAPS
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.terrain.hydrology.shores import BANK_REACH

# The maps that have invariants. The others need only be readable.
CHECKED_MAPS = (*SURFACE_MAPS, "normal", "splat", "sediment", "temperature", "biome", "drawn", "cave_mouth", "plants")


def _with_halo(world: World, name: str, window: Window, around: Window) -> Array:
    if (unbaked := regions_of(world).coverage.unbaked(around)) is None:
        return world.read(name, *around)
    values = regions_of(world).read_around(name, around)
    if name == "height":
        values[unbaked] = world.summary["highest"]
    return values


class MapWindow(NamedTuple):
    """A window's maps by name. `SURFACE_MAPS` cover `around`, and the others only `window`."""

    window: Window
    around: Window  # `window` with a halo of `BANK_REACH`, clipped to the world
    maps: Mapping[str, Array]  # the halo's unbaked cells are dry ground, higher than any water
    coverage: Coverage

    @classmethod
    def read(cls, world: World, window: Window) -> "MapWindow":
        around, maps = window.grown(BANK_REACH).clipped(world.manifest.window), {}
        for name, layer in world.manifest.stored_layers.items():
            if not layer.voxels:
                values = _with_halo(world, name, window, around) if name in SURFACE_MAPS else world.read(name, *window)
                if name in CHECKED_MAPS:
                    maps[name] = values
        return cls(window, around, maps, regions_of(world).coverage)

    def part(self, window: Window) -> "MapWindow":
        around = window.grown(BANK_REACH).clipped(self.around)
        wide, narrow = around.within(self.around), window.within(self.window)
        maps = {name: values[wide if name in SURFACE_MAPS else narrow].copy() for name, values in self.maps.items()}
        return MapWindow(window, around, maps, self.coverage)

    def inner(self, values: Array) -> Array:
        """Crop a map from `around` to `window`."""
        return np.ascontiguousarray(values[self.window.within(self.around)])

    def has_slope(self) -> Array | np.bool_:
        """Which cells of `window` have all the neighbours that the world gives them baked."""
        if self.coverage.covers(self.around):
            return np.True_
        window = self.window
        return ~self.coverage.at_edge(np.arange(window.x, window.east), np.arange(window.z, window.south)[:, None])

    def inner_maps(self) -> dict[str, Array]:
        """All the maps, over `window`."""
        return {name: self.inner(values) if name in SURFACE_MAPS else values for name, values in self.maps.items()}
