"""The sample that the files in `written/` hold. Other people's libraries wrote them: see `write_samples.py`."""

from pathlib import Path

WRITTEN = Path(__file__).with_name("written")
SIZE = 23, 3, 14  # x, y and z
# Each block as it is after 0, 90, 180 and 270 degrees clockwise, by the game's rules.
TURNING = [
    [
        f"oak_stairs[facing={side},half=top,shape=inner_right,waterlogged=false]"
        for side in ("north", "east", "south", "west")
    ],
    [f"chest[facing={side},type=single,waterlogged=false]" for side in ("west", "north", "east", "south")],
    [f"furnace[facing={side}]" for side in ("south", "west", "north", "east")],
    [f"observer[facing={side},powered=false]" for side in ("up",) * 4],
    [f"cherry_log[axis={axis}]" for axis in "xzxz"],
    [f"birch_log[axis={axis}]" for axis in "zxzx"],
    [f"oak_sign[rotation={number},waterlogged=false]" for number in (13, 1, 5, 9)],
    [f"rail[shape={shape},waterlogged=false]" for shape in ("north_east", "south_east", "south_west", "north_west")],
    [f"rail[shape={shape},waterlogged=false]" for shape in ("east_west", "north_south") * 2],
    [f"powered_rail[shape=ascending_{side}]" for side in ("west", "north", "east", "south")],
    [f"jigsaw[orientation=up_{side}]" for side in ("east", "south", "west", "north")],
    [f"red_bed[facing={side},occupied=false,part=head]" for side in ("east", "south", "west", "north")],
    [
        "mossy_cobblestone_wall[east=tall,north=low,south=none,up=true,west=none]",
        "mossy_cobblestone_wall[east=low,north=none,south=tall,up=true,west=none]",
        "mossy_cobblestone_wall[east=none,north=none,south=low,up=true,west=tall]",
        "mossy_cobblestone_wall[east=none,north=tall,south=none,up=true,west=low]",
    ],
    *([name] * 4 for name in ("sea_lantern", "oak_planks", "dirt", "oak_leaves[distance=3,persistent=true]")),
]
# Over 128 kinds need two bytes in a .schem, and 150 need 8 bits in a .litematic; with the rest they need 9.
NOTES = [[f"note_block[instrument={kind},note={note}]"] * 4 for kind in "abcdefghij" for note in range(25)]
CHEST = 1, 1, 0


def sample(quarters=0):
    """Each block's text by its x, y and z in the turned box. The rest is air, and the floor is stone bricks."""
    width, _, depth = SIZE
    cells = {(x, 0, z): "stone_bricks" for x in range(width) for z in range(depth)}
    cells |= {(at % width, 1, at // width): turns[quarters] for at, turns in enumerate(TURNING + NOTES)}
    cells[width - 1, 2, depth - 1] = "glass"
    for _ in range(quarters):  # the north-west corner goes to the north-east
        cells, (width, depth) = {(depth - 1 - z, y, x): text for (x, y, z), text in cells.items()}, (depth, width)
    return {place: f"minecraft:{text}" for place, text in cells.items()}
