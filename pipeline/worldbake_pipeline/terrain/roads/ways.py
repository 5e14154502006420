"""Roads as they are built, and finding those near a window."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.corridors import FILLS, HALF_WIDTH, segments_of
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Road
from worldbake_pipeline.recipe.features.drawn import MATERIALS
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN
from worldbake_pipeline.terrain.sketch.earthworks import BATTER, DRAPED_SHOULDER, SHOULDER, Earthworks
from worldbake_pipeline.terrain.sketch.geometry import box_around, chainage
from worldbake_pipeline.terrain.sketch.point_values import interpolated

# What carries a station: the ground; a plain deck, if there is water under it; a bridge; and a bridge's pier.
GROUND, DECK, SPAN, PIER = range(4)
# The columns that `Way.segments` adds to those of `segments_of`.
SUPPORT, MATERIAL = FILLS + 1, FILLS + 2


class Roadbed(NamedTuple):
    """How a road treats the ground beside it."""

    shoulder: float  # cells beyond its edge in which earth is moved
    batter: float  # the slope at which its cuttings and embankments start
    verge: float  # cells beyond its edge in which no tree stands
    is_draped: bool = False


PAINTED, DRAPED = Roadbed(0, 0, 3, True), Roadbed(DRAPED_SHOULDER, BATTER, 3, True)
COUNTRY, GRADED = Roadbed(12, 0.7, WIDEST_CROWN + 1), Roadbed(SHOULDER, BATTER, WIDEST_CROWN + 2)
# A routed road is near the ground, so steep sides soon meet that. Gentle ones would shave a whole mountainside.
BENCHED = Roadbed(12, 1.2, WIDEST_CROWN + 2)
ROADBEDS = PAINTED, DRAPED, COUNTRY, BENCHED, GRADED  # each lies over those before it


@dataclass(frozen=True, eq=False)
class Way:
    stations: Array  # float64 [stations, 4]: x, z, height in metres, and what carries it
    half_width: float  # cells, at its widest
    material: str
    bed: Roadbed
    key: str  # a hash of all that decides its effect
    stretch: int | None = None  # its number in the `RoadPlan`, unless it is drawn
    widths: Array | None = None  # cells, at each station, if they vary

    @functools.cached_property
    def box(self) -> Window:
        """All the cells that it sets."""
        return box_around(self.stations, self.half_width + max(self.bed.shoulder, self.bed.verge))

    @functools.cached_property
    def segments(self) -> Array:
        supports = np.minimum(np.minimum(self.stations[:-1, 3], self.stations[1:, 3]), SPAN)
        materials = np.full(len(supports), MATERIALS.index(self.material))
        table = np.column_stack([segments_of(self.stations, self.half_width), supports, materials])
        table[:, FILLS] = supports < SPAN
        if self.widths is not None:
            table[:, HALF_WIDTH] = (self.widths[:-1] + self.widths[1:]) / 4
        return table


class Ways(Protocol):
    def near(self, window: Window) -> list[Way]:
        """The roads that may affect a window, in an order that does not depend on the window."""


class BoxIndex:
    """Finds which of many windows touch another."""

    def __init__(self, boxes: Sequence[Window] | Array) -> None:
        self._boxes = np.array(boxes, np.int64).reshape(-1, 4)

    def touching(self, window: Window) -> list[int]:
        x, z, width, depth = self._boxes.T
        touches = (x < window.east) & (z < window.south) & (x + width > window.x) & (z + depth > window.z)
        return list(np.flatnonzero(touches).tolist())


class ListedWays:
    def __init__(self, ways: Sequence[Way] = ()) -> None:
        self.all, self._index = ways, BoxIndex([way.box for way in ways])

    def near(self, window: Window) -> list[Way]:
        return [self.all[number] for number in self._index.touching(window)]


def stations_of_points(road: Road, line: Array) -> Array:
    """For each point of a road's path, the station of its built line that passes it."""
    found = [0]
    for point in road.points[1:-1]:
        gaps = np.hypot(*(line[found[-1] :, :2] - point).T)
        first = int(np.argmax(gaps <= gaps.min() + 1))  # it may pass the same place again
        found.append(found[-1] + first + int(gaps[first : first + 3].argmin()))
    return np.array([*found, len(line) - 1])


def station_widths(road: Road, line: Array) -> Array | None:
    """Cells across at each station, if the road has `widths`. An end that has none has its `width`."""
    if not road.widths:
        return None
    along, widths = chainage(line), [road.widths[0] or road.width, *road.widths[1:-1], road.widths[-1] or road.width]
    return interpolated(widths, along[stations_of_points(road, line)], along)


def drawn_way(road: Road, survey: Array, key: str = "") -> Way:
    """`survey` is as in `Earthwork`."""
    bed = BENCHED if road.routed else GRADED if not road.draped else DRAPED if survey.shape[1] > 2 else PAINTED
    stations = np.pad(survey, ((0, 0), (0, 4 - survey.shape[1])))
    return Way(stations, road.widest / 2, road.material, bed, key, widths=station_widths(road, survey))


def drawn_ways(earthworks: Earthworks) -> ListedWays:
    return ListedWays([drawn_way(e.feature, e.survey, e.key) for e in earthworks.all if isinstance(e.feature, Road)])
