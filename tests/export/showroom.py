"""A world with every state of every block on a floor in the sky, and with blocks that only a game knows."""

import itertools

from worldbake import bake, fluids, open_world
from worldbake_pipeline.recipe.block_states import join_block

SIDE, FLOOR = 96, 100
# More than one byte can number, for each game. They fill the cells from (0, FLOOR + 1, 0), all in one chunk.
NATIVE = [f"minecraft:thing_{number}[age={number % 7},facing=up]" for number in range(300)]
NATIVE += [f"things:thing_{number}[param2={number % 5}]" for number in range(300)]
NATIVE_CELLS = [(x, FLOOR + 1 + y, z) for y, z, x in itertools.product(range(3), range(16), range(16))][: len(NATIVE)]
# Rows from x = 32 along z = 2 and 4, and a corner on the border of two chunks.
JOINED = {
    (32 + x, FLOOR + 1, z): text
    for z, row in {
        2: ["stone", "oak_fence", "birch_fence", "fence_gate", "fence", "glass_pane"],
        4: ["planks", "glass_pane", "iron_bars", "wall", "oak_leaves"],
    }.items()
    for x, text in enumerate(row)
} | {(63, FLOOR + 1, 2): "pine_fence", (64, FLOOR + 1, 2): "pine_fence", (63, FLOOR + 1, 3): "pine_fence"}
CELLAR = {"x": 70, "y": FLOOR + 1, "z": 2, "size": (15, 4, 7)}  # closed, with a torch in its north-west corner


def states_in(world):
    """Each state's text, by the voxel where it stands alone."""
    names = [name for name, kind in world.block_kinds.items() if kind not in ("air", "fluid", "ore")]
    texts = [
        join_block(name, dict(pair.split("=") for pair in state.split(",") if pair))
        for name in names
        if not name.startswith("native")
        for state in world.block_states.get(name, [""])
    ]
    spots = [(x, FLOOR + 1, z) for z in range(18, SIDE - 1, 2) for x in range(1, SIDE - 1, 2)]
    assert len(spots) >= len(texts) > 700
    return dict(zip(spots, texts, strict=False))


def put(cells):
    return [{"x": x, "y": y, "z": z, "block": text} for (x, y, z), text in cells.items()]


def build_showroom(folder):
    blocks = {
        f"native_{first}": {"kind": "built", "fallback": "stone", "native": dict.fromkeys(part, "birch_planks")}
        for first in range(0, len(NATIVE), 256)
        if (part := NATIVE[first : first + 256])
    }
    keys = {"size": SIDE, "voxels": {"height": 128, "bare": True}, "life": {"blocks": blocks}, "block_height": 2}
    with bake(keys, folder) as world:
        cells = states_in(world) | JOINED | dict(zip(NATIVE_CELLS, NATIVE, strict=True))
    floor = {"x": 0, "y": FLOOR, "z": 0, "size": (SIDE, 1, SIDE), "block": "stone"}
    hollow = {"x": 71, "y": FLOOR + 1, "z": 3, "size": (13, 3, 5), "block": "air"}
    cellar = [CELLAR | {"block": "bricks"}, hollow, *put({(71, FLOOR + 1, 3): "torch"})]
    fluids.edit(folder, [floor, *cellar, *put(cells)])
    return open_world(folder)
