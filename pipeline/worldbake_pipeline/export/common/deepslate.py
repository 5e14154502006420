"""Deepslate for hosts that have it: its ore variants, and extra rock under a shallow world."""

from collections.abc import Callable, Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.common.voxels import HOST_STATES
from worldbake_pipeline.store.reading.life import world_life
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.voxels.rock import DEEPSLATE

PATTERN = 128  # cells after which the added rock repeats
STEPS = np.concatenate([np.eye(3, dtype=np.int64), -np.eye(3, dtype=np.int64)])


def deep_table(numbers: Mapping[str, int], deep: Mapping[str, str]) -> Array:
    """Uint8 [HOST_STATES]: each host block's deepslate variant. `deep` is the same mapping by name."""
    table = np.arange(HOST_STATES, dtype=np.uint8)
    for name in deep.keys() & numbers.keys():
        table[numbers[name]] = numbers[deep[name]]
    return table


def has_beds(world: World) -> bool:
    """Whether a world has beds of rock and sea caves. The first releases had neither."""
    return "shale" in world.palette


def deepslate_height(world: World) -> int:
    """The levels in which to look for deepslate. In a world with beds, no stone need lie over it to mark its end."""
    return int(world.sea_level * DEEPSLATE) + 1 if has_beds(world) else world.sea_level + 1


@kernel
def apply_deepslate(box: Array, deepslate: int, stone: int, table: Array) -> None:
    """Apply a `deep_table` in place to a [y, z, x] box, from its floor or any deepslate up to the next stone."""
    inside, before = np.ones(box.shape[1:], np.bool_), np.empty(box.shape[2], np.uint8)
    changed, dark, light = [0][:0], np.uint8(deepslate), np.uint8(stone)
    for number in range(len(table)):
        if table[number] != number and number != stone:
            changed.append(number)
    for y in range(len(box)):
        for z in range(box.shape[1]):
            row, deep = box[y, z], inside[z]
            for x in range(row.size):
                deep[x] = (row[x] != light) & (deep[x] | (row[x] == dark))
                before[x] = row[x] if deep[x] else light
            for number in changed:  # comparing bytes vectorises, and indexing does not
                old, new = np.uint8(number), table[number]
                for x in range(row.size):
                    kept = row[x]
                    row[x] = new if before[x] == old else kept


def deepslate_pattern(world: World, tall: int, state: Callable[[str], int]) -> Array:
    """Uint8 [tall, PATTERN, PATTERN]: deepslate with veins of the ores that reach the world's floor. It tiles."""
    rock = np.full((tall, PATTERN, PATTERN), state("deepslate"), np.uint8)
    if not tall or "life" not in world.recipe or world.recipe["voxels"].get("bare"):
        return rock
    life, random = world_life(world.manifest), np.random.default_rng(int(world.recipe["seed"]))
    for ore in life.ores.values():
        if ore.depth[1] == 1 and life.blocks[ore.block].kind == "ore" and state(ore.block) != state("stone"):
            veins = round(rock.size * ore.share / ore.size)
            walks = STEPS[random.integers(len(STEPS), size=(veins, ore.size))].cumsum(axis=1)
            cells = (random.integers(rock.shape, size=(veins, 1, 3)) + walks) % rock.shape
            rock[*cells.reshape(-1, 3).T] = state(ore.block)
    return rock
