"""One chunk as any version from 1.18 on saves it. Only the sections that change are written again."""

import functools
import struct
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base import nbt
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.base.nbt import Fields, Tag
from worldbake_pipeline.export.minecraft.anvil import BOTTOM, SECTIONS, SECTOR, SIDE
from worldbake_pipeline.export.minecraft.block_entities import entity_position
from worldbake_pipeline.export.minecraft.played_map import position_of
from worldbake_pipeline.export.minecraft.records import record_nbt, zlib_record
from worldbake_pipeline.export.minecraft.states import with_namespace
from worldbake_pipeline.export.update.host import Unreadable
from worldbake_pipeline.export.update.palette import StatePalette
from worldbake_pipeline.export.update.report import Position

VOLUME, LOWEST = SIDE**3, BOTTOM // SIDE
OLDEST_VERSION = 2860  # 1.18
# The keys of a palette's entry were renamed in 26.3, which also writes a block's default state as a bare string.
OLD_KEYS, NEW_KEYS, NEW_KEYS_VERSION = ("Name", "Properties"), ("id", "properties"), 5006
MAX_RECORD = 192 * SECTOR  # a merge could push a larger one past the format's limit
# The game makes these again when they are missing.
DERIVED, DERIVED_IN_SECTION = ("Heightmaps", "starlight.light_version"), ("SkyLight", "BlockLight")
OWNED_KINDS = ("minecraft:armor_stand", "minecraft:villager")
NO_FIELDS = Fields()
LITTER = ("item", "experience_orb", "arrow", "falling_block")


@kernel
def _unpack(words: Array, bits: int, table: Array, out: Array) -> bool:
    """Returns whether every value is in the palette."""
    per_long, mask = 64 // bits, np.uint64((1 << bits) - 1)
    for place in range(len(out)):
        slot = int(words[place // per_long] >> np.uint64(place % per_long * bits) & mask)
        if slot >= len(table):
            return False
        out[place] = table[slot]
    return True


def _bits(entries: int) -> int:
    return max((entries - 1).bit_length(), 4)


def _state(entry: Tag) -> str:
    fields = entry.fields() if entry.kind == nbt.COMPOUND else Fields({"": entry})
    if set(fields) == {""}:  # a list that holds several types wraps its strings
        return with_namespace(fields[""].text())
    name, properties = NEW_KEYS if NEW_KEYS[0] in fields else OLD_KEYS
    if not fields.keys() <= {name, properties}:
        raise Unreadable("a block's entry is in an unknown format")
    pairs = sorted(fields[properties].fields().items()) if properties in fields else []
    text = ",".join(f"{key}={value.text()}" for key, value in pairs)
    if text.count("=") != len(pairs) or text.count(",") != max(len(pairs) - 1, 0):
        raise Unreadable("a block's properties are in an unknown format")
    return with_namespace(fields[name].text()) + (f"[{text}]" if text else "")


def _entry(state: str, version: int) -> Tag:
    keys, (name, _, text) = NEW_KEYS if version >= NEW_KEYS_VERSION else OLD_KEYS, state.partition("[")
    pairs = {key: nbt.string(value) for key, _, value in (pair.partition("=") for pair in text[:-1].split(","))}
    return nbt.compound({keys[0]: nbt.string(name)} | ({keys[1]: nbt.compound(pairs)} if text else {}))


class Chunk(NamedTuple):
    root: Fields
    sections: dict[int, Fields]  # by Y
    blocks: list[Array]  # ids, [y, z, x], for each section from the floor up
    is_full: bool  # or the game has not finished generating it
    block_entities: dict[Position, Fields]

    def block_at(self, position: Position, changed: dict[int, Array] | None = None) -> int:
        """The id of a block, once some sections are `changed`."""
        (x, y, z), level = position, position[1] // SIDE - LOWEST
        if not 0 <= level < len(self.blocks):
            return -1
        return int((changed or {}).get(level, self.blocks[level])[y % SIDE, z % SIDE, x % SIDE])

    def with_entities(self, entities: dict[Position, Fields]) -> "Chunk":
        if entities == self.block_entities:
            return self
        root = Fields(self.root | {"block_entities": nbt.compounds(list(map(nbt.compound, entities.values())))})
        return self._replace(root=root, block_entities=entities)

    @property
    def biomes(self) -> list[Tag]:
        return [self.sections.get(LOWEST + level, NO_FIELDS)["biomes"] for level in range(SECTIONS)]


class ChunkCodec:
    """Not thread-safe. Equal sections are decoded once, and share one array."""

    def __init__(self, palette: StatePalette) -> None:
        self._palette, self._ids, self._sections = palette, dict[Tag, int](), dict[Tag, Array]()
        self._fields = functools.cache(Tag.fields)
        self.sky = self._sections[nbt.MISSING] = np.full((SIDE,) * 3, palette.air, np.uint16)

    def _id(self, entry: Tag) -> int:
        if (known := self._ids.get(entry)) is None:
            known = self._ids[entry] = self._palette.id(_state(entry))
        return known

    def _blocks(self, states: Tag) -> Array:
        if (ids := self._sections.get(states)) is None:
            fields, ids = states.fields(), np.empty((SIDE,) * 3, np.uint16)
            table = np.array([self._id(entry) for entry in fields["palette"].items()], np.uint16)
            if len(table) == 1:
                ids = self.sky if table[0] == self._palette.air else np.full_like(ids, table[0])
            else:
                words, bits = fields["data"].longs(), _bits(len(table))
                if len(words) != -(-VOLUME // (64 // bits)) or not _unpack(words, bits, table, ids.reshape(-1)):
                    raise Unreadable("a section's blocks do not fit its palette")
            self._sections[states] = ids
        return ids

    def decode(self, record: bytes, position: tuple[int, int] | None = None) -> Chunk:
        """Raises `Unreadable` unless all that a merge needs is understood."""
        if len(record) > MAX_RECORD:
            raise Unreadable("it is too large to be written back safely")
        root = nbt.read_root(record_nbt(record))
        if root["DataVersion"].number() < OLDEST_VERSION:
            raise Unreadable("it is from before 1.18")
        if position and (root["xPos"].number(), root["zPos"].number()) != position:
            raise Unreadable("it belongs in another place")
        if not (is_full := with_namespace(root["Status"].text()) == "minecraft:full"):
            return Chunk(root, {}, [], is_full, {})
        listed = list(map(self._fields, root["sections"].items()))
        if len(sections := {int(section["Y"].number()): section for section in listed}) != len(listed) or not listed:
            raise Unreadable("its sections are missing or repeated")
        blocks = [self._blocks(sections.get(LOWEST + level, NO_FIELDS)["block_states"]) for level in range(SECTIONS)]
        entities = (entity.fields() for entity in root["block_entities"].items())
        return Chunk(root, sections, blocks, is_full, {entity_position(one): one for one in entities})

    def _states(self, ids: Array, version: int) -> Tag:
        # Air is in every palette. With one entry a section has no data, which some readers take for air.
        counts = np.bincount(ids.reshape(-1), minlength=self._palette.air + 1)
        counts[self._palette.air] += 1
        used, slots = np.flatnonzero(counts).tolist(), np.cumsum(counts > 0, dtype=np.uint64) - np.uint64(1)
        entries = [_entry(self._palette.states[state], version) for state in used]
        fields, bits = {"palette": nbt.compounds(entries)}, _bits(len(used))
        if len(used) > 1:
            values = np.pad(slots[ids.reshape(-1)], (0, -VOLUME % (64 // bits))).reshape(-1, 64 // bits)
            fields["data"] = nbt.long_array((values << np.arange(0, 65 - bits, bits, dtype=np.uint64)).sum(axis=1))
        return nbt.compound(fields)

    def encode(self, chunk: Chunk, blocks: dict[int, Array], biomes: list[Tag] | None = None) -> bytes:
        """The chunk with other blocks in some sections, counted from the floor. The game lights it again."""
        sections = {y: Fields(section) for y, section in chunk.sections.items()}
        for level in range(SECTIONS) if biomes else blocks:
            section = sections.setdefault(LOWEST + level, Fields(Y=Tag(nbt.BYTE, struct.pack(">b", LOWEST + level))))
            if level in blocks or "block_states" not in section:
                ids = blocks.get(level, self.sky)
                section["block_states"] = self._states(ids, int(chunk.root["DataVersion"].number()))
            if biomes:
                section["biomes"] = biomes[level]
        tags = (
            nbt.compound({name: tag for name, tag in sections[y].items() if name not in DERIVED_IN_SECTION})
            for y in sorted(sections)
        )
        root = {name: tag for name, tag in chunk.root.items() if name not in DERIVED}
        return zlib_record(
            nbt.root_bytes(root | {"sections": nbt.compounds(list(tags)), "isLightOn": Tag(nbt.BYTE, b"\0")})
        )


def read_entities(record: bytes) -> list[tuple[Position, bool]]:
    """Where each entity of a chunk in entities/ is, and whether it is somebody's: a frame, a boat, a pet."""
    found = []
    for entity in (tag.fields() for tag in nbt.read_root(record_nbt(record))["Entities"].items()):
        kind = with_namespace(entity["id"].text())
        is_marked = "Owner" in entity or "CustomName" in entity or entity["PersistenceRequired"].payload == b"\1"
        is_thing = "Health" not in entity and kind.partition(":")[2] not in LITTER
        found.append((position_of(entity), is_marked or is_thing or kind in OWNED_KINDS))
    return found
