"""The promises about a tile's voxels."""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.check.findings import Findings
from worldbake_pipeline.fluids.catalogue import Catalogue, compile_rules
from worldbake_pipeline.fluids.passes import journal_keys
from worldbake_pipeline.fluids.rule import unpack
from worldbake_pipeline.fluids.stored import StoredVolume, is_active, restless, world_catalogue
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.hydrology.kinds import DRY, OTHER
from worldbake_pipeline.store.layers import VOXELS
from worldbake_pipeline.store.regions import read_altered
from worldbake_pipeline.store.world import World
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.levels import SOURCE
from worldbake_pipeline.voxels.scale import world_scale


def _check_rest(
    found: Findings, world: World, catalogue: Catalogue, tile: Window, around: Window, blocks: Array, meta: Array
) -> None:
    """A cell that the fluid rule would change must be in the journal, so that the next pass goes on with it."""
    moving = restless(StoredVolume.of(world), compile_rules(catalogue), tile, around, blocks, meta)
    if len(moving) and len(moving := np.setdiff1d(moving, journal_keys(world.path, world.manifest))):
        found.add("water is not at rest", "x={}, y={}, z={}".format(*unpack(moving[0])), len(moving))


def _as_baked(world: World, tile: Window) -> Array:
    """Bool [z, x]: the columns that no edit, spring, reaction or renewal has altered."""
    side = world.manifest.region_size
    corner = tile.x - tile.x % side, tile.z - tile.z % side
    region = next(region for region in world.manifest.regions if (region.x, region.z) == corner)
    return read_altered(world.path, region, tile) == 0


def check_voxels(found: Findings, world: World, maps: Mapping[str, Array], tile: Window, around: Window) -> None:
    """Add the tile's broken promises to `found`. `maps` are layers by name over `around`, the tile with its margin."""
    blocks, meta = (world.read(name, *around) for name in VOXELS)
    scale = world_scale(world.manifest)
    height, surface, kind = (maps[name][tile.within(around)] for name in ("height", "water_surface", "water_kind"))
    ground, water_top = column_tops(scale, height, np.where(kind == OTHER, np.float32(np.nan), surface))
    found.add_where("the ground does not fit the voxels", (ground < 1) | (ground >= world.voxel_height), tile)

    # Above all that is stored or promised there is only air, which need not be looked at.
    used = np.flatnonzero((blocks | meta).reshape(len(blocks), -1).any(axis=1))
    tall = min(max(used.max(initial=0), ground.max(), water_top.max()) + 2, world.voxel_height)
    blocks, meta, catalogue = blocks[:tall], meta[:tall], world_catalogue(world.manifest)
    if is_active(world.manifest):
        _check_rest(found, world, catalogue, tile, around, blocks, meta)

    blocks, meta = (np.ascontiguousarray(values[:, *tile.within(around)]) for values in (blocks, meta))
    fluid = np.logical_or.reduce([blocks == catalogue.palette.index(name) for name in catalogue.fluids])
    y, baked = np.arange(tall, dtype=np.int16)[:, None, None], _as_baked(world, tile)
    solid, source = (blocks != 0) & ~fluid, meta == SOURCE
    under_water = baked & (kind != DRY) & (kind != OTHER)
    for problem, wrong in (
        ("a block is not in the palette", blocks >= len(world.palette)),
        ("blocks and water_meta disagree on where water is", (fluid != (meta > 0)) | (meta > SOURCE)),
        ("the voxel ground does not follow height", (solid != (y <= ground)) & baked),
        ("the sources do not follow water_surface", (source != ((y > ground) & (y <= water_top))) & baked),
        ("water lies in a dry column", fluid & (kind == DRY)),
        ("a column of water_kind 4 holds no fluid", ~fluid.any(axis=0) & (kind == OTHER)),
        ("a source floats", source & ~np.concatenate([source[:1], (solid | source)[:-1]]) & baked),
        ("grass grows under water", (blocks == world.palette.index("grass")) & under_water),
    ):
        found.add_where(problem, wrong, tile)
