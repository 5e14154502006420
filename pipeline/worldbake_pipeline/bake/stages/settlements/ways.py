"""The source `ways`: the roads that a recipe draws, and those between its towns, each stretch built on first use."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages.settlements.pieces import Arrays, Piece, load_piece
from worldbake_pipeline.bake.stages.settlements.towns import load_sites
from worldbake_pipeline.bake.stages.survey import make_surveyor
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.memory import cache_last
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.compression import digest
from worldbake_pipeline.store.format.roads import read_roads
from worldbake_pipeline.terrain.roads import stretches
from worldbake_pipeline.terrain.roads.ways import COUNTRY, BoxIndex, ListedWays, Way, drawn_ways
from worldbake_pipeline.terrain.sketch.geometry import box_around
from worldbake_pipeline.terrain.sketch.surveying import Surveyor

# Cells from the bounding box of a stretch's rough line to the last that it can affect.
REACH = stretches.ROOM + int(stretches.WIDTH + COUNTRY.shoulder)
FINE_CELLS = 2.0  # metres. On wider cells the erosion's detail alone would use up the limit of cut and fill.


@cache_last
def _index_stretches(folder: Path, stored: StoredFile) -> BoxIndex:
    roads = read_roads(folder, stored)
    lows, highs = (end.reduceat(roads.points, roads.firsts[:-1]) for end in (np.minimum, np.maximum))
    return BoxIndex(np.hstack([np.floor(lows) - REACH, np.floor(highs) - np.floor(lows) + 2 * REACH + 2]))


class RoadNetwork:
    def __init__(self, plan: Plan, source: Callable[[str], Any], drawn: ListedWays) -> None:
        stored = plan.record("roads").files["roads"]
        self._plan, self._source, self._drawn, self._towns = plan, source, drawn, len(load_sites(plan))
        self._roads, self._index = read_roads(plan.folder, stored), _index_stretches(plan.folder, stored)
        self._way, self._rough_line = functools.cache(self._load_way), functools.cache(self._bend_line)

    @functools.cached_property
    def _surveyor(self) -> Surveyor:
        eroded = self._plan.recipe.cell_size > FINE_CELLS
        return make_surveyor(self._plan, self._source("earthworks"), self._source, eroded)

    def _apron(self, waypoint: int) -> float:
        return stretches.SQUARE if waypoint < self._towns else stretches.JUNCTION

    def _waypoint(self, number: int) -> Piece:
        """Its window holds every stretch that ends there, so that it is kept for as long as they may be made."""
        planned, meeting = self._roads.waypoints[number], np.flatnonzero((self._roads.ends == number).any(axis=1))
        points = np.vstack([planned[None, :2], *map(self._roads.line, meeting.tolist())])

        def make() -> Arrays:
            return {"place": stretches.fix_waypoint(self._surveyor, planned, self._apron(number))}

        return Piece("ways", f"waypoint-{number}", box_around(points, REACH), make)

    def _bend_line(self, number: int) -> Array:
        ends = self._roads.ends[number]
        places = np.array([*map(self.junction, ends.tolist())])
        return stretches.follow_waypoints(self._roads.line(number), self._roads.waypoints[ends], places)

    def _stretch(self, number: int) -> Piece:
        window, ends = box_around(self._roads.line(number), REACH), self._roads.ends[number].tolist()

        def make() -> Arrays:
            others = (other for other in self._index.touching(window) if other != number)
            lines, places = [*map(self._rough_line, (number, *others))], np.array([*map(self.junction, ends)])
            drawn = [way for way in self._drawn.near(window) if way.bed.shoulder]
            room = box_around(self._roads.line(number), stretches.ROOM).clipped(self._plan.window)
            aprons = np.array([*map(self._apron, ends)])
            return {"stations": stretches.build_stretch(self._surveyor, room, lines, places, aprons, drawn)}

        return Piece("ways", f"stretch-{number}", window, make)

    def _load_way(self, number: int) -> Way:
        stations = load_piece(self._plan, self._stretch(number))["stations"]
        return Way(stations, stretches.WIDTH / 2, stretches.MATERIAL, COUNTRY, f"{digest(stations):x}", number)

    def junction(self, waypoint: int) -> tuple[int, int, float]:
        """The x, z and height in metres of the level spot where some roads meet. The towns' come first, in order."""
        x, z, height = load_piece(self._plan, self._waypoint(waypoint))["place"].tolist()
        return int(x), int(z), height

    def near(self, window: Window) -> list[Way]:
        built = map(self._way, self._index.touching(window))
        return [*self._drawn.near(window), *(way for way in built if way.box.overlaps(window))]

    def pieces_near(self, window: Window) -> Iterator[Piece]:
        for number in self._index.touching(window):
            yield from (self._stretch(number), *map(self._waypoint, self._roads.ends[number].tolist()))


def load_ways(plan: Plan, source: Callable[[str], Any]) -> ListedWays | RoadNetwork:
    drawn = drawn_ways(source("earthworks"))
    return RoadNetwork(plan, source, drawn) if "roads" in plan.stages else drawn
