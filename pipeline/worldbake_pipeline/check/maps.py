"""Checking the invariants of a tile's maps."""

from collections.abc import Iterator

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.check.map_window import MapWindow
from worldbake_pipeline.check.violations import Violations
from worldbake_pipeline.edits.splat_update import WorldSplat
from worldbake_pipeline.edits.surface_update import SURFACE_MAPS
from worldbake_pipeline.grids.focal import focal_min
from worldbake_pipeline.grids.normals import normal_map
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.terrain.hydrology.shores import highest_water_near
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, OTHER, SEA
from worldbake_pipeline.terrain.sketch.drawn_layer import PAINT
from worldbake_pipeline.terrain.surface.exposed_rock import expose_rock


def differs(one: Array, other: Array) -> Array:
    """Bool [z, x]: where two uint8 [z, x, channels] maps differ by more than 1 in any channel."""
    apart = np.maximum(one, other) - np.minimum(one, other) > 1
    return np.asarray(apart.any(axis=2)) if apart.any() else apart[..., 0]  # reducing a short axis is slow


class MapCheck:
    """Checks a world's maps, tile by tile. `lake_levels` is the level of every lake, in metres."""

    def __init__(self, manifest: Manifest, lake_levels: Array) -> None:
        self._manifest, self._splat, self._lake_levels = manifest, WorldSplat(manifest), lake_levels

    def check(self, found: Violations, tile: MapWindow) -> None:
        for violation, wrong in self._water(tile):
            found.add_where(violation, tile.inner(wrong), tile.window)
        for violation, wrong in self._shading(tile):
            found.add_where(violation, wrong, tile.window)

    def _water(self, tile: MapWindow) -> Iterator[tuple[str, Array]]:
        height, surface, kind = (tile.maps[name] for name in SURFACE_MAPS)
        yield "height is not a finite number", ~np.isfinite(height)
        yield "water_kind is not one of 0 to 4", kind > OTHER
        yield "water_kind and water_surface disagree on whether a cell is wet", (kind != DRY) != np.isfinite(surface)
        yield "water lies below its own bed", surface < height
        yield "the sea is not at 0 m", (kind == SEA) & (surface != 0)
        body_surface = np.where(kind == OTHER, np.float32(np.nan), surface)
        yield "water stands above the dry ground beside it", (kind == DRY) & (highest_water_near(body_surface) > height)
        if (lake := kind == LAKE).any():
            highest = -focal_min(np.where(lake & ~np.isnan(surface), -surface, np.inf), 1)
            yield "a lake has more than one level", lake & (highest > surface)
            unlisted = lake.copy()
            unlisted[lake] = ~np.isin(surface[lake], self._lake_levels)
            yield "a lake's level is not in the table of lakes", unlisted

    def _shading(self, tile: MapWindow) -> Iterator[tuple[str, Array]]:
        normal, slopes = map(tile.inner, normal_map(tile.maps["height"], self._manifest.cell_size))
        maps, has_slope = tile.inner_maps(), tile.has_slope()
        splat, kind = maps["splat"], maps["water_kind"]
        yield "normal does not follow height", differs(normal, maps["normal"]) & has_slope
        grass, dirt, rock, snow = np.moveaxis(splat.astype(np.int16), 2, 0)
        yield "splat does not sum to 255", grass + dirt + rock + snow != 255
        wrong = differs(expected := self._splat(maps, slopes), splat)
        if not self._manifest.biomes:  # such a world has exposed rock only if weather has been run since its bake
            wrong &= differs(expose_rock(expected, maps["sediment"], kind * (kind != OTHER)), splat)
        if "drawn" in maps:
            wrong &= maps["drawn"][..., PAINT] == 0
        yield "splat does not follow height", wrong & has_slope
