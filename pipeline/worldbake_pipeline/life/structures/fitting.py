"""Fitting one structure to its site: its exact position, turn and level, from a survey of the ground there."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.life.structures.assembly import Assembled, Assembly, Point, choose_piece
from worldbake_pipeline.life.structures.blueprint import Blueprint
from worldbake_pipeline.life.structures.models import make_model
from worldbake_pipeline.life.structures.placed import Placed
from worldbake_pipeline.life.structures.sites import SiteInputs, Spot, in_blocks
from worldbake_pipeline.life.structures.survey import SurveyedLand
from worldbake_pipeline.recipe.structures import Grounding, StructureRule
from worldbake_pipeline.terrain.hydrology.water_kinds import RIVER, SEA

MAX_SHIFT = 12  # cells that a structure may move from its site
COVER = 4  # blocks of rock over a room
ATTEMPTS = 4  # at a layout, each with fewer rooms
DEEPER = range(0, 64, 4)  # blocks added to the shaft of one that must stand, until its rooms are dry and buried


def standing(name: str, keys: Grounding, blueprint: Blueprint, corner: Point, turn: int, sunk: int) -> Placed:
    foundation = None if keys.foundation == "none" else keys.foundation
    return Placed(name, *corner, blueprint, turn, sunk, foundation, keys.apron if keys.level else None)


class Fitter:
    """Makes one structure of a rule. If it `must` stand, the ground is not judged."""

    def __init__(
        self,
        name: str,
        rule: StructureRule,
        land: SiteInputs,
        surveyed: Callable[[Window], SurveyedLand],
        random: np.random.Generator,
        must: bool = False,
    ) -> None:
        self._name, self._rule, self._land, self._surveyed = name, rule, land, surveyed
        self._random, self._must, self._scale = random, must, land.survey.scale
        starts = [piece for piece in rule.pieces if piece.role == "start"]
        self._start = choose_piece(starts, random) if starts else None
        self._model = None if starts else make_model(rule.files[random.integers(len(rule.files))], rule, random)

    def _alone(self, turn: int) -> Assembled:
        """The structure without any rooms."""
        if self._start:
            return Assembly(self._rule, self._start, turn, 0, self._random).finish(self._rule.site != "cave")
        assert self._model
        width, _, depth = (turned := self._model.turned(turn)).size
        return Assembled(turned, (width // 2, 0, depth // 2), min(self._rule.sunk, turned.size[1]))

    def _placed(self, made: Assembled, x: int, y: int, z: int, turn: int) -> Placed:
        """With its anchor at (x, y, z)."""
        corner = x - made.anchor[0], y - made.anchor[1], z - made.anchor[2]
        if self._rule.site == "cave":
            return Placed(self._name, *corner, made.blueprint, turn, None, facts={"buried": True})
        return standing(self._name, self._rule, made.blueprint, corner, turn, made.sunk)

    def _on_level(self, made: Assembled, x: int, z: int, level: int, turn: int) -> Placed:
        return self._placed(made, x, level + 1 - made.sunk + made.anchor[1], z, turn)

    def _level(self, one: Placed) -> int | None:
        """The y of the ground for a structure at any height, if the place suits it."""
        area, rule = one.window.grown(2), self._rule
        if area.clipped(self._land.survey.whole) != area or not one.footprint.any():
            return None
        land = self._surveyed(area)
        ground, highest_water = land.ground[2:-2, 2:-2][one.footprint], int(land.water.max())
        level = int(np.median(ground))
        if self._must:
            return max(level, highest_water)
        is_suited = (land.kind == SEA).all() if rule.site == "sea_floor" else highest_water < 0
        is_suited &= np.ptp(ground) <= rule.relief and not land.built.any()
        return level if is_suited and rule.height[0] <= level - self._scale.sea_level <= rule.height[1] else None

    def _with_rooms(
        self, spot: Spot, turn: int, level: int | None, deeper: int = 0, bare: bool = False
    ) -> Placed | None:
        """A design with its rooms, all under enough rock unless they may lie `bare`. `level` is None in a cave."""
        assert self._start
        rule, environment, sea = self._rule, self._land.environment, self._scale.sea_level
        area = Window(spot.x, spot.z, 1, 1).grown(rule.reach).clipped(self._land.survey.whole.grown(-2))
        if not min(area.shape):
            return None
        roof = sea + in_blocks(self._scale, environment.over(environment.lowest, area)) - COVER
        times, y = int(self._random.integers(*rule.depth, endpoint=True)), spot.y or 0
        if level is not None:
            deepest = level - Assembly(rule, self._start, turn, 0, self._random).floor
            times = deepest - y if rule.site == "ore" else min(times + deeper, deepest - 4)
            y = deepest - (times := max(times, 0)) * (self._start.stretch is not None)
            if rule.site == "ore" and not rule.depth[0] <= times <= rule.depth[1]:
                return None

        def fits(low: Point, high: Point, is_last: bool) -> bool:
            box = Window(spot.x + low[0], spot.z + low[2], high[0] - low[0], high[2] - low[2])
            if box.clipped(area) != box or y + low[1] < 2:
                return False
            is_covered = (bare and not count) or y + high[1] <= roof[box.within(area)].min()
            is_vital = is_last and rule.near_spawn  # a pool would leave a gap in it
            return is_covered and (not is_vital or self._land.underground.is_dry(box, y + low[1], y + high[1]))

        wanted = int(self._random.integers(*rule.rooms, endpoint=True))
        for attempt in range(ATTEMPTS + self._must):
            count, assembly = (
                wanted * (ATTEMPTS - attempt) // ATTEMPTS,
                Assembly(rule, self._start, turn, times, self._random),
            )
            if (joined := assembly.grow(count, fits)) is not None and (self._must or 2 * joined >= rule.rooms[0]):
                return self._placed(assembly.finish(level is not None), spot.x, y, spot.z, turn)
            turn = turn if level is not None else rule.turns[self._random.integers(len(rule.turns))]
        return None

    def _by_fall(self, spot: Spot) -> Placed | None:
        """With its anchor in the river below the fall, and the rest on the bank that needs least digging."""
        best, least = None, float(self._rule.relief)
        upright = self._alone(0)
        upright.blueprint.mark("anchor", *upright.anchor)
        area = Window(spot.x, spot.z, 1, 1).grown(MAX_SHIFT + max(upright.blueprint.size[::2]) + 2)
        if area.clipped(self._land.survey.whole) != area:
            return None
        land, middle = self._surveyed(area), Window(spot.x, spot.z, 1, 1).grown(MAX_SHIFT)
        is_below = (land.kind == RIVER) & (land.water >= 0) & (land.water <= spot.y)
        z, x = np.nonzero(is_below[middle.within(area)]) + np.array([[middle.z - area.z], [middle.x - area.x]])
        levels, apart = land.water[z, x], np.hypot(x + area.x - spot.x, z + area.z - spot.z)
        for turn in self._rule.turns if len(x) else ():
            _, *anchor, _ = (turned := upright.blueprint.turned(turn)).markers.pop()
            made = Assembled(turned, (anchor[0], anchor[1], anchor[2]), upright.sunk)
            under = np.pad(self._placed(made, 0, 0, 0, turn).footprint, 2)
            ground, water, built = (
                sliding_window_view(values, under.shape)[z - anchor[2] - 2, x - anchor[0] - 2]
                for values in (land.ground, land.water, land.built)
            )
            cost = np.abs(ground[:, under] - levels[:, None]).mean(axis=1) + 12 * (water[:, under] >= 0).mean(axis=1)
            cost += levels - np.where(water >= 0, water, levels[:, None, None]).min(axis=(1, 2))  # a fall beside it
            cost += np.where((water.max(axis=(1, 2)) > levels) | built.any(axis=(1, 2)), np.inf, apart / MAX_SHIFT)
            if cost[at := cost.argmin()] < least:
                least = cost[at]
                best = self._on_level(made, int(x[at]) + area.x, int(z[at]) + area.z, int(levels[at]), turn)
        return best

    def _on_summit(self, spot: Spot, made: Assembled) -> Spot:
        """The coarse land's top is only near the real one. One survey serves wherever the structure then stands."""
        around, whole = Window(spot.x, spot.z, 1, 1).grown(MAX_SHIFT), self._land.survey.whole
        box = self._placed(made, spot.x, 0, spot.z, 0).window
        self._surveyed = self._surveyed(enclosing([around, box.grown(MAX_SHIFT + 2)]).clipped(whole)).part
        land = self._surveyed(around.clipped(whole))
        z, x = np.argwhere(land.ground >= land.ground.max() - 1).mean(axis=0).round().astype(int).tolist()
        return spot._replace(x=land.window.x + x, z=land.window.z + z)

    def fit(self, spot: Spot) -> Placed | None:
        rule = self._rule
        turns = [turn for turn in rule.turns if turn in spot.turns] or rule.turns
        turn, has_rooms = turns[self._random.integers(len(turns))], any(one.role != "start" for one in rule.pieces)
        if rule.site == "fall":
            return self._by_fall(spot)
        if rule.site == "cave" and has_rooms:
            return self._with_rooms(spot, turn, None)
        made = self._alone(turn)
        spot = self._on_summit(spot, made) if rule.site == "summit" else spot
        if rule.site == "cave":
            return self._placed(made, spot.x, (spot.y or 0) - made.sunk, spot.z, turn)
        if (level := self._level(self._placed(made, spot.x, 0, spot.z, turn))) is None:
            return None
        if has_rooms or (self._start and self._start.stretch is not None):
            ways = [(deeper, bare) for bare in (False, True) for deeper in DEEPER] if self._must else [(0, False)]
            tries = (self._with_rooms(spot, turn, level, *way) for way in ways)
            return next(filter(None, tries), None)
        return self._on_level(made, spot.x, spot.z, level, turn)
