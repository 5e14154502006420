"""Checking the invariants of a tile's voxels."""

from collections.abc import Iterable

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.check.bit_planes import AQUATIC, PLANES, PLANT, PlaneReader, block_classes
from worldbake_pipeline.check.map_window import MapWindow
from worldbake_pipeline.check.restless import moving_cells
from worldbake_pipeline.check.roads import allow_road_blocks
from worldbake_pipeline.check.structures import StructureCheck, structure_spans
from worldbake_pipeline.check.violations import Violations
from worldbake_pipeline.check.voxel_violations import (
    ALTERED,
    BRIDGED,
    BUILT_FROM,
    BUILT_TO,
    BY_SEA,
    DISTURBED,
    GROUND,
    HOLLOW,
    KIND,
    MAP_COUNT,
    SEALED,
    SHORE,
    UNDERCUT,
    VIOLATIONS,
    WATER,
    count_violations,
)
from worldbake_pipeline.edits.editor import journal_keys
from worldbake_pipeline.edits.surface_update import SURFACE_MAPS, baked_surface_maps
from worldbake_pipeline.fluids.catalogue import compile_rules
from worldbake_pipeline.fluids.rule import Rules, unpack_keys
from worldbake_pipeline.fluids.stored import is_active, world_catalogue
from worldbake_pipeline.grids.focal import focal_any, focal_max, focal_min
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.aquatic import plant_feet
from worldbake_pipeline.life.foliage import block_in
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN
from worldbake_pipeline.store.format import layers
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.store.reading.life import block_table, world_species
from worldbake_pipeline.store.reading.structures import Listed, read_structures
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.terrain.hydrology.water_kinds import OTHER, SEA
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import world_scale

# A tile's halo, which holds the trunk of any tree that reaches into it.
MARGIN = 2 * WIDEST_CROWN + 1
# Blocks of ground that must separate a cave from the water above it. The maps around a tile reach SEAL − 1 cells.
SEAL = 3


class VoxelCheck:
    """Checks a world's voxels, tile by tile. Threads may share it."""

    def __init__(self, world: World) -> None:
        self._world, self._scale, self._classes = world, world_scale(world.manifest), block_classes(world)
        self._rules = compile_rules(world_catalogue(world.manifest)) if is_active(world.manifest) else None
        self._structures = StructureCheck(world)
        self._has_caves = "cave_mouth" in world.layers and not world.recipe["voxels"]["bare"]
        ids, species = block_table(world.manifest).palette, world_species(world.manifest)
        self._has_blocks = np.zeros(256, np.bool_)  # by the value of `plants`: false where its block fell back to air
        self._has_blocks[1 : len(species) + 1] = [plant.takes(block_in(ids, plant.block)) for plant in species]
        self._species = species

    def _around(self, tile: Window) -> Window:
        return tile.grown(MARGIN).clipped(self._world.manifest.window)

    def reader(self, tiles: Iterable[Window]) -> PlaneReader:
        """The reader that `check` needs for these tiles. Use it on one thread."""
        return PlaneReader(self._world, self._classes, map(self._around, tiles))

    def _tops(self, height: Array, surface: Array, kind: Array) -> tuple[Array, Array]:
        return column_tops(self._scale, height, np.where(kind == OTHER, np.float32(np.nan), surface))

    def _baked_tops(self, tile: MapWindow) -> tuple[Array, Array]:
        saved = regions_of(self._world).read_map(layers.AS_BAKED, tile.window)
        return self._tops(*baked_surface_maps(saved, *(tile.inner(tile.maps[name]) for name in SURFACE_MAPS)))

    def _columns(self, tile: MapWindow, structures: list[Listed]) -> Array:
        """The stack of maps that `count_violations` takes."""
        maps, around = tile.maps, self._around(tile.window)
        kind, altered = maps["water_kind"], regions_of(self._world).read_around(layers.ALTERED, around) > 0
        ground, water = self._tops(*(maps[name] for name in SURFACE_MAPS))
        under_water = (water >= 0) & ~altered[tile.around.within(around)]
        beds = np.where(under_water, ground - np.int16(SEAL), np.int16(self._world.voxel_height))

        columns = np.zeros((MAP_COUNT, *tile.window.shape), np.int16)
        columns[GROUND], columns[WATER], columns[KIND] = tile.inner(ground), tile.inner(water), tile.inner(kind)
        columns[BUILT_FROM : BUILT_TO + 1] = structure_spans(structures, tile.window, columns[GROUND])
        columns[SEALED] = tile.inner(focal_min(beds, SEAL - 1))
        if self._has_caves:
            columns[HOLLOW] = np.minimum(columns[GROUND] - 1 + maps["cave_mouth"], columns[SEALED])
            columns[UNDERCUT] = np.where(columns[WATER] < 0, columns[GROUND] - 1, 0)
            columns[SHORE] = tile.inner(focal_max(np.where(under_water, water, np.int16(0)), SEAL - 1))
            columns[BY_SEA] = tile.inner(focal_any(kind == SEA, SEAL - 1))
        inside = tile.window.within(around)
        if altered.any():
            columns[ALTERED], columns[DISTURBED] = altered[inside], focal_any(altered, MARGIN - 1)[inside]
        if (unbaked := tile.coverage.unbaked(around)) is not None:  # a crown's trunk may stand there
            columns[DISTURBED] |= focal_any(unbaked, MARGIN - 1)[inside]
        if "drawn" in maps:
            columns[BRIDGED] = maps["drawn"][..., BUILT] == BRIDGE
            if maps["drawn"][..., BUILT].any():
                built = regions_of(self._world).read_around("drawn", tile.around)[..., BUILT]
                allow_road_blocks(columns[BUILT_FROM:], built, ground, water, tile.window.within(tile.around))
        return columns

    def _check_rest(self, found: Violations, rules: Rules, tile: Window, planes: Array) -> None:
        """A cell that the fluid rule would change must be in the journal, so that the next pass resumes it."""
        world, moving = self._world, moving_cells(self._world, rules, tile, self._around(tile), planes)
        if len(moving) and len(moving := np.setdiff1d(moving, journal_keys(world.path, world.manifest))):
            found.add("water is not at rest", "x={}, y={}, z={}".format(*unpack_keys(moving[0])), len(moving))

    def _check_plants(self, found: Violations, tile: MapWindow, tops: tuple[Array, Array], planes: Array) -> None:
        """Each listed plant has a plant's block at its foot. `planes` cover the tile alone.

        Earlier releases did not update `plants`, so an altered column counts only if `life_as_baked` has its plant.
        """
        regions, (z, x) = regions_of(self._world), np.nonzero(self._has_blocks[tile.maps["plants"]])
        foot = plant_feet(self._species, tile.maps["plants"][z, x], tops[0][z, x], tops[1][z, x])
        foot = foot.clip(0)  # a floe that has lost its water has none
        words = planes[PLANES["blocks"], (foot // CHUNK).clip(0, planes.shape[1] - 1), z, x]
        classes = np.array([1, 2, 4]) @ (words >> foot % CHUNK & 1)
        if (missing := (classes != PLANT) & (classes != AQUATIC) & (foot < self._world.voxel_height)).any():
            wrong = np.zeros(tile.window.shape, np.bool_)
            wrong[z[missing], x[missing]] = True
            altered, life = (regions.read_map(name, tile.window) for name in (layers.ALTERED, layers.LIFE_AS_BAKED))
            wrong &= (altered == 0) | (life[..., layers.PLANTED] > 0)
            found.add_where("plants lists a plant that the voxels lack", wrong, tile.window)

    def check(self, found: Violations, tile: MapWindow, reader: PlaneReader) -> None:
        window, around = tile.window, self._around(tile.window)
        structures = read_structures(self._world.path, self._world.manifest, window)
        for entry in structures:
            if window.holds(max(entry["x"], 0), max(entry["z"], 0)):
                self._structures.check(found, entry)
        columns = self._columns(tile, structures)
        tops = self._baked_tops(tile) if columns[ALTERED].any() else (columns[GROUND], columns[WATER])
        planes = reader.read(around, 1 + max(int(y.max()) for y in (*tops, columns[GROUND], columns[WATER])))
        misfit = (columns[GROUND] < 1) | (columns[GROUND] >= self._world.voxel_height)
        found.add_where("the ground does not fit the voxels", misfit, window)
        if self._rules:
            self._check_rest(found, self._rules, window, planes)
        if "plants" in tile.maps:
            self._check_plants(found, tile, tops, planes[..., *window.within(around)])
        counts = count_violations(planes, columns, window.x - around.x, window.z - around.z)
        for violation, (count, y, z, x) in zip(VIOLATIONS, counts.tolist(), strict=True):
            if count:
                found.add(violation, f"x={window.x + x}, y={y}, z={window.z + z}", count)
