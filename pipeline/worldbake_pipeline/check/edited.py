"""Checking the columns whose maps were edited. The invariants of water apply to the maps as they were baked."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.check.map_window import MapWindow
from worldbake_pipeline.check.maps import differs
from worldbake_pipeline.check.violations import Violations
from worldbake_pipeline.edits.splat_update import WorldSplat
from worldbake_pipeline.edits.surface_update import (
    MIN_GROUND_Y,
    SURFACE_MAPS,
    baked_surface_maps,
    highest_true,
    in_water_body,
)
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.grids.normals import normal_map
from worldbake_pipeline.store.format.layers import AS_BAKED
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, OTHER
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import world_scale


def _shading(world: World, tile: MapWindow) -> dict[str, Array]:
    normal, slopes = map(tile.inner, normal_map(tile.maps["height"], world.cell_size))
    return {"normal": normal, "splat": WorldSplat(world.manifest)(tile.inner_maps(), slopes)}


def check_edited(found: Violations, world: World, tile: MapWindow) -> MapWindow:
    """Add the tile's violations to `found`, and return it with its maps as they were baked."""
    saved = regions_of(world).read_around(AS_BAKED, tile.around)
    edited: Array = saved[..., 2] > 0
    if not edited.any():
        return tile
    restored = baked_surface_maps(saved, *(tile.maps[name] for name in SURFACE_MAPS))
    baked = {**tile.maps, **dict(zip(SURFACE_MAPS, restored, strict=True))}
    maps, near = tile.inner_maps(), tile.inner(focal_any(edited, 1)) & tile.has_slope()
    now, then = _shading(world, tile), _shading(world, tile._replace(maps=baked))
    for name in now:
        recomputed = near & (now[name] != then[name]).any(axis=2)
        if name == "normal" or world.biomes:  # in an older world, further weather may have worn the splat map since
            found.add_where(f"{name} does not follow height", recomputed & differs(now[name], maps[name]), tile.window)
        baked[name] = np.where(recomputed[..., None], then[name], maps[name])

    height, surface, kind = (maps[name] for name in SURFACE_MAPS)
    ground = column_tops(world_scale(world.manifest), height, np.where(kind == OTHER, np.float32(np.nan), surface))[0]
    table, blocks = block_table(world.manifest), world.read("blocks", *tile.window)
    top = np.maximum(highest_true(table.terrain[blocks]), MIN_GROUND_Y)
    at_ground = np.take_along_axis(blocks, ground.clip(0, len(blocks) - 1)[None], 0)[0]
    bridged = in_water_body(tile.inner(baked["water_kind"])) & (kind != DRY)
    follows = (ground == top) | ((table.terrain | table.bulky)[at_ground] & (bridged | (ground > top)))
    follows |= bridged & (ground == MIN_GROUND_Y)  # a bed that is dug right through has no block
    for violation, wrong in (
        ("height does not follow the edited voxels", (height != tile.inner(baked["height"])) & ~follows),
        ("water_kind and water_surface disagree on whether a cell is wet", (kind != DRY) != np.isfinite(surface)),
        ("water lies below its own bed", surface < height),
    ):
        found.add_where(violation, wrong & tile.inner(edited), tile.window)
    return tile._replace(maps=baked)
