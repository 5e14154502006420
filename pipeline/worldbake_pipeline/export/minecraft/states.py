"""Minecraft's block states: the mapping, and a number and an NBT entry for each state."""

import io
from typing import Annotated, Literal

import numpy as np
from nbtlib import Compound, String
from pydantic import Field

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.export.voxels import number
from worldbake_pipeline.voxels.levels import SOURCE

FLUIDS = ("minecraft:water", "minecraft:lava")
FALLING = 8  # the level of a fluid under the same fluid; 0 is a source, and 7 the thinnest flow

_ID, _PROPERTY = "([a-z0-9_.-]+:)?[a-z0-9_./-]+", "[a-z0-9_]+=[a-z0-9_]+"
BlockName = Annotated[str, Field(pattern=rf"^{_ID}(\[{_PROPERTY}(,{_PROPERTY})*\])?$", max_length=200)]
BiomeName = Annotated[str, Field(pattern=f"^{_ID}$", max_length=200)]
Cover = Literal["sea", "lake", "river", "grass", "dirt", "rock", "snow", "sand", "mud", "gravel"]


class MinecraftMapping(Settings):
    blocks: dict[str, BlockName]
    biomes: dict[Cover, BiomeName]


def qualified(name: str) -> str:
    return name if ":" in name else f"minecraft:{name}"


def payload(tag: Compound) -> bytes:
    buffer = io.BytesIO()
    tag.write(buffer)
    return buffer.getvalue()


def _entry(state: str) -> bytes:
    name, _, properties = state.removesuffix("]").partition("[")
    entry = Compound(Name=String(name))
    if properties:
        pairs = (pair.split("=") for pair in properties.split(","))
        entry["Properties"] = Compound({key: String(value) for key, value in pairs})
    return payload(entry)


class States:
    """A number for each block state. The flowing ones come last, so that a kernel finds them with one comparison."""

    def __init__(self, mapping: MinecraftMapping, palette: tuple[str, ...]) -> None:
        self.blocks = {
            name: qualified(mapping.blocks[name]) for name in map(str.lower, palette) if name in mapping.blocks
        }
        still = [self._state(name, SOURCE) for name in self.blocks]
        flowing = [f"{fluid}[level={level}]" for fluid in FLUIDS for level in range(1, FALLING + 1)]
        self._numbers = number([*(state for state in still if state not in flowing), *flowing])
        self.first_flowing = len(self._numbers) - len(flowing)
        # For each state of a fluid, that fluid's falling state.
        self.falling = np.zeros(256, np.uint8)
        for state, index in self._numbers.items():
            if (name := state.partition("[")[0]) in FLUIDS:
                self.falling[index] = self._numbers[f"{name}[level={FALLING}]"]
        entries = list(map(_entry, self._numbers))
        # The NBT of all the states as one uint8 array, and the offsets, [states + 1], that divide it.
        self.entries = np.frombuffer(b"".join(entries), np.uint8), np.cumsum([0, *map(len, entries)])

    def _state(self, block: str, meta: int) -> str:
        name = self.blocks[block]
        return f"{name}[level={(SOURCE - meta) % SOURCE}]" if name in FLUIDS else name

    def translate(self, block: str, meta: int) -> int | None:
        return self._numbers[self._state(block, meta)] if block in self.blocks else None
