"""The square, and the lanes that grow from it and from the roads. They follow the contours, and bridge brooks."""

import itertools
import math

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to, nearest_true
from worldbake_pipeline.life.towns.plat import (
    CLOSED,
    FREE,
    HIGHWAY,
    LANE,
    QUAY,
    SQUARE,
    WET,
    Plat,
    feet_on,
    near_mask,
)

PITCH = 3  # cells between the nodes on which lanes are routed
MOVES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])
LENGTHS = np.array([1.0] * 4 + [1.75] * 4)  # a diagonal costs extra, since houses stand square
EASY, STEEPEST = 0.2, 0.55  # blocks for each cell: where a lane's cost doubles, and where none goes
BRIDGE_COST, BESIDE_COST = 3.0, 2.0  # for a node over a river, and for one that is near a street but not on it
LONGEST_BRIDGE = 18  # cells
DEEPEST_CUT = 7  # half blocks
BLOCK_DEPTH = 15  # cells from any street at which land gets a lane of its own
MAX_SPURS, QUAY_TRIES = 6, 4
PLUS = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))


def lay_square(plat: Plat) -> None:
    """A level place with clipped corners, as far as the ground allows."""
    (x, z), large = plat.centre, plat.radius >= 54
    across, down = (plat.random.randint(7, 8) + 2 * large for _ in range(2))
    rows, columns = np.ogrid[-z : plat.whole.depth - z, -x : plat.whole.width - x]
    inside = (abs(columns) <= across) & (abs(rows) <= down) & (abs(columns) + abs(rows) <= across + down - 3)
    middle = (plat.apart < 6) & (plat.use == HIGHWAY)
    feet = int(np.median(plat.feet[middle if middle.any() else plat.apart < 6])) & ~1
    inside &= (plat.use == FREE) & (plat.least_feet <= feet) & (np.abs(plat.feet - feet) <= DEEPEST_CUT)
    plat.pave(inside, feet, SQUARE)


def _envelope(values: Array) -> Array:
    """The lowest line, with steps of at most 1, that is nowhere under some values."""
    steps = np.arange(values.size)
    forward = np.maximum.accumulate(values + steps) - steps
    return np.asarray(np.maximum(forward, np.maximum.accumulate((values - steps)[::-1])[::-1] + steps))


def _profile(plat: Plat, x: Array, z: Array) -> Array | None:
    """The feet along a line, which meets each street at its level. None if that takes too much digging."""
    built, wet = plat.use[z, x] >= HIGHWAY, plat.wet[z, x]
    least = np.max([plat.least_feet[z + south, x + east] for east, south in PLUS], axis=0)
    ground = np.where(wet, least, feet_on(plat.level[z, x]))
    lowest = _envelope(np.where(built, plat.feet[z, x], least))
    highest = -_envelope(np.where(built, -plat.feet[z, x], -30_000))
    smooth = np.convolve(np.pad(ground, 2, "edge"), np.full(5, 0.2), "valid")
    smooth = np.where(np.abs(smooth - 2 * np.rint(smooth / 2)) < 0.75, 2 * np.rint(smooth / 2), smooth)  # few slabs
    feet = np.floor((_envelope(smooth) - _envelope(-smooth)) / 2 + 0.5).clip(lowest, highest).astype(np.int16)
    is_sound = (lowest <= highest).all() and np.abs(feet - ground)[~wet].max(initial=0) <= DEEPEST_CUT
    return feet if is_sound and np.count_nonzero(wet & ~built) <= LONGEST_BRIDGE else None


def _line(points: Array) -> tuple[Array, Array]:
    """The x and z of a rounded line through some points. Each cell touches the next."""
    points[1:-1] = (points[:-2] + 2 * points[1:-1] + points[2:]) / 4
    along = np.append(0, np.abs(np.diff(points, axis=0)).max(axis=1).cumsum())
    at = np.linspace(0, along[-1], math.ceil(along[-1]) + 1)
    x, z = (np.floor(np.interp(at, along, values) + 0.5).astype(np.intp) for values in points.T)
    return x, z


class LaneRouter:
    """Least-cost paths on a lattice. A node is a flat index into it."""

    def __init__(self, plat: Plat) -> None:
        self._plat, level = plat, np.where(plat.wet, plat.ground.water + 1, plat.level)[::PITCH, ::PITCH]
        rows, columns = np.indices(level.shape).reshape(2, -1)
        self.x, self.z = PITCH * columns, PITCH * rows
        blocked = self._at(near_mask((plat.use == CLOSED) | plat.ground.closed | plat.ground.standing, 2))
        ends = (rows[:, None] + MOVES[:, 1]) * level.shape[1] + columns[:, None] + MOVES[:, 0]
        starts, moves = np.nonzero(~blocked[:, None] & ~blocked.take(ends, mode="clip"))  # the border is closed
        self._ends = ends[starts, moves].astype(np.int32)
        slope = np.abs(level.ravel()[self._ends] - level.ravel()[starts]) / (PITCH * np.hypot(*MOVES[moves].T))
        self._wet, self.usable = self._at(near_mask(plat.wet, 1)), ~blocked
        ease = 1 + 0.5 * self._at(plat.noise) + BRIDGE_COST * self._wet
        self._costs = LENGTHS[moves] * (ease[self._ends] + np.square(slope / EASY) + 100 * (slope > STEEPEST))
        firsts = np.searchsorted(starts, np.arange(rows.size + 1)).astype(np.int32)
        self._graph = scipy.sparse.csr_array((self._costs.copy(), self._ends, firsts), (rows.size, rows.size))
        self._shape, self.joined = level.shape, self._at(plat.joined_streets()) & ~self._at(plat.wet)
        self._reweigh()

    def _at(self, values: Array) -> Array:
        return values[::PITCH, ::PITCH].ravel()

    def _reweigh(self) -> None:
        street = self._at(self._plat.use) >= HIGHWAY
        self.from_street = PITCH * distance_to(street.reshape(self._shape)).ravel()
        factor = np.where(street, 0.7, np.where(self.from_street < 10, BESIDE_COST, 1.0))
        self._graph.data[:] = self._costs * factor[self._ends]

    def search(self, starts: Array) -> tuple[Array, Array]:
        """Each node's cost from the nearest of some, and the node before it."""
        costs, before, _ = scipy.sparse.csgraph.dijkstra(
            self._graph, indices=starts, return_predecessors=True, limit=110, min_only=True
        )
        return costs, before

    def nearest(self, x: float, z: float, among: Array) -> int:
        return int(np.where(among & ~self._wet, np.hypot(self.x - x, self.z - z), np.inf).argmin())

    def build(self, before: Array, node: int, beyond: tuple[int, int] | None = None) -> bool:
        """Pave the path of a search to a node, and on to a cell `beyond` it. Returns whether that could be done."""
        plat, nodes = self._plat, [node]
        while before[nodes[-1]] >= 0:
            nodes.append(int(before[nodes[-1]]))
        points = [*([beyond] if beyond else []), *zip(self.x[nodes], self.z[nodes], strict=True)]
        x, z = _line(np.array(points, np.float64))
        is_new = plat.use[z, x] < HIGHWAY
        meets = is_new | np.append(is_new[1:], False) | np.append(False, is_new[:-1])
        paved = []
        for run in np.split(np.arange(x.size), np.flatnonzero(np.diff(meets)) + 1):
            if meets[run[0]]:
                if (feet := _profile(plat, x[run], z[run])) is None:
                    return False
                paved.append((x[run], z[run], feet))
        for (east, south), (x, z, feet) in itertools.product(PLUS, paved):
            use = plat.use[cells := (z + south, x + east)]
            fits = ((use == FREE) | (use == WET)) & (plat.least_feet[cells] <= feet)
            plat.pave((cells[0][fits], cells[1][fits]), feet[fits], LANE)
        self.joined[nodes] = True
        self._reweigh()
        return True

    def from_streets(self) -> tuple[Array, Array]:
        return self.search(np.flatnonzero(self.joined & (self.from_street == 0)))


def _lay_ring(plat: Plat, router: LaneRouter) -> None:
    """Back lanes around the square, wherever they are no great detour."""
    turn, count, stops = plat.random.random(), 6, list[int]()
    costs = router.from_streets()[0]
    for number in range(count):
        angle, reach = math.tau * (number + turn) / count, max(plat.radius * plat.random.uniform(0.48, 0.6), 27)
        x, z = plat.centre[0] + reach * math.cos(angle), plat.centre[1] + reach * math.sin(angle)
        node = router.nearest(x, z, np.isfinite(costs))
        stops.append(node if math.hypot(router.x[node] - x, router.z[node] - z) < 10 else -1)
    for one, other in itertools.pairwise([*stops, stops[0]]):
        if min(one, other) < 0 or plat.random.random() < 0.2:
            continue
        costs, before = router.search(np.array([one]))
        if costs[other] < 4 * math.hypot(router.x[one] - router.x[other], router.z[one] - router.z[other]) / PITCH:
            if not (router.joined[[one, other]].any() or router.build(router.from_streets()[1], one)):
                continue
            router.build(before, other)


def _join_quay(plat: Plat, router: LaneRouter) -> None:
    """A lane to the part of the quay that is easiest to reach, or failing that to another."""
    costs, before = router.from_streets()
    cells, nearest = nearest_true((plat.use == QUAY) & ~plat.wet)
    apart, goals = cells[router.z, router.x], nearest[router.z, router.x]
    drop = np.abs(plat.feet[router.z, router.x] - plat.feet.ravel()[goals])
    costs = np.where((apart < 8) & (drop <= apart) & ~plat.wet[router.z, router.x], costs + apart, np.inf)
    for _ in range(QUAY_TRIES):
        if not np.isfinite(costs[node := int(costs.argmin())]):
            return
        z, x = divmod(int(goals[node]), plat.whole.width)
        if router.build(before, node, (x, z)) and plat.joined_streets()[z, x]:
            plat.quay = x, z
            return
        costs[np.hypot(router.x - router.x[node], router.z - router.z[node]) < 7] = np.inf


def lay_lanes(plat: Plat) -> None:
    """Lanes to the quay, around the square, and into whatever land is still far from a street."""
    router = LaneRouter(plat)
    if not (router.joined & router.usable).any():
        return
    if plat.quay:
        _join_quay(plat, router)
    if plat.radius >= 40:
        _lay_ring(plat, router)
    apart, tried = plat.apart[router.z, router.x], plat.wet[router.z, router.x]
    for _ in range(MAX_SPURS):
        costs, before = router.from_streets()
        worth = np.minimum(router.from_street, 27) - 0.15 * costs - 0.12 * apart
        worth[(router.from_street < BLOCK_DEPTH) | (apart > plat.radius - 10) | tried] = -np.inf
        if not np.isfinite(worth[node := int(worth.argmax())]):
            break
        tried |= np.hypot(router.x - router.x[node], router.z - router.z[node]) < BLOCK_DEPTH
        router.build(before, node)


def drop_cut_off_streets(plat: Plat) -> None:
    """Give back to the land whatever cannot be walked to."""
    lost = (plat.use > HIGHWAY) & ~plat.joined_streets()
    plat.use[lost], plat.top[lost] = np.where(plat.wet[lost], WET, FREE), np.rint(plat.level[lost])
    plat.quay = plat.quay if (plat.use == QUAY).any() else None
