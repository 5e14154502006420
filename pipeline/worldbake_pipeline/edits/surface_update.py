"""Making the maps follow edited voxels.

A column's ground is its highest block of terrain, and its water the highest fluid above that. Trees and caves are
neither, so a column is looked at again only when such a voxel has changed at its surface or above. What the bake
gave it is kept in `as_baked`, and comes back exactly when the voxels do.
"""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.splat_update import WorldSplat, in_water_body
from worldbake_pipeline.fluids.rule import unpack_keys
from worldbake_pipeline.fluids.stored import StoredVolume
from worldbake_pipeline.grids.normals import normal_map
from worldbake_pipeline.store.format.layers import ALTERED, AS_BAKED, CHUNK
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.patches import Patch, map_cells, map_positions, runs
from worldbake_pipeline.store.reading.cell_cache import CellCache
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, OTHER
from worldbake_pipeline.voxels.blocks import SOURCE, block_of, level_of
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import Scale, world_scale

SURFACE_MAPS = ("height", "water_surface", "water_kind")
# The least y that a map gives as ground, even where an edit has taken the bedrock.
MIN_GROUND_Y = 1
# A cell and the four whose heights its normal comes from: west, east, north and south.
EAST, SOUTH = np.array([0, -1, 1, 0, 0]), np.array([0, 0, 0, -1, 1])
NAN = np.float32(np.nan)


class Change(NamedTuple):
    """Values before and after, for each of some rising numbers: the keys of voxels, or a layer's cells."""

    cells: Array
    old: Array
    new: Array

    def differing(self) -> "Change":
        if self.old.dtype.kind == "f":  # by their bits, since NaN is a value
            unequal = self.old.view(np.uint32) != self.new.view(np.uint32)
        else:
            unequal = self.old != self.new
        chosen = unequal.any(axis=1) if unequal.ndim > 1 else unequal
        return Change(self.cells[chosen], self.old[chosen], self.new[chosen])


def baked_surface_maps(marks: Array, height: Array, surface: Array, kind: Array) -> tuple[Array, Array, Array]:
    """The three maps as they were before any edit, from themselves and from `as_baked`."""
    edited = marks[..., 2] > 0
    return (
        np.where(edited, marks[..., 0], height),
        np.where(edited, marks[..., 1], surface),
        np.where(edited, marks[..., 2] - 1, kind).astype(np.uint8),
    )


def surface_tops(scale: Scale, height: Array, surface: Array, kind: Array) -> tuple[Array, Array]:
    """For a row of columns: the y of the ground, and that of the sea, lake or river on it or else −1."""
    ground, water = column_tops(scale, height[None], np.where(kind == OTHER, NAN, surface)[None])
    return ground[0], water[0]


def highest_true(held: Array) -> Array:
    """The y of the last true in each column of a bool [y, ...], or −1."""
    return np.where(held.any(axis=0), len(held) - 1 - held[::-1].argmax(axis=0), -1)


def _lasting(states: Array) -> Array:
    """The blocks of the solids and sources, and 0 for flow, which a bake's maps do not record."""
    return block_of(states) * ((level_of(states) == 0) | (level_of(states) == SOURCE))


class SurfaceUpdater:
    """Works out what changed voxels do to the maps that `maps` reads. `volume` holds them after the change."""

    def __init__(self, manifest: Manifest, maps: CellCache, volume: StoredVolume) -> None:
        self._manifest, self._maps, self._volume, self._scale = manifest, maps, volume, world_scale(manifest)
        self._terrain = block_table(manifest).terrain
        self._splat = WorldSplat(manifest)

    def baked_ground(self, x: Array, z: Array) -> Array:
        """The y at which the bake put the ground of some columns."""
        height, marks = self._maps.read(map_cells(x, z), "height", AS_BAKED)
        return self._scale.top_blocks(np.where(marks[:, 2] > 0, marks[:, 0], height)[None])[0]

    def _metres(self, y: Array) -> Array:
        scale = self._scale
        return (scale.datum + (y - scale.sea_level) * scale.block_height).astype(np.float32)

    def _scan(self, columns: Array, level: Array) -> Array:
        """Int [3, column]: the y of the highest terrain and of the highest fluid, and the block at the y `level`.

        What lies under the terrain may be taken for air.
        """
        (x, z), found = map_positions(columns), np.empty((3, len(columns)), np.int64)
        stacks, tall = z // CHUNK << 20 | x // CHUNK, self._volume.voxel_height
        order = np.argsort(stacks, kind="stable")
        for batch in (order[start : start + CHUNK**2] for start in range(0, len(order), CHUNK**2)):
            voxels, rows, across = np.zeros((2, tall, len(batch)), np.uint8), z[batch] % CHUNK, x[batch] % CHUNK
            for run in runs(stacks[batch]):
                cz, cx = divmod(int(stacks[batch[run.start]]), 1 << 20)
                grounded = np.zeros(run.stop - run.start, np.bool_)
                for cy, pair in self._volume.from_the_top(cx, cz):
                    voxels[:, cy * CHUNK : (cy + 1) * CHUNK, run] = part = pair[:, :, rows[run], across[run]]
                    if (grounded := grounded | self._terrain[part[0]].any(axis=0)).all():
                        break
            at_level = voxels[0, level[batch].clip(0, tall - 1), np.arange(len(batch))]
            found[:, batch] = highest_true(self._terrain[voxels[0]]), highest_true(voxels[1] > 0), at_level
        return found

    def _surface(
        self, columns: Array, now: list[Array], marks: Array, ground: Array, moved: Array
    ) -> dict[str, Change]:
        """`ground` is where each column's was, and it stays there unless it has `moved`."""
        baked = baked_height, baked_surface, baked_kind = baked_surface_maps(marks, *now)
        baked_ground, level = surface_tops(self._scale, *baked)
        terrain, fluid, at_level = self._scan(columns, level)
        ground = np.where(moved, np.maximum(terrain, MIN_GROUND_Y), ground)
        wet = fluid > ground
        kept = wet & in_water_body(baked_kind) & (ground < level) & (at_level != 0)
        fits = np.where(kept, baked_ground, self._scale.top_blocks(baked_height[None])[0]) == ground
        height = np.where(fits, baked_height, self._metres(ground))
        surface = np.where(kept, baked_surface, np.where(wet, np.maximum(self._metres(fluid), height), NAN))
        kind = np.where(kept, baked_kind, np.where(wet, OTHER, DRY)).astype(np.uint8)
        edited = (height != baked_height) | (kind != baked_kind) | (wet & (surface != baked_surface))
        noted = np.stack([baked_height, baked_surface, baked_kind + np.float32(1)], axis=1)
        after = height, surface, kind, np.where(edited[:, None], noted, np.float32(0))
        return {
            name: Change(columns, old, new).differing()
            for name, old, new in zip((*SURFACE_MAPS, AS_BAKED), (*now, marks), after, strict=True)
        }

    def _cross(self, cells: Array) -> Array:
        """[cell, 5]: each one and its four neighbours. Past the world's edge the edge is repeated."""
        (x, z), (width, depth) = map_positions(cells), self._manifest.size
        return map_cells((x[:, None] + EAST).clip(0, width - 1), (z[:, None] + SOUTH).clip(0, depth - 1))

    def _shading(self, height: Change, kind: Change) -> dict[str, Change]:
        """`normal` and `splat`, wherever they come from a height or a shore that has changed."""
        shores = kind.cells[in_water_body(kind.old) != in_water_body(kind.new)]
        if not len(cells := np.union1d(self._cross(height.cells), shores)):
            return {}
        needed, places = np.unique(self._cross(cells), return_inverse=True)
        (heights,), names = self._maps.read(needed, "height"), ("normal", "splat", *self._splat.reads)
        now = dict(zip(names, self._maps.read(cells, *names), strict=True))
        for change, at, values in ((height, needed, heights), (kind, cells, now["water_kind"])):
            if len(change.cells):
                Patch(change.cells, change.new).correct(at, values)
        # Each cell's cross is laid out as a map of 3 × 3, and all of those side by side.
        crosses = np.zeros((3, len(cells), 3), np.float32)
        crosses[1 + SOUTH, :, 1 + EAST] = heights[places.reshape(-1, 5)].T
        normals, slopes = (part[1:2, 1::3] for part in normal_map(crosses.reshape(3, -1), self._manifest.cell_size))
        splat = self._splat(
            {name: values[None] for name, values in now.items()} | {"height": crosses[1:2, :, 1]}, slopes
        )
        return {
            name: Change(cells, now[name], new[0]).differing() for name, new in (("normal", normals), ("splat", splat))
        }

    def follow(self, voxels: Change) -> dict[str, Change]:
        """What some changed voxels do to each map, which may be nothing."""
        x, y, z = unpack_keys(voxels.cells)
        columns, member = np.unique(map_cells(x, z), return_inverse=True)

        def in_any(of_voxels: Array) -> Array:
            return np.bincount(member[of_voxels], minlength=len(columns)) > 0

        *now, marks, altered = self._maps.read(columns, *SURFACE_MAPS, AS_BAKED, ALTERED)
        altered_now = altered | in_any(_lasting(voxels.old) != _lasting(voxels.new))
        found = {ALTERED: Change(columns, altered, altered_now).differing()}
        ground = surface_tops(self._scale, *now)[0]
        outside = y >= ground[member]
        moved = in_any(outside & (self._terrain[block_of(voxels.old)] != self._terrain[block_of(voxels.new)]))
        wetted = (level_of(voxels.old) > 0) != (level_of(voxels.new) > 0)
        if (seen := moved | in_any(outside & (wetted | (now[2] != DRY)[member]))).any():
            found |= self._surface(columns[seen], [part[seen] for part in now], marks[seen], ground[seen], moved[seen])
            found |= self._shading(found["height"], found["water_kind"])
        return {name: change for name, change in found.items() if len(change.cells)}
