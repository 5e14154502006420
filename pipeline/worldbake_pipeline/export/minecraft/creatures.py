"""The animals and villagers that a world starts with. The game adds none to a chunk that it did not generate."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.biomes import BIOME_CELLS, HostBiomes
from worldbake_pipeline.export.minecraft.anvil import SIDE
from worldbake_pipeline.export.minecraft.states import MinecraftMapping, with_namespace
from worldbake_pipeline.fluids.rule import UP, pack_keys
from worldbake_pipeline.fluids.stored import StoredVolume
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY
from worldbake_pipeline.voxels.blocks import BLOCK_IDS, block_of
from worldbake_pipeline.voxels.scale import world_scale

# As in the game's own land: a herd of four in one chunk of ten.
HERD, HERDS_PER_CHUNK = 4, 0.1
# A herd takes the first free cells of these, around a cell this far inside its chunk.
GRAZING = np.array([(0, 0), (2, 1), (-1, 2), (-2, -1), (1, -2), (3, -1), (-3, 1), (1, 3), (-1, -3), (3, 3), (-3, -3)])
SPREAD = 3


class Creature(NamedTuple):
    """It stands in the world's voxel (x, y, z)."""

    entity: str
    x: int
    y: int
    z: int
    profession: str = ""


def _draw(weights: Mapping[str, float], share: float) -> str:
    bounds = np.cumsum([*weights.values()])
    return with_namespace([*weights][np.searchsorted(bounds, share * bounds[-1], "right")])


def _has_room(world: World, x: Array, y: Array, z: Array) -> Array:
    """Whether each voxel lies on terrain, and it and the one above hold nothing but air or a tuft."""
    table, is_open = block_table(world.manifest), np.zeros(BLOCK_IDS, np.bool_)
    is_open[: len(table.blocks)] = [block.kind == "air" or block.is_small_plant for block in table.blocks.values()]
    keys = pack_keys(x, y.clip(1, world.voxel_height - 2), z)
    under, feet, head = block_of(StoredVolume.of(world).get(np.concatenate([keys - UP, keys, keys + UP]))).reshape(
        3, -1
    )
    return np.asarray(table.terrain[under] & is_open[feet] & is_open[head] & (y < world.voxel_height - 1))


def first_herds(world: World, part: Window, mapping: MinecraftMapping, biomes: HostBiomes) -> list[Creature]:
    """The herds of a baked window. They depend only on the seed and on their own chunk."""
    if world.recipe["voxels"].get("bare"):
        return []
    chunks, seed = part.reduced(SIDE), world.recipe.get("seed", 0)
    z, x = np.mgrid[chunks.z : chunks.south, chunks.x : chunks.east].reshape(2, -1)
    chance, east, south, kind = (uniform(subkey(seed, f"herd {name}"), x, z) for name in ("chance", "x", "z", "kind"))
    x, z = (SIDE * at + SPREAD + (share * (SIDE - 2 * SPREAD)).astype(int) for at, share in ((x, east), (z, south)))
    x, z, kind = (values[(chance < HERDS_PER_CHUNK) & part.holds(x, z)] for values in (x, z, kind))
    herds, squares = {with_namespace(name): herd for name, herd in mapping.herds.items()}, part.reduced(BIOME_CELLS)
    numbers = biomes.read(part)[z // BIOME_CELLS - squares.z, x // BIOME_CELLS - squares.x]
    choices = [herds.get(with_namespace(biomes.names[number]), {}) for number in numbers]
    if not (grazed := [index for index, weights in enumerate(choices) if any(weights.values())]):
        return []

    herd = np.repeat(grazed, len(GRAZING))
    x, z = (at[herd] + np.tile(offsets, len(grazed)) for at, offsets in zip((x, z), GRAZING.T, strict=True))
    herd, x, z = (values[part.holds(x, z)] for values in (herd, x, z))
    height, water = (world.read(name, *part)[z - part.z, x - part.x] for name in ("height", "water_kind"))
    y = world_scale(world.manifest).top_blocks(height[None])[0].astype(np.int64) + 1
    free = (water == DRY) & _has_room(world, x, y, z)
    return [
        Creature(_draw(choices[index], kind[index]), int(x[at]), int(y[at]), int(z[at]))
        for index in grazed
        for at in np.flatnonzero(free & (herd == index))[:HERD]
    ]


def residents(world: World, part: Window, mapping: MinecraftMapping) -> list[Creature]:
    """The creatures that the structures' markers ask for in a baked window."""
    markers = (marker for structure in world.structures(*part) for marker in structure["markers"])
    return [
        Creature(with_namespace(entity), marker["x"], marker["y"], marker["z"], marker["value"])
        for marker in markers
        if (entity := mapping.entities.get(marker["kind"])) and part.holds(marker["x"], marker["z"])
    ]
