"""Luanti's schematics. A node's param2 becomes its one property, named for how it turns."""

import re

import numpy as np

from worldbake_pipeline.base.errors import Unreadable
from worldbake_pipeline.life.structures.schematics.common import (
    ALWAYS,
    CUT_SHORT,
    MAX_KINDS,
    Cursor,
    Schematic,
    checked_shape,
    checked_text,
    indexed_blueprint,
    inflate,
)

# The file does not say what a node's param2 means, so that is told by its name. The first match counts.
MEANINGS = {
    "wallmounted": re.compile(r"torch|ladder|sign_wall|wall_sign|button|vine|lanterns?:"),
    "facedir": re.compile(
        r"stair|slab|door|gate|chest|furnace|shelf|bed_|_flat|lever|tree|log\b|log_|_log|trunk|bark_|straw|hay"
        r"|default:(\w+_)?\w*(wood|brick)$|glazed|anvil|loom|barrel|pumpkin_face|portal_frame"
    ),
    "param2": re.compile(
        r"leaves|needles|grass|fern|shrub|flower|sapling|farming:|water|lava|kelp|coral|snow|rail|fence|walls:|dirt"
    ),
}


def _meaning(name: str, values: list[int]) -> str:
    """An unknown node is taken to face somewhere if the file has it in a state that could mean that."""
    if "leaves" in name or "sapling" in name:
        return "param2"
    known = (meaning for meaning, pattern in MEANINGS.items() if pattern.search(name))
    return next(known, "facedir" if 0 < max(values) < 24 else "param2")


def _text(name: str, meaning: str, value: int) -> str:
    if name in ("air", "ignore"):
        return "air" if name == "air" else ""
    name = name if ":" in name else f"luanti:{name}"
    return checked_text(f"{name}[{meaning}={value}]" if value or meaning != "param2" else name)


def read_mts(data: bytes) -> Schematic:
    cursor = Cursor(data)
    _, version, width, height, depth = cursor.unpack(">4sHHHH")
    if not 2 <= version <= 4:
        raise Unreadable(f"it is in version {version} of Luanti's format, and only 2 to 4 are known")
    count, shift = int(np.prod(checked_shape(width, height, depth))), int(version < 4)  # chances were once of 255
    layers = np.frombuffer(cursor.take(height), np.uint8) >> shift if version > 2 else np.full(height, ALWAYS)
    names = [str(cursor.take(*cursor.unpack(">H")), "latin-1") for _ in range(*cursor.unpack(">H"))]
    if len(nodes := inflate(cursor.rest, 4 * count)) < 4 * count:
        raise Unreadable(CUT_SHORT)
    ids, chances, param2 = (  # Luanti's z runs north
        np.frombuffer(nodes, kind, count, start * count).reshape(depth, height, width).transpose(1, 0, 2)[:, ::-1]
        for kind, start in ((">u2", 0), ("u1", 2), ("u1", 3))
    )
    if ids.max() >= len(names):
        raise Unreadable("it holds a block that is not in its palette")
    pairs, chances = ids.astype(np.int32) << 8 | param2, chances >> shift & ALWAYS
    rows = np.zeros(len(names) << 8, np.uint16)
    rows[pairs] = 1
    if len(used := np.flatnonzero(rows)) > MAX_KINDS:
        raise Unreadable(f"it has more than {MAX_KINDS:,} kinds of block")
    rows[used], values = np.arange(1, len(used) + 1), dict[int, list[int]]()
    for pair in used.tolist():
        values.setdefault(pair >> 8, []).append(pair & 255)
    palette = [""]
    for number, states in values.items():
        meaning = _meaning(names[number][:240], states)
        palette += [_text(names[number], meaning, state) for state in states]
    blueprint = indexed_blueprint(rows[pairs] * (chances > 0), palette)
    by_chance = chances.copy() if ((chances > 0) & (chances < ALWAYS)).any() else None
    return Schematic(blueprint, by_chance, layers if (layers < ALWAYS).any() else None)
