"""Updating the surface maps from changed voxels, for an edit and for a bake's settle stage.

A column's ground is its highest terrain or placed block, and its water is the highest fluid above that. Plants and
caves count as neither, so a column is rescanned only when something else changes at or above its surface. Whatever
spans the water of a sea, lake or river is a bridge, and is left out. An edited column's baked values are saved in
`as_baked`, and are restored exactly if its voxels are.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.rule import SIDES, pack_keys, unpack_keys
from worldbake_pipeline.fluids.stored import StoredVolume
from worldbake_pipeline.store.format.layers import ALTERED, AS_BAKED, CHUNK
from worldbake_pipeline.store.format.patches import map_cells, map_positions, runs
from worldbake_pipeline.store.reading.cell_cache import CellCache
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, OTHER
from worldbake_pipeline.voxels.blocks import BLOCK_IDS, BLOCK_TYPE, SOURCE, block_of, level_of
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import Scale

SURFACE_MAPS = ("height", "water_surface", "water_kind")
MIN_GROUND_Y = 1  # even where an edit has removed the bedrock
NAN = np.float32(np.nan)


class Change(NamedTuple):
    """The old and new values of some cells, which are voxel keys or a layer's cell numbers."""

    cells: Array
    old: Array
    new: Array

    def differing(self) -> "Change":
        if self.old.dtype.kind == "f":  # compare the bits, so that NaN equals NaN
            unequal = self.old.view(np.uint32) != self.new.view(np.uint32)
        else:
            unequal = self.old != self.new
        chosen = unequal.any(axis=1) if unequal.ndim > 1 else unequal
        return Change(self.cells[chosen], self.old[chosen], self.new[chosen])


NO_CHANGE = Change(*np.empty((3, 0), np.int64))


class Solids(NamedTuple):
    """What counts as ground. The arrays are those of the world's `BlockTable`."""

    terrain: Array
    bulky: Array
    grown: Callable[[Array], Array]  # voxel keys → the block that a baked plant had at each, or 0
    has_cave_mouths: bool


def in_water_body(kind: Array) -> Array:
    """Whether each column belongs to the sea, a lake or a river."""
    return (kind != DRY) & (kind != OTHER)


def baked_surface_maps(saved: Array, height: Array, surface: Array, kind: Array) -> tuple[Array, Array, Array]:
    """The three surface maps as they were before any edit. `saved` is the layer `as_baked`."""
    edited = saved[..., 2] > 0
    return (
        np.where(edited, saved[..., 0], height),
        np.where(edited, saved[..., 1], surface),
        np.where(edited, saved[..., 2] - 1, kind).astype(np.uint8),
    )


def surface_tops(scale: Scale, height: Array, surface: Array, kind: Array) -> tuple[Array, Array]:
    """For a row of columns: the y of the ground, and the y of the sea, lake or river on it (−1 if none)."""
    ground, water = column_tops(scale, height[None], np.where(kind == OTHER, NAN, surface)[None])
    return ground[0], water[0]


def highest_true(mask: Array) -> Array:
    """The y of the last true in each column of a bool [y, ...], or −1."""
    return np.where(mask.any(axis=0), len(mask) - 1 - mask[::-1].argmax(axis=0), -1)


def _without_flow(states: Array) -> Array:
    """The block ids of solids and sources, and 0 for flow, which a bake's maps do not record."""
    return block_of(states) * ((level_of(states) == 0) | (level_of(states) == SOURCE))


class SurfaceUpdater:
    """Computes how changed voxels change the maps. `maps` reads those before the change, and `volume` is after it.

    `solids` is None in a bake, where `height` and the water bodies are final, so that only dry columns can change,
    and nothing is saved in `as_baked`.
    """

    def __init__(self, maps: CellCache, volume: StoredVolume, solids: Solids | None) -> None:
        self._maps, self._volume, self._scale, self._in_bake = maps, volume, volume.scale, solids is None
        nothing = np.zeros(BLOCK_IDS, np.bool_)
        self._solids = solids or Solids(nothing, nothing, np.zeros_like, False)

    def baked_ground(self, x: Array, z: Array) -> Array:
        """The y of each column's ground before any edit."""
        height, saved = self._maps.read(map_cells(x, z), "height", AS_BAKED)
        return self._scale.top_blocks(np.where(saved[:, 2] > 0, saved[:, 0], height)[None])[0]

    def _metres(self, y: Array) -> Array:
        scale = self._scale
        return (scale.datum + (y - scale.sea_level) * scale.block_height).astype(np.float32)

    def _read_columns(self, x: Array, z: Array, floor: Array, terrain_by: Array) -> Array:
        """[2, y, column]: the blocks and levels of columns that are grouped by their chunks.

        It reads down to `floor`, and on to the first terrain at or below `terrain_by`, unless that is −1. Anything
        lower may read as air.
        """
        voxels = np.zeros((2, self._volume.voxel_height, len(x)), BLOCK_TYPE)
        for run in runs(z // CHUNK << 20 | x // CHUNK):
            rows, across, grounded, lowest = z[run] % CHUNK, x[run] % CHUNK, terrain_by[run] < 0, floor[run].min()
            for cy, pair in self._volume.chunks_downward(int(x[run.start]) // CHUNK, int(z[run.start]) // CHUNK):
                voxels[:, cy * CHUNK : (cy + 1) * CHUNK, run] = part = pair[:2, :, rows, across]
                y = np.arange(cy * CHUNK, (cy + 1) * CHUNK)[:, None]
                grounded |= (self._solids.terrain[part[0]] & (y <= terrain_by[run])).any(axis=0)
                if grounded.all() and cy * CHUNK <= lowest:
                    break
        return voxels

    def _is_build(self, keys: Array, blocks: Array) -> Array:
        """Which of some new bulky voxels are a build, and not a plant put back.

        A roof of leaves may pass through where a crown was, so a build spreads sideways through equal blocks.
        """
        built = blocks != self._solids.grown(keys)
        for block in np.unique(blocks[~built]):
            edge, doubtful = keys[built & (blocks == block)], np.flatnonzero(~built & (blocks == block))
            while (joined := np.isin(keys[doubtful, None] + SIDES, edge).any(axis=1)).any():
                built[doubtful[joined]] = True
                edge, doubtful = keys[doubtful[joined]], doubtful[~joined]
        return built

    def _highest_solid(self, x: Array, z: Array, blocks: Array, placed_by: Array, built: Array) -> Array:
        """The y of each column's highest terrain or placed block.

        No placed block is above `placed_by`. A bulky one at y = `built` is placed, whatever grew there.
        """
        tops = highest_true(self._solids.terrain[blocks])
        if (placed_by > tops).any():
            y, column = np.nonzero(self._solids.bulky[blocks])
            y, column = (values[(tops[column] < y) & (y <= placed_by[column])] for values in (y, column))
            placed = blocks[y, column] != self._solids.grown(pack_keys(x[column], y, z[column]))
            placed |= y == built[column]
            np.maximum.at(tops, column[placed], y[placed])
        return tops

    def _count_ice_as_water(self, x: Array, z: Array, level: Array, voxels: Array) -> None:
        """Give the level of a source to each baked block that lies in place of its water's top."""
        column = np.flatnonzero(level >= 0)
        column = column[self._solids.bulky[voxels[0, level[column], column]]]
        y = level[column]
        baked = voxels[0, y, column] == self._solids.grown(pack_keys(x[column], y, z[column]))
        voxels[1, y[baked], column[baked]] = SOURCE

    def _scan(self, columns: Array, ground: Array, placed_by: Array, built: Array, bed: Array, level: Array) -> Array:
        """Int [3, column]: the y of the ground, the y of the highest fluid, and the block at y = `level`.

        `bed` and `level` are the baked y of the ground, and of its body of water or −1. A column keeps its old
        `ground` where `placed_by` is −1.
        """
        (x, z), found, tall = map_positions(columns), np.empty((3, len(columns)), np.int64), self._volume.voxel_height
        order, y = np.argsort(z // CHUNK << 20 | x // CHUNK, kind="stable"), np.arange(tall)[:, None]
        moved = placed_by >= 0
        floor, terrain_by = np.where(moved, tall, ground), np.where(moved, np.where(level < 0, tall, bed), -1)
        for at in (order[start : start + CHUNK**2] for start in range(0, len(order), CHUNK**2)):
            blocks, levels = voxels = self._read_columns(x[at], z[at], floor[at], terrain_by[at])
            found[2, at] = blocks[level[at].clip(0, tall - 1), np.arange(len(at))]
            if (level[at] >= 0).any():
                self._count_ice_as_water(x[at], z[at], level[at], voxels)
                water = highest_true((levels > 0) & (bed[at] < y) & (y <= level[at]))
                voxels *= (water < 0) | (y <= water)  # the rest is a bridge, and what is on it
            found[0, at] = self._highest_solid(x[at], z[at], blocks, placed_by[at], built[at])
            found[1, at] = highest_true(levels > 0)
        if self._solids.has_cave_mouths and (lowered := moved & (found[0] < bed)).any():
            # A mouth has no block at its baked height, and is not a pit.
            found[0] = np.where(lowered & (self._maps.read(columns, "cave_mouth")[0] > 0), bed, found[0])
        found[0] = np.where(moved, np.maximum(found[0], MIN_GROUND_Y), ground)
        return found

    def _update_columns(
        self, columns: Array, now: list[Array], saved: Array, placed_by: Array, built: Array
    ) -> dict[str, Change]:
        baked = baked_height, baked_surface, baked_kind = baked_surface_maps(saved, *now)
        baked_ground, level = surface_tops(self._scale, *baked)
        placed_by = np.where(level < 0, placed_by, self._volume.voxel_height)  # a bridge may become a dam
        ground, fluid, at_level = self._scan(
            columns, surface_tops(self._scale, *now)[0], placed_by, built, baked_ground, level
        )
        wet = fluid > ground
        keeps_body = wet & in_water_body(baked_kind) & (ground < level) & (at_level != 0)
        same_ground = np.where(keeps_body, baked_ground, self._scale.top_blocks(baked_height[None])[0]) == ground
        height = np.where(same_ground, baked_height, self._metres(ground))
        surface = np.where(keeps_body, baked_surface, np.where(wet, np.maximum(self._metres(fluid), height), NAN))
        kind = np.where(keeps_body, baked_kind, np.where(wet, OTHER, DRY)).astype(np.uint8)
        edited = (height != baked_height) | (kind != baked_kind) | (wet & (surface != baked_surface))
        to_save = np.stack([baked_height, baked_surface, baked_kind + np.float32(1)], axis=1)
        after = height, surface, kind, saved if self._in_bake else np.where(edited[:, None], to_save, np.float32(0))
        changes = zip((*SURFACE_MAPS, AS_BAKED), (*now, saved), after, strict=True)
        return {name: part for name, old, new in changes if len((part := Change(columns, old, new).differing()).cells)}

    def rescan(self, columns: Array) -> dict[str, Change]:
        """As `update`, for sorted map cells in which anything may have changed."""
        *now, saved = self._maps.read(columns, *SURFACE_MAPS, AS_BAKED)
        anywhere = np.full(len(columns), self._volume.voxel_height)
        return self._update_columns(columns, now, saved, anywhere, surface_tops(self._scale, *now)[0])

    def update(self, voxels: Change) -> dict[str, Change]:
        """The change to each of the surface maps, `as_baked` and `altered`. Unchanged layers are left out."""
        x, y, z = unpack_keys(voxels.cells)
        columns, column_of = np.unique(map_cells(x, z), return_inverse=True)

        def any_in_column(voxel_mask: Array) -> Array:
            return np.bincount(column_of[voxel_mask], minlength=len(columns)) > 0

        *now, saved, altered = self._maps.read(columns, *SURFACE_MAPS, AS_BAKED, ALTERED)
        altered_now = altered | any_in_column(_without_flow(voxels.old) != _without_flow(voxels.new))
        changes = {ALTERED: Change(columns, altered, altered_now).differing()}
        ground, old, new = surface_tops(self._scale, *now)[0], block_of(voxels.old), block_of(voxels.new)
        terrain, bulky, over_ground = self._solids.terrain, self._solids.bulky, y - ground[column_of]
        exposed, built = over_ground >= 0, np.where(any_in_column(over_ground == 0), -1, ground.astype(np.int64))
        if (placed := exposed & bulky[new]).any():
            placed[placed] = self._is_build(voxels.cells[placed], new[placed])
            np.maximum.at(built, column_of[placed], y[placed])
        moved = any_in_column(placed | (exposed & (terrain[old] != terrain[new])) | ((over_ground == 0) & bulky[old]))
        wetted = (level_of(voxels.old) > 0) != (level_of(voxels.new) > 0)
        stale = moved | any_in_column(exposed & (wetted | (now[2] != DRY)[column_of]))
        if self._in_bake:
            stale &= ~in_water_body(now[2])
        else:  # water that is let through a dam makes a bridge of it
            stale |= (saved[:, 2] > 0) & in_water_body(saved[:, 2] - 1)
        if stale.any():
            now = [values[stale] for values in now]
            placed_by = np.where(moved, np.maximum(built, ground), -1)
            changes |= self._update_columns(columns[stale], now, saved[stale], placed_by[stale], built[stale])
        return {name: change for name, change in changes.items() if len(change.cells)}
