"""Turning a block's state about the vertical. A block is text, as in `oak_stairs[facing=north,half=top]`."""

import functools
import re

COMPASS = ("north", "east", "south", "west")  # clockwise from above
# A rail's curve names north or south first, and its straights have one name each.
RAIL_SPELLING = {
    "east_south": "south_east",
    "west_south": "south_west",
    "east_north": "north_east",
    "west_north": "north_west",
    "south_north": "north_south",
    "west_east": "east_west",
}
# Luanti's facedir, 4·axis + turn, after a quarter turn clockwise; and its wallmounted.
NEXT_FACEDIR = (1, 2, 3, 0, 13, 14, 15, 12, 17, 18, 19, 16, 9, 10, 11, 8, 5, 6, 7, 4, 23, 20, 21, 22)
NEXT_WALLMOUNTED = (0, 1, 5, 4, 2, 3, 6, 7)


def parse_block(text: str) -> tuple[str, dict[str, str]]:
    """A block's name and its properties."""
    name, _, listed = text.removesuffix("]").partition("[")
    return name, dict(pair.partition("=")[::2] for pair in listed.split(",") if pair)


def block_text(name: str, properties: dict[str, str]) -> str:
    listed = ",".join(f"{key}={value}" for key, value in sorted(properties.items()))
    return f"{name}[{listed}]" if listed else name


def _next_side(text: str) -> str:
    return re.sub("|".join(COMPASS), lambda side: COMPASS[(COMPASS.index(side[0]) + 1) % 4], text)


def _next_value(key: str, value: str) -> str:
    number = int(value) if value.isdecimal() else None
    if key == "axis":
        return {"x": "z", "z": "x"}.get(value, value)
    if key == "rotation" and number is not None:
        return str((number + 4) % 16)
    if key == "facedir" and number is not None:  # the upper bits of both are a colour
        return str(number & ~31 | NEXT_FACEDIR[(number & 31) % 24])
    if key == "wallmounted" and number is not None:
        return str(number & ~7 | NEXT_WALLMOUNTED[number & 7])
    if key in ("facing", "orientation"):
        return _next_side(value)
    return RAIL_SPELLING.get(_next_side(value), _next_side(value)) if key == "shape" else value


@functools.lru_cache(maxsize=8192)
def turn_block(text: str, quarters: int) -> str:
    """A block after some quarter turns, clockwise from above."""
    name, properties = parse_block(text)
    for _ in range(quarters % 4):
        properties = {
            _next_side(key) if key in COMPASS else key: _next_value(key, value) for key, value in properties.items()
        }
    return block_text(name, properties)
