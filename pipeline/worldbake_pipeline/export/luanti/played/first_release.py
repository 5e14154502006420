"""Move a walled world of the first release from the generator `singlenode` to v7, as later exports have it.

`singlenode` made single mapblocks of air around the map. They would be holes in v7's sea and depths, and v7 runs over
all of a mapchunk that lacks any mapblock.
"""

import itertools
import re
from collections import defaultdict
from contextlib import suppress

from worldbake_pipeline.export.luanti.layout import CHUNK_SIZE, chunk_start
from worldbake_pipeline.export.luanti.mapblocks import SIDE
from worldbake_pipeline.export.luanti.played.played_blocks import IGNORE, parse
from worldbake_pipeline.export.luanti.played.played_map import LuantiMap, block_key, block_position
from worldbake_pipeline.export.luanti.played.played_tile import SKY_BLOCK
from worldbake_pipeline.export.update.host import ChunkChanges, Unreadable


def _is_air(data: bytes) -> bool:
    with suppress(Unreadable):
        block = parse(data)
        return block.extras.is_empty and {"air", IGNORE}.issuperset(block.names)
    return False


def whole_mapchunks(saved: LuantiMap, ours: set[int]) -> ChunkChanges:
    """Of the mapchunks that are not `ours`, delete those that hold only air, and fill up the others with it."""

    def mapchunk(key: int) -> tuple[int, ...]:
        return tuple(chunk_start(SIDE * value) // SIDE for value in block_position(key))

    mapchunks, changes = defaultdict(list), ChunkChanges()
    for key in set(saved.all_keys()) - ours:
        mapchunks[mapchunk(key)].append(key)
    for corner, keys in mapchunks.items():
        cube = {
            int(block_key(*place)) for place in itertools.product(*(range(low, low + CHUNK_SIZE) for low in corner))
        }
        if cube.isdisjoint(ours):
            is_air = all(map(_is_air, set(saved.read(keys).values())))
            changes.map |= dict.fromkeys(keys) if is_air else dict.fromkeys(cube.difference(keys), SKY_BLOCK)
    return changes


def with_generator(text: bytes, settings: dict[str, str]) -> bytes:
    """A map_meta.txt with some of its settings replaced. It keeps its seed."""
    ours = {name.encode(): value.encode() for name, value in settings.items() if name != "seed"}
    theirs = [line for line in text.splitlines() if re.split(rb"\s*=", line)[0] not in ours]
    return b"\n".join([*(name + b" = " + value for name, value in ours.items()), *theirs, b""])
