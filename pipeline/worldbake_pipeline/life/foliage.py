"""Plants as voxels. A tree grows outward from its foot, and stops where the ground or water is in its way."""

from collections.abc import Iterable, Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.focal import focal_min
from worldbake_pipeline.grids.plant_variation import SHAPES, plant_variant, plant_variants, variant_key
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.tree_shapes import LEAF, WOOD, shapes_of
from worldbake_pipeline.recipe.life_definitions import WIDEST_BOULDER, WIDEST_CROWN, Species
from worldbake_pipeline.voxels.runs import VoxelRuns, pack_run

# A voxel may belong to a tree on one side, whose path to it passes a boulder on the other.
FOLIAGE_REACH = 2 * WIDEST_CROWN + WIDEST_BOULDER


@inlined
def _rotate(east: int, south: int, quarters: int) -> tuple[int, int]:
    across, along = (-south, east) if quarters & 1 else (east, south)
    return (-across, -along) if quarters & 2 else (across, along)


@kernel
def _grow(
    cells: Array, plants: Array, ground: Array, floor: Array, shapes: Array, starts: Array, blocks: Array, place: Array
) -> Array:
    """Runs for the plants at the flat indices `cells`: first leafless plants, then all leaves, then all wood.

    Trees must stay above `floor`, which is raised in place over the leafless plants. `blocks` is [species, part].
    `place` holds the window's x and z, the key of the plants' variants, and the world's height in voxels.
    """
    (depth, width), capacity = plants.shape, 0
    for cell in cells:
        z, x = divmod(cell, width)
        shape = (plants[z, x] - 1) * SHAPES + plant_variant(place[2], place[0] + x, place[1] + z)[0]
        capacity += starts[shape + 1] - starts[shape]
    out, grown, count = np.empty(capacity, np.int64), np.empty(len(shapes), np.bool_), 0
    for wanted in (0, LEAF, WOOD):
        for cell in cells:
            z, x = divmod(cell, width)
            number = plants[z, x] - 1
            if (blocks[number, LEAF] >= 0) != (wanted > 0):
                continue
            shape, turn = plant_variant(place[2], place[0] + x, place[1] + z)
            first, foot = starts[number * SHAPES + shape], ground[z, x] + 1
            for row in range(first, starts[number * SHAPES + shape + 1]):
                part = shapes[row, 3]
                if part > wanted:
                    break
                east, south = _rotate(shapes[row, 0], shapes[row, 2], (turn + 8192) >> 14)
                east, south, y = x + east, z + south, foot + shapes[row, 1]
                inside = 0 <= east < width and 0 <= south < depth and y < place[3]
                grown[row] = inside and (row == first or (grown[first + shapes[row, 4]] and y > floor[south, east]))
                if wanted and grown[row] and part == wanted:
                    out[count], count = pack_run(east, south, y, y, blocks[number, part], 0), count + 1
                elif not wanted and inside and y > ground[south, east]:
                    out[count] = pack_run(east, south, ground[south, east] + 1, y, blocks[number, WOOD], 0)
                    count += 1
                    floor[south, east] = max(floor[south, east], y)
    return out[:count]


def tree_voxels(plant: Species, key: int, x: int, z: int) -> tuple[Array, ...]:
    """The tree of a cell if nothing were in its way: each voxel's x, y and z from the foot, its part and its parent."""
    shape, turn = plant_variants(key, np.array([x]), np.array([z]))[0]
    east, up, south, parts, parents = shapes_of(plant)[shape].T.astype(np.int64)
    for _ in range((turn + 8192) >> 14):
        east, south = -south, east
    return east, up, south, parts, parents


def plant_voxels(
    maps: Mapping[str, Array],
    window: Window,
    seed: int,
    species: Iterable[Species],
    block_ids: Mapping[str, int],
    tall: int,
) -> VoxelRuns:
    """`maps` holds `plants`, `ground_top` and `water_top`. `tall` is the world's height in voxels."""
    plants, species, rows, blocks = maps["plants"], list(species), list[Array](), []
    present = np.bincount(plants[plants > 0], minlength=len(species) + 1)[1:]
    for plant, count in zip(species, present, strict=True):
        rows += shapes_of(plant) if count else [np.empty((0, 5), np.int16)] * SHAPES
        blocks.append((0, block_ids[plant.block], block_ids[plant.leaves] if plant.leaves else -1))
    # Water falls one cell beyond the source that feeds it.
    floor = np.maximum(maps["ground_top"], -focal_min(-maps["water_top"], 1))
    place, starts = np.array([window.x, window.z, variant_key(seed), tall]), np.cumsum([0, *map(len, rows)])
    arrays = plants, maps["ground_top"], floor, np.concatenate(rows), starts, np.array(blocks)
    return VoxelRuns(window, _grow(np.flatnonzero(plants), *arrays, place))
