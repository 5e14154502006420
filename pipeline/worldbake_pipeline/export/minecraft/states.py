"""Minecraft's block states: the mapping, and a number and an NBT entry for each state."""

import io
from typing import Annotated

import numpy as np
from nbtlib import Compound, String
from pydantic import Field

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.export.common.deepslate import deep_table
from worldbake_pipeline.export.common.mappings import host_blocks
from worldbake_pipeline.export.common.voxels import HOST_STATES, number_states
from worldbake_pipeline.export.minecraft.leaves import FURTHEST, LEAF, LOG
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.voxels.blocks import SOURCE

FLUIDS = ("minecraft:water", "minecraft:lava")
FALLING = 8  # the level of a fluid under the same fluid; 0 is a source, and 7 the thinnest flow
LOGS = ("_log", "_wood", "crimson_stem", "warped_stem", "_hyphae")  # how their names end

_ID, _PROPERTY = "([a-z0-9_.-]+:)?[a-z0-9_./-]+", "[a-z0-9_]+=[a-z0-9_]+"
BlockName = Annotated[str, Field(pattern=rf"^{_ID}(\[{_PROPERTY}(,{_PROPERTY})*\])?$", max_length=200)]
BiomeName = Annotated[str, Field(pattern=f"^{_ID}$", max_length=200)]


class MinecraftMapping(Settings):
    blocks: dict[str, BlockName]
    deep: dict[BlockName, BlockName]
    biomes: dict[str, BiomeName]


def with_namespace(name: str) -> str:
    return name if ":" in name else f"minecraft:{name}"


def nbt_payload(tag: Compound) -> bytes:
    buffer = io.BytesIO()
    tag.write(buffer)
    return buffer.getvalue()


def _entry(state: str) -> bytes:
    name, _, properties = state.removesuffix("]").partition("[")
    entry = Compound(Name=String(name))
    if properties:
        pairs = (pair.split("=") for pair in properties.split(","))
        entry["Properties"] = Compound({key: String(value) for key, value in pairs})
    return nbt_payload(entry)


class States:
    """A number for each block state. The flowing ones come last, so that a kernel finds them with one comparison.

    Leaves mapped without properties have a persistent state, followed by one for each distance from 1 up.
    """

    def __init__(self, mapping: MinecraftMapping, world: World) -> None:
        self.blocks = {name: with_namespace(state) for name, state in host_blocks(world, mapping.blocks, "sea").items()}
        deep = {with_namespace(name): with_namespace(state) for name, state in mapping.deep.items()}
        deep = {name: state for name, state in deep.items() if name in self.blocks.values()}
        leaves = [
            f"{name}[distance={distance or FURTHEST + 1},persistent={str(not distance).lower()}]"
            for name in dict.fromkeys(self.blocks.values())
            if name.endswith("_leaves")
            for distance in range(FURTHEST + 1)
        ]
        still = [*leaves, *(self._state(name, SOURCE) for name in self.blocks), *deep.values()]
        flowing = [f"{fluid}[level={level}]" for fluid in FLUIDS for level in range(1, FALLING + 1)]
        self._numbers = number_states([*(state for state in still if state not in flowing), *flowing])
        self.names = list(self._numbers)
        self.first_flowing = len(self._numbers) - len(flowing)
        self.deep, self.woody = deep_table(self._numbers, deep), np.zeros(HOST_STATES, np.uint8)
        self.woody[: len(leaves) : FURTHEST + 1] = LEAF
        self.woody[[index for state, index in self._numbers.items() if state.partition("[")[0].endswith(LOGS)]] = LOG
        # For each state of a fluid, that fluid's falling state.
        self.falling = np.zeros(HOST_STATES, np.uint8)
        for state, index in self._numbers.items():
            if (name := state.partition("[")[0]) in FLUIDS:
                self.falling[index] = self._numbers[f"{name}[level={FALLING}]"]
        entries = list(map(_entry, self._numbers))
        # The NBT of all the states as one uint8 array, and the offsets, [states + 1], that divide it.
        self.entries = np.frombuffer(b"".join(entries), np.uint8), np.cumsum([0, *map(len, entries)])

    def _state(self, block: str, meta: int) -> str:
        name = self.blocks[block]
        if name.endswith("_leaves"):
            return f"{name}[distance={FURTHEST + 1},persistent=true]"
        return f"{name}[level={(SOURCE - meta) % SOURCE}]" if name in FLUIDS else name

    def of(self, block: str) -> int:
        return self._numbers[self._state(block, 0)]

    def translate(self, block: str, meta: int) -> int | None:
        return self._numbers[self._state(block, meta)] if block in self.blocks else None
