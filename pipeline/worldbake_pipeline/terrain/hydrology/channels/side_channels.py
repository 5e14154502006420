"""Islands and braids: channels that leave a river and rejoin it, level with it all the way.

Arrays are [nodes]. Heights are in grains, and widths and distances in cells.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.terrain.hydrology.channels import channel_forms as forms
from worldbake_pipeline.terrain.hydrology.channels.cross_sections import Sections
from worldbake_pipeline.terrain.hydrology.channels.reaches import Course

NARROWEST = 4.5  # of a river that divides
STRAIGHT = 0.86  # the least that a stretch's chord is of its length, for a braid
ISLAND_CHANCE = 0.35  # for each stretch that is long enough for one
# A river braids where its slope times the root of its width, which stands for its power, lies between these.
BRAIDING = (0.03, 0.16)
HIGHEST_ISLAND = 3.0  # over the ground at the river
MOST_DROP = 2.6  # along an island or a chain of bars, which becomes a step at its head


class SideChannel(NamedTuple):
    beside: Array  # the river's nodes, from the fork to the junction
    points: Array  # x + iz: one abreast of each of those but the first and the last
    share: float  # its water, as a multiple of what stays in the river
    is_braid: bool


def _arc(points: Array, side: float, offset: float, lean: float) -> Array:
    """A line that bows away from a stretch of river by `offset`, less its ends."""
    t, chord = np.arange(1, points.size - 1) / (points.size - 1), points[-1] - points[0]
    t += lean * t * (1 - t)
    return points[1:-1] + 1j * chord / abs(chord) * side * offset * np.sin(np.pi * t) ** 1.2


def find_side_channels(
    course: Course, surface: Array, sections: Sections, ground: Callable[[Array], Array]
) -> list[SideChannel]:
    """An island here and there on open floors, and chains of bars where a river is steep for its size."""
    stems, width, key = course.stems, course.width, subkey(course.key, "side channels")
    is_free = (width >= NARROWEST) & ~course.is_fixed & ~np.isfinite(course.beside) & (sections.bank < 2.6)
    is_free &= ~np.isin(sections.form, (forms.FALL, forms.PLUNGE)) & ~course.has_width
    power = stems.slope(course.surface, 6 * width) * np.sqrt(width)
    braids = (
        (power > BRAIDING[0]) & (power < BRAIDING[1]) & ~course.is_fairway & (course.noise("braids", 50, 20) > -0.3)
    )
    floor = ground(stems.points)
    rivers, found = np.flatnonzero(width >= 0.6 * NARROWEST), list[SideChannel]()
    places = np.column_stack([stems.points.real[rivers], stems.points.imag[rivers]])
    tree = scipy.spatial.cKDTree(places, balanced_tree=False, compact_nodes=False)

    def fits(nodes: Array, points: Array, wide: float) -> bool:
        heights = ground(points)
        if heights.min() < surface[nodes[0]] + 0.2 or (heights > floor[nodes[1:-1]] + HIGHEST_ISLAND).any():
            return False
        gaps, nearest = tree.query(np.column_stack([points.real, points.imag]))
        along = stems.along[rivers[nearest]]
        is_own = (along >= stems.along[nodes[0]]) & (along <= stems.along[nodes[-1]])
        return bool((is_own | (gaps > 2 * wide)).all() and gaps.max() > 0.9 * wide + 1)

    for stem in stems:
        if not (nodes := stem[is_free[stem]]).size:
            continue
        draws = uniform(key, stems.names[nodes, None] + np.arange(nodes.size)[:, None], np.arange(5))
        along, first, side, head, free = stems.along[nodes], 0, 1.0, np.inf, 0
        while first < nodes.size:
            wide, is_braid = width[nodes[first]], bool(braids[nodes[first]])
            chance, length, size, share, lean = draws[first].tolist()
            last = int(along.searchsorted(along[first] + wide * (4 + 4.5 * length)))
            beside, start, first = nodes[first : last + 1], first, max((first + last) // 2 + 1, free)
            if last >= nodes.size or (stems.receivers[beside[:-1]] != beside[1:]).any():
                continue
            points, head = stems.points[beside], head if start < free else surface[beside[0]]
            is_braid &= abs(points[-1] - points[0]) > STRAIGHT * (along[last] - along[start])
            if (
                not (is_braid or (start >= free and chance < ISLAND_CHANCE / 2))
                or head - surface[beside[-1]] > MOST_DROP
            ):
                continue
            # A braid's bars overlap, on alternate sides. An island is cut off from the inside of a bend.
            side = -side if is_braid else np.copysign(1, sections.bend[beside].mean())
            offset = wide * (1.05 + (0.5 if is_braid else 1.2) * size) + 1.5
            if fits(beside, arc := _arc(points, side, offset, 1.2 * lean - 0.6), wide):
                found.append(SideChannel(beside, arc, 0.2 + 0.45 * share, is_braid))
                first, free = (start + last) // 2 + 1 if is_braid else last + 2, last + 2
    return found


def fit_sections(channel: SideChannel, surface: Array, sections: Sections, width: Array) -> None:
    """In place, make the river level beside a channel, with the bars of a braid or the low banks of an island."""
    nodes = channel.beside
    surface[nodes], sections.bend[nodes] = surface[nodes[-1]], 0
    sections.bar[nodes] = (0.35 if channel.is_braid else 0.08) * width[nodes]
    sections.bank[nodes] = sections.shelf[nodes] = np.maximum(sections.shelf[nodes].mean(), 0.45)
    sections.widening[nodes] = sections.widening[nodes].clip(0.8, 1.05)
    if channel.is_braid:
        sections.form[nodes], sections.deepening[nodes] = forms.BRAID, 0.6 * sections.deepening[nodes]
