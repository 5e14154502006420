"""Each node's cross-section, from its bend, its slope and its valley: pools, riffles, bars, cut banks and gorges.

Arrays are [nodes]. Heights are in grains, and widths and distances in cells.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.terrain.hydrology.channels import channel_forms as forms
from worldbake_pipeline.terrain.hydrology.channels.reaches import LOWEST_FALL, TIDE, Course

# As shares of the depth that hydraulic geometry gives.
RIFFLE_DEPTH, POOL_DEPTH = 0.9, 2.1
BROOK_DEPTH = 0.22  # of those: a brook runs over its floor, and not in a slot
PLUNGE_DEPTH = 0.4  # of the fall's height
GORGE_WALL, CUT_BANK, SLIP_OFF = 3.4, 1.7, 0.1  # slopes
OPEN_WALL = 0.8  # the slope of the walls below a drawn fall
NOTCH = 2.5  # a steep stream's banks are so many times as steep as it is
WIDEST_BAR, WIDEST_VALLEY = 44.0, 60.0
HEAD = 70.0  # cells over which a stream grows from a seep
FAIRWAY_WIDTH, FAIRWAY_DEPTH = 6.5, 3.7  # the least; so deep in the middle that 3 blocks are left to each side


@dataclass
class Sections:
    """The columns of `channel_forms`, in cells, and what varies a node's width and depth."""

    form: Array
    bend: Array
    bank: Array
    shelf: Array
    bar: Array
    valley: Array
    widening: Array  # multiplies the width that hydraulic geometry gives
    deepening: Array  # and the depth
    least_width: Array
    least_depth: Array

    def take(self, nodes: Array) -> "Sections":
        return Sections(*(getattr(self, field.name)[nodes] for field in fields(self)))


def _bends(course: Course) -> Array:
    """From −1 to 1: how tight each bend is for its river. The current feels it a little downstream."""
    stems, half = course.stems, 0.8 * course.width + 3
    before, after = stems.points - stems.ahead(stems.points, -half), stems.ahead(stems.points, half) - stems.points
    turn = (after * before.conj()).imag / (np.abs(before) * np.abs(after) + 0.1 * half**2)
    return stems.ahead(stems.mean(2.6 * turn, 0.6 * half), -0.3 * half).clip(-1, 1)


def _side_slopes(course: Course, ground: Callable[[Array], Array], bend: Array) -> tuple[Array, Array]:
    """How steeply the valley itself rises from the river, inside its bend and outside."""
    stems, away = course.stems, 1.3 * course.width + 7
    inward, middle = stems.normals(course.width + 2) * np.copysign(away, bend), ground(stems.points)
    inner, outer = ((ground(stems.points + side) - middle).clip(0) / away for side in (inward, -inward))
    return inner, outer


def cross_sections(
    course: Course, surface: Array, gorge_cut: Array, ground: Callable[[Array], Array], is_spring: Array
) -> Sections:
    """`surface` is the final one, and `gorge_cut` how far falls have lowered it. `ground` takes points, x + iz.

    `is_spring` is true at the sources that rise from the ground.
    """
    stems, width = course.stems, course.width
    drop = surface - surface[stems.receivers]
    is_fall = ((drop >= LOWEST_FALL) | course.is_lip) & (stems.last != np.arange(drop.size))
    lip, since = stems.behind(is_fall[stems.donors] & (stems.donors != np.arange(drop.size)))
    height = np.where(np.isfinite(since), drop[stems.donors[lip]], 0)
    plunge = (1 - since / (2 + 0.5 * width + 0.3 * height)).clip(0, 1)
    rapids = smoothstep(0.03, 0.08, stems.mean(np.where(is_fall, 0, drop) / (stems.runs + 0.5), 0.6 * width + 5))
    cut = ground(stems.points) - surface
    is_walled = course.is_hard(surface + 0.6 * cut) * smoothstep(4, 7, cut)
    # A fall leaves sheer walls as it retreats, and they slump with age.
    is_fresh = smoothstep(0.5, 3, gorge_cut) * (1.3 - since / (14 + 5 * width)).clip(0, 1)
    gorge = np.maximum(stems.mean(is_walled, width + 6), np.maximum(is_fresh, 1.0 * (plunge > 0)))
    tidal = stems.mean(1.0 * (np.abs(surface) < TIDE) * ~course.is_fixed, 4 * width)

    bend = _bends(course) * (1 - 0.7 * gorge) * (1 - 0.7 * rapids)
    tight = np.abs(bend)
    # Pools lie in the bends, and about six widths apart where there are none.
    straight = (1 - 2 * stems.mean(tight, 3 * width + 6)).clip(0)
    pool = (1.15 * tight + straight * (0.4 + 0.7 * course.noise("pools", 5, 8))).clip(0, 1) * (1 - rapids)
    grown = np.where(is_spring[stems.first], smoothstep(0, HEAD, stems.from_source), 1)
    widening = (1.05 + 0.42 * course.noise("widths", 11, 24)) * (1 + 0.2 * course.noise("banks", 2.5, 5))
    widening *= (1.1 - 0.2 * pool) * (1 + 0.3 * tidal) * (1 - 0.25 * gorge) * (0.4 + 0.6 * grown)
    deepening = (RIFFLE_DEPTH + (POOL_DEPTH - RIFFLE_DEPTH) * pool) * (1 + 0.2 * tidal) * (0.15 + 0.85 * grown)
    deepening *= BROOK_DEPTH + (1 - BROOK_DEPTH) * smoothstep(3.5, 8, width)
    least_width = np.where(course.is_fairway, FAIRWAY_WIDTH, 0)
    # A plunge pool is wider than its fall, and so gives the lip its horseshoe.
    above = np.maximum(width * widening, least_width)[stems.donors[lip]]
    least_width = np.maximum(least_width, np.sqrt(plunge) * (1.15 * above + 1.2 + 0.3 * np.minimum(height, 3 * width)))
    least_depth = np.maximum(course.is_fairway * FAIRWAY_DEPTH, plunge * (0.5 + PLUNGE_DEPTH * height))

    inner, outer = _side_slopes(course, ground, bend)
    # A concave floor reaches out to the valley's side. A steep stream has none, and runs in a notch.
    valley, side = np.minimum(12 + 1.3 * width, WIDEST_VALLEY), stems.mean(np.maximum(inner, outer), width + 3)
    rise = stems.mean(cut.clip(0), width + 5) / (0.75 * valley) + side
    notch = NOTCH * (stems.slope(course.surface, 3 * width + 10) - 0.03).clip(0, 0.25)
    bank = 0.01 + rise * (0.1 + 0.4 * smoothstep(4, 14, width)) + notch + 0.5 * smoothstep(1, 6, gorge_cut)
    bank *= 1 + 0.4 * course.noise("slumps", 4, 14)
    wall = GORGE_WALL * smoothstep(1, 9, width) * (1 + 0.5 * course.noise("walls", 3, 22))
    bank += gorge * (np.maximum(wall, GORGE_WALL * np.sqrt(plunge)) - bank).clip(0)
    # A drawn fall can be seen from downstream: its walls lean back as far as they can without eating into its cliff.
    opening = course.is_lip[stems.donors[lip]] * smoothstep(2, 1, np.minimum(since, 1e6) / (height + 8))
    valley += opening * (np.clip(height, valley, WIDEST_VALLEY) - valley)
    behind = np.minimum(since, 1e6) + 1.5
    bank += opening * (np.maximum(height / (behind * (1 + 1.6 * behind / valley)), OPEN_WALL) - bank)
    bank = np.maximum(bank, course.is_lip * drop)
    for node in np.flatnonzero(course.is_lip):  # and the banks of the water above are not built out around its pool
        is_above, apart = surface >= surface[node], np.abs(stems.points - stems.points[node])
        valley[is_above] = np.minimum(valley, np.maximum(apart - width - 3, 2))[is_above]
    shelving = smoothstep(0.05, 0.45, tight) * (1 - gorge)
    cutting = CUT_BANK * smoothstep(0.25, 0.6, tight) * smoothstep(4, 8, width) * (1 - gorge)
    shelf = bank + shelving * (np.maximum(SLIP_OFF, 0.7 * inner) - bank).clip(None, 0)
    bar = np.minimum(width, WIDEST_BAR) * smoothstep(0.08, 0.7, tight) * smoothstep(1.8, 4, width)
    bar *= (1 - gorge) * smoothstep(0.5, 0.2, inner) * (1 + 0.3 * course.noise("bars", 7, 10))
    form = np.select(
        [is_fall, plunge > 0, rapids > 0.5, pool > 0.6, (pool < 0.25) & (tidal < 0.5)],
        [forms.FALL, forms.PLUNGE, forms.RAPIDS, forms.POOL, forms.RIFFLE],
        forms.RUN,
    )
    sections = Sections(form, bend, bank + cutting, shelf, bar, valley, widening, deepening, least_width, least_depth)
    # A delta's channels have their levees, and standing water its shores.
    for name in ("bank", "shelf", "bar", "valley"):
        getattr(sections, name)[course.is_fixed] = forms.PLAIN[name]
    widening[course.is_fixed] = np.minimum(widening[course.is_fixed], 1.1)
    return sections
