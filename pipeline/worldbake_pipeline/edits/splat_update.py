"""The maps that follow from `height`, made again for a published world."""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.life.biomes import unworn_splat
from worldbake_pipeline.recipe.model import SplatSettings
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.reading.life import world_life
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, OTHER
from worldbake_pipeline.terrain.surface.exposed_rock import expose_rock


def in_water_body(kind: Array) -> Array:
    """Whether each column is of the sea, a lake or a river."""
    return (kind != DRY) & (kind != OTHER)


class WorldSplat:
    """A world's own rules for `splat`. They work cell by cell, so the maps may be any cells laid side by side."""

    def __init__(self, manifest: Manifest) -> None:
        self._settings = SplatSettings.model_validate(manifest.recipe.get("splat", {}))
        self._range = manifest.land_range
        life = world_life(manifest)
        self._biomes = [life.biomes[name] for name in manifest.biomes]
        # The layers that it needs beside `height`. A world from before there were biomes was baked with no wear.
        self.reads = ("water_kind", "temperature", "biome", "sediment") if self._biomes else ("water_kind",)

    def __call__(self, maps: Mapping[str, Array], slopes: Array) -> Array:
        """Fluid that arrives after the bake leaves the ground under it as it was."""
        kind = np.ascontiguousarray(maps["water_kind"] * in_water_body(maps["water_kind"]))
        splat = unworn_splat({**maps, "slopes": slopes, "water_kind": kind}, self._range, self._settings, self._biomes)
        return expose_rock(splat, np.ascontiguousarray(maps["sediment"]), kind) if self._biomes else splat
