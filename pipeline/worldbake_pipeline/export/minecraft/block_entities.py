"""Block entities: chests' loot, spawners' mobs, schematics' own data, and the bare ones that beds and signs need.

The game does not draw a chest, bed or sign that has no entity.
"""

import base64
import struct
from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base import nbt
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.nbt import Fields, Tag
from worldbake_pipeline.export.common.markers import block_markers
from worldbake_pipeline.export.minecraft.anvil import BOTTOM, SIDE
from worldbake_pipeline.export.minecraft.states import HAS_ENTITY, MinecraftMapping, States, with_namespace
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.structures import Listed
from worldbake_pipeline.store.reading.world import World

RENAMED = {"head": "skull", "spawner": "mob_spawner"}
# What tells whether a player has used an entity. The game adds other fields of its own.
CONTENTS = ("id", "LootTable", "Items", "CustomName", "front_text", "back_text", "Book")


def _int(value: int) -> Tag:
    return Tag(nbt.INT, struct.pack(">i", value))


def entity_position(entity: Fields) -> tuple[int, int, int]:
    return int(entity["x"].number()), int(entity["y"].number()), int(entity["z"].number())


def has_same_contents(one: Fields, other: Fields) -> bool:
    def contents(entity: Fields) -> list[Tag]:
        return [entity[name] for name in CONTENTS if entity[name].kind != nbt.LIST or entity[name].length()]

    return [tag for tag in contents(one) if tag.kind] == [tag for tag in contents(other) if tag.kind]


def emptied(entity: Fields) -> Fields:
    return Fields({name: tag for name, tag in entity.items() if name not in ("LootTable", "LootTableSeed", "Items")})


class BlockEntities:
    """Threads may share it. `y_offset` is added to the world's y."""

    def __init__(self, world: World, mapping: MinecraftMapping, states: States, y_offset: int) -> None:
        self._world, self._mapping, self._y_offset = world, mapping, y_offset
        found = [HAS_ENTITY.match(state) for state in states.names]
        self._kinds = [f"minecraft:{RENAMED.get(one[1], one[1])}" if one else "" for one in found]
        self._has_entity = np.array(list(map(bool, self._kinds)))

    def _fields(self, marker: Listed) -> Mapping[str, Tag]:
        value = marker["value"]
        if marker["kind"] == "nbt":
            return Tag(nbt.COMPOUND, base64.b64decode(value)).fields()
        if marker["kind"] == "spawner":
            mob = nbt.compound({"id": nbt.string(with_namespace(self._mapping.mobs.get(value, value or "zombie")))})
            return {"SpawnData": nbt.compound({"entity": mob})}
        table = self._mapping.loot.get(value, value if ":" in value else self._mapping.loot["house"])
        seed = subkey(self._world.recipe.get("seed", 0), "loot {x} {y} {z}".format(**marker))
        return {"LootTable": nbt.string(table), "LootTableSeed": Tag(nbt.LONG, struct.pack(">q", seed))}

    def of_tile(self, land: Window, area: Window, listed: Array) -> dict[tuple[int, int], list[Tag]]:
        """The entities of some `land` by their chunks. `listed` has the y, z, x and state of blocks in an `area`."""
        inside = land.holds(listed[:, 2] + area.x, listed[:, 1] + area.z)
        entities: dict[tuple[int, int, int], dict[str, Tag]] = {
            (area.x + x, BOTTOM + y, area.z + z): {"id": nbt.string(self._kinds[state])}
            for y, z, x, state in listed[inside & self._has_entity[listed[:, 3]]].tolist()
        }
        for marker in block_markers(self._world, land):
            position, fields = (marker["x"], marker["y"] + self._y_offset, marker["z"]), self._fields(marker)
            if position in entities or "id" in fields:  # or else the mapping has made it a plain block
                entities[position] = {**fields, **entities.get(position, {})}
        chunks = dict[tuple[int, int], list[Tag]]()
        for (x, y, z), fields in sorted(entities.items()):
            entity = nbt.compound({**fields, "x": _int(x), "y": _int(y), "z": _int(z)})
            chunks.setdefault((x // SIDE, z // SIDE), []).append(entity)
        return chunks
