"""The maps that a check reads."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.surface_update import SURFACE_MAPS
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology.shores import BANK_REACH

# The maps that have invariants. The others need only be readable.
CHECKED_MAPS = (*SURFACE_MAPS, "normal", "splat", "sediment", "temperature", "biome", "drawn", "cave_mouth", "plants")


class MapWindow(NamedTuple):
    """A window's maps by name. `SURFACE_MAPS` cover `around`, and the others only `window`."""

    window: Window
    around: Window  # `window` with a halo of `BANK_REACH`, clipped to the world
    maps: Mapping[str, Array]

    @classmethod
    def read(cls, world: World, window: Window) -> "MapWindow":
        around, maps = window.grown(BANK_REACH).clipped(world.manifest.window), {}
        for name, layer in world.manifest.stored_layers.items():
            if not layer.voxels:
                values = world.read(name, *(around if name in SURFACE_MAPS else window))
                if name in CHECKED_MAPS:
                    maps[name] = values
        return cls(window, around, maps)

    def part(self, window: Window) -> "MapWindow":
        around = window.grown(BANK_REACH).clipped(self.around)
        wide, narrow = around.within(self.around), window.within(self.window)
        maps = {name: values[wide if name in SURFACE_MAPS else narrow].copy() for name, values in self.maps.items()}
        return MapWindow(window, around, maps)

    def inner(self, values: Array) -> Array:
        """Crop a map from `around` to `window`."""
        return np.ascontiguousarray(values[self.window.within(self.around)])

    def inner_maps(self) -> dict[str, Array]:
        """All the maps, over `window`."""
        return {name: self.inner(values) if name in SURFACE_MAPS else values for name, values in self.maps.items()}
