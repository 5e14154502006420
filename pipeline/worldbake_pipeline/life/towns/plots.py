"""Plots: each building stands beside a street, at a level of its own, with a path from its door."""

from typing import Any

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.life.towns.furnishing import STEPS
from worldbake_pipeline.life.towns.houses import Design, build_house, design_building, on_stilts
from worldbake_pipeline.life.towns.plat import (
    AWAY,
    FREE,
    HIGHWAY,
    PATH,
    PLOT,
    FreeLand,
    Plat,
    feet_on,
    near_mask,
    top_under,
    window_of,
)
from worldbake_pipeline.life.towns.siting import LARGEST, SMALLEST_DRAWN
from worldbake_pipeline.recipe.town_definitions import Building

GAPS = (0, 1, 2, 3, 4, 6)  # cells between a street and a plot
DEEPEST_CUT, TALLEST_FOUNDATION = 4, 7  # blocks
STILTS = 3  # blocks from the ground up to a floor on stilts
TRIES = 6  # plots whose ground is looked at in full, for each design
MAX_FAILURES = 3  # designs of one kind that find no plot
COMPASS = tuple(STEPS)  # as in `AWAY`


def _floor_range(street: Any, gap: Any, inside: int, low: Any, high: Any) -> tuple[Any, Any]:
    """The least and the most y of a floor, over ground from `low` to `high`, that stairs from a street can reach.

    The path has `gap` cells outside the plot, and `inside` in it. Under the eaves it may only descend.
    """
    least = np.maximum(top_under(street - np.maximum(2 * gap - 1, 0) + 1), high - DEEPEST_CUT)
    return least, np.minimum(top_under(street + 2 * (gap + inside)), low + TALLEST_FOUNDATION)


class Frontages:
    """Every way in which a building could face a street: its cell, its turn and its gap, as arrays."""

    def __init__(self, plat: Plat) -> None:
        self._plat, self._land = plat, FreeLand(plat)
        z, x = np.nonzero(plat.joined_streets() & ~plat.wet & ~plat.ground.closed & (plat.apart < plat.radius))
        east, south = np.array(AWAY).T[..., None]
        quarters, cell = np.nonzero(plat.use[z + south, x + east] == FREE)
        self.x, self.z, self._quarters = (np.tile(values, 2) for values in (x[cell], z[cell], quarters))
        self.gap = np.array(GAPS)[(x[cell] + z[cell] + [[0], [len(GAPS) // 2]]) % len(GAPS)].ravel()
        self._street = plat.feet[self.z, self.x].astype(np.intp)
        self._fronts = np.tile(np.array(AWAY)[self._quarters].T * self.gap + (self.x, self.z), (2, 1))

    def _boxes(self, design: Design) -> Array:
        (width, depth), offsets = design.size, []
        for east, south in AWAY:
            ends = (1, -design.door[0]), (depth, width - 1 - design.door[0])
            xs, zs = zip(
                *((east * back - south * side, south * back + east * side) for back, side in ends), strict=True
            )
            offsets.append((min(xs), min(zs), max(xs) + 1, max(zs) + 1))
        return np.asarray(np.array(offsets).T[:, self._quarters] + self._fronts)

    def _lay_path(self, path: tuple[Array, Array], street: int, floor: int, inside: int, quarters: int) -> None:
        """`path` runs from the door."""
        walked, door = np.arange(path[0].size), feet_on(floor)
        level = street + street % 2 * (1 if door > street else -1)
        feet = np.clip(level, door - 2 * walked, door + 2 * (walked - inside).clip(0))
        self._plat.pave(path, feet, PATH)
        line = [door, *feet.tolist(), street]
        for z, x, before, own, after in zip(
            *(cells.tolist() for cells in path), line, line[1:], line[2:], strict=False
        ):
            if own - min(before, after) == 2:
                self._plat.stairs.append((x, z, COMPASS[(quarters + 2 * (before < own)) % 4]))
        self._land.claim(enclosing(Window(int(path[1][end]), int(path[0][end]), 1, 1) for end in (0, -1)))

    def _build(self, name: str, design: Design, plot: Window, quarters: int, floor: int, stilted: bool) -> None:
        plat = self._plat
        materials, cells = plat.new_materials(), plot.within(plat.whole)
        house, foundation = (
            build_house(design, plat.style, plat.settings, materials, plat.random),
            materials["stone_block"],
        )
        if stilted:
            house, foundation = on_stilts(house, design, materials), f"{materials['frame']}_log"
        plat.use[cells], plat.top[cells] = PLOT, np.minimum(plat.top[cells], floor)
        corner = plot.x, floor - stilted, plot.z
        plat.add(name, corner, house.turned(90 * quarters), turn=90 * quarters, foundation=foundation)
        self._land.claim(plot)

    def place(self, name: str, kind: Building, dislike: Array) -> bool:
        """Design a building, and put it at the frontage that it dislikes least. Returns whether any had room."""
        plat = self._plat
        design, stilted = (
            design_building(kind, plat.style, plat.settings, plat.random),
            plat.style.stilts and not kind.walls,
        )
        boxes, inside = self._boxes(design), design.size[1] - 1 - design.door[1]
        tops = self._land.corner_tops(boxes[:, free := self._land.fitting(boxes)])
        least, most = _floor_range(self._street[free], self.gap[free], inside, tops.min(axis=0), tops.max(axis=0))
        order = np.argsort(dislike[free] + np.ptp(tops, axis=0), kind="stable")
        ranked = free[order[(least <= most)[order]]]
        for number in ranked[: TRIES * 4 : 4].tolist():
            quarters, gap, street = (int(values[number]) for values in (self._quarters, self.gap, self._street))
            steps, cells = np.arange(gap + inside, 0, -1), (plot := window_of(boxes[:, number])).within(plat.whole)
            path = self.z[number] + AWAY[quarters][1] * steps, self.x[number] + AWAY[quarters][0] * steps
            low, high = int(plat.top[cells].min()), int(plat.top[cells].max())
            least, most = _floor_range(street, gap, inside, low, high)
            least, most = max(least, plat.ground.bank[cells].max()), min(most, plat.ground.ceiling - design.height)
            floor = int(
                min(max((low + high + 1) // 2 + (STILTS if stilted else plat.random.randint(0, 1)), least), most)
            )
            if (
                least <= most
                and not plat.use[path].any()
                and plat.least_feet[path].max() <= min(street, feet_on(floor))
            ):
                self._build(name, design, plot, quarters, floor, stilted)
                self._lay_path(path, street, floor, inside, quarters)
                return True
        return False


def place_buildings(plat: Plat, setting: str) -> None:
    """Each kind in turn takes the free plots that are nearest to where it likes to stand."""
    fronts, largeness = Frontages(plat), (plat.radius - SMALLEST_DRAWN) / (LARGEST - SMALLEST_DRAWN)
    cells = fronts.z, fronts.x
    usual = 6 * plat.noise[cells] + 1.5 * fronts.gap + 2 * (plat.use[cells] != HIGHWAY)
    for name, kind in sorted(plat.settings.buildings.items(), key=lambda pair: (not pair[1].waterside, pair[1].ring)):
        if setting not in (kind.settings or [setting]) or (kind.waterside and not plat.quay):
            continue
        x, z = plat.quay if kind.waterside and plat.quay else plat.centre
        dislike = usual + np.abs(np.hypot(fronts.x - x, fronts.z - z) - kind.ring * plat.radius)
        if kind.waterside:
            dislike += 30 * ~near_mask(plat.ground.standing, 9)[cells]
        wanted = int(kind.count[0] + largeness * (kind.count[1] - kind.count[0]) + plat.random.random())
        failures = 0
        while wanted and failures < MAX_FAILURES:
            is_placed = fronts.place(name, kind, dislike)
            wanted, failures = wanted - is_placed, failures + (not is_placed)
