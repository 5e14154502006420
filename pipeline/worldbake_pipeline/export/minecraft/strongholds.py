"""Leading Eyes of Ender to our portal rooms.

An eye asks each structure set that holds a stronghold for its nearest chunk, and flies to one whose chunk has a
stronghold's start. So a room's chunk gets a start, and a data pack adds a set that picks that chunk. A `random_spread`
set draws one chunk in each square from the seed and a salt, and we search for the salt that draws ours.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from nbtlib import Byte, Compound, Int, IntArray, List, LongArray, String

from worldbake_pipeline.export.common.context import Export
from worldbake_pipeline.export.minecraft.anvil import SIDE
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.world import World

STRONGHOLD, PORTAL = "minecraft:stronghold", "portal"  # the game's structure, and our marker in a room's portal
PACK_FOLDER, PACK_FORMAT = "datapacks/worldbake/", 26
SPACING = 4096  # chunks across a set's square: the most that the game takes
FURTHEST = (SPACING - 2) * SIDE
# java.util.Random
MULTIPLIER, INCREMENT, MASK = np.uint64(0x5DEECE66D), np.uint64(11), np.uint64((1 << 48) - 1)
SALTS, BATCH = 1 << 31, 1 << 16


class PortalRoom(NamedTuple):
    x: int  # the portal's cell
    z: int
    box: tuple[int, ...]  # the game's lowest x, y and z, and then its highest

    @property
    def chunk(self) -> tuple[int, int]:
        return self.x // SIDE, self.z // SIDE


def portal_rooms(world: World, parts: Iterable[Window], y_offset: int) -> list[PortalRoom]:
    """Those whose portal is in one of some baked windows."""
    rooms = []
    for part in parts:
        for structure in world.structures(*part):
            low = structure["x"], structure["y"] + y_offset, structure["z"]
            box = *low, *(start + size - 1 for start, size in zip(low, structure["size"], strict=True))
            cells = [(marker["x"], marker["z"]) for marker in structure["markers"] if marker["kind"] == PORTAL]
            rooms += [PortalRoom(x, z, box) for x, z in cells[:1] if part.holds(x, z) and max(x, z) < FURTHEST]
    return sorted(rooms)


def structure_tags(room: PortalRoom) -> dict[tuple[int, int], Compound]:
    """The tag `structures` of each chunk of a room. Its references tell the game that a player is in a stronghold."""
    (x, z), (west, _, north, east, _, south) = room.chunk, room.box
    piece = Compound(
        id=String("minecraft:shpr"),
        BB=IntArray(room.box),
        GD=Int(0),
        O=Int(0),
        EntryDoor=String("OPENING"),
        Mob=Byte(1),
    )
    start = Compound(
        id=String(STRONGHOLD), ChunkX=Int(x), ChunkZ=Int(z), references=Int(0), Children=List[Compound]([piece])
    )
    return {
        (across, down): Compound(
            starts=Compound({STRONGHOLD: start} if (across, down) == room.chunk else {}),
            References=Compound({STRONGHOLD: LongArray([z << 32 | x])}),
        )
        for down in range(north // SIDE, south // SIDE + 1)
        for across in range(west // SIDE, east // SIDE + 1)
    }


def _spread_to(seed: int, chunk: tuple[int, int]) -> tuple[int, int]:
    """The separation and the salt with which the square at the origin draws a chunk."""
    # Java draws below a power of two in another way. An odd bound is never one, and a low one shortens the search.
    for bound in range(max(*chunk, 2) + 1 | 1, SPACING, 2):
        for first in range(0, SALTS, BATCH):
            salts = np.arange(first, first + BATCH, dtype=np.uint64)
            states = salts + np.uint64(seed % (1 << 48)) ^ MULTIPLIER
            for wanted in chunk:
                states = states * MULTIPLIER + INCREMENT & MASK
                bits = (states >> np.uint64(17)).astype(np.uint32)
                drawn = (bits % np.uint32(bound) == wanted) & (bits < SALTS - bound)  # Java draws a higher one again
                salts, states = salts[drawn], states[drawn]
            if len(salts):
                return SPACING - bound, int(salts[0])
    raise ValueError(f"no structure set can draw the chunk {chunk}")


def structure_set(room: PortalRoom, seed: int) -> dict[str, object]:
    separation, salt = _spread_to(seed, room.chunk)
    placement = {"type": "minecraft:random_spread", "spacing": SPACING, "separation": separation, "salt": salt}
    return {
        "structures": [{"structure": STRONGHOLD, "weight": 1}],
        "placement": placement | {"locate_offset": [room.x % SIDE, 0, room.z % SIDE]},
    }


def write_data_pack(export: Export, rooms: list[PortalRoom], seed: int, flat: bool) -> None:
    """`seed` is level.dat's. A flat generator uses only the game's own set, so the first room replaces that."""
    about = {"pack_format": PACK_FORMAT, "description": "Leads Eyes of Ender to the portal rooms of the baked land"}
    files: dict[str, object] = {"pack.mcmeta": {"pack": about}} if rooms else {}
    for room in rooms[:1] if flat else rooms:
        space, name = ("minecraft", "strongholds") if flat else ("worldbake", "portal_room_{}_{}".format(*room.chunk))
        files[f"data/{space}/worldgen/structure_set/{name}.json"] = structure_set(room, seed)
    for name, document in files.items():
        export.path(PACK_FOLDER + name).write_text(json.dumps(document, indent=2))
