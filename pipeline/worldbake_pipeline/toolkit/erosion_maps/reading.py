"""What erosion knows of a stored world, as maps for texturing. They are worked out when they are read."""

import functools
import json
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.grids import shape_measures
from worldbake_pipeline.grids.resample import blur, halve, smoothstep, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.format.layers import Layer
from worldbake_pipeline.store.reading.world import World, backdrop_of, checked_window, regions_of
from worldbake_pipeline.terrain.geology.rock_model import RockModel
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, SEA
from worldbake_pipeline.terrain.landscape.global_grid import FINEST
from worldbake_pipeline.terrain.landscape.sediment import COLLUVIAL, colluvium
from worldbake_pipeline.toolkit.erosion_maps.drained_area import ROUTING_REACH, Catchments
from worldbake_pipeline.toolkit.erosion_maps.floodplains import Floodplains
from worldbake_pipeline.voxels.beds import beds_of_model
from worldbake_pipeline.voxels.scale import world_scale

EROSION_LAYERS = {
    layer.name: layer
    for layer in (
        Layer("wear", "float32", "Metres of rock that valleys, ice and waves have cut away."),
        Layer("deposition", "float32", "Metres of sediment in hollows, fans, aprons, floodplains and deltas."),
        Layer("drained_area", "float32", "Square metres that drain through the cell; 0 in lakes and the sea."),
        Layer("rock", "uint8", "The bed at the ground's height: an index into `rocks`.", reduction="sample"),
        Layer("curvature", "float32", "1/metre: above 0 on crests, and under 0 in hollows."),
        Layer("occlusion", "float32", "The share of the sky's light that arrives: 1 in the open."),
    )
}
UNITS = {"wear": "metre", "deposition": "metre", "drained_area": "square metre", "curvature": "1/metre"}
TILE, CACHED_TILES = 512, 34  # drainage is routed in these, so no window changes it; two rows of an export's widest
COARSE_SIDE = 2048  # the most cells along the grid on which the whole world is routed
SHARPEST = 0.25  # 1/cell: the curvature that is white in a picture
STRIPPED = (0.1, 0.3)  # the slopes between which a hillside loses its sediment
WHITE = 99.5  # the percentile of wear, and of deposition, that is white
# How far the surface over the crests spans: a share of the world's relief, and the least and the most cells.
SPAN, SPANS, SPAN_ON_GRID = 0.2, (12, 200), 16  # it is found on a grid that makes this at most the last


class ErosionMaps:
    """The maps `wear`, `deposition`, `drained_area`, `rock`, `curvature` and `occlusion` of an open world.

    `names` are those that this world can give, and `unknown` says why it lacks each of the others.
    Threads may share it.
    """

    def __init__(self, world: World) -> None:
        if not isinstance(world, World):
            raise InputError(f"world: must be an open World (got {world!r})")
        self._world, self._whole, record = world, world.manifest.window, world.manifest.erosion
        self._grids, self._facts = read_all(world.path, record) if record else ({}, {})
        self._lock, self._routed = threading.Lock(), functools.lru_cache(CACHED_TILES)(self._route)
        self._catchments: Catchments | None = None
        earlier = "an earlier release made its land, and kept no record of that"
        self.unknown: dict[str, str] = {} if record else {"rock": earlier}
        if "sediment" not in self._grids:
            is_supplied = any(world.recipe["landscape"].get(key) for key in ("file", "base"))
            self.unknown["deposition"] = "its heights were supplied, and do not show that" if is_supplied else earlier
        self.names = tuple(name for name in EROSION_LAYERS if name not in self.unknown)
        self.rocks = tuple(bundled_table("rocks"))

    def require(self, name: str, field: str = "name") -> Layer:
        """The description of a map that this world can give."""
        if not isinstance(name, str) or name not in EROSION_LAYERS:
            raise InputError(f"{field}: there is no map called {name}. {suggest_name(str(name), EROSION_LAYERS)}")
        if name in self.unknown:
            raise InputError(f"{field}: this world has no {name}, since {self.unknown[name]}")
        return EROSION_LAYERS[name]

    def read(self, name: str, x: int = 0, z: int = 0, width: int | None = None, depth: int | None = None) -> Array:
        """A window of a map as [z, x], by default to the world's far edges. A cell's value is the same in any."""
        layer, window = self.require(name), checked_window(self._whole, x, z, width, depth)
        regions_of(self._world).coverage.require(window)
        make: Callable[[Window], Array] = getattr(self, f"_{name}")
        out = np.empty(window.shape, layer.dtype)
        for tile in window.tiles(TILE):
            out[tile.within(window)] = make(tile)
        return out

    def usual_range(self, name: str) -> tuple[float, float]:
        """The values that are black and white in an exported picture. They are the same for all of a world."""
        cell = self._world.cell_size
        if self.require(name).name in ("wear", "deposition"):
            if name == "wear":
                ground, step = self._landscape
                grid = upsample(self._summits[0], self._summits[1] // step, Window.from_shape(ground.shape)) - ground
                grid = grid[ground > 0] if (ground > 0).any() else grid
            else:
                grid = self._grids["sediment"]
            return 0.0, float(f"{np.percentile(np.append(grid[grid > 0], 0), WHITE) + cell:.2g}")
        return {
            "drained_area": (cell**2, cell**2 * self._whole.width * self._whole.depth),
            "rock": (0.0, len(self.rocks) - 1.0),
            "curvature": (-SHARPEST / cell, SHARPEST / cell),
            "occlusion": (0.0, 1.0),
        }[name]

    def _stored(self, name: str, window: Window, step: int = 1) -> Array:
        """A layer, with the backdrop where it is not baked. Past the world's edge, the edge repeats."""
        world, inside, backdrop = self._world, window.clipped(self._whole), backdrop_of(self._world)
        if not backdrop or world.is_baked(*inside):
            values = world.read(name, *inside, step=step)
        else:
            values = backdrop.read(name, inside, step)
            for part in regions_of(world).coverage.parts(inside) if step == 1 else ():
                values[part.within(inside)] = world.read(name, *part)
        north, west = inside.z - window.z, inside.x - window.x
        return np.pad(values, ((north, window.south - inside.south), (west, window.east - inside.east)), "edge")

    def _fine(self, grid: Array, window: Window) -> Array:
        return upsample(grid, int(self._facts["step"]), window)

    @functools.cached_property
    def _deposits(self) -> Array:
        return self._grids["sediment"] + self._grids["built"].clip(0)

    @functools.cached_property
    def _coarse_step(self) -> int:
        return max(1 << ((max(self._whole.shape) - 1) // COARSE_SIDE).bit_length(), 2)

    @functools.cached_property
    def _landscape(self) -> tuple[Array, int]:
        """All of the world's heights on a coarse grid, and its step."""
        if "heights" in self._grids:
            return self._grids["heights"], int(self._facts["step"])
        step = int(self._facts["step"]) if "worn" in self._grids else self._coarse_step
        return self._stored("height", self._whole, step), step

    @functools.cached_property
    def _summits(self) -> tuple[Array, int]:
        """The least that the land would stand at without its valleys, and its grid's step.

        Uplift is smooth, so the rock once filled at least all that lies between the crests.
        """
        (ground, step), (low, high) = self._landscape, self._world.manifest.land_range
        span = np.clip(SPAN * (high - low) / self._world.cell_size, *SPANS)
        ground = np.maximum(ground + self._grids.get("worn", 0), np.float32(low))
        while span > SPAN_ON_GRID * step and min(ground.shape) > 2:
            ground, step = halve(ground), 2 * step
        return shape_measures.summit_surface(ground, span / step), step

    def _wear(self, window: Window) -> Array:
        """Down to the rock, through any sediment. The sea's floor has only what ice and waves took."""
        depth = upsample(*self._summits, window) - self._stored("height", window)
        depth *= self._stored("water_kind", window) != SEA
        depth = np.maximum(depth, self._fine(self._grids["worn"], window) if "worn" in self._grids else 0).clip(0)
        if "sediment" in self._grids:
            depth += np.minimum(self._deposition(window), self._fine(self._grids["sediment"], window).clip(0))
        return depth

    @functools.cached_property
    def _floodplains(self) -> Floodplains:
        return Floodplains(self._world.rivers, self._world.cell_size)

    def _deposition(self, window: Window) -> Array:
        """What the landscape had, less what has since been cut out of it; and what finer valleys and rivers left."""
        laid = self._fine(self._deposits, window)
        if "heights" not in self._grids:
            return laid.clip(0)
        ground = self._stored("height", window)
        landscape = self._fine(self._grids["heights"], window) + self._fine(self._grids["built"], window)
        laid, is_dry = (laid - (landscape - ground).clip(0)).clip(0), self._stored("water_kind", window) == DRY
        if self._facts["step"] > FINEST:
            laid = np.where(is_dry, self._after_refinement(laid, window), laid)
        return np.maximum(laid, self._floodplains.thickness(window, ground) * is_dry)

    def _after_refinement(self, laid: Array, window: Window) -> Array:
        """Refinement strips sediment from the slopes that it cuts, and lets soil creep into their hollows."""
        grid = window.reduced(FINEST).grown(COLLUVIAL + 3)
        cells = halve(self._in_cells(around := grid.scaled(FINEST), 0))
        part = window._replace(x=window.x - around.x, z=window.z - around.z)
        slopes = blur(np.hypot(*np.gradient(cells, FINEST)), COLLUVIAL)
        kept, crept = (upsample(one, FINEST, part) for one in (smoothstep(*STRIPPED[::-1], slopes), colluvium(cells)))
        return laid * kept.clip(0, 1) + crept.clip(0) * np.float32(self._world.cell_size)

    def _rock(self, window: Window) -> Array:
        rock: dict[str, Any] = json.loads(self._facts["rock"])
        scale = world_scale(self._world.manifest)
        model = TypeAdapter(RockModel).validate_python(rock["model"])
        beds = beds_of_model(model, rock["cells_per_block"], rock["lift"], scale.voxel_height)
        tops = scale.top_blocks(self._stored("height", window)).clip(0, scale.voxel_height - 1)
        return beds.rocks[beds.starts(window) + tops]

    def _in_cells(self, window: Window, reach: int) -> Array:
        return self._stored("height", window.grown(reach)) / np.float32(self._world.cell_size)

    def _curvature(self, window: Window) -> Array:
        return shape_measures.curvature(self._in_cells(window, shape_measures.CURVATURE_REACH)) / self._world.cell_size

    def _occlusion(self, window: Window) -> Array:
        return shape_measures.occlusion(self._in_cells(window, shape_measures.OCCLUSION_REACH))

    def _water(self, window: Window, step: int = 1) -> tuple[Array, Array]:
        """The surface that water runs over, and the water's kind."""
        ground, water, kinds = (self._stored(name, window, step) for name in ("height", "water_surface", "water_kind"))
        return np.fmax(ground, water), kinds

    def _route(self, tile: Window) -> Array:
        with self._lock:
            if not self._catchments:
                step = self._coarse_step
                self._catchments = Catchments(*self._water(self._whole, step), step, self._world.rivers, self._whole)
        window = tile.grown(ROUTING_REACH).clipped(self._whole)
        cells = self._catchments.drained(window, *self._water(window))[tile.within(window)]
        return cells * np.float32(self._world.cell_size**2)

    def _drained_area(self, window: Window) -> Array:
        tile = window.snapped(TILE).clipped(self._whole)
        return self._routed(tile)[window.within(tile)]
