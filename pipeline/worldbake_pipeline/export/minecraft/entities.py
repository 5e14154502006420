"""The files of entities/: a record for each chunk that has creatures."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from nbtlib import Compound, Double, Float, Int, IntArray, List, String

from worldbake_pipeline.base import nbt
from worldbake_pipeline.export.common.context import Export
from worldbake_pipeline.export.minecraft.anvil import DATA_VERSION, SIDE
from worldbake_pipeline.export.minecraft.creatures import Creature
from worldbake_pipeline.export.minecraft.played_map import chunk_key, chunk_position
from worldbake_pipeline.export.minecraft.records import record_nbt, zlib_record
from worldbake_pipeline.export.minecraft.states import nbt_payload
from worldbake_pipeline.export.update.host import Chunks, Unreadable

# Lists the chunks that have been given creatures. The game deletes a record whose creatures have all died or left.
STOCKED = "worldbake-stocked.json"
# A tag of our records that the game does not know, and so drops when it saves one.
UNTOUCHED = "worldbake"
VILLAGER = "minecraft:villager"
PROFESSIONS = (
    *("armorer", "butcher", "cartographer", "cleric", "farmer", "fisherman", "fletcher"),
    *("leatherworker", "librarian", "mason", "shepherd", "toolsmith", "weaponsmith"),
)


def _entity(creature: Creature, y_offset: int, seed: int) -> Compound:
    """The game fills in health and all else."""
    words = np.frombuffer(hashlib.blake2b(repr((seed, *creature)).encode(), digest_size=16).digest(), ">i4")
    entity = Compound(
        id=String(creature.entity),
        UUID=IntArray(words),
        Pos=List[Double]([creature.x + 0.5, creature.y + y_offset, creature.z + 0.5]),
        Rotation=List[Float]([int(words[0]) % 360, 0]),
    )
    if creature.entity == VILLAGER:
        trade = creature.profession if creature.profession in PROFESSIONS else "none"
        names = {"type": String("minecraft:plains"), "profession": String(f"minecraft:{trade}")}
        entity["VillagerData"] = Compound(**names, level=Int(1))
        entity["Xp"] = Int(trade != "none")  # with none, it would give up a trade for which it has no job site
    return entity


def entity_records(creatures: Iterable[Creature], y_offset: int, seed: int) -> Chunks:
    by_chunk: dict[tuple[int, int], list[Compound]] = {}
    for creature in sorted(set(creatures)):
        by_chunk.setdefault((creature.x // SIDE, creature.z // SIDE), []).append(_entity(creature, y_offset, seed))

    def record(position: tuple[int, int], entities: list[Compound]) -> bytes:
        root = Compound(DataVersion=Int(DATA_VERSION), Position=IntArray(position), Entities=List[Compound](entities))
        return zlib_record(bytes([nbt.COMPOUND, 0, 0]) + nbt_payload(Compound(root | {UNTOUCHED: Int(1)})))

    return {chunk_key(*position): record(position, entities) for position, entities in by_chunk.items()}


def is_untouched(record: bytes) -> bool:
    """Whether a record is as we wrote it, so that its creatures have never been in the game."""
    with suppress(Unreadable):
        return UNTOUCHED in nbt.read_root(record_nbt(record))
    return False


def joined_records(games: bytes, ours: bytes) -> bytes:
    """The game's record with our creatures added, or unchanged if it cannot be read."""
    with suppress(Unreadable):
        root, added = nbt.read_root(record_nbt(games)), nbt.read_root(record_nbt(ours))["Entities"].items()
        return zlib_record(nbt.root_bytes(root | {"Entities": nbt.compounds(root["Entities"].items() + added)}))
    return games


def read_stocked(folder: Path) -> set[int]:
    """An export of an earlier release has no list. Without one, an update still stocks no chunk that was played."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        return {chunk_key(x, z) for x, z in json.loads((folder / STOCKED).read_bytes())}
    return set()


def write_stocked(export: Export, keys: Iterable[int]) -> None:
    """List the chunks that were given animals, so that no update adds more to one that the game has loaded."""
    export.path(STOCKED).write_text(json.dumps([*map(chunk_position, sorted(keys))], separators=(",", ":")))
