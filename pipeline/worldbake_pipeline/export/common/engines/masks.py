"""The pictures that every engine gets beside its heights: colours, masks, and the layers that the user names."""

from collections.abc import Callable

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.named_layers import NamedLayers
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import ground_colours

TILE = 1024
COPIED_LAYERS = ("biome", "vegetation", "sediment")  # these are written as they are stored, if the world has them
WETNESS = 3  # its channel in `splat2`


class Masks:
    def __init__(self, export: Export, step: int = 1) -> None:
        self._world, self._step = (world := export.world), step
        self._named = NamedLayers(world, export.settings.layers)
        self._ranges = {name: self._named.png_range(name) for name in self._named.layers}
        counts = np.zeros(256, np.int64)
        for tile in export.window.tiles(TILE * step) if world.biomes else ():
            counts += np.bincount(world.read("biome", *tile, step=step).reshape(-1), minlength=256)
        self._present = np.flatnonzero(counts).tolist()

    def read(self, cells: Window, fit: Callable[[Array], Array] = lambda values: values) -> dict[str, Array]:
        """Each picture over `cells`, by name. `fit` pads or crops each."""
        world = self._world

        def stored(layer: str) -> Array:
            return fit(world.read(layer, *cells, step=self._step))

        found = {"colour": fit(ground_colours(world, cells, self._step)), "wetness": stored("splat2")[..., WETNESS]}
        found |= {name: stored(name) for name in COPIED_LAYERS if name in world.layers}
        for number in self._present:
            found[f"mask_{world.biomes[number]}"] = (found["biome"] == number).view(np.uint8) * np.uint8(255)
        for name, span in self._ranges.items():
            found[f"layer_{name}"] = fit(self._named.pixels(name, self._named.read(name, cells, self._step), span))
        return found

    def facts(self) -> SidecarFields:
        files = {
            name: {"picture": f"layer_{name}"} | ({"png_range": span} if span else {})
            for name, span in self._ranges.items()
        }
        return {"biomes": self._world.biomes} | self._named.facts(files)
