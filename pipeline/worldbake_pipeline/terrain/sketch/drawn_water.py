"""Drawn rivers and lakes in the land. Heights are in cells.

While the land erodes they are its outlets, each at its own height, so valleys and tributaries grow toward them as they
do toward the sea. Afterwards the beds are made exact, and the lakes are let down into their basins.
"""

from collections.abc import Sequence

import numpy as np
import scipy
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features import Lake, Land, River
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.drainage import NONE, DrawnDrainage, DrawnLake
from worldbake_pipeline.terrain.sketch.geometry import resample_line, shape_of, smooth_line
from worldbake_pipeline.terrain.sketch.junctions import junctions, mouths_first
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid, laplace_fill

SWAY, SWAY_LENGTH = 6.0, 80.0  # cells: how far a valley strays from its drawn line, and the wavelength of that
CORNERS = 4.0  # cells over which the line's corners are rounded
RIM = 14.0  # the most cells from a lake's shore to its rim
RIM_CELLS, BANK_CELLS = 3, 2.5  # grid cells across that rim, and across a river's bank
DROWNED = 1.2  # how far the land inside the rim is sunk, so that the lake backs up its valleys
FREEBOARD = 0.4  # the rim's height above the water
# Cells from the water within which the land is eased to its exact level.
EASED = 48
# Cells from a river within which all land falls toward it, and the least slope of that. This prevents stream capture.
VALLEY, VALLEY_SLOPE = 20.0, 0.025


def river_lines(recipe: SizedRecipe, grid: SketchGrid) -> list[tuple[River, Array, bool]]:
    """Each river after the one that it joins, with its valley's line and whether that ends in other drawn water.

    One smooth field sways them all, so that none comes to cross another.
    """
    rivers, lands = recipe.drawn(River), [shapely.Polygon(land.outline) for land in recipe.drawn(Land)]
    shapes, lakes = list(map(shape_of, rivers)), shapely.union_all(list(map(shape_of, recipe.drawn(Lake))))
    joins, land, lines = junctions(shapes), shapely.union_all(lands), dict[int, Array]()
    sway = [SWAY * grid.noise(f"sway {axis}", SWAY_LENGTH, 2) for axis in "xz"]
    for number in mouths_first(len(rivers), joins):
        line = smooth_line(np.array(rivers[number].path), CORNERS, 1)
        if lands:  # what is drawn out to sea makes no land
            line = line[: max(np.flatnonzero(shapely.intersects_xy(land, *line.T)).max(initial=0) + 1, 2)]
        places = (line[:, ::-1].T + 0.5) / grid.step - 0.5
        line += np.column_stack([scipy.ndimage.map_coordinates(one, places, order=1, mode="nearest") for one in sway])
        if number in joins:
            main = lines[joins[number]]
            line = np.vstack([line, main[np.argmin(np.hypot(*(main - line[-1]).T))]])
        lines[number] = resample_line(line, min(grid.step / 4, 4))
    ends = {number: number in joins or lakes.dwithin(shapely.Point(rivers[number].path[-1]), RIM) for number in lines}
    return [(rivers[number], line, ends[number]) for number, line in lines.items()]


def line_cells(line: Array, grid: SketchGrid) -> Array:
    """The cells that a line passes, joined through their sides, so that two lines cannot cross without sharing one."""
    rows, columns = grid.cells(line)
    starts = rows * grid.window.width
    cells = np.column_stack([starts + columns, starts + np.append(columns[1:], columns[-1])]).ravel()
    return cells[np.append(True, np.diff(cells) != 0)]


def drawn_lakes(lakes: Sequence[Lake], ponds: Array, grid: SketchGrid, min_cells: float) -> list[DrawnLake]:
    """The drawn lakes, and one for each patch of `ponds` that is large enough and that none of them touches."""
    owners, named = np.zeros(grid.window.shape, np.int32), [(lake.label, lake.level) for lake in lakes]
    for number, lake in enumerate(lakes, 1):
        owners[grid.rasterize(shape_of(lake))] = number
    patches, _ = scipy.ndimage.label(ponds)
    large = np.bincount(patches.ravel()) * grid.step**2 >= max(min_cells, 4 * grid.step**2)
    large[0] = large[patches[scipy.ndimage.maximum_filter(owners > 0, 2 * RIM_CELLS + 1)]] = False
    owners += (len(lakes) + np.cumsum(large, dtype=np.int32))[patches] * large[patches]
    named += [("a lake in the land", None)] * int(large.sum())
    found, fine = [], grid.noise("lake shores", 32)
    broad = grid.noise("lake bays", 110, 3)
    for number, spans in enumerate(scipy.ndimage.find_objects(owners), 1):
        if spans is None:  # another has taken its only cell
            continue
        box = Window(spans[1].start, spans[0].start, spans[1].stop - spans[1].start, spans[0].stop - spans[0].start)
        cells = box.grown(int(5 * RIM / grid.step) + 4 * RIM_CELLS).clipped(grid.window).within(grid.window)
        mask, others = owners[cells] == number, grid.distance_to((owners[cells] > 0) & (owners[cells] != number))
        inside = grid.distance_to(~mask).clip(0, 2048)
        radius = float(inside.max())
        stray = np.minimum(min(0.6 * radius, 2.5 * RIM), others / 4)
        broadness = min(radius / 100, 0.6)
        bays = 1.8 * (broadness * broad[cells] + (1 - broadness) * fine[cells])
        shore = grid.distance_to(mask) - inside + stray * bays.clip(-1, 0.5)
        shore -= max(2.0 * grid.step - radius, np.sqrt(min_cells / 2) - radius, 0)  # enough to count as a lake
        rim = float(np.clip(min(0.3 * radius, others[mask].min() / 4), grid.step, max(RIM, grid.step)))
        shore = np.where(shore < rim, shore, rim + grid.distance_to(shore < rim) - 0.5 * grid.step)  # an even rim
        found.append(DrawnLake(*named[number - 1], cells, shore, shore < rim + RIM_CELLS * grid.step, radius, rim))
    return found


class DrawnWaters:
    """A finished `DrawnDrainage` with its levels, as maps."""

    def __init__(self, drainage: DrawnDrainage, levels: Array) -> None:
        self._drainage, self._levels, self._grid = drainage, levels, drainage.grid
        self._heights = levels[drainage.nodes].astype(np.float32)
        self.held = drainage.channel.copy()  # the cells that erosion drains to
        for lake in drainage.lakes:
            self.held[lake.cells] |= (lake.shore < 0) & (drainage.nodes[lake.cells] != NONE)
        self._apart, self._nearest = self._grid.nearest(self.held)
        # The land is grown on this surface. It stays level for some way from the water, to leave that in a hollow.
        level = self._apart < np.where(drainage.nodes[self._nearest] < len(drainage.lakes), 3 * RIM, VALLEY)
        self.base = laplace_fill(self._heights[self._nearest].clip(0) * ~drainage.sea, level | drainage.sea)

    def near(self) -> Array:
        """1 at the water, fading to 0 with distance."""
        return smoothstep(1.5 * EASED + 4 * self._grid.step, 0.5 * EASED, self._apart)

    def valley_weight(self) -> Array:
        """1 by a lake or a large river, fading to 0 with distance. Generated ranges are lowered by it."""
        width = np.sqrt(self._drainage.areas()).clip(0, 400)[self._drainage.nodes[self._nearest]]
        return smoothstep(1, 0.3, self._apart / width * 2)

    def floodplains(self) -> Array:
        """From near 0 beside a river to 1 further off: the share of the uplift that is left."""
        width = np.clip(np.sqrt(self._drainage.areas()) / 30, 2, 12)[self._drainage.nodes[self._nearest]]
        return (0.12 + 0.88 * smoothstep(0.6, 3, self._apart / width)).astype(np.float32)

    def enforce_levels(self, heights: Array) -> Array:
        """In place, make the land hold its water. Returns each lake's level in its cells, and NaN elsewhere."""
        drainage, grid, near = self._drainage, self._grid, self._heights[self._nearest]
        unmoved = (self._apart > EASED + 4 * grid.step) | (drainage.sea & (self._apart > 3 * grid.step))
        heights += laplace_fill((self._heights - heights) * self.held, self.held | unmoved)
        sides = (near + VALLEY_SLOPE * np.minimum(self._apart, VALLEY) - heights).clip(0) * (near > 0)
        inland = smoothstep(0, 8, grid.distance_to(drainage.sea))
        heights += sides * smoothstep(2.5 * VALLEY, VALLEY, self._apart) * inland
        lakes, open_water = np.full(heights.shape, np.nan, np.float32), drainage.sea.copy()
        bed = grid.noise("lake beds", 40)
        for lake, level in zip(drainage.lakes, self._levels.astype(np.float32), strict=False):
            ground, shore, crest = heights[lake.cells], lake.shore, lake.rim + RIM_CELLS * grid.step
            depth = np.clip(0.12 * lake.radius, 2.5, 12) * (1 + 0.3 * bed[lake.cells])
            ground -= DROWNED * smoothstep(lake.rim, 0, shore) + depth * smoothstep(0, -0.8 * lake.radius, shore)
            rim = level + FREEBOARD - 0.25 * np.abs(shore - shore.clip(lake.rim, crest)) ** 1.5
            np.maximum(ground, np.where(shore > 0, rim, -np.inf), out=ground)
            open_water[lake.cells] |= shore < lake.rim
        # Banks keep each river in its trench.
        bank = (self._apart <= BANK_CELLS * grid.step) & ~open_water & (near > 0)
        np.maximum(heights, near + 0.03 * self._apart + 0.04, out=heights, where=bank)
        np.copyto(heights, np.where(open_water, np.minimum(heights, near - 0.3), near), where=drainage.channel)
        for lake, level in zip(drainage.lakes, self._levels.astype(np.float32), strict=False):
            lakes[lake.cells][(lake.shore < lake.rim) & (heights[lake.cells] < level)] = level
        return lakes
