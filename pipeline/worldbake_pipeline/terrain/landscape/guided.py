"""Guiding generated land by a sketch: drawn features, and the masks of land and uplift. Heights are in cells."""

import numpy as np
import scipy

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.flow_routing import joined_to_border
from worldbake_pipeline.grids.resample import halve, smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features import Lake, Land
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import RELIEF, relief, smallness
from worldbake_pipeline.terrain.landscape.uplift import PLAINS, shoreline, tectonics, without_ponds
from worldbake_pipeline.terrain.sketch import coasts
from worldbake_pipeline.terrain.sketch.drainage import DrawnDrainage, DrawnLake
from worldbake_pipeline.terrain.sketch.drawn_water import DrawnWaters, drawn_lakes, line_cells, river_lines
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid
from worldbake_pipeline.terrain.sketch.summits import HEIGHT, RADIUS, Massifs, enforce_heights, summits

# The share of the relief that land painted as plains may reach.
LOWLAND = 0.07
# The uplift's initial and maximum gain.
GAIN, MAX_GAIN = 13.0, 400.0


def _adjust_gain(gain: Array, shortfall: Array, most: float = MAX_GAIN) -> Array:
    return np.minimum(gain * np.clip(np.sqrt(shortfall), 0.8, 1.2), most)


class SketchGuide:
    """Supplies erosion's `fields`, steers it as an `evolution.Steering`, and fixes drawn heights in `finish`."""

    def __init__(self, recipe: SizedRecipe, shape: tuple[int, int], step: int) -> None:
        self._recipe, self._grid = recipe, SketchGrid(Window.from_shape(shape), step, recipe.seed)
        self._tops, self._rivers = summits(recipe), river_lines(recipe, self._grid)
        self.has_coast = bool(recipe.drawn(Land) or recipe.masks.land)  # drawn or painted
        coast, lakes = self._coast()
        self._relief, self._painted = relief(recipe) / recipe.cell_size, painted_mask(recipe.masks.uplift, shape)
        fields, tallest = tectonics(recipe, shape, step, coast), self._tops[:, HEIGHT].max(initial=0)
        uplift = fields.uplift
        # Generated ranges yield to drawn ones, and then need not reach the full relief.
        self._gives_way = bool(tallest) and self._painted is None and recipe.landscape.relief is None
        if self._painted is not None:
            self._painted = np.maximum(self._painted, scipy.ndimage.gaussian_filter(self._painted, 8 / step))
        elif self._gives_way:
            self._relief = float(np.clip(tallest, self._relief, 2 * self._relief)) / 2
        radii_away = Massifs(self._tops, self._grid).radii_away
        uplift += (np.minimum(uplift, 2 * PLAINS) - uplift) * smoothstep(1.4, 0.7, radii_away)

        self.springs, self.mouths, self._waters = list[int](), list[int](), None
        if self._rivers or lakes:
            drainage = self._drainage(coast <= 0, lakes, uplift + 2 * smoothstep(1, 0, radii_away))
            steepness = uplift * min(self._relief / RELIEF, 1) ** 0.5 + smoothstep(0.9, 0, radii_away)
            levels = drainage.levels(steepness, 0.35 * max(self._relief, tallest), recipe.cell_size)
            self._waters = DrawnWaters(drainage, levels)
            uplift += (np.minimum(uplift, 4 * PLAINS) - uplift) * self._waters.valley_weight() * (self._painted is None)
        # Erosion judges by `fields` where the land is rugged, so they count the drawn mountains too.
        self._undrawn, self.fields = uplift, fields._replace(uplift=np.maximum(uplift, smoothstep(1, 0.2, radii_away)))
        self.held = self._waters.held if self._waters else np.zeros(shape, np.bool_)  # the drawn water
        # 1 where later landforms and lakes must leave the ground alone, and 0 away from all that is drawn.
        self.shield = np.maximum(smoothstep(0.3, 0.1, radii_away), self._waters.near() if self._waters else 0)
        self._floor = self._waters.floodplains() if self._waters else np.ones(shape, np.float32)
        self._gain, self._gains = np.array(GAIN), GAIN * self._tops[:, HEIGHT].clip(0, 400) / 100

    def _coast(self) -> tuple[Array, list[DrawnLake]]:
        """The coast, with land under all that is drawn and the sea at each delta; and the lakes."""
        recipe, grid, scale, lands = self._recipe, self._grid, smallness(self._recipe), self._recipe.drawn(Land)
        coast = coasts.drawn_coast(lands, grid) if lands else shoreline(recipe, grid.window)
        if lands and recipe.masks.land:
            coast = np.maximum(coast, shoreline(recipe, grid.window))
        ponds = (coast <= 0) & ~joined_to_border(coast <= 0) & self.has_coast
        lakes = drawn_lakes(recipe.drawn(Lake), ponds, grid, recipe.lakes.least_area)
        zones = np.zeros(coast.shape, np.bool_)
        for lake in lakes:
            zones[lake.cells] |= lake.zone
        spread = 0.15 if self.has_coast else 1.0  # a drawn or painted coast moves as little as possible
        parts = [
            (self._tops[:, :2], 0.7 * spread * self._tops[:, RADIUS]),
            (grid.places(np.flatnonzero(zones)), np.full(zones.sum(), coasts.BANK * scale * spread + grid.step)),
            *(
                (line, spread * (np.full(len(line), coasts.BANK * scale) if joins else coasts.banks(line, scale)))
                for _, line, joins in self._rivers
            ),
        ]
        points, radii = map(np.concatenate, zip(*parts, strict=True))
        coast, kept = without_ponds(coasts.raise_land(coast, grid, points, radii)), zones.copy()
        kept[grid.cells(points)] = True
        for river, line, joins in self._rivers:
            if river.delta and not joins:
                if (coast > 0).all():
                    raise InputError(f"features: {river.label} has a delta, but there is no sea or lake at its end")
                coast = coasts.open_bay(coast, grid, line, kept, scale * (0.6 if self.has_coast else 1))
        return without_ponds(coast).astype(np.float32), lakes

    def _drainage(self, sea: Array, lakes: list[DrawnLake], uplift: Array) -> DrawnDrainage:
        drainage = DrawnDrainage(self._grid, sea, lakes)
        for river, line, _ in self._rivers:
            cells = line_cells(line, self._grid)
            end = drainage.add_path(cells, river.label)
            self.springs.append(int(cells[0]))
            self.mouths += [end] if river.delta else []
        drainage.connect_to_outlets(0.1 + uplift + 0.6 * np.square(1 + self._grid.noise("ways on", 60, 3)))
        return drainage

    def begin(self, halvings: int) -> tuple[Array, Array]:
        def reduced(field: Array) -> Array:
            for _ in range(halvings):
                field = halve(field)
            return field

        self._uplift, self._open = reduced(self._undrawn * self._floor), reduced(self._floor)
        grid = self._grid._replace(window=Window.from_shape(self._uplift.shape), step=self._grid.step << halvings)
        self._massifs, self._damping = Massifs(self._tops, grid), np.ones(grid.window.shape, np.float32)
        self._rock = self._open * (1 + 0.45 * grid.noise("massifs' rock", 110, 4))
        # Where uplift is painted, only the white is steered toward the relief, and each grey has its own ceiling.
        self._ranges = np.ones((1, 1), np.float32) if self._painted is None else reduced(self._painted)
        self._ceiling = None if self._painted is None else self._relief * (LOWLAND + (1 - LOWLAND) * self._ranges)
        waters, nothing = self._waters, np.zeros(grid.window.shape, np.float32)
        held = reduced(self.held.astype(np.float32))
        self._base = reduced(waters.base) if waters else nothing
        self._free = (self._massifs.radii_away > 1.2) & (held == 0)
        return held > 0, self._base

    def _wanted(self) -> float:
        """The target for the highest ground away from the drawn summits."""
        return self._relief if self._ceiling is None else float(self._ceiling.max(where=self._free, initial=1e-3))

    def steer(self, heights: Array) -> Array:
        ground = heights + self._base
        self._gains = _adjust_gain(self._gains, self._massifs.shortfall(ground))
        if self._free.any():
            shortfall = np.array(self._wanted() / heights.max(where=self._free, initial=1e-3))
            self._gain = _adjust_gain(self._gain, shortfall, 1.7 * GAIN if self._gives_way else MAX_GAIN)
        if self._ceiling is not None:
            excess = scipy.ndimage.uniform_filter(scipy.ndimage.maximum_filter(heights / self._ceiling, 5), 5)
            self._damping = np.minimum(self._damping / np.clip(excess, 0.9, 1.6), 1)
        np.maximum(heights, (self._massifs.core - self._base) * self._open, out=heights)
        gain = np.minimum(self._gain, GAIN + self._ranges * self._gain)
        rock = self._uplift * self._damping * gain + self._massifs.uplift(self._gains) * self._rock
        return rock.astype(np.float32)

    def grown(self, heights: Array) -> Array:
        away = smoothstep(0.7, 1.3, self._massifs.radii_away)
        if self._free.any() and not self._gives_way:
            stretch = np.float32(min(self._wanted() / heights.max(where=self._free, initial=1e-3), 10) - 1)
            heights *= 1 + away * np.minimum(stretch, stretch * self._ranges / max(float(self._ranges.max()), 1e-3))
        if self._ceiling is not None:
            held = heights / (1 + (heights.clip(0) / self._ceiling) ** 4) ** 0.25
            heights += (held - heights) * away * smoothstep(0.95 * self._wanted(), 0.6 * self._wanted(), self._ceiling)
        return heights + self._base

    def finish(self, heights: Array, sea: Array) -> tuple[Array, Array]:
        """In place, make the drawn heights and levels exact.

        Returns the levels of the drawn lakes in their cells and NaN elsewhere, and the bool sea as it then is.
        """
        if len(self._tops):
            enforce_heights(heights, self._tops, self._grid)
        if not self._waters:
            return np.full(heights.shape, np.nan, np.float32), sea
        lakes = self._waters.enforce_levels(heights)
        return lakes, joined_to_border((heights < 0) & np.isnan(lakes)) & sea.any()

    def places(self, cells: list[int]) -> Array | None:
        """The world positions of some flat cells, as in `Landscape.springs`. None if there are none."""
        return self._grid.places(np.array(cells)).astype(np.float32) if cells else None
