"""What lies underground, for any window and before any voxel is made: for carving, and for siting structures."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.caves.lattice import CHARACTERS, COVER, CaveSetting
from worldbake_pipeline.life.caves.passages import (
    DEEPEST_POOL,
    END,
    FLOOR,
    FORM,
    STREAM,
    CavePlan,
    piece_bounds,
    plan_caves,
)
from worldbake_pipeline.life.environment import Environment
from worldbake_pipeline.recipe.life_definitions import Ore
from worldbake_pipeline.voxels.ores import ore_band
from worldbake_pipeline.voxels.runs import VoxelRuns, pack_runs
from worldbake_pipeline.voxels.sea_caves import SEA_CAVE_DEPTH, SEA_CAVE_LENGTH

LODE_SPACING, LODE_RADIUS = 128, (5, 8)  # cells
LODE_VEINS = 20  # a lode has as much ore as this many of that ore's veins
LODE_COVER = 6  # blocks of ground over a lode's ore
UNDER_SEA = -1e5  # metres: `Environment.lowest` is lower only at sea
CLEARANCE = 2  # blocks between a dry box and a fluid
PLANNED_IN = 256  # cells: queries in the same squares share a plan


class Junction(NamedTuple):
    """A node of the caves. `y` is the lowest air at (x, z), give or take 1."""

    x: int
    y: int
    z: int
    radius: float  # of the open cave around it
    character: str  # one of `CHARACTERS`
    is_hall: bool


class Lode(NamedTuple):
    """A ball of rock that is rich in one ore."""

    x: int
    y: int
    z: int
    radius: float
    block: str


def is_near_sea(environment: Environment, window: Window) -> bool:
    """Whether there is sea in a window, or in the environment's cells next to it."""
    grid = Window.from_shape(environment.lowest.shape)
    near = window.reduced(environment.pitch).grown(1).clipped(grid)
    return min(near.shape) > 0 and bool(environment.lowest[near.within(grid)].min() < UNDER_SEA)


class Underground:
    """Every answer depends on world positions alone. `ores` are those that form lodes."""

    def __init__(self, setting: CaveSetting, ores: list[Ore]) -> None:
        self.setting, self._ores = setting, [ore for ore in ores if ore.share]
        self._plans: list[tuple[Window, CavePlan]] = []
        self._fluids = dict[int, tuple[Array, Array]]()  # the `_fluid_boxes` of each plan, by its id

    def plan(self, window: Window, pitch: int = 1) -> CavePlan:
        """A plan that covers the window. A new one is made for whole squares of `pitch` cells."""
        for covered, plan in self._plans:
            if window.clipped(covered) == window:
                return plan
        self._plans.append((covered := window.snapped(pitch), plan := plan_caves(self.setting, covered)))
        return plan

    def _fluids_near(self, plan: CavePlan, window: Window) -> tuple[Array, Array]:
        """Those of a plan's `_fluid_boxes` that reach a window."""
        if id(plan) not in self._fluids:
            self._fluids[id(plan)] = _fluid_boxes(plan.pieces)
        low, high = self._fluids[id(plan)]
        across = np.flatnonzero((low[:, 0] <= window.east - 1) & (high[:, 0] >= window.x))
        near = across[(low[across, 2] <= window.south - 1) & (high[across, 2] >= window.z)]
        return low[near], high[near]

    def junctions(self, window: Window) -> list[Junction]:
        """The nodes in a window that a dry tunnel reaches, and whose own floor is dry."""
        if not self.setting.amount:
            return []
        nodes, _, room = plan = self.plan(window.grown(2 * CLEARANCE))
        x, y, z = (values.astype(np.intp) for values in (nodes.x, nodes.y, nodes.z))
        chosen, (low, high) = np.flatnonzero(window.holds(x, z) & (room > 0)), self._fluids_near(plan, window)
        return [
            Junction(
                place[0],
                place[1],
                place[2],
                float(room[node]),
                CHARACTERS[nodes.character[node]],
                bool(nodes.is_hall[node]),
            )
            for node, place in zip(chosen, np.column_stack([x, y, z])[chosen].tolist(), strict=True)
            if nodes.is_hall[node] or not ((low <= place) & (place <= high)).all(axis=1).any()
        ]

    def is_dry(self, window: Window, bottom: int, top: int) -> bool:
        """Whether a box is clear of all streams, pools and sea caves, so that digging it out lets nothing flow."""
        if not self.setting.amount:
            return True
        is_at_sea_level = bottom - CLEARANCE <= self.setting.scale.sea_level <= top + CLEARANCE + SEA_CAVE_DEPTH
        if is_at_sea_level and is_near_sea(self.setting.environment, window.grown(SEA_CAVE_LENGTH + CLEARANCE)):
            return False
        low, high = self._fluids_near(self.plan(window.grown(2 * CLEARANCE), PLANNED_IN), window)
        return not ((low[:, 1] <= top) & (high[:, 1] >= bottom)).any()

    def _lodes(self, window: Window) -> list[tuple[Lode, Ore]]:
        if not self._ores:
            return []
        setting, squares = self.setting, window.reduced(LODE_SPACING)
        row, column = np.mgrid[squares.z : squares.south, squares.x : squares.east].reshape(2, -1)
        east, south, up, size, kind = (uniform(subkey(setting.seed, f"lode {n}"), column, row) for n in range(5))
        x, z = ((at + share.astype(np.float64)) * LODE_SPACING for at, share in ((column, east), (row, south)))
        shares = np.cumsum([ore.share for ore in self._ores])
        kinds, radius = shares.searchsorted(kind * shares[-1]), LODE_RADIUS[0] + size * np.ptp(LODE_RADIUS)
        bottom, top = np.array([ore_band(ore, setting.scale) for ore in self._ores])[kinds].T
        bottom = np.maximum(bottom, LODE_RADIUS[0])
        top = np.minimum(top, setting.y_at(setting.environment.lowest, x, z) - COVER - radius)
        x, y, z = (values.astype(np.intp) for values in (x, bottom + up * (top - bottom), z))
        chosen = (top >= bottom) & window.holds(x, z) & setting.whole.grown(-COVER).holds(x, z)
        return [
            (Lode(int(x[at]), int(y[at]), int(z[at]), float(radius[at]), ore.block), ore)
            for at, ore in ((at, self._ores[kinds[at]]) for at in np.flatnonzero(chosen))
        ]

    def lodes(self, window: Window) -> list[Lode]:
        """Those whose centre is in a window."""
        return [lode for lode, _ in self._lodes(window)]

    def lode_runs(self, window: Window, ground: Array, block_ids: Mapping[str, int]) -> VoxelRuns:
        """The lodes' ore, which is densest at their centres. `ground` is the y of each column's top block."""
        runs = [np.empty(0, np.int64)]
        for lode, ore in self._lodes(window.grown(LODE_RADIUS[1] + 1)):
            key, count = subkey(self.setting.seed, f"lode {lode[:3]}"), LODE_VEINS * min(ore.size, 16)
            draws = uniform(key, np.arange(count), np.arange(9)[:, None]).reshape(3, 3, -1)
            offsets = (draws[0] + draws[1] + draws[2] - 1.5) * np.float32(lode.radius / 1.5)
            x, y, z = np.rint(offsets).astype(np.int64) + np.array(lode[:3])[:, None]
            bottom, top = ore_band(ore, self.setting.scale)
            inside = window.holds(x, z) & (y >= bottom) & (y <= top)
            x, y, z = x[inside] - window.x, y[inside], z[inside] - window.z
            runs.append(pack_runs(x, z, y, y, block_ids[ore.block], 0)[y + LODE_COVER <= ground[z, x]])
        return VoxelRuns(window, np.concatenate(runs))


def _fluid_boxes(pieces: Array) -> tuple[Array, Array]:
    """The least and the greatest x, y and z, [piece, 3], of each piece of fluid, with its clearance."""
    pieces = pieces[pieces[:, FORM] >= STREAM]
    (low, high), levels = piece_bounds(pieces), pieces[:, [FLOOR, END + FLOOR]]
    low, high = np.insert(low, 1, levels.min(axis=1) - DEEPEST_POOL - 1, 1), np.insert(high, 1, levels.max(1) + 1, 1)
    return low - CLEARANCE, high + CLEARANCE
