"""What a street is made of, and what stands in and beside it: paving, steps, footbridges, stalls, lamps and trees."""

from collections import defaultdict

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.towns.plat import (
    AWAY,
    FIXTURE,
    FREE,
    HIGHWAY,
    LANE,
    PATH,
    PLOT,
    QUAY,
    SQUARE,
    WET,
    Plat,
    Scatter,
    near_mask,
    top_under,
)

PAVED_SHARE = 0.5  # of the radius, within which streets are paved
LAMP_SPACING, YARD_SPACING = 13, 9  # cells
TILE = 48  # cells across each box of paving


def stand_prop(plat: Plat, name: str, x: int, z: int, quarters: int | None = None, on: int = FREE) -> bool:
    """Stand a prop with its middle at a cell, if all under it has the use `on`, and its feet have level ground."""
    quarters = plat.random.randrange(4) if quarters is None else quarters
    prop, sunk = plat.prop(name, quarters)
    width, height, depth = prop.size
    box = Window(x - width // 2, z - depth // 2, width, depth)
    if not (cells := plat.cells(box)) or (plat.use[cells] != on).any():
        return False
    tops = plat.top[cells][prop.cells[0] > 0].tolist()
    if len(set(tops)) != 1 or not plat.ground.bank[cells].max() + sunk <= tops[0] < plat.ground.ceiling - height:
        return False
    plat.standing.append((prop, box.x, tops[0] + 1 - sunk, box.z))
    plat.use[cells] = FIXTURE
    return True


def furnish_square(plat: Plat) -> Array:
    """A well or a fountain, and a market, each with room to pass it. Returns where they stand."""
    before, (z, x) = plat.use.copy(), np.nonzero(plat.use == SQUARE)

    def stand(name: str, dislike: Array) -> bool:
        reach = max(plat.settings.props[name].cells.shape[1:]) // 2
        passable = (plat.use >= HIGHWAY) & (plat.feet == plat.feet[z[0], x[0]])
        roomy = np.flatnonzero(~(near_mask(~passable, reach + 1) | near_mask(plat.use != SQUARE, reach))[z, x])
        if not roomy.size:
            return False
        east, south = (int(along[roomy[dislike[roomy].argmin()]]) for along in (x, z))
        outward = int(np.argmax(np.array(AWAY) @ (east - plat.centre[0], south - plat.centre[1])))
        return stand_prop(plat, name, east, south, outward, SQUARE)

    if x.size:
        middle, market = (
            plat.random.sample(names, len(names)) for names in (plat.props("centre"), plat.props("square"))
        )
        any(stand(name, plat.apart[z, x]) for name in middle)
        for name in market[: plat.radius // 15]:
            stand(name, 6 * plat.noise[z, x] - plat.apart[z, x])
    return np.asarray(plat.use != before)


def _spread(plat: Plat, among: Array, spacing: int, names: list[str]) -> None:
    """Stand props on some cells, at least `spacing` apart."""
    z, x = np.nonzero(among)
    near, order = np.zeros(among.shape, np.bool_), np.argsort(plat.noise[z, x], kind="stable")
    for east, south in zip(x[order].tolist(), z[order].tolist(), strict=True) if names else ():
        if not near[south, east]:
            reach = spacing if stand_prop(plat, plat.random.choice(names), east, south) else 3
            near[max(south - reach + 1, 0) : south + reach, max(east - reach + 1, 0) : east + reach] = True


def line_streets(plat: Plat) -> None:
    """Lamps along the streets, and trees, carts and woodpiles between the houses."""
    street, free = (plat.use >= HIGHWAY) & (plat.use != PATH) & ~plat.wet, plat.use == FREE
    settled = near_mask((plat.use == PLOT) | (plat.use == QUAY) | (plat.use == SQUARE), 6)
    _spread(plat, free & near_mask(street, 1) & settled, LAMP_SPACING, plat.props("lamp"))
    _spread(plat, ~near_mask(plat.use != FREE, 1) & settled & (plat.noise < 0.3), YARD_SPACING, plat.props("yard"))


def _bridge(plat: Plat, deck: Array) -> None:
    """Planks with a rail on each side."""
    voxels, wood = Scatter(), plat.materials["wood"]
    z, x = np.nonzero(deck)
    feet = plat.feet[z, x]
    voxels.add(x, top_under(feet), z, f"{wood}_planks")
    voxels.add(x[feet % 2 == 1], feet[feet % 2 == 1] // 2, z[feet % 2 == 1], f"slab[material={wood}]")
    for east, south in AWAY:
        side = (plat.use[z + south, x + east] == WET) & (plat.least_feet[z + south, x + east] <= feet)
        columns, rows, y = x[side] + east, z[side] + south, top_under(feet[side] + 1)
        voxels.add(columns, y, rows, f"{plat.materials['frame']}_log[axis={'z' if east else 'x'}]")
        voxels.add(columns, y + 1, rows, f"fence[material={wood}]")
        plat.use[rows, columns] = FIXTURE
    voxels.place(plat, "footbridge")


def pave_streets(plat: Plat, under_props: Array) -> None:
    """Each street's surface and steps, and the walls that hold it up. Roads are paved only near the square."""
    parts, count = scipy.ndimage.label((plat.use == LANE) & plat.wet, np.ones((3, 3)))
    for number in range(1, count + 1):
        _bridge(plat, parts == number)
    inner = plat.apart + 8 * plat.noise < 4 + PAVED_SHARE * plat.radius
    road = (plat.use == HIGHWAY) & inner & ~plat.ground.closed
    z, x = np.nonzero(((plat.use > HIGHWAY) | road | under_props) & ~plat.wet)
    use, y, materials = plat.use[z, x], top_under(plat.feet[z, x]), plat.materials
    lowest = np.min([plat.top[z + south, x + east] for east, south in AWAY], axis=0)
    mottled = plat.noise[z, x] * 997 % 1
    paved, stepped = inner[z, x] | (use == SQUARE) | (use == FIXTURE), plat.feet[z, x] % 2 == 1
    surfaces = [
        (materials["stone_block"], (use == QUAY) | stepped | (lowest < y - 1) | ((use == PATH) & (lowest < y))),
        ("gravel", (mottled < 0.12) & (use != HIGHWAY) & (use != SQUARE) & (use != FIXTURE)),
        (materials["paving"], paved),
        (plat.style.lane, use != HIGHWAY),
    ]
    surface = np.argmax([chosen for _, chosen in surfaces], axis=0)
    tiles, boxes = z // TILE << 8 | x // TILE, defaultdict[int, Scatter](Scatter)
    for tile in np.unique(tiles).tolist():
        voxels, cells = boxes[tile], np.flatnonzero(tiles == tile)
        voxels.add_columns(
            x[cells], np.maximum(lowest[cells] + 1, y[cells] - 6), y[cells] - 1, z[cells], materials["stone_block"]
        )
        for number, (block, _) in enumerate(surfaces):
            some = cells[surface[cells] == number]
            voxels.add(x[some], y[some], z[some], block)
        some = cells[stepped[cells]]
        voxels.add(x[some], y[some] + 1, z[some], f"slab[material={materials['stone']}]")
    for east, south, facing in plat.stairs:
        block = f"stairs[material={materials['stone']},facing={facing}]"
        boxes[south // TILE << 8 | east // TILE].add(east, plat.top[south, east], south, block)
    first = len(plat.placed)
    for voxels in boxes.values():
        voxels.place(plat, "street")
    plat.placed[:] = plat.placed[first:] + plat.placed[:first]  # all else is built over them


def gather_props(plat: Plat) -> None:
    boxes = defaultdict[tuple[int, int], Scatter](Scatter)
    for prop, x, y, z in plat.standing:
        boxes[x // TILE, z // TILE].paste(prop, x, y, z)
    for voxels in boxes.values():
        voxels.place(plat, "props")
