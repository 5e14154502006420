"""Our nearest block to a game's, by the rules in config/stand_ins.toml, or to a colour."""

import functools
import re
from typing import Any

import numpy as np

from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.recipe.block_states import SIDES, BlockIds, join_block, split_block
from worldbake_pipeline.recipe.life import built_in_life

# Luanti's wallmounted names the wall, and ours the way that a block faces from it.
FROM_WALL = ("up", "up", "west", "east", "south", "north", "up", "up")
FACES_BACK = ("chest", "furnace")  # where Luanti's facedir points to the block's back


@functools.cache
def _built_in() -> BlockIds:
    blocks = built_in_life().blocks
    return BlockIds(list(blocks), blocks)


def _first_match(table: str, name: str) -> str | None:
    rules: dict[str, Any] = bundled_table("stand_ins")[table]
    return next((ours for pattern, ours in rules.items() if re.search(pattern, name)), None)


def _luanti_properties(block: str, properties: dict[str, str]) -> dict[str, str]:
    if properties.get("wallmounted", "").isdecimal():
        return {"facing": FROM_WALL[int(properties["wallmounted"]) & 7]}
    if not properties.get("facedir", "").isdecimal():
        return {}
    axis, turn = divmod((int(properties["facedir"]) & 31) % 24, 4)
    found = {"facing": SIDES[((-turn if axis == 5 else turn) + 2 * (block in FACES_BACK)) % 4], "axis": "yzzxxy"[axis]}
    return found | ({"half": "top", "type": "top"} if axis == 5 else {})


def _by_colour(colour: str) -> str:
    palette, texts = _built_in(), bundled_table("stand_ins")["colours"]["blocks"]
    known = [palette.blocks[palette.names[block]].colour_of(state) for block, state in map(palette.find, texts)]
    apart = np.square(np.array(known) - list(bytes.fromhex(colour[1:]))) @ (3, 4, 2)  # the eye's weights
    return str(texts[apart.argmin()])


@functools.lru_cache(maxsize=16_384)
def stand_in(text: str) -> str:
    """A built-in block, in the state nearest to that of `minecraft:oak_stairs[facing=east]`, or to `#80a0ff`."""
    if text.startswith("#"):
        return _by_colour(text)
    (name, properties), palette = split_block(text), _built_in()
    if (same := name.partition(":")[2]) in ("water", "lava") and properties.get("level", "0") != "0":
        return "air"  # flow is worked out anew from the sources
    if properties.get("type") == "double":
        name, same = name.replace("slab", "planks" if _first_match("woods", name) else "block"), ""
    ours = _first_match("first", name) or (same if palette.exact(same) else _first_match("blocks", name)) or "stone"
    wood, stone = _first_match("woods", name), _first_match("stones", name)
    words = {"wood": wood or "oak", "material": stone or wood or "stone_brick", "stone": stone or "cobblestone"}
    block, given = palette.split(ours.format(colour=_first_match("dyes", name) or "white", **words))
    wanted = properties | _luanti_properties(block, properties) | given
    if block == "stairs" and (shape := wanted.get("shape", "straight")) != "straight" and wanted.get("facing") in SIDES:
        facing = SIDES[(SIDES.index(wanted["facing"]) + shape.endswith("right")) % 4]
        block, wanted = "corner_stairs", wanted | {"facing": facing, "shape": shape.replace("right", "left")}
    states = palette.blocks[block].states
    return join_block(block, {key: wanted[key] for key in states if wanted.get(key) in states[key]})
