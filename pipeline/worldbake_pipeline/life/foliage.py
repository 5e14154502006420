"""Plants as voxels. A tree grows outward from its foot, and stops where the ground or water is in its way."""

from collections.abc import Iterable, Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.focal import focal_min
from worldbake_pipeline.grids.plant_variation import SHAPES, plant_variant, plant_variants, variant_key
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.aquatic import variant_states, water_plant_voxels
from worldbake_pipeline.life.tree_shapes import AXES, FRUIT, LEAF, LOOK, PARENT, PART, WOOD, X, Y, Z, shapes_of
from worldbake_pipeline.recipe.block_states import SIDES, BlockIds, turn_block
from worldbake_pipeline.recipe.life_definitions import WATER_FORMS, WIDEST_BOULDER, WIDEST_CROWN, Block, Species
from worldbake_pipeline.voxels.runs import VoxelRuns, pack_run, voxel_runs

# A voxel may belong to a tree on one side, whose path to it passes a boulder on the other.
FOLIAGE_REACH = 2 * WIDEST_CROWN + WIDEST_BOULDER
BLOCK = 16  # the last column of `_block_table`


@inlined
def _rotate(east: int, south: int, quarters: int) -> tuple[int, int]:
    across, along = (-south, east) if quarters & 1 else (east, south)
    return (-across, -along) if quarters & 2 else (across, along)


@kernel
def _grow(
    cells: Array, plants: Array, ground: Array, floor: Array, shapes: Array, starts: Array, blocks: Array, place: Array
) -> tuple[Array, Array]:
    """Runs and their states for the plants at the flat indices `cells`: leafless plants, then fruit, leaves and wood.

    Trees must stay above `floor`, which is raised in place over the leafless plants. `blocks` is from `_block_table`.
    `place` holds the window's x and z, the key of the plants' variants, and the world's height in voxels.
    """
    (depth, width), capacity = plants.shape, 0
    for cell in cells:
        z, x = divmod(cell, width)
        shape = (plants[z, x] - 1) * SHAPES + plant_variant(place[2], place[0] + x, place[1] + z)[0]
        capacity += starts[shape + 1] - starts[shape]
    out, states, count = np.empty(capacity, np.int64), np.empty(capacity, np.uint8), 0
    grown = np.empty(len(shapes), np.bool_)
    for wanted in (0, FRUIT, LEAF, WOOD):
        for cell in cells:
            z, x = divmod(cell, width)
            number = plants[z, x] - 1
            block = blocks[number, wanted, BLOCK]
            if block < 0:
                continue
            shape, turn = plant_variant(place[2], place[0] + x, place[1] + z)
            first, foot, quarters = starts[number * SHAPES + shape], ground[z, x] + 1, (turn + 8192) >> 14
            for row in range(first, starts[number * SHAPES + shape + 1]):
                part = shapes[row, PART]
                if part > wanted:
                    break
                east, south = _rotate(shapes[row, X], shapes[row, Z], quarters)
                east, south, y = x + east, z + south, foot + shapes[row, Y]
                inside = 0 <= east < width and 0 <= south < depth and y < place[3]
                grown[row] = inside and (
                    row == first or (grown[first + shapes[row, PARENT]] and y > floor[south, east])
                )
                if wanted and grown[row] and part == wanted:
                    out[count] = pack_run(east, south, y, y, block, 0)
                    states[count], count = blocks[number, part, 4 * shapes[row, LOOK] + (quarters & 3)], count + 1
                elif not wanted and inside and y > ground[south, east]:
                    out[count] = pack_run(east, south, ground[south, east] + 1, y, block, 0)
                    states[count], count = blocks[number, 0, shape], count + 1
                    floor[south, east] = max(floor[south, east], y)
    return out[:count], states[:count]


def tree_voxels(plant: Species, key: int, x: int, z: int) -> tuple[Array, ...]:
    """The tree of a cell if nothing were in its way: each voxel's x, y and z from the foot, its part and its parent."""
    shape, turn = plant_variants(key, np.array([x]), np.array([z]))[0]
    rows = shapes_of(plant)[shape]
    east, up, south, parts, parents = rows[rows[:, PART] != FRUIT, :LOOK].T.astype(np.int64)
    for _ in range((turn + 8192) >> 14):
        east, south = -south, east
    return east, up, south, parts, parents


def block_in(palette: BlockIds, name: str) -> Block:
    """The block that a world has for a name: its own, or a fallback."""
    return palette.blocks.get(palette.names[palette[name]]) or Block()


def _block_table(plant: Species, palette: BlockIds) -> Array:
    """[part, 17]: its states, and then its block or −1. Part 0 is a leafless plant, and has a state for each shape.

    The other parts have one for each look and quarter turn.
    """
    table = np.full((FRUIT + 1, BLOCK + 1), -1)
    if not plant.has_leaves:
        table[0] = *np.resize(variant_states(palette, plant.block, plant.variants), BLOCK), palette[plant.block]
        return table
    fruit = plant.fruit if plant.fruit and block_in(palette, plant.fruit).kind == "plant" else None
    for part, name, key, values in (
        (WOOD, plant.block, "axis", AXES),
        (LEAF, plant.leaves, "axis", AXES),
        (FRUIT, fruit, "facing", SIDES),
    ):
        if name:
            texts = (turn_block(f"{name}[{key}={value}]", quarters) for value in values for quarters in range(4))
            table[part] = *np.resize([palette.find(text)[1] for text in texts], BLOCK), palette[name]
    return table


def plant_voxels(
    maps: Mapping[str, Array], window: Window, seed: int, species: Iterable[Species], palette: BlockIds, tall: int
) -> VoxelRuns:
    """`maps` holds `plants`, `ground_top` and `water_top`. `tall` is the world's height in voxels."""
    plants, species, rows, layers = maps["plants"], list(species), list[Array](), list[VoxelRuns]()
    numbers = plants.take(cells := np.flatnonzero(plants > 0))
    present, blocks = (
        np.bincount(numbers, minlength=len(species) + 1),
        np.full((len(species), FRUIT + 1, BLOCK + 1), -1),
    )
    for number, plant in enumerate(species, 1):
        shapes = [np.empty((0, LOOK + 1), np.int16)] * SHAPES
        if present[number] and plant.takes(block_in(palette, plant.block)):
            if plant.form in WATER_FORMS:
                layers += water_plant_voxels(maps, window, seed, plant, cells[numbers == number], palette)
            else:
                shapes = shapes_of(plant, bool(plant.fruit and "facing" in block_in(palette, plant.fruit).states))
                blocks[number - 1] = _block_table(plant, palette)
            if plant.bed and block_in(palette, plant.bed).is_terrain:
                z, x = np.divmod(cells[numbers == number], window.width)
                layers.append(
                    voxel_runs(window, x + window.x, maps["ground_top"][z, x], z + window.z, palette[plant.bed])
                )
        rows += shapes
    # Water falls one cell beyond the source that feeds it.
    floor = np.maximum(maps["ground_top"], -focal_min(-maps["water_top"], 1))
    place, starts = np.array([window.x, window.z, variant_key(seed), tall]), np.cumsum([0, *map(len, rows)])
    on_land = cells[np.asarray((blocks[:, :, BLOCK] >= 0).any(axis=1))[numbers - 1]]
    arrays = plants, maps["ground_top"], floor, np.concatenate(rows), starts, blocks
    layers.append(VoxelRuns(window, *_grow(on_land, *arrays, place)))
    return VoxelRuns(
        window, np.concatenate([one.runs for one in layers]), np.concatenate([one.states for one in layers])
    )
