"""What a sketch asks of its rivers' channels: widths, heights and waterfalls, node by node.

The land has grown around those heights and falls on its own coarse grid. Here they are made exact.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.recipe.features import River, Waterfall
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.landscape.global_grid import Landscape
from worldbake_pipeline.terrain.sketch.geometry import chainage, shape_of
from worldbake_pipeline.terrain.sketch.junctions import junctions, mouths_first

FADE, FADE_WIDTHS = 24.0, 4.0  # cells, and widths, past the last drawn width in which a river becomes its own again
BLUR = 3.0  # grid cells to each side over which the land spreads a fall
POOL = 10.0  # cells of level water below a fall
LIP = 0.05  # cells from a fall's top to its foot


class DrawnReach(NamedTuple):
    """A drawn river's nodes, from its source to its mouth or its junction."""

    river: River
    nodes: Array
    points: Array  # [nodes, 2]
    falls: list[Waterfall]

    def nearest(self, point: tuple[float, float]) -> int:
        return int(np.hypot(*(self.points - point).T).argmin())

    def given(self, values: tuple[float | None, ...]) -> dict[int, float]:
        """By the index among its nodes."""
        pairs = zip(self.river.path, values, strict=False)
        return dict(sorted((self.nearest(point), value) for point, value in pairs if value is not None))


def drawn_reaches(recipe: SizedRecipe, landscape: Landscape, x: Array, z: Array, receivers: Array) -> list[DrawnReach]:
    """Those of the rivers that have widths, heights or falls."""
    rivers, falls = recipe.drawn(River), recipe.drawn(Waterfall)
    if landscape.springs is None or not x.size or not (falls or any(river.per_point for river in rivers)):
        return []
    lines, points, is_taken = list(map(shape_of, rivers)), np.column_stack([x, z]), np.zeros(x.size, np.bool_)
    owners = [np.argmin([line.distance(shape_of(fall)) for line in lines]) for fall in falls]

    def downstream(node: int) -> Iterator[int]:
        while not is_taken[node]:
            yield node
            is_taken[node], node = True, receivers[node]

    reaches = []
    for number in mouths_first(len(rivers), junctions(lines)):
        spring = landscape.springs[np.hypot(*(landscape.springs - rivers[number].path[0]).T).argmin()]
        nodes = np.array(list(downstream(int(np.hypot(*(points - spring).T).argmin()))), int)
        own = [fall for fall, owner in zip(falls, owners, strict=True) if owner == number]
        if nodes.size > 1 and (own or rivers[number].per_point):
            reaches.append(DrawnReach(rivers[number], nodes, points[nodes], own))
    return reaches


def drawn_widths(reaches: list[DrawnReach], natural: Array) -> tuple[Array, Array]:
    """Each node's width in cells, which is `natural` where none is drawn; and from 0 to 1, how far it is drawn."""
    width, weight = natural.copy(), np.zeros(natural.size)
    for reach in reaches:
        if given := reach.given(reach.river.widths):
            places = (along := chainage(reach.points))[list(given)]
            values, beyond = (
                np.interp(along, places, list(given.values())),
                np.abs(along - along.clip(*places[[0, -1]])),
            )
            share = smoothstep(1, 0, beyond / (FADE + FADE_WIDTHS * values))
            width[reach.nodes], weight[reach.nodes] = width[reach.nodes] + share * (values - width[reach.nodes]), share
    return width, weight


class DrawnProfile(NamedTuple):
    """Arrays are [nodes]."""

    reaches: list[DrawnReach]
    floor: Array  # float32: the lowest that the surface may be cut, in metres, or −inf
    is_lip: Array  # bool: a drawn fall drops from it
    is_graded: Array  # bool: its river has drawn heights or falls, and so no other falls

    @classmethod
    def none(cls, count: int) -> "DrawnProfile":
        return cls([], np.full(count, -np.inf, np.float32), np.zeros(count, np.bool_), np.zeros(count, np.bool_))


def _place_fall(fall: Waterfall, reach: DrawnReach, surface: Array, levels: dict[int, float], step: int) -> int:
    """Add its top and its pool to the `levels`, by index in the reach. Returns its lip: where the land drops most."""
    along, spread = chainage(reach.points), BLUR * step + 4
    near = np.flatnonzero(np.abs(along - along[reach.nearest(fall.at)]) <= spread)
    middle = surface[near[[0, -1]]].mean()
    lip = min(int(near[max(np.count_nonzero(surface[near] >= middle) - 1, 0)]), along.size - 2)
    for at in [at for at in levels if near[0] <= at <= near[-1] and (levels[at] >= middle) != (at <= lip)]:
        levels[lip + (levels[at] < middle)] = levels.pop(at)  # a point that was drawn at the fall itself
    above = min((level for at, level in levels.items() if at <= lip), default=np.inf)
    below = max((level for at, level in levels.items() if at > lip), default=0.0)
    top = min(max(middle + fall.height / 2, below + fall.height), above)
    levels.setdefault(lip, top)
    pool = np.flatnonzero(along <= along[lip + 1] + POOL)[-1]
    for at in (lip + 1, min(int(pool), *(at for at in (*levels, along.size) if at > lip))):
        levels.setdefault(at, max(levels[lip] - fall.height, below))
    return lip


def fit_profiles(reaches: list[DrawnReach], graph: RiverGraph, wanted: Array, step: int) -> DrawnProfile:
    """In place, move the `wanted` surface to the drawn heights and falls, and each fall's foot up to its lip."""
    _, floor, is_lip, is_graded = DrawnProfile.none(wanted.size)
    for reach in reaches:
        nodes, levels = reach.nodes, reach.given(reach.river.heights)
        surface = np.minimum.accumulate(wanted[nodes])
        for fall in reach.falls:
            lip = _place_fall(fall, reach, surface, levels, step)
            upper, lower = nodes[lip : lip + 2]
            for axis in graph.x, graph.z:
                axis[lower] = np.float32(axis[upper] + LIP * (axis[lower] - axis[upper]))
            is_lip[upper] = True
        if levels := dict(sorted(levels.items())):
            floor[nodes[list(levels)]], is_graded[nodes] = list(levels.values()), True
            floor[nodes] = np.maximum.accumulate(floor[nodes][::-1])[::-1]
            wanted[nodes] = np.maximum(wanted[nodes], floor[nodes])
            wanted[nodes[list(levels)]] = list(levels.values())
    return DrawnProfile(reaches, floor, is_lip, is_graded)
