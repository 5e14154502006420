"""Fields, pens and orchards around the houses. They lie on the ground as it is, or where that is steep on terraces."""

from collections.abc import Iterator

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.towns.plat import FIELD, FREE, HIGHWAY, FreeLand, Plat, Scatter, near_mask, window_of
from worldbake_pipeline.life.towns.streets import stand_prop

CROPS = ("wheat", "potato", "carrot")
ANIMALS = ("sheep", "cow", "chicken", "pig")
BEACH = 12  # cells from the sea or a lake to the middle of a field
TERRACE, TERRACE_RELIEF = (7, 7), 6  # the sides of a plot where none larger fits, and the blocks of slope under it
STEEPEST = 0.4  # blocks for each cell of a field's longer side
TROUGH_SPACING = 7  # cells: water keeps farmland wet for four each way
# What the plots are used for, in turn.
ROTATION = ("field", "field", "pen", "field", "orchard", "field", "pen", "field", "field", "orchard", "field")


def _free_boxes(plat: Plat, count: int) -> Iterator[tuple[str, Window]]:
    """Boxes of free, even ground, each near a street and on its side of the water, with what each is to be."""
    land, from_street = FreeLand(plat), distance_to(plat.use[::2, ::2] >= HIGHWAY) * 2
    banks = scipy.ndimage.label(~plat.wet)[0]
    is_near = np.isin(banks[::2, ::2], banks[(plat.use >= HIGHWAY) & ~plat.wet]) & (from_street > 4)
    is_beach = near_mask(plat.ground.standing, BEACH)[::2, ::2]
    z, x = np.nonzero((plat.use[::2, ::2] == FREE) & is_near & ~is_beach & (plat.noise[::2, ::2] < 0.4))
    order = np.argsort(from_street[z, x] + 0.25 * np.abs(plat.apart[2 * z, 2 * x] - 0.7 * plat.radius), kind="stable")
    middles = 2 * np.stack([x, z, x, z])[:, order]
    for use in ROTATION[:count]:
        least, most = (7, 10) if use == "pen" else (12, 20)
        sides = [plat.random.randint(least, most), plat.random.randint(least, most - 4 * (use != "pen"))]
        plat.random.shuffle(sides)
        small = [max(side * 2 // 3, 7) for side in sides]
        for (width, depth), relief in (
            (sides, STEEPEST * max(sides)),
            (small, STEEPEST * max(small)),
            (TERRACE, TERRACE_RELIEF),
        ):
            boxes = middles + np.array([[0], [0], [width], [depth]]) - [[width // 2], [depth // 2]] * 2
            boxes = boxes[:, land.fitting(boxes + np.array([[-1], [-1], [1], [1]]))]
            even = map(window_of, boxes[:, np.ptp(land.corner_tops(boxes), axis=0) <= relief].T[:12])
            if box := next((box for box in even if np.ptp(plat.top[box.within(plat.whole)]) <= relief), None):
                land.claim(box)
                yield use, box
                break


def _fence(plat: Plat, voxels: Scatter, box: Window, is_shut: bool) -> tuple[Array, Array]:
    """Fence a box, with a gate on the side towards the square. Returns the x and z of the cells inside."""
    z, x = (values.ravel() for values in np.mgrid[box.z : box.south, box.x : box.east])
    ends, sides = (z == box.z) | (z == box.south - 1), (x == box.x) | (x == box.east - 1)
    edge, wood = ends | sides, plat.materials["wood"]
    voxels.add(x[edge], plat.top[z, x][edge] + 1, z[edge], f"fence[material={wood}]")
    gate = np.where(
        (x == box.x + box.width // 2) & ends | (z == box.z + box.depth // 2) & sides, plat.apart[z, x], np.inf
    ).argmin(axis=0, keepdims=True)
    facing, state = "north" if ends[gate] else "east", "false" if is_shut else "true"
    voxels.add(x[gate], plat.top[z, x][gate] + 1, z[gate], f"fence_gate[material={wood},facing={facing},open={state}]")
    corners = np.flatnonzero(ends & sides)[::3]
    voxels.add(x[corners], plat.top[z, x][corners] + 2, z[corners], "torch")
    return x[~edge], z[~edge]


def _sow(plat: Plat, voxels: Scatter, box: Window, number: int) -> None:
    """Crops in strips, with troughs of water wherever the ground holds them. The first field has every crop."""
    x, z = _fence(plat, voxels, box, False)
    y, along = plat.top[z, x], (z - box.z if box.width > box.depth else x - box.x)
    strips = (along // (plat.random.choice((4, 6, 99, 99)) if number else 2) + number // 2) % len(CROPS)
    voxels.add(x, y, z, "farmland")
    for strip, crop in enumerate(CROPS):
        sown, age = strips == strip, plat.random.choice((7, 7, 7, 7, 6))
        voxels.add(x[sown], y[sown] + 1, z[sown], f"crop[plant={crop},age={age}]")
    trough = along % TROUGH_SPACING == 4
    x, y, z = x[trough], y[trough], z[trough]
    around = [plat.top[z + south, x + east] for east in range(-2, 3) for south in range(abs(east) - 2, 3 - abs(east))]
    held = np.min(around, axis=0) >= y
    voxels.add(x[held], y[held], z[held], "water")
    voxels.add(x[held], y[held] + 1, z[held], "air")
    if (names := plat.props("field")) and plat.random.random() < 0.5:
        prop, sunk = plat.prop(plat.random.choice(names), plat.random.randrange(4))
        (width, _, depth), east, south = prop.size, box.x + 2, box.z + 2
        if max(width, depth) <= 3:
            voxels.paste(prop, east - width // 2, int(plat.top[south, east]) + 1 - sunk, south - depth // 2)


def _terrace(plat: Plat, voxels: Scatter, box: Window) -> None:
    """Level a box, on a wall of stone."""
    cells, around = box.within(plat.whole), box.grown(1).within(plat.whole)
    y = max(int(np.median(plat.top[cells])), int(plat.ground.bank[cells].max()))
    plat.level[cells] = plat.top[cells] = y
    lowest = scipy.ndimage.minimum_filter(plat.top[around], 3)[1:-1, 1:-1]
    z, x = np.nonzero(lowest < y)
    voxels.add_columns(x + box.x, lowest[z, x] + 1, y, z + box.z, plat.materials["stone_block"])


def _pen(plat: Plat, voxels: Scatter, box: Window, animal: str) -> None:
    y = int(plat.top[box.z, box.x])
    x, z = _fence(plat, voxels, box, True)
    voxels.add(x[[x.size // 2]], y + 1, z[[x.size // 2]], "thatch")
    for one in plat.random.sample(range(x.size // 2), 3):
        voxels.mark(animal, int(x[one]), y + 1, int(z[one]))


def _plant_orchard(plat: Plat, box: Window) -> None:
    if names := plat.props("orchard"):
        for z in range(box.z + 2, box.south - 2, 5):
            for x in range(box.x + 2, box.east - 2, 5):
                stand_prop(plat, plat.random.choice(names), x, z)


def lay_fields(plat: Plat) -> None:
    fields, herd = -1, plat.random.randrange(len(ANIMALS))
    for use, box in _free_boxes(plat, plat.radius // 6):
        voxels = Scatter()
        if use == "orchard":
            _plant_orchard(plat, box)
            continue
        if use == "pen" or np.ptp(plat.top[box.within(plat.whole)]) > STEEPEST * max(box.shape):
            _terrace(plat, voxels, box)  # on a slope, animals would step over their fence
        if use == "pen":
            _pen(plat, voxels, box, ANIMALS[(herd := herd + 1) % len(ANIMALS)])
        else:
            _sow(plat, voxels, box, fields := fields + 1)
        plat.use[box.within(plat.whole)] = FIELD
        voxels.place(plat, use)
