"""The source `town_layouts`: each town, laid out along its roads when a region first needs it."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages.settlements.pieces import Arrays, Piece, load_piece
from worldbake_pipeline.bake.stages.settlements.towns import load_sites
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.towns.siting import MAX_SHIFT, OUTSKIRTS
from worldbake_pipeline.life.towns.town import Town, build_town


class TownLayouts:
    def __init__(self, plan: Plan, source: Callable[[str], Any]) -> None:
        self._plan, self._source, self._sites = plan, source, load_sites(plan)
        self._x, self._z, self._reach = np.reshape(
            [(site.x, site.z, site.radius + MAX_SHIFT + OUTSKIRTS) for site in self._sites], (-1, 3)
        ).T
        self._town = functools.cache(lambda number: Town.from_arrays(load_piece(plan, self._piece(number))))

    def _piece(self, number: int) -> Piece:
        site, recipe = self._sites[number], self._plan.recipe

        def make() -> Arrays:
            x, z, _ = self._source("ways").junction(number)
            key = subkey(recipe.seed, f"town {site.x} {site.z}")
            return build_town(site, (x, z), self._source("survey"), recipe.towns, recipe.life.biomes, key)

        return Piece("town_layouts", str(number), Window(site.x, site.z, 1, 1).grown(int(self._reach[number])), make)

    def _numbers(self, window: Window) -> list[int]:
        across = (self._x + self._reach >= window.x) & (self._x - self._reach < window.east)
        down = (self._z + self._reach >= window.z) & (self._z - self._reach < window.south)
        return list(np.flatnonzero(across & down).tolist())

    def near(self, window: Window) -> list[Town]:
        return [town for town in map(self._town, self._numbers(window)) if town.window.overlaps(window)]

    def pieces_near(self, window: Window) -> Iterator[Piece]:
        return map(self._piece, self._numbers(window))


def load_town_layouts(plan: Plan, source: Callable[[str], Any]) -> TownLayouts | None:
    return TownLayouts(plan, source) if "towns" in plan.stages else None
