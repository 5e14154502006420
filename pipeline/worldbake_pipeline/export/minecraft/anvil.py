"""Anvil region files. A kernel writes each chunk's NBT, since building tags one by one is a hundred times slower."""

import functools
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from isal import isal_zlib
from nbtlib import Byte, Compound, Int, List, Long, LongArray, String

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.base.nbt import Tag, compounds
from worldbake_pipeline.export.minecraft.states import States, nbt_payload

DATA_VERSION, VERSION_NAME = 3700, "1.20.4"
SIDE, REGION = 16, 512
BOTTOM, TOP = -64, 319
SECTIONS = (TOP + 1 - BOTTOM) // SIDE
SECTOR, ZLIB = 4096, 2
BYTE, INT, LIST, COMPOUND, LONG_ARRAY = 1, 3, 9, 10, 12
MAX_SECTION_BYTES = 2 * SIDE**3  # without its palette and biomes


@functools.cache
def _head(kind: int, name: str) -> bytes:
    return struct.pack(">BH", kind, len(name)) + name.encode()


_Y = np.frombuffer(_head(BYTE, "Y"), np.uint8)
_PALETTE = np.frombuffer(_head(COMPOUND, "block_states") + _head(LIST, "palette") + bytes([COMPOUND]), np.uint8)
_DATA = np.frombuffer(_head(LONG_ARRAY, "data"), np.uint8)
_CHUNK = nbt_payload(
    Compound(
        DataVersion=Int(DATA_VERSION),
        yPos=Int(BOTTOM // SIDE),
        Status=String("minecraft:full"),
        isLightOn=Byte(0),  # the game lights the chunk when it loads it
        LastUpdate=Long(0),
        InhabitedTime=Long(0),
    )
).removesuffix(b"\0")
# The game's generator shapes new land to meet a chunk that has this.
_BLENDING = _head(COMPOUND, "blending_data") + nbt_payload(
    Compound(min_section=Int(BOTTOM // SIDE), max_section=Int((TOP + 1) // SIDE))
)


@inlined
def _put(out: Array, at: int, data: Array) -> int:
    """Write bytes into `out` at the offset `at`, and return the offset after them, as all the writers here do."""
    into = out[at:]
    for place in range(len(data)):
        into[place] = data[place]
    return at + len(data)


@inlined
def _put_number(out: Array, at: int, value: int, size: int) -> int:
    for byte in range(size):
        out[at + byte] = value >> (8 * (size - 1 - byte)) & 255
    return at + size


@kernel
def _pack(cells: Array, mixed: bool, slots: Array, bits: int, out: Array, at: int) -> int:
    """Write a section's cells as big-endian longs, filled from their low bits. No value lies across two.

    `slots` gives each state's index in the section's palette. `mixed` is false if all the cells are equal.
    """
    per_long = 64 // bits
    longs = -(-len(cells) // per_long)
    at = _put_number(out, at, longs, 4)
    if not mixed:
        out[at : at + 8 * longs] = slots[cells[0]] * 0x11  # both halves of each byte: its palette needs only 4 bits
        return at + 8 * longs
    if bits == 4:  # nearly always; `^ 7` reverses the bytes of each long
        into = out[at:]
        for pair in range(len(cells) // 2):
            into[np.uint64(pair ^ 7)] = slots[cells[2 * pair]] | slots[cells[2 * pair + 1]] << 4
        return at + 8 * longs
    for first in range(0, len(cells), per_long):
        word = np.int64(0)
        for place in range(first, min(first + per_long, len(cells))):
            word |= np.int64(slots[cells[place]]) << (bits * (place - first))
        at = _put_number(out, at, int(word), 8)
    return at


@kernel
def _sections(
    words: Array,
    z0: int,
    x0: int,
    air: int,
    entries: Array,
    starts: Array,
    biomes: Array,
    wide: Array,
    out: Array,
) -> int:
    """Write the NBT of a chunk's sections into `out`, and return its length.

    `words` is a box viewed as uint64, so `x0` counts words of 8 blocks. Sections over the box hold `air`.
    `entries` and `starts` are `States.entries`, and `biomes` is the bytes of that tag. `wide` has a row for each
    block whose state does not fit a byte, in order: its index in the chunk, and that state.
    """
    at, section = 0, np.empty((SIDE, SIDE, 2), np.uint64)
    eights = section.reshape(-1)
    cells, wide_cells, done = eights.view(np.uint8), np.empty(SIDE**3, np.uint16), 0
    states = len(starts) - 1 if len(wide) else min(len(starts) - 1, 256)
    used, slots = np.empty(max(states, 256), np.uint8), np.empty(max(states, 256), np.uint16)
    for index in range(SECTIONS):
        y0 = index * SIDE
        if y0 < len(words):
            for y in range(SIDE):
                for z in range(SIDE):
                    section[y, z, 0], section[y, z, 1] = words[y0 + y, z0 + z, x0], words[y0 + y, z0 + z, x0 + 1]
        else:
            cells[:] = air
        # Air is in every palette. With one entry a section has no data, which some readers take for air.
        used[:], mixed = 0, False
        used[air] = 1
        for place in range(len(cells)):
            mixed |= cells[place] != cells[0]
        is_wide = done < len(wide) and wide[done, 0] // SIDE**3 == index
        for word in range(0 if is_wide else len(eights) if mixed else 1):
            if word < 2 or eights[word] != eights[word - 2]:  # most rows repeat the one before
                for byte in range(8):
                    used[cells[8 * word + byte]] = 1
        if is_wide:
            for place in range(len(cells)):
                wide_cells[place] = cells[place]
            while done < len(wide) and wide[done, 0] // SIDE**3 == index:
                wide_cells[wide[done, 0] % SIDE**3], done = wide[done, 1], done + 1
            for place in range(len(cells)):
                used[wide_cells[place]] = 1
        at = _put_number(out, _put(out, at, _Y), index + BOTTOM // SIDE, 1)
        count_at, count, bits = _put(out, at, _PALETTE), 0, 4
        at = count_at + 4
        for state in range(states):
            if used[state]:
                at, slots[state], count = _put(out, at, entries[starts[state] : starts[state + 1]]), count, count + 1
        _put_number(out, count_at, count, 4)
        while 1 << bits < count:
            bits += 1
        if is_wide and count > 1:
            at = _pack(wide_cells, True, slots, bits, out, _put(out, at, _DATA))
        elif count > 1:
            at = _pack(cells, mixed, slots, bits, out, _put(out, at, _DATA))
        at = _put_number(out, _put(out, _put_number(out, at, 0, 1), biomes), 0, 1)  # each 0 ends a compound
    return at


@functools.lru_cache(4096)
def _biomes(names: tuple[str, ...]) -> Array:
    """The tag for a chunk's 4 × 4 biomes, which are the same at every height."""
    palette = list(dict.fromkeys(names))
    tag = Compound(palette=List[String](map(String, palette)))
    if bits := (len(palette) - 1).bit_length():
        cells, per_long = [palette.index(name) for name in names] * 4, 64 // bits
        words = [
            sum(cell << bits * at for at, cell in enumerate(cells[first : first + per_long]))
            for first in range(0, 64, per_long)
        ]
        tag["data"] = LongArray(np.array(words, np.uint64).view(np.int64))
    return np.frombuffer(_head(COMPOUND, "biomes") + nbt_payload(tag), np.uint8)


class ChunkWriter:
    """Not thread-safe. A box is [y, z, x] of states, from the host's floor."""

    def __init__(self, states: States, blended: bool) -> None:
        self._entries, self._air, self._tags = states.entries, states.of("air"), _CHUNK + _BLENDING * blended
        self._out = np.empty(0, np.uint8)

    def chunk(
        self,
        box: Array,
        z: int,
        x: int,
        position: tuple[int, int],
        names: Sequence[str],
        wide: Array,
        block_entities: Sequence[Tag],
        more: Compound,
    ) -> bytes:
        """The chunk from (x, z) of the box, compressed. `position` is its xPos and zPos, and `more` its other tags."""
        biomes = _biomes(tuple(names))
        if (size := SECTIONS * (MAX_SECTION_BYTES + len(self._entries[0]) + len(biomes))) > len(self._out):
            self._out = np.empty(size, np.uint8)
        out = self._out
        length = _sections(box.view(np.uint64), z, x // 8, self._air, *self._entries, biomes, wide, out)
        x_pos, z_pos = (struct.pack(">i", value) for value in position)
        places = _head(INT, "xPos") + x_pos + _head(INT, "zPos") + z_pos
        entities = _head(LIST, "block_entities") + compounds(block_entities).payload
        sections = _head(LIST, "sections") + struct.pack(">Bi", COMPOUND, SECTIONS)
        nbt = b"".join(
            (_head(COMPOUND, ""), self._tags, places, entities, sections, out[:length].data, nbt_payload(more))
        )
        return isal_zlib.compress(nbt, 1)


def write_region(path: Path, chunks: Iterable[tuple[tuple[int, int], bytes]]) -> None:
    """Write chunks, each given with its xPos and zPos. Even pure noise stays under the format's 255 sectors."""
    across = REGION // SIDE
    locations = np.zeros((across, across), ">u4")
    with path.open("wb") as file:
        file.write(bytes(2 * SECTOR))
        for (x, z), data in chunks:
            record = struct.pack(">IB", len(data) + 1, ZLIB) + data
            record += bytes(-len(record) % SECTOR)
            locations[z % across, x % across] = file.tell() // SECTOR << 8 | len(record) // SECTOR
            file.write(record)
        file.seek(0)
        file.write(locations.tobytes())
