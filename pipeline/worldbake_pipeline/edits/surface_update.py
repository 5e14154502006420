"""Updating the surface maps from changed voxels, for an edit and for a bake's settle stage.

A column's ground is its highest terrain block, and its water is the highest fluid above that. Trees and caves count as
neither, so a column is rescanned only when terrain or fluid changes at or above its surface. An edited column's baked
values are saved in `as_baked`, and are restored exactly if its voxels are.
"""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.rule import unpack_keys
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

    `terrain` says which block ids count as ground. It is None in a bake, where `height` and the water bodies are final,
    so that only dry columns can change, and nothing is saved in `as_baked`.
    """

    def __init__(self, maps: CellCache, volume: StoredVolume, terrain: Array | None) -> None:
        self._maps, self._volume, self._scale, self._in_bake = maps, volume, volume.scale, terrain is None
        self._terrain = np.zeros(BLOCK_IDS, np.bool_) if terrain is None else terrain

    def baked_ground(self, x: Array, z: Array) -> Array:
        """The y of each column's ground before any edit."""
        height, saved = self._maps.read(map_cells(x, z), "height", AS_BAKED)
        return self._scale.top_blocks(np.where(saved[:, 2] > 0, saved[:, 0], height)[None])[0]

    def _metres(self, y: Array) -> Array:
        scale = self._scale
        return (scale.datum + (y - scale.sea_level) * scale.block_height).astype(np.float32)

    def _scan(self, columns: Array, ground: Array, moved: Array, level: Array) -> Array:
        """Int [3, column]: the y of the highest terrain, the y of the highest fluid, and the block at y = `level`.

        It reads down to `ground`, or where that has `moved`, to the first terrain. Anything lower may read as air.
        """
        (x, z), found = map_positions(columns), np.empty((3, len(columns)), np.int64)
        stacks, tall = z // CHUNK << 20 | x // CHUNK, self._volume.voxel_height
        order = np.argsort(stacks, kind="stable")
        for batch in (order[start : start + CHUNK**2] for start in range(0, len(order), CHUNK**2)):
            voxels, rows, across = np.zeros((2, tall, len(batch)), BLOCK_TYPE), z[batch] % CHUNK, x[batch] % CHUNK
            for run in runs(stacks[batch]):
                cz, cx = divmod(int(stacks[batch[run.start]]), 1 << 20)
                grounded = ~moved[batch[run]]
                floor = ground[batch[run]].min(where=grounded, initial=tall)
                for cy, pair in self._volume.chunks_downward(cx, cz):
                    voxels[:, cy * CHUNK : (cy + 1) * CHUNK, run] = part = pair[:, :, rows[run], across[run]]
                    if (grounded := grounded | self._terrain[part[0]].any(axis=0)).all() and cy * CHUNK <= floor:
                        break
            at_level = voxels[0, level[batch].clip(0, tall - 1), np.arange(len(batch))]
            found[:, batch] = highest_true(self._terrain[voxels[0]]), highest_true(voxels[1] > 0), at_level
        return found

    def _update_columns(
        self, columns: Array, now: list[Array], saved: Array, ground: Array, moved: Array
    ) -> dict[str, Change]:
        """`ground` is each column's old ground y, which is kept unless the column has `moved`."""
        baked = baked_height, baked_surface, baked_kind = baked_surface_maps(saved, *now)
        baked_ground, level = surface_tops(self._scale, *baked)
        terrain, fluid, at_level = self._scan(columns, ground, moved, level)
        ground = np.where(moved, np.maximum(terrain, MIN_GROUND_Y), ground)
        wet = fluid > ground
        keeps_body = wet & in_water_body(baked_kind) & (ground < level) & (at_level != 0)
        same_ground = np.where(keeps_body, baked_ground, self._scale.top_blocks(baked_height[None])[0]) == ground
        height = np.where(same_ground, baked_height, self._metres(ground))
        surface = np.where(keeps_body, baked_surface, np.where(wet, np.maximum(self._metres(fluid), height), NAN))
        kind = np.where(keeps_body, baked_kind, np.where(wet, OTHER, DRY)).astype(np.uint8)
        edited = (height != baked_height) | (kind != baked_kind) | (wet & (surface != baked_surface))
        to_save = np.stack([baked_height, baked_surface, baked_kind + np.float32(1)], axis=1)
        after = height, surface, kind, saved if self._in_bake else np.where(edited[:, None], to_save, np.float32(0))
        return {
            name: Change(columns, old, new).differing()
            for name, old, new in zip((*SURFACE_MAPS, AS_BAKED), (*now, saved), after, strict=True)
        }

    def update(self, voxels: Change) -> dict[str, Change]:
        """The change to each of the surface maps, `as_baked` and `altered`. Unchanged layers are left out."""
        x, y, z = unpack_keys(voxels.cells)
        columns, column_of = np.unique(map_cells(x, z), return_inverse=True)

        def any_in_column(voxel_mask: Array) -> Array:
            return np.bincount(column_of[voxel_mask], minlength=len(columns)) > 0

        *now, saved, altered = self._maps.read(columns, *SURFACE_MAPS, AS_BAKED, ALTERED)
        altered_now = altered | any_in_column(_without_flow(voxels.old) != _without_flow(voxels.new))
        changes = {ALTERED: Change(columns, altered, altered_now).differing()}
        ground = surface_tops(self._scale, *now)[0]
        exposed = y >= ground[column_of]
        moved = any_in_column(exposed & (self._terrain[block_of(voxels.old)] != self._terrain[block_of(voxels.new)]))
        wetted = (level_of(voxels.old) > 0) != (level_of(voxels.new) > 0)
        stale = moved | any_in_column(exposed & (wetted | (now[2] != DRY)[column_of]))
        if self._in_bake:
            stale &= ~in_water_body(now[2])
        if stale.any():
            now = [values[stale] for values in now]
            changes |= self._update_columns(columns[stale], now, saved[stale], ground[stale], moved[stale])
        return {name: change for name, change in changes.items() if len(change.cells)}
