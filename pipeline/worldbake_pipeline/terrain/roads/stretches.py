"""Building one stretch of a road between towns, from the ground around it and the `RoadPlan` alone.

Its ends are waypoints, each fixed from the ground around that. It keeps to the land that is nearer to its own rough
line than to any other, and is level until it is clear of theirs. So stretches meet only at their ends, at one height.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to, nearest_true
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.roads.laying import (
    BESIDE,
    CLEARANCES,
    LongSection,
    graded_heights,
    long_section,
    lowest_heights,
    meetings,
    with_bridges,
)
from worldbake_pipeline.terrain.roads.profiles import can_meet, climbing_length, profile
from worldbake_pipeline.terrain.roads.routing import Place, RoutingGrid, earth_limit, stations_along, without_loops
from worldbake_pipeline.terrain.roads.ways import Way
from worldbake_pipeline.terrain.sketch.geometry import box_around, centres, chainage, resample_line
from worldbake_pipeline.terrain.sketch.surveying import FREEBOARD, Surveyor

WIDTH, MATERIAL = 4.0, "gravel"
GRADE = 0.16  # but at most GENTLE blocks to a cell
# Blocks to a cell. Where the ground leaves no other way a road is steeper: up to what slabs can climb, and then stairs.
GENTLE, BY_SLABS, BY_STAIRS = 0.25, 0.42, 0.8
MOUNTAIN_GRADES = 0.26, 0.38, 0.55, 0.75  # at which a stretch is routed again, until one suits its ground
STRAYING = 1.0  # the mean blocks beyond the limit of cut and fill at which a line still suits its ground
ROOM = 48  # cells by which a stretch may leave the bounding box of its rough line
# A stretch that climbs less than this, in blocks to a cell, is first tried in less room, which is quicker to survey.
EASY, NARROW_ROOM = 0.1, 18
SQUARE, JUNCTION = 7.0, 3.0  # cells of level road around a town's middle, and around any other waypoint
ASHORE = 12  # cells from the water at which a waypoint is as good as any
# The costs of a step on the border of another stretch's land and over it, in steps on flat ground.
BORDER, TRESPASS = 12.0, 5000.0


def grade_of(cell_size: float, block: float) -> float:
    return min(GRADE, GENTLE * block / cell_size)


def waypoint_window(waypoint: Array) -> Window:
    """The cells that decide where it lies."""
    return box_around(waypoint[None], waypoint[2] + ASHORE)


def fix_waypoint(surveyor: Surveyor, waypoint: Array, apron: float) -> Array:
    """The x, z and height of the best spot within its leeway: gentle, away from water, and on its own bank."""
    window, block = waypoint_window(waypoint).clipped(surveyor.earthworks.whole), surveyor.block
    (ground, surface), (xs, zs) = surveyor.sample(window), centres(window, 1)
    wet, away, side = np.isfinite(surface), np.hypot(xs - waypoint[0], zs - waypoint[1]), 2 * int(apron) + 1
    ground = np.fmax(ground, surface).astype(np.float64)
    level = scipy.ndimage.uniform_filter(ground, side)
    roughness = np.sqrt(np.maximum(scipy.ndimage.uniform_filter(ground**2, side) - level**2, 0)) / block
    banks = scipy.ndimage.label(~wet)[0]
    is_across = banks != banks.flat[nearest_true(~wet)[1].flat[away.argmin()]]
    costs = 12 * roughness / apron + 6 * np.clip(1 - distance_to(wet) / ASHORE, 0, 1) ** 2 + away / waypoint[2]
    z, x = np.unravel_index(np.where(away <= waypoint[2], costs + 4 * is_across + 20 * wet, np.inf).argmin(), wet.shape)
    beside = wet & (np.hypot(xs - xs[0, x], zs - zs[z, 0]) <= WIDTH / 2 + BESIDE)
    lowest = surface[beside].max(initial=-np.inf) + block * (CLEARANCES[1] if wet[z, x] else FREEBOARD)
    bottom, top = surveyor.height_range
    blocks = max(np.rint((level[z, x] - bottom) / block), np.ceil((lowest - bottom) / block))
    return np.array([window.x + x, window.z + z, min(bottom + blocks * block, top)])


def follow_waypoints(line: Array, planned: Array, places: Array) -> Array:
    """A rough line, bent from where its two waypoints were `planned` to the `places` where they came to lie."""
    line = resample_line(line, 4)
    pulls = smoothstep(64, 0, np.linalg.norm(line[:, None] - planned[:, :2], axis=2))
    return np.asarray(line + (pulls[..., None] * (places[:, :2] - planned[:, :2])).sum(axis=1))


class _Trial(NamedTuple):
    """A stretch along one line. The lower its first two fields, the better."""

    concessions: int  # how many of the choices in `_heights` it had to pass over
    straying: float
    stations: Array


def _heights(surveyor: Surveyor, line: Array, section: LongSection, level: Array, met: Array) -> tuple[Array, int]:
    """Heights at the usual grade, but steeper where that would leave the ground; and the concessions that they took.

    They meet `level`, or else `met`, or else only its ends. Both are as `fixed` in `profile`.
    """
    block, along, limit = surveyor.block, climbing_length(line), 0.6 * earth_limit(surveyor.cell_size)
    ends = np.r_[met[0], np.full(len(line) - 2, np.nan), met[-1]]
    choices = [(fixed, steepest) for fixed in (level, met, ends) for steepest in (BY_SLABS, BY_STAIRS)]
    choices += [(ends, BY_STAIRS * 1.18**n) for n in range(1, 26)]
    possible = (
        number
        for number, (fixed, steepest) in enumerate(choices)
        if can_meet(lowest_heights(section, fixed, block), fixed, along * steepest * block)
    )
    fixed, steepest = choices[chosen := next(possible, len(choices) - 1)]
    gentle = graded_heights(section, fixed, along * grade_of(surveyor.cell_size, block) * surveyor.cell_size, block)
    near = gentle.clip(section.bridged - limit, section.bridged + limit)
    heights = profile(near, lowest_heights(section, fixed, block), fixed, section.deck, along * steepest * block)
    return np.minimum(heights, surveyor.height_range[1]), chosen


def _lay(
    surveyor: Surveyor, line: Array, places: Array, aprons: Array, is_shared: Array, drawn: Sequence[Way]
) -> _Trial:
    """`is_shared` marks the stations that another stretch may pass near."""
    section, (met, _) = long_section(surveyor, line, WIDTH / 2), meetings(surveyor, line, WIDTH / 2, drawn)
    level = met.copy()
    for place, apron, outward in zip(places, aprons, (np.s_[:], np.s_[::-1]), strict=True):
        is_level = (np.linalg.norm(line - place[:2], axis=1) <= apron + 1) | is_shared
        level[outward][np.logical_and.accumulate(is_level[outward])] = place[2]
    level[[0, -1]] = met[[0, -1]] = places[:, 2]
    heights, concessions = _heights(surveyor, line, section, level, met)
    moved = np.abs(heights - np.maximum(section.bridged, section.deck)) - earth_limit(surveyor.cell_size)
    straying = float(moved.clip(0).mean()) / surveyor.block
    return _Trial(concessions, straying, with_bridges(line, heights, section, surveyor.block))


def _paths(surveyor: Surveyor, grid: RoutingGrid, places: Array) -> Iterator[Array]:
    """The path at the usual grade, and then ever steeper ones. The search finds others when it starts from the end."""
    (start, end), slope = (Place(x, z, height) for x, z, height in places), surveyor.block / surveyor.cell_size
    yield grid.route(start, end, grade_of(surveyor.cell_size, surveyor.block))[0]
    for grade in MOUNTAIN_GRADES:
        yield grid.route(start, end, grade * slope)[0]
        yield grid.route(end, start, grade * slope)[0][::-1]


def _trials(
    surveyor: Surveyor, room: Window, lines: list[Array], places: Array, aprons: Array, drawn: Sequence[Way]
) -> Iterator[_Trial]:
    whole = surveyor.earthworks.whole
    surveyor = surveyor.within(room.grown(int(WIDTH) + BESIDE).clipped(whole))
    grid, (own, *others) = RoutingGrid(surveyor, room, WIDTH), lines
    apart = grid.distances([own])
    inland = grid.distances(others) - apart if others else apart + 2 * WIDTH  # at most twice the cells to its border
    grid.costs += BORDER * (1 - inland / (2 * WIDTH)).clip(0) + TRESPASS * ((inland < WIDTH) & (apart > grid.pitch))
    for path in _paths(surveyor, grid, places):
        line = stations_along(without_loops(path, WIDTH), grid.pitch, whole)
        yield _lay(surveyor, line, places, aprons, inland[grid.cells(line)] < 1.5 * WIDTH, drawn)


def build_stretch(
    surveyor: Surveyor, room: Window, lines: list[Array], places: Array, aprons: Array, drawn: Sequence[Way]
) -> Array:
    """The stations along the first of some lines, each as from `follow_waypoints`. The others are those near it, as are
    the `drawn` roads. Its two waypoints lie at `places`, as from `fix_waypoint`, and have level `aprons`.
    """
    if np.ptp(places[:, 2]) < EASY * chainage(lines[0])[-1] * surveyor.block:
        narrow = box_around(lines[0], NARROW_ROOM).clipped(room)
        first = next(_trials(surveyor, narrow, lines, places, aprons, drawn))
        if not first.concessions and first.straying <= STRAYING / 10:
            return first.stations
    trials = list[_Trial]()
    for trial in _trials(surveyor, room, lines, places, aprons, drawn):
        trials.append(trial)
        if not trial.concessions and trial.straying <= STRAYING:
            break
    return min(trials, key=lambda trial: trial[:2]).stations
