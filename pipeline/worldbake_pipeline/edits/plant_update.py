"""Updating `plants` and `vegetation` from changed voxels.

Whether a plant stands depends only on its voxels as they are now, so putting them back restores it. Edits only ever
clear these two layers, and `life_as_baked` saves what they clear.
"""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.baked_foliage import BakedFoliage, baked_plants
from worldbake_pipeline.edits.surface_update import NO_CHANGE, Change
from worldbake_pipeline.fluids.rule import pack_keys, unpack_keys
from worldbake_pipeline.fluids.volume import NO_KEYS, Volume
from worldbake_pipeline.grids.focal import squared_distance
from worldbake_pipeline.grids.plant_variation import variant_key
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.aquatic import plant_feet
from worldbake_pipeline.life.foliage import tree_voxels
from worldbake_pipeline.life.tree_shapes import LEAF, WOOD
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN, Species
from worldbake_pipeline.store.format.layers import AS_BAKED, LIFE_AS_BAKED, PLANTED
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.patches import Patch, map_cells, map_positions, runs, window_cells
from worldbake_pipeline.store.reading.cell_cache import CellCache
from worldbake_pipeline.store.reading.life import BlockTable
from worldbake_pipeline.voxels.blocks import block_of

# A tree stands while these shares of its parts are joined to its foot. A stump or a bare post has less.
LEAST_JOINED = {WOOD: 0.5, LEAF: 0.1}
TREES = 1  # the channel of `vegetation`


class PlantUpdater:
    """`maps` reads the maps before the change, and `volume` is after it."""

    def __init__(
        self, manifest: Manifest, maps: CellCache, volume: Volume, table: BlockTable, foliage: BakedFoliage
    ) -> None:
        self._maps, self._volume, self._foliage, self._whole = maps, volume, foliage, manifest.window
        self._has_vegetation, self._key = "vegetation" in manifest.layers, variant_key(manifest.recipe.get("seed", 0))
        self._bulky, self._of_plants = table.bulky, table.bulky | (table.kinds == "plant")
        # These three are indexed by the values of `plants`.
        self._feet = np.array([0, *(foliage.block_ids[plant.block] for plant in foliage.species)])
        self._leafy = np.array([False, *(plant.has_leaves for plant in foliage.species)])
        self._wooded = self._leafy | np.array([False, *(plant.form == "cactus" for plant in foliage.species)])

    def _read(self, changes: Mapping[str, Change], cells: Array, *names: str) -> list[Array]:
        """As `CellCache.read`, with `changes` applied."""
        found = self._maps.read(cells, *names)
        for name, values in zip(names, found, strict=True):
            if change := changes.get(name):
                Patch(change.cells, change.new).correct(cells, values)
        return found

    def _within_a_crown(self, cells: Array) -> Array:
        """The cells at most `WIDEST_CROWN` from any of these along each axis, sorted."""
        offsets = np.arange(-WIDEST_CROWN, WIDEST_CROWN + 1)[:, None]
        for east, south in ((offsets, 0), (0, offsets)) if len(cells) else ():
            x, z = map_positions(cells)
            x, z = (x + east).clip(0, self._whole.width - 1), (z + south).clip(0, self._whole.depth - 1)
            cells = np.unique(map_cells(x, z))
        return cells

    def _is_whole(self, plant: Species, x: int, foot: int, z: int) -> bool:
        """Whether enough of a tree is as it grew, and joined to its foot."""
        east, up, south, parts, parents = tree_voxels(plant, self._key, x, z)
        inside = self._volume.contains(keys := pack_keys(x + east, foot + up, z + south)) & (z + south >= 0)
        grown, joined = np.zeros(len(keys), np.bool_), np.ones(len(keys), np.bool_)
        baked = self._foliage.blocks(keys[inside])
        grown[inside], joined[inside] = baked != 0, (baked == 0) | (baked == block_of(self._volume.get(keys[inside])))
        while parents.any():  # pointer jumping: each round doubles the ancestors that `joined` covers
            joined, parents = joined & joined[parents], parents[parents]
        shares = ((joined[grown & (parts == part)], least) for part, least in LEAST_JOINED.items())
        return all(kept.sum() >= least * len(kept) for kept, least in shares)

    def _update_plants(self, columns: Array, crowns: Array) -> dict[str, Change]:
        """Decide on whatever grew in `columns`, and on the trees that can reach the columns `crowns`."""
        cells = np.union1d(columns, self._within_a_crown(crowns))
        planted, ground, water = self._foliage.columns(cells)
        own = np.isin(cells, columns, assume_unique=True)
        if not (chosen := self._leafy[planted] | (own & (planted > 0))).any():
            return {}
        cells, planted, own, (x, z) = cells[chosen], planted[chosen], own[chosen], map_positions(cells[chosen])
        foot = plant_feet(self._foliage.species, planted, ground[chosen], water[chosen])
        foot = np.minimum(foot, self._volume.voxel_height - 1)
        blocks = block_of(self._volume.get(keys := pack_keys(x, foot, z)))
        stands = blocks == self._feet[planted]
        covered = ~stands & self._bulky[blocks]  # a boulder may have been baked over a tuft
        stands[covered] = blocks[covered] == self._foliage.blocks(keys[covered])
        for at in np.flatnonzero(stands & self._leafy[planted]):
            stands[at] = self._is_whole(self._foliage.species[planted[at] - 1], int(x[at]), int(foot[at]), int(z[at]))
        plants, saved = self._maps.read(cells, "plants", LIFE_AS_BAKED)
        (to_save := saved.copy())[own | ~stands, PLANTED] = planted[own | ~stands]
        changes = {"plants": Change(cells, plants, planted * stands), LIFE_AS_BAKED: Change(cells, saved, to_save)}
        return {name: differing for name, change in changes.items() if len((differing := change.differing()).cells)}

    def _in_clearing(self, changes: Mapping[str, Change], cells: Array) -> Array:
        """Whether each cell is within a crown's reach of a felled tree, and nearer to it than to any that stands."""
        found = np.zeros(len(cells), np.bool_)
        for run in runs(cells >> 16) if self._foliage.species else ():
            x, z = map_positions(cells[run])
            box = Window(int(x.min()), int(z.min()), int(np.ptp(x)) + 1, int(np.ptp(z)) + 1)
            box = box.grown(WIDEST_CROWN).clipped(self._whole)
            plants, saved = self._read(changes, window_cells(box), "plants", LIFE_AS_BAKED)
            if (felled := self._wooded[baked_plants(saved, plants)] & (plants == 0)).any():
                masks = felled.reshape(box.shape), self._wooded[plants].reshape(box.shape)
                to_felled, to_standing = (squared_distance(mask, WIDEST_CROWN + 1) for mask in masks)
                found[run] = (to_felled < to_standing)[z - box.z, x - box.x]
        return found

    def _update_vegetation(self, changes: Mapping[str, Change], cells: Array) -> dict[str, Change]:
        """Nothing grows where the ground is dug or built on, and no wood where it is felled."""
        vegetation, saved, height, as_baked = self._read(
            changes, cells, "vegetation", LIFE_AS_BAKED, "height", AS_BAKED
        )
        baked = np.where(saved[:, :PLANTED] > 0, saved[:, :PLANTED], vegetation)
        after = baked * ((as_baked[:, 2] == 0) | (as_baked[:, 0] == height))[:, None]
        woods = np.flatnonzero(after[:, TREES])
        after[woods[self._in_clearing(changes, cells[woods])], TREES] = 0
        if not len((change := Change(cells, vegetation, after).differing()).cells):
            return {}
        life = Patch(cells, np.column_stack([baked - after, saved[:, PLANTED]]))
        if earlier := changes.get(LIFE_AS_BAKED):
            life = Patch.latest([Patch(earlier.cells, earlier.new), life])
        (before,) = self._maps.read(life.cells, LIFE_AS_BAKED)
        return {"vegetation": change, LIFE_AS_BAKED: Change(life.cells, before, life.values).differing()}

    def update_columns(
        self, surface: Mapping[str, Change], columns: Array, crowns: Array, grounds: Array
    ) -> dict[str, Change]:
        """The changes to `plants`, `vegetation` and `life_as_baked`, after those to the `surface` maps.

        The arrays are sorted map cells: where a plant's own column, a tree's voxels, and `height` may have changed.
        """
        changes = self._update_plants(columns, crowns) if self._foliage.species and len(columns) else {}
        if plants := changes.get("plants"):
            grounds = np.union1d(grounds, self._within_a_crown(plants.cells[self._wooded[plants.old | plants.new]]))
        if self._has_vegetation and len(grounds):
            changes |= self._update_vegetation({**surface, **changes}, grounds)
        return {name: change for name, change in changes.items() if len(change.cells)}

    def update(self, voxels: Change, surface: Mapping[str, Change]) -> dict[str, Change]:
        """As `update_columns`, for the columns that some changed voxels affect."""
        old, new, columns, crowns = block_of(voxels.old), block_of(voxels.new), NO_KEYS, NO_KEYS
        if (involved := self._of_plants[old] | self._of_plants[new]).any():
            keys, old, new = voxels.cells[involved], old[involved], new[involved]
            cells, bulky = map_cells(*unpack_keys(keys)[::2]), self._bulky[old] | self._bulky[new]
            baked = self._foliage.blocks(keys[bulky])
            columns = np.unique(cells)
            crowns = np.unique(cells[bulky][(baked != 0) & ((baked == old[bulky]) | (baked == new[bulky]))])
        return self.update_columns(surface, columns, crowns, surface.get("height", NO_CHANGE).cells)
