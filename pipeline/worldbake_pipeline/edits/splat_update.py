"""Recomputing `normal` and `splat`, which depend on `height`, in a published world."""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.surface_update import NO_CHANGE, Change, in_water_body
from worldbake_pipeline.grids.normals import normal_map
from worldbake_pipeline.life.biomes import unworn_splat
from worldbake_pipeline.recipe.model import SplatSettings
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.patches import Patch, map_cells, map_positions
from worldbake_pipeline.store.reading.cell_cache import CellCache
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.life import world_life
from worldbake_pipeline.terrain.surface.exposed_rock import expose_rock

# A cell and the four whose heights give its normal: west, east, north and south.
EAST, SOUTH = np.array([0, -1, 1, 0, 0]), np.array([0, 0, 0, -1, 1])


class WorldSplat:
    """Applies a world's own splat rules. They work cell by cell, so the maps may be any cells laid side by side."""

    def __init__(self, manifest: Manifest) -> None:
        self._settings = SplatSettings.model_validate(manifest.recipe.get("splat", {}))
        self._range = manifest.land_range
        life = world_life(manifest)
        self._biomes = [life.biomes[name] for name in manifest.biomes]
        # The layers that it needs besides `height`. A world without biomes was baked with no exposed rock.
        self.reads = ("water_kind", "temperature", "biome", "sediment") if self._biomes else ("water_kind",)

    def __call__(self, maps: Mapping[str, Array], slopes: Array) -> Array:
        """Fluid outside the sea, lakes and rivers does not change the ground under it."""
        kind = np.ascontiguousarray(maps["water_kind"] * in_water_body(maps["water_kind"]))
        splat = unworn_splat({**maps, "slopes": slopes, "water_kind": kind}, self._range, self._settings, self._biomes)
        return expose_rock(splat, np.ascontiguousarray(maps["sediment"]), kind) if self._biomes else splat


class ShadingUpdater:
    """Computes how changed surface maps change `normal` and `splat`. `maps` reads all of them before the change.

    A cell beside unbaked land lacks a neighbour's height, so it stays as it is until that land is baked.
    """

    def __init__(self, manifest: Manifest, maps: CellCache, coverage: Coverage) -> None:
        self._manifest, self._maps, self._splat, self._coverage = manifest, maps, WorldSplat(manifest), coverage

    def _stencil(self, cells: Array) -> Array:
        """[cell, 5]: each cell and its four neighbours, clamped to the world."""
        (x, z), (width, depth) = map_positions(cells), self._manifest.size
        return map_cells((x[:, None] + EAST).clip(0, width - 1), (z[:, None] + SOUTH).clip(0, depth - 1))

    def update(self, changes: Mapping[str, Change]) -> dict[str, Change]:
        """Recompute both wherever a height or a shoreline has changed. Unchanged layers are left out."""
        height, kind = (changes.get(name, NO_CHANGE) for name in ("height", "water_kind"))
        shores = kind.cells[in_water_body(kind.old) != in_water_body(kind.new)]
        if not (len(height.cells) or len(shores)):
            return {}
        return self.recompute(np.union1d(self._stencil(height.cells), shores), height, kind)

    def recompute(self, cells: Array, height: Change = NO_CHANGE, kind: Change = NO_CHANGE) -> dict[str, Change]:
        """As `update`, for some sorted map cells."""
        if not self._coverage.complete:
            x, z = map_positions(cells)
            cells = cells[self._coverage.contains(x, z) & ~self._coverage.at_edge(x, z)]
        if not len(cells):
            return {}
        needed, places = np.unique(self._stencil(cells), return_inverse=True)
        (heights,), names = self._maps.read(needed, "height"), ("normal", "splat", *self._splat.reads)
        now = dict(zip(names, self._maps.read(cells, *names), strict=True))
        for change, at, values in ((height, needed, heights), (kind, cells, now["water_kind"])):
            if len(change.cells):
                Patch(change.cells, change.new).correct(at, values)
        # Each cell's stencil becomes a 3 × 3 map, and these are laid side by side.
        stencils = np.zeros((3, len(cells), 3), np.float32)
        stencils[1 + SOUTH, :, 1 + EAST] = heights[places.reshape(-1, 5)].T
        normals, slopes = (part[1:2, 1::3] for part in normal_map(stencils.reshape(3, -1), self._manifest.cell_size))
        row = {name: values[None] for name, values in now.items()} | {"height": stencils[1:2, :, 1]}
        shading = {"normal": normals, "splat": self._splat(row, slopes)}
        updates = {name: Change(cells, now[name], new[0]).differing() for name, new in shading.items()}
        return {name: change for name, change in updates.items() if len(change.cells)}
