"""What a bake or edits have built, seen from above: roofs, walls and bridges, in the colours of their blocks."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import ALTERED, AS_BAKED, CHUNK, TILE
from worldbake_pipeline.store.reading.life import BlockTable, block_table
from worldbake_pipeline.store.reading.structures import read_structures
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, OTHER
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT
from worldbake_pipeline.voxels.scale import world_scale

MAX_STEP = 4  # beyond it only `height` shows a build, since the edit layers have no overviews


class Builds(NamedTuple):
    """The pixels that show a placed block."""

    rows: Array
    columns: Array
    colours: Array  # uint8 [pixel, RGB]
    tops: Array  # metres
    over_water: Array  # bool: it is a bridge, which the maps leave out


def _top_blocks(
    world: World, table: BlockTable, x: Array, z: Array, lowest: Array, highest: Array
) -> tuple[Array, Array]:
    """The y and the id of each column's top solid from `lowest` to `highest`, or of a fluid on it; else zeros."""
    voxels, tops, blocks = regions_of(world).voxels, np.zeros(len(x), np.int64), np.zeros(len(x), np.int64)
    solid, fluid = table.terrain | table.bulky, table.kinds == "fluid"
    stacks = z // CHUNK << 20 | x // CHUNK
    for stack in np.unique(stacks).tolist():
        (cz, cx), at = divmod(stack, 1 << 20), np.flatnonzero(stacks == stack)
        for cy in np.flatnonzero(voxels.occupied(cx, cz)).tolist():
            y = np.arange(cy * CHUNK, (cy + 1) * CHUNK)[:, None]
            if (wanted := (lowest[at] <= y) & (y <= highest[at])).any():
                part = voxels.chunk("blocks", cx, cy, cz)[:, z[at] % CHUNK, x[at] % CHUNK]
                wanted &= solid[part] | (fluid[part] & (y > lowest[at]))
                found = np.flatnonzero(wanted.any(axis=0))
                top = CHUNK - 1 - wanted[::-1, found].argmax(axis=0)
                tops[at[found]], blocks[at[found]] = cy * CHUNK + top, part[top, found]
    return tops, blocks


def _read_cells(world: World, layer: str, x: Array, z: Array) -> Array:
    """A layer's values at some cells. Only their tiles are read, since builds are far apart."""
    order = np.argsort(tiles := z // TILE << 20 | x // TILE, kind="stable")
    parts = []
    for at in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
        box = Window(int(x[at].min()), int(z[at].min()), int(np.ptp(x[at])) + 1, int(np.ptp(z[at])) + 1)
        parts.append(regions_of(world).read_around(layer, box)[z[at] - box.z, x[at] - box.x])
    return np.concatenate(parts)[np.argsort(order)]


def find_builds(world: World, window: Window, step: int) -> Builds | None:
    """There is a pixel for each `step`² cells, and the window's corner lies on a multiple of `step`."""
    regions, scale = regions_of(world), world_scale(world.manifest)
    if step > MAX_STEP:
        return None
    altered = regions.read_around(ALTERED, window)[::step, ::step] > 0
    standing = np.zeros_like(altered)
    if "drawn" in world.layers and read_structures(world.path, world.manifest, window):
        standing = regions.read_around("drawn", window)[::step, ::step, BUILT] >= BRIDGE
    rows, columns = np.divmod(np.flatnonzero(altered | standing), altered.shape[1])
    if not rows.size:
        return None
    x, z = window.x + step * columns, window.z + step * rows
    height, surface, kind, saved = (
        _read_cells(world, name, x, z) for name in ("height", "water_surface", "water_kind", AS_BAKED)
    )
    ground, water = scale.top_blocks(np.stack([height, surface]))
    raised, in_water = (kind == DRY) & (saved[:, 2] > 0) & (height > saved[:, 0]), (kind != DRY) & (kind != OTHER)
    if not (chosen := raised | in_water | standing[rows, columns]).any():
        return None
    lowest, sky = np.where(in_water, water, ground), np.full_like(water, world.voxel_height)
    span = np.array([lowest, np.where(raised & ~standing[rows, columns], ground, sky)])[:, chosen]
    table = block_table(world.manifest)
    tops, blocks = _top_blocks(world, table, x[chosen], z[chosen], *span)
    shown = np.flatnonzero(chosen)[blocks > 0]
    metres = scale.datum + (tops[blocks > 0] - scale.sea_level) * scale.block_height
    return Builds(rows[shown], columns[shown], table.colours[blocks[blocks > 0]], metres, in_water[shown])
