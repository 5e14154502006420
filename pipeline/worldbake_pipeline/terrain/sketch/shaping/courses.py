"""Drawn rivers, valleys, gorges and waterfalls, as the courses that make a `DrawnDrainage`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
import shapely

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.recipe.features.landforms import Gorge, Lake, Land, River, Trough, Waterfall
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.geometry import chainage, resample_line, shape_of, smooth_line
from worldbake_pipeline.terrain.sketch.junctions import SNAP, junctions, mouths_first
from worldbake_pipeline.terrain.sketch.shaping.drainage import DrawnDrainage
from worldbake_pipeline.terrain.sketch.shaping.lakes import RIM
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid

SWAY, SWAY_LENGTH = 6.0, 80.0  # cells: how far a valley strays from its drawn line, and the wavelength of that
CORNERS = 4.0  # cells over which the line's corners are rounded
STRAY = 24.0  # the most cells from a drawn point to its place on a river
CUT = 0.8  # the share of a gorge's depth that is cut. The valley that it is cut into gives the rest.
RETREAT = 4.0  # the length of the gorge that a waterfall has left behind it, as a multiple of its height


class Thalweg(NamedTuple):
    """The line of a drawn valley's floor."""

    feature: River | Trough
    line: Array
    joins: bool  # whether it ends in other drawn water

    @property
    def has_delta(self) -> bool:
        return isinstance(self.feature, River) and self.feature.delta


class CrossSections(NamedTuple):
    """In cells, for each node of a drainage; 0 where nothing is drawn."""

    valley_half_width: Array
    valley_depth: Array
    gorge_half_width: Array
    gorge_depth: Array


def _along_river(trough: Trough, rivers: Sequence[River]) -> River | None:
    """The drawn river that runs in most of a valley or a gorge."""
    points = shapely.points(resample_line(np.array(trough.path), shape_of(trough).length / 32))
    shares = [shapely.dwithin(shape_of(river), points, max(trough.width / 2, SNAP)).mean() for river in rivers]
    return rivers[int(np.argmax(shares))] if max(shares, default=0) > 0.6 else None


def drawn_courses(recipe: SizedRecipe, grid: SketchGrid) -> list[Thalweg]:
    """Each river after the one that it joins, and then each valley and gorge that has no drawn river in it.

    One smooth field sways them all, so that none comes to cross another.
    """
    rivers, lands = recipe.drawn(River), [shapely.Polygon(land.outline) for land in recipe.drawn(Land)]
    features: list[River | Trough] = [*rivers, *(one for one in recipe.drawn(Trough) if not _along_river(one, rivers))]
    shapes, lakes = list(map(shape_of, features)), shapely.union_all(list(map(shape_of, recipe.drawn(Lake))))
    joins, land, lines = junctions(shapes[: len(rivers)]), shapely.union_all(lands), dict[int, Array]()
    sway = [SWAY * np.tanh(2 * grid.noise(f"sway {axis}", SWAY_LENGTH, 2)) for axis in "xz"]
    for number in (*mouths_first(len(rivers), joins), *range(len(rivers), len(features))):
        line = smooth_line(np.array(features[number].path), CORNERS, 1)
        if lands:  # what is drawn out to sea makes no land
            line = line[: max(np.flatnonzero(shapely.intersects_xy(land, *line.T)).max(initial=0) + 1, 2)]
        places = (line[:, ::-1].T + 0.5) / grid.step - 0.5
        line += np.column_stack([scipy.ndimage.map_coordinates(one, places, order=1, mode="nearest") for one in sway])
        if number in joins:
            main = lines[joins[number]]
            line = np.vstack([line, main[np.argmin(np.hypot(*(main - line[-1]).T))]])
        lines[number] = resample_line(line, min(grid.step / 4, 4))
    return [
        Thalweg(features[number], line, number in joins or lakes.dwithin(shapely.Point(features[number].path[-1]), RIM))
        for number, line in lines.items()
    ]


def _line_cells(line: Array, grid: SketchGrid) -> Array:
    """The cells that a line passes, joined through their sides, so that two lines cannot cross without sharing one."""
    rows, columns = grid.cells(line)
    starts = rows * grid.window.width
    cells = np.column_stack([starts + columns, starts + np.append(columns[1:], columns[-1])]).ravel()
    return cells[np.append(True, np.diff(cells) != 0)]


class LaidCourses:
    """Lays the courses into a drainage, with their drawn heights and falls."""

    def __init__(self, recipe: SizedRecipe, courses: Sequence[Thalweg], drainage: DrawnDrainage) -> None:
        self._recipe, self._drainage, self._grid = recipe, drainage, drainage.grid
        self.springs, self.mouths = list[int](), list[int]()  # flat cells
        self._nodes = dict[int, Array]()  # by a feature's id: its channel's nodes, from the head down
        for course in courses:
            cells, first = _line_cells(course.line, self._grid), len(drainage.receivers)
            if isinstance(course.feature, River):
                self.springs.append(int(cells[0]))
            elif self._is_upside_down(cells):
                cells = cells[::-1]
            end = drainage.add_path(cells, course.feature.label)
            self.mouths += [end] if course.has_delta else []
            self._nodes[id(course.feature)] = np.arange(first, len(drainage.receivers))
        for river in recipe.drawn(River):
            for point, height in zip(river.path, river.heights, strict=False):
                if height is not None and (node := self._nearest_node(point, [river])) is not None:
                    drainage.given[node] = f"{river.label}, at [{point[0]:g}, {point[1]:g}],", height / recipe.cell_size
        for fall in recipe.drawn(Waterfall):
            if (node := self._nearest_node(fall.at, recipe.drawn(River))) is None:
                raise InputError(f"features: {fall.label} lies in a lake or the sea")
            drainage.falls[node] = fall.label, fall.height / recipe.cell_size

    def _is_upside_down(self, cells: Array) -> bool:
        """Whether a valley is drawn up from the sea or a river."""
        head, foot = self._grid.distance_to(self._drainage.sea | self._drainage.channel).flat[cells[[0, -1]]]
        return bool(head < 3 * SNAP < foot)

    def _places(self, nodes: Array) -> Array:
        return self._grid.places(np.array([self._drainage.cells[node] for node in nodes.tolist()], int))

    def _nearest_node(self, point: tuple[float, float], rivers: Sequence[River]) -> int | None:
        nodes = np.concatenate([np.empty(0, int), *(self._nodes[id(river)] for river in rivers)])
        apart = np.hypot(*(self._places(nodes) - point).T)
        return int(nodes[apart.argmin()]) if apart.min(initial=np.inf) <= STRAY + self._grid.step else None

    def cross_sections(self) -> CrossSections:
        """Call it once the drainage is connected."""
        recipe, drainage = self._recipe, self._drainage
        sections = CrossSections(*np.zeros((4, len(drainage.receivers)), np.float32))
        for trough in recipe.drawn(Trough):
            nodes, path = self._nodes[id(_along_river(trough, recipe.drawn(River)) or trough)], shape_of(trough)
            points, depth = shapely.points(self._places(nodes)), trough.depth / recipe.cell_size
            along, taper = shapely.line_locate_point(path, points), min(max(2 * depth, trough.width), path.length / 3)
            share = smoothstep(0, taper, np.minimum(2 * along, path.length - along))
            share *= shapely.dwithin(path, points, trough.width + SWAY + SNAP)
            half_widths, depths = sections[2:] if isinstance(trough, Gorge) else sections[:2]
            np.maximum.at(half_widths, nodes, trough.width / 2 * (share > 0))
            np.maximum.at(depths, nodes, depth * share * (CUT if isinstance(trough, Gorge) else 1))
        for lip, (_, height) in drainage.falls.items():
            nodes = np.array([node for node in drainage.below(lip) if node >= len(drainage.lakes)], int)
            along = chainage(self._places(np.append(lip, nodes)))[1:] / 1.2  # a path by cells' sides is longer
            length = max(RETREAT * height, 24)
            nodes, along = nodes[along < length], along[along < length]
            np.maximum.at(sections.gorge_depth, nodes, height * smoothstep(length, 0.2 * length, along))
            half_widths = np.maximum(sections.gorge_half_width[nodes], 6 + 0.55 * height)
            sections.gorge_half_width[nodes] = half_widths * np.sqrt(smoothstep(-0.5, 1, along / half_widths))
        return sections
