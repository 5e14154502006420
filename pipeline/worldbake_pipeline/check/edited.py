"""The promises about columns whose maps edits have changed. Those about water hold for the maps as they were baked."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.check.area import Area
from worldbake_pipeline.check.findings import Findings
from worldbake_pipeline.check.maps import differs
from worldbake_pipeline.edits.splat_update import SplatOfWorld
from worldbake_pipeline.edits.surface_update import LOWEST, SURFACE, as_baked, highest
from worldbake_pipeline.grids.nearby import any_within
from worldbake_pipeline.grids.normals import normal_map
from worldbake_pipeline.store.format.layers import AS_BAKED
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.terrain.hydrology.kinds import DRY, OTHER
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import world_scale


def _shading(world: World, tile: Area) -> dict[str, Array]:
    normal, slopes = map(tile.inner, normal_map(tile.maps["height"], world.cell_size))
    return {"normal": normal, "splat": SplatOfWorld(world.manifest)(tile.inner_maps(), slopes)}


def check_edited(found: Findings, world: World, tile: Area) -> Area:
    """Add the tile's broken promises to `found`, and return it with its maps as they were baked."""
    marks = regions_of(world).read_mark(AS_BAKED, tile.around)
    edited: Array = marks[..., 2] > 0
    if not edited.any():
        return tile
    baked = {**tile.maps, **dict(zip(SURFACE, as_baked(marks, *(tile.maps[name] for name in SURFACE)), strict=True))}
    maps, near = tile.inner_maps(), tile.inner(any_within(edited, 1))
    now, then = _shading(world, tile), _shading(world, tile._replace(maps=baked))
    for name in now:
        remade = near & (now[name] != then[name]).any(axis=2)
        if name == "normal" or world.biomes:  # in an older world, further weather may have worn the splat map since
            found.add_where(f"{name} does not follow height", remade & differs(now[name], maps[name]), tile.window)
        baked[name] = np.where(remade[..., None], then[name], maps[name])

    height, surface, kind = (maps[name] for name in SURFACE)
    ground = column_tops(world_scale(world.manifest), height, np.where(kind == OTHER, np.float32(np.nan), surface))[0]
    top = np.maximum(highest(block_table(world.manifest).terrain[world.read("blocks", *tile.window)]), LOWEST)
    for problem, wrong in (
        ("height does not follow the edited voxels", (height != tile.inner(baked["height"])) & (ground != top)),
        ("water_kind and water_surface disagree on whether a cell is wet", (kind != DRY) != np.isfinite(surface)),
        ("water lies below its own bed", surface < height),
    ):
        found.add_where(problem, wrong & tile.inner(edited), tile.window)
    return tile._replace(maps=baked)
