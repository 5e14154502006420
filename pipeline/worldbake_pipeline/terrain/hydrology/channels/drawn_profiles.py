"""What a sketch asks of its rivers' channels: widths, heights and waterfalls, node by node.

The land has grown around those heights and falls on its own coarse grid. Here they are made exact.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.recipe.features.landforms import River, Waterfall
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.channels.hydraulic_geometry import widths
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain
from worldbake_pipeline.terrain.sketch.geometry import chainage, shape_of
from worldbake_pipeline.terrain.sketch.junctions import junctions, mouths_first

FADE, FADE_WIDTHS = 24.0, 4.0  # cells, and widths, past the last drawn width in which a river becomes its own again
BLUR = 3.0  # grid cells to each side over which the land spreads a fall
POOL = 10.0  # cells of level water below a fall
NOTCH = 48.0  # cells above a fall in which its river may cut down to the lip
SLACK = 1.5  # grains by which a river may be cut into steps and pools, between its drawn heights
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
    """Returns its lip, at the foot of the land's own step, as an index in the reach.

    It adds its top and its pool to the `levels`, and changes the `surface` above it.
    """
    along, spread = chainage(reach.points), BLUR * step + 4
    near = np.flatnonzero(np.abs(along - along[reach.nearest(fall.at)]) <= spread)
    middle = surface[near[[0, -1]]].mean()
    foot = (middle + surface[near[-1]]) / 2  # any further back, it would drop into a slot
    lip = min(int(near[0] + np.count_nonzero(surface[near] >= foot)), int(near[-1]), len(along) - 2)
    for at in [at for at in levels if near[0] <= at <= near[-1] and (levels[at] >= middle) != (at <= lip)]:
        levels[lip + (levels[at] < middle)] = levels.pop(at)  # a point that was drawn at the fall itself
    above = min((level for at, level in levels.items() if at <= lip), default=np.inf)
    below = max((level for at, level in levels.items() if at > lip), default=0.0)
    pool = int(np.flatnonzero(along <= along[lip + 1] + POOL)[-1])
    pool = min([pool, *(at for at in levels if at > lip)])
    top = levels.setdefault(lip, min(max(surface[pool], below) + fall.height, above))
    for at in lip + 1, pool:
        levels.setdefault(at, max(top - fall.height, below))
    # The pool lies on the land, so the river above cuts a notch down to the lip.
    surface[lip], surface[lip + 1 : pool + 1] = top, levels[lip + 1]
    excess = max(surface[near[0]] - top, 0) * smoothstep(NOTCH, 0, along[near[0]] - along)
    surface[:lip] = np.maximum(surface - excess, top)[:lip]
    return lip


def _fit_heights(reach: DrawnReach, surface: Array, levels: dict[int, float], width: Array) -> Array:
    """The surface, bent to pass through the levels. Each is held for half a width, as a cell takes the lowest."""
    along, places = chainage(reach.points), sorted(levels)
    knots = [along[places[0]] - FADE, *along[places], along[places[-1]] + FADE + 2 * width[places[-1]]]
    surface = surface + np.interp(along, knots, [0, *(levels[at] - surface[at] for at in places), 0])
    for at, following in zip(places, [*places[1:], along.size], strict=True):
        surface[:at], surface[at:] = np.maximum(surface[:at], levels[at]), np.minimum(surface[at:], levels[at])
        surface[at : min(np.searchsorted(along, along[at] + width[at] / 2 + 2, "right"), following)] = levels[at]
    return np.minimum.accumulate(surface)


def fit_profiles(
    recipe: SizedRecipe, reaches: list[DrawnReach], graph: RiverGraph, wanted: Array, step: int
) -> DrawnProfile:
    """In place, move the `wanted` surface to the drawn heights and falls, and each fall's foot up to its lip."""
    _, floor, is_lip, is_graded = DrawnProfile.none(wanted.size)
    width = drawn_widths(reaches, widths(recipe, graph.discharge()) / recipe.cell_size)[0]
    for reach in reaches:
        nodes, levels = reach.nodes, reach.given(reach.river.heights)
        surface = np.minimum.accumulate(wanted[nodes])
        for fall in reach.falls:
            lip = _place_fall(fall, reach, surface, levels, step)
            upper, lower = nodes[lip : lip + 2]
            for axis in graph.x, graph.z:
                axis[lower] = np.float32(axis[upper] + LIP * (axis[lower] - axis[upper]))
            is_lip[upper] = True
        if levels:
            wanted[nodes] = surface = _fit_heights(reach, surface, levels, width[nodes])
            least = np.where(np.isin(surface, list(levels.values())), surface, surface - SLACK * grain(recipe))
            floor[nodes], is_graded[nodes] = np.maximum.accumulate(least[::-1])[::-1], True
    return DrawnProfile(reaches, floor, is_lip, is_graded)
