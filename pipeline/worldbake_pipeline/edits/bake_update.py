"""Writing the voxels that a bake's settle stage changed, and the maps that depend on them, as new region files."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.edits.surface_update import SURFACE_MAPS, Change, SurfaceUpdater, surface_tops
from worldbake_pipeline.fluids.rule import unpack_keys
from worldbake_pipeline.fluids.stored import StoredVolume
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import BUILT_IN_LAYERS, CHUNK, ChunkIndex
from worldbake_pipeline.store.format.manifest import RegionFile
from worldbake_pipeline.store.format.patches import map_cells, map_positions
from worldbake_pipeline.store.format.region_files import rewrite_region
from worldbake_pipeline.store.reading.cell_cache import CellCache
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY


class SettledRegions(NamedTuple):
    regions: tuple[RegionFile, ...]  # all of the world's, rewritten or not
    voxels: int  # how many changed
    spilled: int  # dry columns that became wet


def _washed_plants(maps: CellCache, volume: StoredVolume, voxels: Change) -> Change:
    """The change to `plants`: each one whose foot is among the voxels is gone."""
    x, y, z = unpack_keys(voxels.cells)
    order = np.argsort(cells := map_cells(x, z))
    plants, *surface = maps.read(cells[order], "plants", *SURFACE_MAPS)
    at_foot = y[order] == surface_tops(volume.scale, *surface)[0] + 1
    return Change(cells[order], plants, plants * ~at_foot).differing()


def write_settled(volume: StoredVolume) -> SettledRegions:
    """Write a new file for each region in which the volume differs from the stored voxels."""
    regions, changed = volume.regions, dict[Window, list[ChunkIndex]]()
    for index in volume.changed():
        region = Window(index[2] * CHUNK, index[1] * CHUNK, 1, 1).snapped(regions.side).clipped(regions.whole)
        changed.setdefault(region, []).append(index)
    files, voxel_count, spilled = {(file.x, file.z): file for file in regions.files}, 0, 0
    for region, indices in changed.items():
        voxels = Change(*np.concatenate([volume.difference(index) for index in indices], axis=1))
        if not len(voxels.cells):
            continue
        changes, maps = SurfaceUpdater(cache := CellCache(regions), volume, solids=None).update(voxels), {}
        if len((washed := _washed_plants(cache, volume, voxels)).cells):
            changes["plants"] = washed
        for name, change in changes.items():
            values, (x, z) = regions.read_map(name, region), map_positions(change.cells)
            values[z - region.z, x - region.x] = change.new
            maps[BUILT_IN_LAYERS[name]] = values
        chunks = (([index], volume.copy_chunk(index)) for index in indices)
        files[region.x, region.z] = rewrite_region(regions.folder, files[region.x, region.z], chunks, maps)
        voxel_count += len(voxels.cells)
        if kinds := changes.get("water_kind"):
            spilled += int(np.count_nonzero(kinds.old == DRY))
    return SettledRegions(tuple(files.values()), voxel_count, spilled)
