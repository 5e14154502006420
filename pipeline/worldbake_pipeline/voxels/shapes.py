"""The boxes that each shape of block fills, for drawing it and for walking into it."""

from worldbake_pipeline.recipe.block_states import SIDES
from worldbake_pipeline.recipe.life_definitions import Block

# The lowest x, y and z, and then the highest. In this module's tables they are sixteenths, of a block that faces north.
Cuboid = tuple[float, float, float, float, float, float]
WHOLE: Cuboid = (0, 0, 0, 16, 16, 16)
LOWER_HALF: Cuboid = (0, 0, 0, 16, 8, 16)
SOUTH_PANEL: Cuboid = (0, 0, 13, 16, 16, 16)
FIXED: dict[str, list[Cuboid]] = {
    "slab": [LOWER_HALF],
    "ladder": [(1, 0, 15, 3, 16, 16), (13, 0, 15, 15, 16, 16), *((3, y, 15, 13, y + 2, 16) for y in (1, 5, 9, 13))],
    "chest": [(1, 0, 1, 15, 14, 15), (7, 7, 0, 9, 11, 1)],
    "carpet": [(0, 0, 0, 16, 1, 16)],
}
STEPS: dict[str, list[Cuboid]] = {
    "straight": [(0, 8, 0, 16, 16, 8)],
    "outer_left": [(0, 8, 0, 8, 16, 8)],
    "inner_left": [(0, 8, 0, 16, 16, 8), (0, 8, 8, 8, 16, 16)],
}
# For each shape that joins its neighbours: its post, and its arm toward the north.
JOINING: dict[str, tuple[Cuboid, list[Cuboid]]] = {
    "fence": ((6, 0, 6, 10, 16, 10), [(7, 6, 0, 9, 9, 6), (7, 12, 0, 9, 15, 6)]),
    "wall": ((4, 0, 4, 12, 16, 12), [(5, 0, 0, 11, 14, 4)]),
    "pane": ((7, 0, 7, 9, 16, 9), [(7, 0, 0, 9, 16, 7)]),
}
WAYS = 1 << len(SIDES)  # in which such a shape can join its neighbours
# The shapes that each of those joins, besides solid cubes.
JOINS = {"fence": ("fence", "gate"), "wall": ("wall", "pane", "gate"), "pane": ("pane", "wall")}


def joins(shape: str, other: Block) -> bool:
    is_solid = other.shape in ("cube", "glass") and other.kind in ("ground", "ore", "wood", "built")
    return is_solid or other.shape in JOINS[shape]


def _turned(boxes: list[Cuboid], quarter_turns: int) -> list[Cuboid]:
    for _ in range(quarter_turns % 4):
        boxes = [(16 - z1, y0, x0, 16 - z0, y1, x1) for x0, y0, z0, x1, y1, z1 in boxes]
    return boxes


def _rail(shape: str) -> list[Cuboid]:
    """Two rails from the middle toward each end, or up a slope in four steps."""
    first, _, last = shape.partition("_")
    if first != "ascending":
        arm: list[Cuboid] = [(2, 0, 0, 4, 1, 8), (12, 0, 0, 14, 1, 8), (0, 0, 3, 16, 0.5, 5)]
        return [box for side in SIDES if side in (first, last) for box in _turned(arm, SIDES.index(side))]
    steps: list[Cuboid] = [(x, y, 12 - y, x + 2, y + 4, 16 - y) for x in (2, 12) for y in range(0, 16, 4)]
    return _turned(steps, SIDES.index(last) if last in SIDES else 0)


def _facing_north(shape: str, properties: dict[str, str]) -> list[Cuboid]:
    is_open = properties.get("open") == "true"
    match shape:
        case "stairs":
            return [LOWER_HALF, *STEPS.get(properties.get("shape", ""), STEPS["straight"])]
        case "door":
            return _turned([SOUTH_PANEL], is_open * (3 if properties.get("hinge") == "right" else 1))
        case "trapdoor":
            return [SOUTH_PANEL if is_open else (0, 0, 0, 16, 3, 16)]
        case "gate":
            posts: list[Cuboid] = [(0, 5, 7, 2, 16, 9), (14, 5, 7, 16, 16, 9)]
            if is_open:
                return [*posts, *((x, y, 1, x + 2, y + 3, 7) for x in (0, 14) for y in (6, 12))]
            return [*posts, (2, 6, 7, 14, 9, 9), (2, 12, 7, 14, 15, 9), (6, 9, 7, 10, 12, 9)]
        case "torch":
            return [(7, 3, 14, 9, 13, 16) if properties.get("facing") in SIDES else (7, 0, 7, 9, 10, 9)]
        case "lantern" if properties.get("hanging") == "true":
            return [(5, 2, 5, 11, 10, 11), (7, 10, 7, 9, 16, 9)]
        case "lantern":
            return [(5, 0, 5, 11, 8, 11), (7, 8, 7, 9, 10, 9)]
        case "bed":
            pillow: list[Cuboid] = [(2, 8, 1, 14, 9, 7)]
            return [LOWER_HALF, *(pillow if properties.get("part") == "head" else ())]
        case "rail":
            return _rail(properties.get("shape", "north_south"))
    return FIXED.get(shape, [WHOLE])


def shape_boxes(block: Block, state: int = 0, sides: int = 0) -> list[Cuboid]:
    """The boxes of one state, from 0 to 1. Air, fluids and crossed plants have none.

    Bit n of `sides` says that a fence, wall or pane joins its neighbour toward `SIDES[n]`.
    """
    if block.kind in ("air", "fluid") or block.shape in ("cross", "flower"):
        return []
    properties = block.properties[state]
    if block.shape in JOINING:
        post, arm = JOINING[block.shape]
        boxes = [post, *(box for side in range(4) if sides >> side & 1 for box in _turned(arm, side))]
    else:
        facing = properties.get("facing", "")
        boxes = _turned(_facing_north(block.shape, properties), SIDES.index(facing) if facing in SIDES else 0)
    if "top" in (properties.get("half"), properties.get("type")):
        boxes = [(x0, 16 - y1, z0, x1, 16 - y0, z1) for x0, y0, z0, x1, y1, z1 in boxes]
    return [(x0 / 16, y0 / 16, z0 / 16, x1 / 16, y1 / 16, z1 / 16) for x0, y0, z0, x1, y1, z1 in boxes]
