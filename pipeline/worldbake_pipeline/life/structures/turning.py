"""Turning a block of a blueprint about the vertical, Luanti's nodes included."""

import functools

from worldbake_pipeline.recipe.block_states import join_block, split_block, turn_block

# What a param2 becomes after a quarter turn clockwise. Its bits above these are a colour.
NEXT_PARAM2 = {
    "facedir": (1, 2, 3, 0, 13, 14, 15, 12, 17, 18, 19, 16, 9, 10, 11, 8, 5, 6, 7, 4, 23, 20, 21, 22, *range(24, 32)),
    "wallmounted": (0, 1, 5, 4, 2, 3, 6, 7),
}


@functools.lru_cache(maxsize=65_536)
def turn_text(text: str, quarters: int) -> str:
    """A block after some quarter turns, clockwise from above."""
    name, properties = split_block(turn_block(text, quarters % 4))
    for key, turned in NEXT_PARAM2.items():
        for _ in range(quarters % 4 * properties.get(key, "").isdecimal()):
            colour, value = divmod(int(properties[key]), len(turned))
            properties[key] = str(colour * len(turned) + turned[value])
    return join_block(name, properties)
