"""Guiding generated land by a sketch: drawn features, and the masks of land and uplift. Heights are in cells."""

import numpy as np
import scipy

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.flow_routing import border, joined_to_border
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.landforms import Land
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import RELIEF, relief, smallness
from worldbake_pipeline.terrain.landscape.evolution import Boundary
from worldbake_pipeline.terrain.landscape.uplift import PLAINS, Tectonics, shoreline, tectonics, without_ponds
from worldbake_pipeline.terrain.sketch.shaping import coasts
from worldbake_pipeline.terrain.sketch.shaping.courses import LaidCourses, drawn_courses
from worldbake_pipeline.terrain.sketch.shaping.crests import drawn_crests
from worldbake_pipeline.terrain.sketch.shaping.drainage import DrawnDrainage, DrawnLake
from worldbake_pipeline.terrain.sketch.shaping.drawn_water import DrawnWaters
from worldbake_pipeline.terrain.sketch.shaping.lakes import drawn_lakes
from worldbake_pipeline.terrain.sketch.shaping.massifs import Massifs
from worldbake_pipeline.terrain.sketch.shaping.tablelands import Tablelands
from worldbake_pipeline.terrain.sketch.shaping.uplands import Upland
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid

# The share of the relief that land painted as plains may reach.
LOWLAND = 0.07
# The generated uplift's initial and maximum gain.
GAIN, MAX_GAIN = 13.0, 400.0
EDGE, EDGE_UPLIFT = 150.0, 0.14  # hills within so many cells of the map's edge keep rivers from running along it
PLAINS_SLOPE = 0.035  # about how fast generated plains rise from their water


class SketchGuide:
    """Supplies erosion's `fields`, steers it as an `evolution.Steering`, and fixes drawn heights in `finish`."""

    def __init__(self, recipe: SizedRecipe, shape: tuple[int, int], step: int) -> None:
        self._recipe, self._grid = recipe, SketchGrid(Window.from_shape(shape), step, recipe.seed)
        (self._crests, saddles), self._courses = drawn_crests(recipe), drawn_courses(recipe, self._grid)
        self._massifs, self._tables = Massifs(self._crests, saddles, self._grid), Tablelands(recipe, self._grid)
        self.has_coast = bool(recipe.drawn(Land) or recipe.masks.land)  # drawn or painted
        coast, lakes = self._coast()
        self._relief, self._painted = relief(recipe) / recipe.cell_size, painted_mask(recipe.masks.uplift, shape)
        fields, tallest = tectonics(recipe, shape, step, coast), float(self._massifs.form.max())
        # Generated ranges yield to drawn ones, and then need not reach the full relief.
        self._gives_way = bool(tallest) and self._painted is None and recipe.landscape.relief is None
        if self._painted is not None:
            self._painted = np.maximum(self._painted, scipy.ndimage.gaussian_filter(self._painted, 8 / step))
        elif self._gives_way:
            self._relief = min(tallest, 2 * self._relief) / 2
        radii_away, uplift = self._massifs.radii_away, fields.uplift * (1 - self._tables.weight)
        uplift += (np.minimum(uplift, 2 * PLAINS) - uplift) * smoothstep(1.9, 0.9, radii_away)

        self.springs, self.mouths, self._waters = list[int](), list[int](), None
        if self._courses or lakes:
            self._waters = self._lay_waters(coast <= 0, lakes, uplift + self._tables.uplift / (4 * GAIN))
            uplift += (np.minimum(uplift, 4 * PLAINS) - uplift) * self._waters.valley_weight() * (self._painted is None)
        uplift += EDGE_UPLIFT * self._edges() * (1 - self._tables.weight) * (self._painted is None)
        self._lowland = self._lowland_share(coast <= 0)
        self._undrawn = uplift - (1 - self._lowland) * np.minimum(uplift, 6 * PLAINS)
        # Erosion judges by `fields` where the land is rugged, so they count the drawn mountains too.
        rugged = np.maximum(np.maximum(uplift, smoothstep(1, 0.2, radii_away)), self._tables.uplift / (2 * GAIN))
        self.fields = Tectonics(fields.coast, rugged, np.maximum(self._tables.ceiling, 1.6 * self._massifs.form))
        self.held = self._waters.held if self._waters else np.zeros(shape, np.bool_)  # the drawn water
        # 1 where later landforms and lakes must leave the ground alone, and 0 away from all that is drawn.
        self.shield = np.maximum(smoothstep(0.3, 0.1, radii_away), self._waters.near() if self._waters else 0)
        self._floodplains = self._waters.floodplains() if self._waters else np.ones(shape, np.float32)
        self._gain = GAIN
        self._upland = self._waters.upland(self._massifs.headroom) if self._waters else Upland.level(shape)

    def _coast(self) -> tuple[Array, list[DrawnLake]]:
        """The coast, with land under all that is drawn and the sea at each delta; and the lakes."""
        recipe, grid, scale, lands = self._recipe, self._grid, smallness(self._recipe), self._recipe.drawn(Land)
        coast = coasts.drawn_coast(lands, grid) if lands else shoreline(recipe, grid.window)
        if lands and recipe.masks.land:
            coast = np.maximum(coast, shoreline(recipe, grid.window))
        ponds = (coast <= 0) & ~joined_to_border(coast <= 0) & self.has_coast
        lakes, dry = drawn_lakes(recipe, ponds, grid), (self._tables.least > 0) & (not self.has_coast)
        for lake in lakes:
            dry[lake.cells] |= lake.zone
        spread = 0.15 if self.has_coast else 1.0  # a drawn or painted coast moves as little as possible
        parts = [
            *((crest.line, 0.7 * spread * crest.radii) for crest in self._crests),
            (grid.places(np.flatnonzero(dry)), np.full(dry.sum(), coasts.BANK * scale * spread + grid.step)),
            *(
                (line, spread * (np.full(len(line), coasts.BANK * scale) if joins else coasts.banks(line, scale)))
                for _, line, joins in self._courses
            ),
        ]
        points, radii = map(np.concatenate, zip(*parts, strict=True))
        coast = without_ponds(coasts.raise_land(coast, grid, points, radii))
        dry[grid.cells(points)] = True
        for course in self._courses:
            if course.has_delta and not course.joins:
                if (coast > 0).all():
                    label = course.feature.label
                    raise InputError(f"features: {label} has a delta, but there is no sea or lake at its end")
                coast = coasts.open_bay(coast, grid, course.line, dry, scale * (0.6 if self.has_coast else 1))
        return without_ponds(coast).astype(np.float32), lakes

    def _lay_waters(self, sea: Array, lakes: list[DrawnLake], uplift: Array) -> DrawnWaters:
        drainage, radii_away = DrawnDrainage(self._grid, sea, lakes), self._massifs.radii_away
        laid = LaidCourses(self._recipe, self._courses, drainage)
        self.springs, self.mouths = laid.springs, laid.mouths
        ways = 0.5 * np.exp(2.5 * self._grid.noise("ways on", 50, 3))
        drainage.connect_to_outlets(ways + uplift + 2 * smoothstep(1, 0, radii_away))
        steepness = uplift * min(self._relief / RELIEF, 1) ** 0.5 + 0.5 * smoothstep(0.9, 0, radii_away)
        sections, ground = laid.cross_sections(), np.maximum(0.95 * self._tables.least, 0.35 * self._massifs.form)
        floors = drainage.at_nodes(ground) - sections.valley_depth - sections.gorge_depth
        levels = drainage.levels(steepness, 0.35 * max(self._relief, float(self._massifs.form.max())), floors)
        return DrawnWaters(drainage, levels, sections)

    def _edges(self) -> Array:
        """1 along the map's edge, and 0 from some way in."""
        to_edge = self._grid.distance_to(border(self._grid.window.shape)) / smallness(self._recipe)
        return smoothstep(EDGE, 0, to_edge * (1 + 0.7 * self._grid.noise("edge hills", 260)))

    def _lowland_share(self, sea: Array) -> float:
        """How much of their usual height the plains may have, if they are not to bury a low crest."""
        outlets = sea | self._waters.held if self._waters else sea
        plains = PLAINS_SLOPE * np.minimum(self._grid.distance_to(outlets), max(self._recipe.size)) + 5
        shares = (0.3 * crest.heights.max() / plains[self._grid.cells(crest.line)].max() for crest in self._crests)
        return float(np.clip(min(shares, default=1), 0.2, 1))

    def begin(self, halvings: int) -> Boundary:
        grid = self._grid._replace(window=self._grid.window.reduced(1 << halvings), step=self._grid.step << halvings)
        upland, tables = self._upland, self._tables
        hills = np.maximum(tables.uplift, upland.uplift * smoothstep(0.2, 1.4, self._massifs.radii_away))
        least = np.maximum(upland.least, tables.least * self._floodplains * (self.fields.coast > 0))
        self._uplift, self._hills, self._least = map(grid.reduced, (self._undrawn, hills, least))
        self._most, self._base = grid.reduced(upland.most), grid.reduced(upland.base)
        self._open = grid.reduced(self._floodplains * upland.openness)
        self._massifs.begin(grid, self._base)
        held, levels = self._waters.outlets(grid) if self._waters else (self._base > 0, self._base)
        self._damping = np.ones(grid.window.shape, np.float32)
        # Where uplift is painted, only the white is steered toward the relief, and each grey has its own ceiling.
        self._ranges = np.ones((1, 1), np.float32) if self._painted is None else grid.reduced(self._painted)
        self._ceiling = None if self._painted is None else self._relief * (LOWLAND + (1 - LOWLAND) * self._ranges)
        self._free = (grid.reduced(self._massifs.radii_away) > 1.5) & (grid.reduced(self._tables.weight) < 0.05) & ~held
        self._free &= self._base < 0.3 * self._relief
        lowland = self._lowland * (1 - 0.6 * tables.weight * smoothstep(1.5, 0, tables.uplift))  # level where asked
        return Boundary(held, levels, self._base, grid.reduced(self._massifs.steepening), grid.reduced(lowland))

    def _wanted(self) -> float:
        """The target for the highest ground that nobody drew."""
        return self._relief if self._ceiling is None else float(self._ceiling.max(where=self._free, initial=1e-3))

    def _steer_generated(self, heights: Array) -> Array:
        if self._free.any():
            ratio = np.clip(np.sqrt(self._wanted() / heights.max(where=self._free, initial=1e-3)), 0.8, 1.2)
            self._gain = float(np.clip(self._gain * ratio, 0.2, 1.7 * GAIN if self._gives_way else MAX_GAIN))
        if self._ceiling is not None:
            excess = scipy.ndimage.uniform_filter(scipy.ndimage.maximum_filter(heights / self._ceiling, 5), 5)
            self._damping = np.minimum(self._damping / np.clip(excess, 0.9, 1.6), 1)
        return self._uplift * self._damping * np.minimum(self._gain, GAIN + self._ranges * self._gain)

    def steer(self, heights: Array) -> Array:
        drawn = np.maximum(self._massifs.steer(heights, self._open), self._hills)
        heights.clip(self._least, self._most, out=heights)
        uplift = drawn + self._steer_generated(heights)
        return (uplift * self._open).astype(np.float32)

    def grown(self, heights: Array) -> Array:
        self._massifs.wander(heights)
        away = smoothstep(0.7, 1.3, self._massifs.radii_away) * (1 - self._tables.weight)
        if self._free.any() and not self._gives_way:
            stretch = np.float32(min(self._wanted() / heights.max(where=self._free, initial=1e-3), 10) - 1)
            above = (heights - self._base).clip(0)
            heights += above * away * np.minimum(stretch, stretch * self._ranges / max(self._ranges.max(), 1e-3))
        if self._ceiling is not None:
            held = heights / (1 + (heights.clip(0) / self._ceiling) ** 4) ** 0.25
            held = np.maximum(held, np.minimum(heights, self._base))
            heights += (held - heights) * away * smoothstep(0.95 * self._wanted(), 0.6 * self._wanted(), self._ceiling)
        return heights

    def finish(self, heights: Array, sea: Array) -> tuple[Array, Array]:
        """In place, make the drawn heights and levels exact.

        Returns the levels of the drawn lakes in their cells and NaN elsewhere, and the bool sea as it then is.
        """
        self._tables.cap(heights, smoothstep(0.6, 1.1, self._massifs.radii_away))
        self._massifs.enforce_heights(heights, self._waters.ease(heights) if self._waters else None)
        if not self._waters:
            return np.full(heights.shape, np.nan, np.float32), sea
        lakes = self._waters.enforce_levels(heights)
        return lakes, joined_to_border((heights < 0) & np.isnan(lakes)) & sea.any()

    def places(self, cells: list[int]) -> Array | None:
        """The world positions of some flat cells, as in `Landscape.springs`. None if there are none."""
        return self._grid.places(np.array(cells)).astype(np.float32) if cells else None
