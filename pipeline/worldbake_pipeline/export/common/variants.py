"""Every variant of a world's blocks that a host may tell apart: each state, with each way that it can join."""

import json
import threading
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.recipe.block_states import SIDES, BlockIds, Properties, nearest_state
from worldbake_pipeline.recipe.life_definitions import Block
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.patches import runs
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.voxels.blocks import BLOCK_IDS, BLOCK_TYPE
from worldbake_pipeline.voxels.shapes import JOINING, WAYS, joins

EAST, SOUTH = np.array([0, 1, 0, -1]), np.array([-1, 0, 1, 0])  # the steps toward `SIDES`


class BlockVariant(NamedTuple):
    """A native block has the name and the properties of its stand-in."""

    block: int
    name: str  # in lower case
    properties: Properties
    native: str = ""


def _side_properties(sides: int) -> Properties:
    """Each side as true or false, and `sides`: the initials of those that are true, or none."""
    joined = {side: bool(sides >> number & 1) for number, side in enumerate(SIDES)}
    initials = "".join(side[0] for side in SIDES if joined[side])
    return {side: str(joined[side]).lower() for side in SIDES} | {"sides": initials or "none"}


def with_defaults(block: Block, properties: Properties) -> Properties:
    """Some properties, with the block's first value for each of its own that they lack or have another value for."""
    joined = _side_properties(0) if block.shape in JOINING else {}
    return joined | properties | block.properties[nearest_state(block, properties)]


def _blocks_at(world: World, x: Array, y: Array, z: Array) -> Array:
    """The blocks at scattered positions. What is outside the world, or is not baked, is air."""
    regions, found = regions_of(world), np.zeros(len(x), BLOCK_TYPE)
    inside = np.flatnonzero(world.manifest.window.holds(x, z))
    chunks = (z[inside] // CHUNK << 40) | (x[inside] // CHUNK << 20) | y[inside] // CHUNK
    order = np.argsort(chunks)
    for at in (inside[order[run]] for run in runs(chunks[order])):
        cx, cy, cz = (int(axis[at[0]]) // CHUNK for axis in (x, y, z))
        if regions.voxels.is_baked(cx, cz):
            found[at] = regions.voxels.chunk("blocks", cx, cy, cz)[y[at] % CHUNK, z[at] % CHUNK, x[at] % CHUNK]
    return found


class BlockVariants:
    """`listed` has them block by block, and `firsts` the index in it of each block's first. Threads may share it."""

    def __init__(self, blocks: dict[str, Block], palette: BlockIds) -> None:
        self.palette, self.listed = palette, list[BlockVariant]()
        self.plain = {name.lower() for name, block in blocks.items() if not block.fallback}
        self.firsts, self._states = np.zeros((2, BLOCK_IDS), np.int64)
        self._joins = np.zeros((BLOCK_IDS, BLOCK_IDS), np.bool_)
        for number, (name, block) in enumerate(blocks.items()):
            self.firsts[number], self._states[number] = len(self.listed), len(block.properties)
            ways = [{}] if block.shape not in JOINING or block.native else list(map(_side_properties, range(WAYS)))
            if len(ways) > 1:
                self._joins[number, : len(blocks)] = [joins(block.shape, other) for other in blocks.values()]
            if block.native:
                self.listed += [BlockVariant(number, *self._split(other), own) for own, other in block.native.items()]
            else:
                states = (state | way for state in block.properties for way in ways)
                self.listed += [BlockVariant(number, name.lower(), properties) for properties in states]
        self._is_joining = np.asarray(self._joins.any(axis=1))

    def _split(self, text: str) -> tuple[str, Properties]:
        name, properties = self.palette.split(text)
        return name, with_defaults(self.palette.blocks[name], properties)

    def joined_sides(self, world: World, x: Array, y: Array, z: Array, blocks: Array) -> Array:
        """For some voxels and their blocks, the `sides` that `shape_boxes` takes. They are 0 for other shapes."""
        sides, at = np.zeros(len(x), np.int64), np.flatnonzero(self._is_joining[blocks])
        if len(at):
            around = (x[at, None] + EAST).ravel(), y[at].repeat(len(SIDES)), (z[at, None] + SOUTH).ravel()
            others = _blocks_at(world, *around).reshape(len(at), len(SIDES))
            sides[at] = self._joins[blocks[at, None], others] @ (1 << np.arange(len(SIDES)))
        return sides

    def find(self, world: World, x: Array, y: Array, z: Array, blocks: Array, states: Array) -> Array:
        """The index in `listed` of each of some voxels. A state that its block does not have counts as 0."""
        ways = np.where(self._is_joining[blocks], WAYS, 1)
        states = np.where(states < self._states[blocks], states, 0)
        return np.asarray(self.firsts[blocks] + states * ways + self.joined_sides(world, x, y, z, blocks))


def _blocks_key(manifest: Manifest) -> tuple[object, ...]:
    fluids = tuple(manifest.fluids.definitions) if manifest.fluids else ()
    return manifest.palette, fluids, json.dumps(manifest.recipe.get("life", {}).get("blocks"))


@cached(LRUCache(8), key=_blocks_key, lock=threading.Lock())
def block_variants(manifest: Manifest) -> BlockVariants:
    table = block_table(manifest)
    return BlockVariants(table.blocks, table.palette)
