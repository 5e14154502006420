"""Laying a road along a line: what lies under it, what it must meet, its heights, and where it is a bridge."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.corridors import segments_of, trace_corridor
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Site
from worldbake_pipeline.terrain.hydrology.shores import highest_water_near
from worldbake_pipeline.terrain.roads.profiles import profile
from worldbake_pipeline.terrain.roads.routing import STATIONS_APART
from worldbake_pipeline.terrain.roads.ways import GROUND, PIER, SPAN, Way
from worldbake_pipeline.terrain.sketch.earthworks import Earthwork
from worldbake_pipeline.terrain.sketch.geometry import box_around, centres, chainage
from worldbake_pipeline.terrain.sketch.surveying import BANKS, FREEBOARD, Surveyor

STATIONS_A_WINDOW = 96
# Cells beyond a road's edge in which water must be level for a pier to stand: a railing, the flow, and a pier's length.
BESIDE = BANKS + 3
# Blocks from the water to a deck, by the cells of water that it crosses. A wide river has room for a boat.
# Where blocks are taller than a metre these are metres, but at least the first in blocks.
CROSSED, CLEARANCES = (5, 12, 14), (1.05, 3.05, 5.05)
# Blocks of fill: a bridge goes on until the road is this near to the ground, and one is built over dry land from there.
ABUTMENT, HIGHEST_EMBANKMENT = 1.5, 4.0
GORGE = 21  # stations across the widest hollow that is bridged from rim to rim
BAY = 10.0  # cells between piers
SMOOTHING = 1.5  # stations over which the ground is smoothed


class LongSection(NamedTuple):
    """What lies along a line. Each is [stations]."""

    ground: Array  # metres, or the water's surface
    bridged: Array  # the same, but level across each gorge
    water: Array  # the highest beside the road, or −inf
    crossing: Array  # bool: the road passes over water here
    firm: Array  # bool: a pier here would stand on dry ground or in level water, and so disturb no flow
    deck: Array  # the height that a bridge should have, or −inf


def runs_of(mask: Array) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return map(slice, edges[::2], edges[1::2])


def _grown_from(seeds: Array, room: Array) -> Array:
    """The runs of `room` or `seeds` that hold a seed."""
    runs = np.cumsum(~(room := room | seeds))
    return np.asarray(room & (np.bincount(runs, seeds) > 0)[runs])


def _water_beside(line: Array, half_width: float, surface: Array, window: Window) -> Array:
    """For each station, the highest water that the cells of its two segments must stand above, or −inf."""
    found = trace_corridor(segments_of(np.insert(line, 2, 0, axis=1), half_width), *centres(window, 1), 1e-3)
    water, needed = np.full(len(line), -np.inf), highest_water_near(np.ascontiguousarray(surface))[found.cells]
    for end in (0, 1):
        np.maximum.at(water, found.segment + end, needed)
    return water


def long_section(surveyor: Surveyor, line: Array, half_width: float) -> LongSection:
    reach, out, water = math.ceil(half_width) + BESIDE, np.empty((4, len(line))), np.full(len(line), -np.inf)
    offsets = np.argwhere(np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= reach + 0.5) - reach
    for first in range(0, len(line) - 1, STATIONS_A_WINDOW):
        points = line[(stations := slice(first, first + STATIONS_A_WINDOW + 1)), ::-1]
        window = box_around(line[stations], reach + 1).clipped(surveyor.earthworks.whole)
        (ground, surface), places = surveyor.sample(window), points - (window.z, window.x)
        cells = (np.rint(places).astype(np.intp)[:, None] + offsets).clip(0, np.subtract(window.shape, 1))
        around = surface[cells[..., 0], cells[..., 1]]
        apart = np.where(np.isfinite(around), np.linalg.norm(cells - places[:, None], axis=2), np.inf)
        out[0, stations] = scipy.ndimage.map_coordinates(np.fmax(ground, surface), places.T, order=1, mode="nearest")
        out[1:, stations] = np.fmax.reduce(around, axis=1), np.fmin.reduce(around, axis=1), apart.min(axis=1)
        if np.isfinite(around).any():
            water[stations] = np.maximum(water[stations], _water_beside(line[stations], half_width, surface, window))
    over, block = (ashore := out[3]) <= 0.5 * STATIONS_APART + 0.3, surveyor.block
    crossing, deck = _grown_from(over, ashore <= half_width + 1), np.full(len(line), -np.inf)
    for run in runs_of(crossing):
        clearance = np.interp(over[run].sum() * STATIONS_APART, CROSSED, CLEARANCES) * min(block, 1)
        # A bridge over a wide river rises to its middle, so that its ramps are short.
        hump = np.sin(np.linspace(0, np.pi, run.stop - run.start + 2)[1:-1]) * 1.4
        deck[run] = water[run] + np.maximum(clearance * hump.clip(0, 1), CLEARANCES[0] * block)
    highest, lowest = np.rint((out[1:3] - surveyor.height_range[0]) / block)
    rims = scipy.ndimage.grey_closing(ground := out[0], GORGE)
    bridged = np.where(_grown_from(rims - ground > HIGHEST_EMBANKMENT * block, rims > ground), rims, ground)
    return LongSection(ground, bridged, water, crossing, (highest == lowest) | (ashore > half_width + 3), deck)


def meetings(
    surveyor: Surveyor, line: Array, half_width: float, roads: Sequence[Way]
) -> tuple[Array, list[tuple[Way | Earthwork, Array]]]:
    """The height of what is built at each station already, or NaN; and each such road or site with its stations."""
    fixed, met = np.full(len(line), np.nan), list[tuple[Way | Earthwork, Array]]()
    sites = [site for site, _ in surveyor.earthworks.near(box_around(line, half_width), Site)]
    for other in list[Way | Earthwork]((*reversed(roads), *sites)):
        margin, stations = other.half_width if isinstance(other, Way) else 0, shapely.points(line)
        shapely.prepare(shape := shapely.LineString(other.stations[:, :2]) if isinstance(other, Way) else other.shape())
        if (on := shapely.dwithin(shape, stations, half_width + margin + 1)).any():
            if isinstance(other, Way):
                along = shapely.line_locate_point(shape, stations[on])
                fixed[on] = np.interp(along, chainage(other.stations), other.stations[:, 2])
            else:
                fixed[on] = other.survey
            met.append((other, on))
    return fixed, met


def lowest_heights(section: LongSection, fixed: Array, block: float) -> Array:
    return np.asarray(section.water + FREEBOARD * block * np.isnan(fixed))


def graded_heights(section: LongSection, fixed: Array, climb: Array, block: float) -> Array:
    """The road's heights at one grade. See `profile`."""
    ground = scipy.ndimage.gaussian_filter1d(section.bridged, SMOOTHING, mode="nearest")
    return profile(ground, lowest_heights(section, fixed, block), fixed, section.deck, climb)


def with_bridges(line: Array, heights: Array, section: LongSection, block: float) -> Array:
    """The stations of a `Way`. It bridges the water that it clears, and any hollow too deep to fill."""
    fill, supports = (heights - section.ground) / block, np.full(len(line), GROUND)
    clear = heights > section.water + 1.001 * block
    spans = _grown_from((section.crossing & clear) | (fill > HIGHEST_EMBANKMENT), fill > ABUTMENT)
    for run in runs_of(np.convolve(spans, [1, 1, 1])[1:-1] > 0):
        supports[run], first, last = SPAN, run.start, run.stop - 1
        bays = max(round((last - first) * STATIONS_APART / BAY), 1)
        for wanted in np.rint(np.linspace(first, last, bays + 1)[1:-1]).astype(int).tolist():
            supports[[at for at in (wanted, wanted - 1, wanted + 1) if section.firm[at]][:1]] = PIER
    return np.column_stack([line, heights, supports])
