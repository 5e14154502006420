"""The quay of a town by the sea or a lake, with its piers and the boats that lie at them."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.towns.plat import AWAY, FIXTURE, FREE, QUAY, WET, Plat, Scatter, feet_on, near_mask

LEAST_WATER = 250  # cells of it within the town
QUAY_REACH, ON_LAND, IN_WATER = 24, 3, 2  # cells: along the shore each way, and on each side of the waterline
HIGHEST_SHORE = 4  # blocks over the water
PIER_LENGTHS, PIER_SPACING, MAX_PIERS = (7, 22), 12, 3


def lay_quay(plat: Plat) -> None:
    """Level the nearest low shore, one block over the water."""
    ground = plat.ground
    open_water = ground.standing & (plat.use == WET)
    if np.count_nonzero(open_water) < LEAST_WATER:
        return
    level = int(np.bincount(ground.water[open_water]).argmax())
    open_water &= ground.water == level
    calm = (ground.bank <= level) & ~near_mask(plat.wet & ~open_water & (plat.use == WET), 4)
    shore = (plat.use == FREE) & near_mask(open_water, ON_LAND) & calm & (plat.top <= level + HIGHEST_SHORE)
    if not shore.any():
        return
    roomy = scipy.ndimage.uniform_filter(ground.standing.astype(np.float32), 41)
    z, x = np.unravel_index(np.where(shore, plat.apart - 110 * roomy.clip(0, 0.45), np.inf).argmin(), shore.shape)
    rows, columns = np.ogrid[: plat.whole.depth, : plat.whole.width]
    quay = shore | (open_water & near_mask(shore, IN_WATER) & near_mask(~plat.wet, IN_WATER) & calm)
    quay &= np.hypot(columns - x, rows - z) < QUAY_REACH * plat.radius / 72
    parts = scipy.ndimage.label(quay)[0]
    plat.pave(quay := parts == parts[z, x], feet_on(level + 1), QUAY)
    z, x = np.unravel_index(np.where(quay & shore, plat.apart, np.inf).argmin(), shore.shape)
    plat.quay = int(x), int(z)


def _strip(x: int, z: int, quarters: int, ahead: tuple[int, int], aside: tuple[int, int]) -> Window:
    """The cells from `ahead[0]` to `ahead[1]` in front of one, and from `aside[0]` to `aside[1]` to its right."""
    east, south = AWAY[quarters]
    xs, zs = zip(
        *(
            (x + east * far - south * side, z + south * far + east * side)
            for far, side in zip(ahead, aside, strict=True)
        ),
        strict=True,
    )
    return Window(min(xs), min(zs), max(xs) - min(xs) + 1, max(zs) - min(zs) + 1)


def _pier_roots(plat: Plat, water: Array) -> list[tuple[int, int, int, int]]:
    """The length, x, z and quarters of each pier that could leave the quay, best first."""
    z, x = np.nonzero((plat.use == QUAY) & near_mask(water, 1))
    clear, steps, found = ~near_mask(~water, 2), np.arange(4, 2 * PIER_LENGTHS[1])[:, None], []
    facing = (np.argwhere(water).mean(axis=0) - (z.mean(), x.mean()))[::-1] if x.size else np.zeros(2)
    for quarters, (east, south) in enumerate(AWAY):
        ahead = (z + south * steps).clip(0, len(water) - 1), (x + east * steps).clip(0, water.shape[1] - 1)
        room, across = (3 + mask[ahead].cumprod(axis=0).sum(axis=0) for mask in (clear, plat.wet))
        lengths = np.minimum(room, across // 2 + 1) * water[z + south, x + east]  # it leaves half of an inlet open
        bonus = 8 * (facing @ (east, south)) / (np.hypot(*facing) + 1)
        for one in np.flatnonzero(lengths >= PIER_LENGTHS[0]).tolist():
            worth = lengths[one] + bonus + plat.noise[z[one], x[one]]
            found.append((-worth, int(lengths[one]), int(x[one]), int(z[one]), quarters))
    return [pier[1:] for pier in sorted(found)]


def _moor(plat: Plat, voxels: Scatter, water: Array, pier: tuple[int, int, int, int], side: int, level: int) -> None:
    """Lay a boat along one side of a pier: the largest that floats there, and that the town has fewest of."""
    length, x, z, quarters = pier
    for name in sorted(
        plat.props("mooring"), key=lambda name: (plat.moored[name], -plat.settings.props[name].cells.size)
    ):
        boat, sunk = plat.prop(name, (quarters + 2) % 4)
        across, _, along = boat.size[:: 1 if quarters % 2 == 0 else -1]
        start = max(length - along + along // 4, 3)
        box = _strip(x, z, quarters, (start, start + along - 1), (2 * side, (1 + across) * side))
        if (cells := plat.cells(box)) and water[cells].all() and plat.top[cells].max() <= level - sunk:
            voxels.paste(boat, box.x, level + 1 - sunk, box.z)
            water[cells], plat.use[cells] = False, FIXTURE
            plat.moored[name] += 1
            return


def _build_pier(plat: Plat, voxels: Scatter, water: Array, pier: tuple[int, int, int, int], level: int) -> None:
    (length, x, z, quarters), wood = pier, plat.materials["frame"]
    deck = np.zeros_like(water)
    deck[_strip(x, z, quarters, (1, length), (-1, 1)).within(plat.whole)] = True
    rows, columns = np.nonzero(deck := deck & water)
    voxels.add(columns, level + 1, rows, f"{plat.materials['wood']}_planks")
    (east, south), ahead = AWAY[quarters], np.repeat(np.arange(length, 3, -4), 2)
    side = np.resize([-1, 1], ahead.size)
    columns, rows = x + east * ahead - south * side, z + south * ahead + east * side
    voxels.add_columns(columns, plat.top[rows, columns] + 1, level + 1, rows, f"{wood}_log")
    voxels.add(columns, level + 2, rows, f"fence[material={wood}]")
    voxels.add(columns[::3], level + 3, rows[::3], "lantern")
    voxels.mark("pier", x + east * length, level + 2, z + south * length)
    water[deck], plat.use[deck] = False, FIXTURE
    for side_of_pier in -1, 1:
        _moor(plat, voxels, water, pier, side_of_pier, level)


def build_waterfront(plat: Plat) -> None:
    z, x = np.nonzero((plat.use == QUAY) & plat.wet)
    if not plat.quay or not x.size:
        return
    level, voxels = int(plat.ground.water[z[0], x[0]]), Scatter()
    voxels.add_columns(x, plat.top[z, x] + 1, level + 1, z, plat.materials["stone_block"])
    water = (plat.use == WET) & (plat.ground.water == level) & (plat.ground.bank == level) & plat.ground.standing
    roots = list[tuple[int, int, int]]()
    for length, east, south, quarters in _pier_roots(plat, water):
        if all(
            turn == quarters and abs((east - one, south - other)[quarters % 2]) >= PIER_SPACING
            for one, other, turn in roots
        ):
            length = max(length - 5 * len(roots), PIER_LENGTHS[0])
            _build_pier(plat, voxels, water, (length, east, south, quarters), level)
            roots.append((east, south, quarters))
            if len(roots) == MAX_PIERS:
                break
    voxels.place(plat, "quay")
