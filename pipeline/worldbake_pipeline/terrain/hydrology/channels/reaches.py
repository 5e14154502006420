"""Turning an even long profile into level reaches, rapids, steps and waterfalls.

Water is only ever lowered, so a river cuts into its valley below each drop, as real ones do when a knickpoint retreats.
Arrays are [nodes]. Heights are in grains, and widths and distances in cells.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.flow_routing import find_outlets
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.terrain.hydrology.channels.stems import Stems

TIDE = 0.05  # water this near to the sea's level is an estuary
# The most that a river cuts down in order to stay level: in an estuary, and inland.
ESTUARY_CUT, REACH_CUT = 9.0, 3.0
RAPIDS_SLOPE = 0.14  # over that of the valley
# From this slope a stream runs in steps and pools, with steps up to this height.
STEPPED, HIGHEST_STEP = 0.065, 2.0
LOWEST_FALL, HIGHEST_FALL = 3.5, 30.0


class Course(NamedTuple):
    """The rivers as their valleys have them."""

    stems: Stems
    width: Array
    surface: Array  # it never rises downstream
    is_fixed: Array  # bool: in standing water, or on a delta
    beside: Array  # the level of any standing water that may reach the node's cell, or −inf
    is_fairway: Array  # bool: see `fairway`
    is_hard: Callable[[Array], Array]  # whether the rock is hard, at a height under each node
    key: int
    # What a sketch has drawn. See `DrawnProfile`.
    least: Array  # the lowest that the surface may be cut, or −inf
    is_lip: Array
    is_graded: Array
    has_width: Array

    def noise(self, name: str, widths: float, cells: float) -> Array:
        """Between −1 and 1, with a wavelength of so many widths and cells."""
        return self.stems.noise(subkey(self.key, name), widths * self.width + cells)


@kernel
def _climb(
    receivers: Array, order: Array, target: Array, floor: Array, inland: Array, tidal: Array, rise: Array
) -> Array:
    """From each mouth upstream, keep the water level until it lies too far under its `target`, and then climb to that.

    `inland` and `tidal` are how far it may lie under. While it climbs, it gains up to `rise` on its target a node.
    """
    surface, is_climbing = target.copy(), np.zeros(target.size, np.bool_)
    for index in range(order.size - 1, -1, -1):
        node = order[index]
        below = receivers[node]
        level = surface[below]
        if is_climbing[below] or target[node] - level > (tidal[node] if abs(level) < TIDE else inland[node]):
            level = min(level + max(target[node] - target[below], 0.0) + rise[node], target[node])
        surface[node] = max(level, floor[node], surface[below])
        is_climbing[node] = surface[below] < surface[node] < target[node]
    return surface


def _clear_of_water(course: Course) -> tuple[Array, Array]:
    """The level of the last standing water upstream, and the cells since the river's whole width left it."""
    water, since = course.stems.behind(course.is_fixed | np.isfinite(course.beside))
    levels = np.where(course.is_fixed, course.surface, course.beside)[water]
    return np.where(np.isfinite(since), levels, np.inf), (since - 0.8 * course.width - 4).clip(0, 1e6)


def _base_level(course: Course, surface: Array) -> Array:
    """The surface where each node's river next reaches standing water, or ends."""
    return surface[find_outlets(np.where(course.is_fixed, np.arange(surface.size), course.stems.receivers))]


def _floor(course: Course, surface: Array) -> Array:
    """The lowest that a `surface` may be cut: not below the water that it runs into, nor so as to drain a lake."""
    level, since = _clear_of_water(course)
    floor = np.maximum(np.minimum(surface, level) - RAPIDS_SLOPE * since, _base_level(course, surface))
    return np.asarray(np.maximum(floor, np.minimum(surface, course.least)))


def level_reaches(course: Course) -> Array:
    """A surface in long level reaches. They end in rapids, or in a fall where the rock is hard."""
    stems, width, floor = course.stems, course.width, _floor(course, course.surface)
    sunk = np.clip(0.14 * (width - 4), 0, 1.0) * (1 + 0.4 * course.noise("incision", 20, 60))
    target = course.surface - sunk * smoothstep(0, 70, stems.from_source)
    inland = np.clip(0.3 * (width - 4.5), 0, REACH_CUT) * (1 + 0.4 * course.noise("reaches", 12, 40))
    # At a whole number of blocks, a bar is flush with the water.
    target = np.maximum(np.where(inland > 0.3, np.floor(target + 0.3), target), floor)
    tidal = np.where(course.is_fairway, ESTUARY_CUT, np.clip(0.7 * (width - 4.5), 0, ESTUARY_CUT))
    # A tributary crosses the bars and the low banks of a larger river at that river's level.
    parent, is_hard = stems.receivers[stems.last], course.is_hard(course.surface - 1)
    on_bank = stems.to_end < 1.2 * width[parent]
    inland, tidal = (np.where(on_bank, np.maximum(cut, cut[parent] + 0.5), cut) for cut in (inland, tidal))
    rise = np.where(is_hard & ~on_bank & ~course.is_graded, HIGHEST_FALL, RAPIDS_SLOPE * stems.runs)
    return _climb(stems.receivers, stems.order, target, floor, inland, tidal, rise)


def cut_falls(course: Course, surface: Array) -> Array:
    """A surface that drops at once from each lip, and runs on level through a gorge until the valley has come down.

    Lips stand where hard rock lies on soft, and where a hanging valley ends.
    """
    stems, width = course.stems, course.width
    gorge = 50 + 18 * width
    tallest = 6 + 2 * np.minimum(width, 4) * (1 + course.noise("falls", 30, 150))
    drop = np.minimum(surface - stems.ahead(surface, gorge), tallest)
    is_capped = course.is_hard(surface - 0.5) & ~course.is_hard(surface - drop) & (drop > 0.4 * tallest)
    brink = surface - stems.ahead(surface, 10)
    is_hanging = (brink > 5) & (stems.ahead(surface, -20) - surface < 0.5 * brink)
    drop = np.where(is_hanging, np.minimum(surface - stems.ahead(surface, 24), HIGHEST_FALL), drop)
    drop = np.minimum(drop, surface - _base_level(course, surface))
    is_lip = (is_capped & (width > 2.4) | is_hanging) & (drop > LOWEST_FALL + 1) & ~course.is_fairway
    is_lip &= (_clear_of_water(course)[1] > 2) & (stems.from_source > 24) & ~course.is_fixed[stems.receivers]
    is_lip &= ~course.is_graded
    lips, cut, free = np.flatnonzero(is_lip), surface.copy(), -np.inf
    for lip in lips[np.argsort(stems.along[lips])]:
        if stems.along[lip] > free:
            free, node = stems.along[lip] + min(gorge[lip], stems.to_end[lip]), stems.receivers[lip]
            pool = max(np.floor(surface[lip] - drop[lip] + 0.5), surface[lip] - drop[lip])
            while cut[node] > pool and not course.is_fixed[node]:
                cut[node], node = pool, stems.receivers[node]
    return cut


def cut_steps(course: Course, surface: Array) -> Array:
    """A surface in which steep streams are steps and pools of uneven sizes."""
    stems = course.stems
    slope = np.minimum(stems.slope(surface, 8), stems.slope(course.surface, 8))
    step = np.minimum(slope * 7, np.minimum(0.3 + 0.5 * course.width, HIGHEST_STEP))
    step *= (0.75 + 0.45 * course.noise("steps", 0, 9)) * (slope > STEPPED)
    step *= smoothstep(0, 30, stems.from_source)
    return _climb(stems.receivers, stems.order, surface, _floor(course, surface), step, step, step + HIGHEST_FALL)
