"""Minecraft's block states: the mapping, and a number and an NBT entry for each state."""

import functools
import io
import re
from typing import Annotated

import numpy as np
from nbtlib import Compound, String
from pydantic import Field

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.export.common.deepslate import deep_table
from worldbake_pipeline.export.common.mappings import PLACEHOLDER, HostNames, Words
from worldbake_pipeline.export.common.variants import BlockVariant, block_variants
from worldbake_pipeline.export.common.voxels import HOST_STATES, UNMAPPED, VARYING, HostVariants, number_states
from worldbake_pipeline.export.minecraft.leaves import FURTHEST, LEAF, LOG
from worldbake_pipeline.recipe.block_states import split_block
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.voxels.blocks import SOURCE

FLUIDS = ("minecraft:water", "minecraft:lava")
FALLING = 8  # the level of a fluid under the same fluid; 0 is a source, and 7 the thinnest flow
LOGS = ("_log", "_wood", "crimson_stem", "warped_stem", "_hyphae")  # how their names end
# The blocks that have a block entity. The group is the entity's name, or nearly.
HAS_ENTITY = re.compile(
    r"minecraft:(?:\w+_)??(trapped_chest|ender_chest|chest|barrel|blast_furnace|furnace|smoker|bed|hanging_sign|sign"
    r"|banner|shulker_box|(?<!piston_)head|skull|bell|spawner|enchanting_table|conduit|decorated_pot|campfire|lectern"
    r"|hopper)(?:\[|$)"
)

_ID, _PROPERTY = "([a-z0-9_.-]+:)?[a-z0-9_./-]+", "[a-z0-9_]+=[a-z0-9_]+"
_STATE = rf"{_ID}(\[{_PROPERTY}(,{_PROPERTY})*\])?"
BlockName = Annotated[str, Field(pattern=f"^{_STATE}$", max_length=200)]
Template = Annotated[str, Field(pattern=f"^({_STATE}|.*{PLACEHOLDER}.*)$", max_length=200)]
BiomeName = Annotated[str, Field(pattern=f"^{_ID}$", max_length=200)]
EntityName = BiomeName


class MinecraftMapping(Settings):
    blocks: dict[str, Template]
    words: Words = Field({})
    deep: dict[BlockName, BlockName]
    loot: dict[str, BiomeName]
    mobs: dict[str, BiomeName]
    biomes: dict[str, BiomeName]
    entities: dict[str, EntityName] = Field({})
    herds: dict[BiomeName, dict[EntityName, Annotated[float, Field(ge=0, le=1000)]]] = Field({})


def with_namespace(name: str) -> str:
    return name if ":" in name else f"minecraft:{name}"


def nbt_payload(tag: Compound) -> bytes:
    buffer = io.BytesIO()
    tag.write(buffer)
    return buffer.getvalue()


@functools.lru_cache(maxsize=1 << 13)
def _entry(state: str) -> bytes:
    name, properties = split_block(state)
    entry = Compound(Name=String(name))
    if properties:
        entry["Properties"] = Compound({key: String(value) for key, value in properties.items()})
    return nbt_payload(entry)


def _variant_state(names: HostNames[str], variant: BlockVariant) -> str | None:
    if variant.native.startswith("minecraft:"):
        return variant.native
    if (found := names.find(variant)) and not re.fullmatch(_STATE, found[0]):
        raise InputError(f"mapping: blocks.{found[1].name}: gives {found[0]:.200}, which is not a block of Minecraft")
    return with_namespace(found[0]) if found else None


def _with_properties(name: str, meta: int = SOURCE) -> str:
    if name.endswith("_leaves"):
        return f"{name}[distance={FURTHEST + 1},persistent=true]"
    return f"{name}[level={(SOURCE - meta) % SOURCE}]" if name in FLUIDS else name


def _is_log(state: str) -> bool:
    return state.partition("[")[0].endswith(LOGS)


class States:
    """A number for each block state. The flowing ones come last, so that a kernel finds them with one comparison.

    Leaves mapped without properties have a persistent state, followed by one for each distance from 1 up. States that
    do not fit a byte are numbered after all those. A box holds a stand-in for each, and `wide` has its number.
    """

    def __init__(self, mapping: MinecraftMapping, world: World) -> None:
        variants = block_variants(world.manifest)
        names = HostNames(variants, mapping.blocks, mapping.words)
        self.of_variants = [_variant_state(names, variant) for variant in variants.listed]
        self.blocks = {name: with_namespace(state) for name, state in names.of_blocks("sea").items()}
        deep = {with_namespace(name): with_namespace(state) for name, state in mapping.deep.items()}
        deep = {name: state for name, state in deep.items() if name in self.blocks.values()}
        leaves = [
            f"{name}[distance={distance or FURTHEST + 1},persistent={str(not distance).lower()}]"
            for name in dict.fromkeys(self.blocks.values())
            if name.endswith("_leaves")
            for distance in range(FURTHEST + 1)
        ]
        flowing = [f"{fluid}[level={level}]" for fluid in FLUIDS for level in range(1, FALLING + 1)]
        states = [state and _with_properties(state) for state in self.of_variants]
        own = [_with_properties(state) for state in self.blocks.values()]
        needed = number_states([*leaves, *own, *deep.values(), *flowing])
        # The variants of trees and plants, which are common, come before those of what is built.
        more = list(dict.fromkeys(state for state in states if state and state not in needed))
        narrow = {*needed, *more[: VARYING - len(needed)]} - {*flowing}
        still = [state for state in (*leaves, *states, *own, *deep.values()) if state in narrow]
        self._numbers = number_states([*filter(None, still), *flowing])
        self.first_flowing = len(self._numbers) - len(flowing)
        self.names = [*self._numbers, *more[VARYING - len(needed) :]]
        self.deep, self.woody = deep_table(self._numbers, deep), np.zeros(HOST_STATES, np.uint8)
        self.woody[: len(leaves) : FURTHEST + 1] = LEAF
        self.woody[logs := [index for state, index in self._numbers.items() if _is_log(state)]] = LOG
        every = {state: index for index, state in enumerate(self.names)}
        self.wide = np.array([every[state] if state else 0 for state in states])  # by variant
        stand_ins = [logs[0] if logs and state and _is_log(state) else self.of("air") for state in states]
        numbers = np.where(is_wide := self.wide >= len(self._numbers), stand_ins, self.wide)
        listed = is_wide | np.array([bool(HAS_ENTITY.match(state or "")) for state in states])
        self.variants = HostVariants(np.where(list(map(bool, states)), numbers, UNMAPPED).astype(np.uint8), listed)
        # For each state of a fluid, that fluid's falling state.
        self.falling = np.zeros(HOST_STATES, np.uint8)
        for state, index in self._numbers.items():
            if (name := state.partition("[")[0]) in FLUIDS:
                self.falling[index] = self._numbers[f"{name}[level={FALLING}]"]
        entries = list(map(_entry, self.names))
        # The NBT of all the states as one uint8 array, and the offsets, [states + 1], that divide it.
        self.entries = np.frombuffer(b"".join(entries), np.uint8), np.cumsum([0, *map(len, entries)])

    def of(self, block: str) -> int:
        return self._numbers[_with_properties(self.blocks[block])]

    def translate(self, block: str, meta: int) -> int | None:
        return self._numbers[_with_properties(self.blocks[block], meta)] if block in self.blocks else None
