"""The shapes of trees. Each form sketches limbs and clumps of leaves, which then become voxels."""

import functools
import itertools
import math
import random
from collections.abc import Callable

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.plant_variation import SHAPES
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey, uniform
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN, Species

WOOD, LEAF, FRUIT = 1, 2, 3
# The columns of a shape's rows. The look of wood is its index in `AXES`, and that of fruit the side of its trunk.
X, Y, Z, PART, PARENT, LOOK = range(6)
AXES, TO_SIDES = "yxz", ((0, -1), (1, 0), (0, 1), (-1, 0))  # north, east, south and west
STEEPEST_BRANCH = 1.4  # rise over run. A steeper limb is of upright logs.
FRUITING = 0.22  # the share of a crown's underside that bears fruit
# Minecraft's leaves decay if they are further than this from a log, counted through the faces of other leaves.
FURTHEST_LEAF = 6
SIDE, TALLEST = 2 * WIDEST_CROWN + 1, 44
Point = tuple[float, float, float]  # x, y and z from the foot of the trunk


class TreeSketch:
    """A tree of a given height and radius, in blocks."""

    def __init__(self, key: int, height: float, radius: float) -> None:
        self.height, self.radius, self._random = height, radius, random.Random(key).random
        self.limbs: list[tuple[float, ...]] = []
        self.clumps: list[tuple[float, ...]] = []

    def between(self, least: float, most: float) -> float:
        return least + (most - least) * self._random()

    def ring(self, count: int) -> list[tuple[float, float]]:
        """The x and z of some directions, spread unevenly around the trunk."""
        first = self.between(0, math.tau)
        angles = [first + (number + self.between(-0.25, 0.25)) * math.tau / count for number in range(count)]
        return [(math.cos(angle), math.sin(angle)) for angle in angles]

    def limb(self, *points: Point, of: int = WOOD) -> None:
        self.limbs += [(*start, *end, of) for start, end in itertools.pairwise(points)]

    def clump(self, at: Point, radius: float, up: float, down: float | None = None, ragged: float = 0.45) -> None:
        """Leaves around a point, reaching `radius` sideways, `up` above it and `down` below it."""
        self.clumps.append((*at, radius, up, up if down is None else down, ragged))


def _broadleaf(tree: TreeSketch) -> None:
    height, radius = tree.height, tree.radius
    fork, lean = max(0.42 * height, 3), (tree.between(-0.9, 0.9), tree.between(-0.9, 0.9))
    top = lean[0], height - 0.5 * radius - 1, lean[1]
    tree.limb((0, 0, 0), (0, fork, 0), top)
    tree.clump(top, 0.72 * radius, 0.5 * radius + 0.6, 0.45 * radius)
    for east, south in tree.ring(round(radius + 0.6)):
        out, start = tree.between(0.42, 0.6) * radius, fork + tree.between(-0.5, 1.5)
        tip = east * out, tree.between(start + 1, max(top[1], start + 1)), south * out
        tree.limb((0, min(start, fork), 0), tip)
        tree.clump(tip, tree.between(0.5, 0.62) * radius, 0.45 * radius + 0.3, 0.3 * radius + 0.2)


def _spindle(tree: TreeSketch) -> None:
    height, radius = tree.height, tree.radius
    tree.limb((0, 0, 0), (0, height - 2, 0))
    tree.clump((0, 0.62 * height, 0), radius, 0.38 * height, 0.24 * height, 0.7)
    for east, south in tree.ring(3):
        tree.clump((east, tree.between(0.5, 0.78) * height, south), 0.7 * radius, 1.4)


def _weeping(tree: TreeSketch) -> None:
    height, radius = tree.height, tree.radius
    tree.limb((0, 0, 0), (0, height - 2, 0))
    tree.clump((0, height - 3, 0), 0.9 * radius, 2.6, 1.0, 0.3)
    for east, south in tree.ring(5):
        tree.limb((0, height - 4, 0), (0.6 * radius * east, height - 3, 0.6 * radius * south))
    for east, south in tree.ring(round(3.6 * radius)):
        x, z = 0.9 * radius * east, 0.9 * radius * south
        tree.limb((0.6 * x, height - 3, 0.6 * z), (x, height - 3, z), (x, tree.between(1, height - 5), z), of=LEAF)


def _conifer(tree: TreeSketch) -> None:
    height, lowest = round(tree.height), round(tree.between(2, 1.5 + 0.2 * tree.height))
    tree.limb((0, 0, 0), (0, height - 3, 0))
    tree.limb((0, height - 3, 0), (0, height - 1, 0), of=LEAF)
    for y in range(lowest, height - 1):
        whorl = 1.0 if (height - y) % 2 == 0 else 0.55  # wide and narrow in turn
        radius = 1.05 + (tree.radius - 0.8) * whorl * (height - 2 - y) / max(height - 2 - lowest, 1)
        tree.clump((0, y, 0), radius, 0.5, ragged=0.25)


def _pine(tree: TreeSketch) -> None:
    height, radius = tree.height, tree.radius
    tree.limb((0, 0, 0), (0, height - 2, 0))
    tree.clump((0, height - 2, 0), 0.65 * radius, 1.9, 1.1)
    for number, (east, south) in enumerate(tree.ring(5)):
        y, out = (0.56 + 0.065 * (2 * number % 5)) * height, tree.between(0.4, 0.62) * radius
        tree.limb((0, y - 0.6, 0), (east * out, y, south * out))
        tree.clump((east * out, y, south * out), 0.56 * radius, 1.4, 0.6)


def _umbrella(tree: TreeSketch) -> None:
    height, radius = tree.height, tree.radius
    fork = 0, max(0.35 * height, 2), 0
    tree.limb((0, 0, 0), fork)
    for number, (east, south) in enumerate(tree.ring(round(tree.between(2, 3.4)))):
        tip = east * 0.42 * radius, height - 2 - number, south * 0.42 * radius
        tree.limb(fork, tip)
        tree.clump((tip[0], round(tip[1]) + 0.3, tip[2]), (0.64 - 0.07 * number) * radius, 1.2, 0.9, 0.3)


def _emergent(tree: TreeSketch) -> None:
    height, radius = tree.height, tree.radius
    tree.limb((0, 0, 0), (0, height - 3, 0))
    for x, z in ((1, 0), (0, 1), (-1, 0), (0, -1)):  # buttresses
        tree.limb((x, 0, z), (x, tree.between(0.6, 4), z))
    tree.clump((0, height - 3, 0), 0.65 * radius, 2.4, 0.8)
    for east, south in tree.ring(6):
        tip = east * 0.55 * radius, height - tree.between(3.5, 6), south * 0.55 * radius
        tree.limb((0, tip[1] - 3, 0), tip)
        tree.clump(tip, 0.5 * radius, 1.9, 0.8)


def _palm(tree: TreeSketch) -> None:
    ((east, south),), height, radius = tree.ring(1), tree.height, tree.radius
    x, y, z = round(1.6 * east), round(height) - 2, round(1.6 * south)
    tree.limb((0, 0, 0), (0, 1, 0), (0.6 * x, 0.5 * y, 0.6 * z), (x, y, z))
    tree.clump((x, y + 0.6, z), 1.2, 0.9, ragged=0)
    for east, south in tree.ring(6):
        arch, tip = ((x + east * share * radius, z + south * share * radius) for share in (0.55, 0.92))
        tree.limb((x, y + 1, z), (arch[0], y + 1, arch[1]), (tip[0], y - 0.4, tip[1]), of=LEAF)


def _bush(tree: TreeSketch) -> None:
    tree.limb((0, 0, 0), (0, 0, 0))
    tree.clump((0, 0.1, 0), tree.radius, tree.height - 0.6, 2.0, 0.6)


FORMS: dict[str, Callable[[TreeSketch], None]] = {
    "broadleaf": _broadleaf,
    "spindle": _spindle,
    "weeping": _weeping,
    "conifer": _conifer,
    "pine": _pine,
    "umbrella": _umbrella,
    "emergent": _emergent,
    "palm": _palm,
    "bush": _bush,
}
# A tree is drawn in a box with a wall of one voxel around it. Its foot is at this place.
FOOT = 3, WIDEST_CROWN + 1, WIDEST_CROWN + 1


@kernel
def _rasterize(limbs: Array, clumps: Array, key: int) -> Array:
    """Uint8 [y, z, x] of `WOOD` and `LEAF`. A limb moves along one axis at a time, so its blocks share faces."""
    box = np.zeros((TALLEST + 4, SIDE + 2, SIDE + 2), np.uint8)
    for index in range(len(clumps)):
        x0, y0, z0, radius, up, down, ragged = clumps[index]
        for y in range(max(int(y0 - down) - 1, -2), min(int(y0 + up) + 2, TALLEST)):
            for z in range(-WIDEST_CROWN, WIDEST_CROWN + 1):
                for x in range(-WIDEST_CROWN, WIDEST_CROWN + 1):
                    dist2 = ((x - x0) ** 2 + (z - z0) ** 2) / radius**2 + ((y - y0) / (up if y > y0 else down)) ** 2
                    if dist2 < 2 and dist2 < 1.05 + ragged * (fraction(scramble(key, y, z * 64 + x), 0) - 0.5):
                        box[y + FOOT[0], z + FOOT[1], x + FOOT[2]] = LEAF
    at = np.empty(3, np.int64)
    for limb in limbs:
        for axis in range(3):
            at[axis] = np.rint(limb[axis])
        for part in range(129):
            for axis in (1, 0, 2):
                at[axis] = np.rint(limb[axis] + (limb[axis + 3] - limb[axis]) * part / 128)
                place = at[1] + FOOT[0], at[2] + FOOT[1], at[0] + FOOT[2]
                if max(abs(at[0]), abs(at[2])) <= WIDEST_CROWN and 0 <= at[1] < TALLEST and box[place] != WOOD:
                    box[place] = limb[6]
    return box


@kernel
def _breadth_first_voxels(box: Array) -> Array:
    """A row of (x, y, z, part, parent's row) for each voxel, from the foot outward, and the wood before the leaves.

    A voxel that no path reaches is dropped, as is a leaf that is too far from the wood.
    """
    rows, steps, count = np.empty((box.size, 5), np.int16), np.zeros(box.size, np.int64), 1
    rows[0, 0], rows[0, 1], rows[0, 2], rows[0, 3], rows[0, 4], box[FOOT] = 0, 0, 0, WOOD, 0, 0
    for part in (WOOD, LEAF):
        done = 0
        while done < count:
            for east, up, south in ((0, 1, 0), (1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1), (0, -1, 0)):
                x, y, z = rows[done, 0] + east, rows[done, 1] + up, rows[done, 2] + south
                if box[y + FOOT[0], z + FOOT[1], x + FOOT[2]] == part and steps[done] < FURTHEST_LEAF:
                    box[y + FOOT[0], z + FOOT[1], x + FOOT[2]], steps[count] = 0, steps[done] + part - WOOD
                    rows[count, 0], rows[count, 1], rows[count, 2], rows[count, 3], rows[count, 4] = x, y, z, part, done
                    count += 1
            done += 1
    return rows[:count].copy()


def _log_axes(limbs: Array, places: Array) -> Array:
    """For each voxel of wood, the axis of the nearest limb. Where a branch leaves an upright limb, that one wins."""
    start, run = limbs[:, :3], limbs[:, 3:6] - limbs[:, :3]
    along = ((places[:, None] - start) * run).sum(axis=2) / ((run**2).sum(axis=1) + 1e-9)
    apart = np.linalg.norm(places[:, None] - start - along.clip(0, 1)[..., None] * run, axis=2)
    axes = (np.abs(run[:, [Y, X, Z]]) * [1, STEEPEST_BRANCH, STEEPEST_BRANCH]).argmax(axis=1)
    return np.asarray(axes[(apart - 0.6 * (axes == 0)).argmin(axis=1)])


def _fruit(rows: Array, key: int, on_trunk: bool) -> list[tuple[int, ...]]:
    """Rows for the fruit of a tree, in free voxels under its leaves or beside its trunk, above a player's head."""
    taken, fruit = set(map(tuple, rows[:, :PART].tolist())), list[tuple[int, ...]]()
    luck = uniform(key, np.arange(len(rows)), np.zeros(1)) / FRUITING
    for parent in np.flatnonzero((luck < 1) & (rows[:, PART] == (WOOD if on_trunk else LEAF))).tolist():
        (x, y, z), side = rows[parent, :PART].tolist(), int(4 * luck[parent])
        place = (x - TO_SIDES[side][0], y, z - TO_SIDES[side][1]) if on_trunk else (x, y - 1, z)
        if place not in taken and place[Y] >= 2 and not (on_trunk and (x or z)):
            fruit.append((*place, FRUIT, parent, side))
    return fruit


def _mound(key: int, height: float, radius: float) -> Array:
    """A row of (x, top y, z, 0, 0, 0) for each column of a boulder, or for the one of a stalk."""
    sketch, reach = TreeSketch(key, height, radius), range(-int(radius + 0.5), int(radius + 0.5) + 1)
    rows, narrow = [(0, round(height) - 1, 0, 0, 0, 0)], sketch.between(0.6, 1)
    for x, z in ((x, z) for z in reach for x in reach if x or z):
        if (dist2 := ((x - 0.3) ** 2 + ((z - 0.3) / narrow) ** 2) / radius**2 * sketch.between(0.85, 1.15)) < 1:
            rows.append((x, round(height * math.sqrt(1 - dist2)) - 1, z, 0, 0, 0))
    return np.array(rows, np.int16)


@functools.lru_cache(maxsize=128)
def shapes_of(plant: Species, fruits_on_trunk: bool = False) -> list[Array]:
    """A species' shapes, from the smallest to the largest, each as int16 [row, 6]: wood, then leaves, then fruit."""
    shapes = []
    for number in range(SHAPES):
        key, share = subkey(number, f"{plant.form} {plant.height}"), number / (SHAPES - 1)
        height, radius = (least + (most - least) * share for least, most in (plant.height, plant.radius))
        if not plant.has_leaves:
            shapes.append(_mound(key, height, radius if plant.form == "boulder" else 0))
            continue
        FORMS[plant.form](tree := TreeSketch(key, height, radius))
        limbs = np.array(tree.limbs, np.float64)
        rows = np.pad(
            _breadth_first_voxels(_rasterize(limbs, np.array(tree.clumps, np.float64), key)), ((0, 0), (0, 1))
        )
        wood = rows[:, PART] == WOOD
        rows[wood, LOOK] = _log_axes(limbs[limbs[:, 6] == WOOD], rows[wood, :PART])
        fruit = _fruit(rows, key, fruits_on_trunk) if plant.fruit else []
        shapes.append(np.concatenate([rows, np.array(fruit, np.int16).reshape(-1, LOOK + 1)]))
    return shapes
