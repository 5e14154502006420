"""The maps that an export's `layers` names: the world's own, and those of its erosion."""

import logging
from collections.abc import Sequence

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.export.common.context import SidecarFields
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.encodings import scale_to_uint16
from worldbake_pipeline.pictures.tile_encoding import png_range
from worldbake_pipeline.store.format import overviews
from worldbake_pipeline.store.format.layers import LAYERS, Layer
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.toolkit.erosion_maps.reading import EROSION_LAYERS, TILE, UNITS, ErosionMaps

ALL_EROSION = "erosion"  # stands for every map of erosion that the world can give
LOGARITHMIC = "drained_area"


class NamedLayers:
    """A layer that the world stores, such as a step's, wins over a map of erosion that has its name."""

    def __init__(self, world: World, names: Sequence[str] | None) -> None:
        self._world, self._erosion = world, None
        self.layers: dict[str, Layer] = {}
        self._left_out: dict[str, str] = {}
        for name in names or ():
            if name in world.layers or name in LAYERS:
                self.layers[name] = self._stored(name)
                continue
            if name not in (known := (*world.layers, *EROSION_LAYERS, ALL_EROSION)):
                raise InputError(f"layers: there is none called {name}. {suggest_name(name, known)}")
            self._erosion = erosion = self._erosion or ErosionMaps(world)
            for one in erosion.names if name == ALL_EROSION else [name]:
                self.layers[one] = self._stored(one) if one in world.layers else erosion.require(one, "layers")
            self._left_out |= erosion.unknown if name == ALL_EROSION else {}

    def _stored(self, name: str) -> Layer:
        try:
            layer = self._world.manifest.find_layer(name)
        except InputError as error:
            raise InputError(str(error).replace("layer:", "layers:", 1)) from None
        if layer.voxels:
            raise InputError(f"layers: {name} holds voxels, and only a map can be a picture")
        return layer

    def _derives(self, name: str) -> ErosionMaps | None:
        return None if name in self._world.layers else self._erosion

    def unit(self, name: str) -> str:
        return UNITS.get(name, "") if self._derives(name) else ""

    def read(self, name: str, cells: Window, step: int = 1) -> Array:
        """As `World.read`."""
        if not (erosion := self._derives(name)):
            return self._world.read(name, *cells, step=step)
        layer, grid = self.layers[name], cells.reduced(step)
        out = np.empty(grid.shape, layer.dtype)
        for part in cells.snapped(step).clipped(self._world.manifest.window).tiles(max(step, TILE)):
            out[part.reduced(step).within(grid)] = overviews.reduce(layer, erosion.read(name, *part), step)
        return out

    def png_range(self, name: str) -> tuple[float, float] | None:
        if erosion := self._derives(name):
            return None if self.layers[name].dtype == "uint8" else erosion.usual_range(name)
        return png_range(self._world, name)

    def pixels(self, name: str, values: Array, span: tuple[float, float] | None) -> Array:
        """What a PNG holds of some values, given the map's `png_range`."""
        if span and name == LOGARITHMIC and self._derives(name):
            return scale_to_uint16(np.log(values.clip(span[0])), *np.log(span))
        return scale_to_uint16(values, *span) if span else values

    def facts(self, files: dict[str, SidecarFields]) -> SidecarFields:
        """The sidecar's fields, given what the format says of each map's file. Warns of those that are left out."""
        layers = {name: entry | {"meaning": self.layers[name].meaning} for name, entry in files.items()}
        for name, entry in layers.items():
            entry |= {"unit": unit} if (unit := self.unit(name)) else {}
            if erosion := self._derives(name):
                entry |= {"rocks": erosion.rocks} if name == "rock" else {}
                entry |= {"png_scale": "log" if name == LOGARITHMIC else "linear"} if "png_range" in entry else {}
        for name, reason in self._left_out.items():
            logging.getLogger("worldbake").warning("warning: the export has no %s, since %s", name, reason)
        return {
            key: value for key, value in {"named_layers": layers, "layers_left_out": self._left_out}.items() if value
        }
