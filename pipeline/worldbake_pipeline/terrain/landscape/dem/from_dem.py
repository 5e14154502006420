"""Building a landscape from a DEM: heights given cell by cell, by an elevation file or the recipe's `base`."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation import water_detection
from worldbake_pipeline.elevation.ambiguity import refuse_ambiguous_ground
from worldbake_pipeline.elevation.assumptions import NEGLIGIBLE, Assumptions, percent
from worldbake_pipeline.elevation.edge_voids import OPEN_SEA, OUTSIDE
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.elevation.projections import on_earth
from worldbake_pipeline.elevation.raster import Elevation
from worldbake_pipeline.elevation.void_filling import FilledDem
from worldbake_pipeline.elevation.water_detection import DEEPEST_POLDER, FLATNESS, TIDE
from worldbake_pipeline.elevation.water_masks import read_water_mask
from worldbake_pipeline.grids.flow_routing import components_with, drained_cells, joined_to_border, route
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.grids.resample import as_blocks, blur
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.landscape.dem.carving import carve
from worldbake_pipeline.terrain.landscape.dem.dem_report import report_reading
from worldbake_pipeline.terrain.landscape.dem.mapped_water import with_mapped_water
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain, grid_step, sink_lakes, vertical_error
from worldbake_pipeline.terrain.landscape.sediment import deposit

# At their full depth, the added gullies would outdo the DEM's own valleys.
AMPLIFIED_DEPTH = np.float32(0.5)
PLAINS_SEDIMENT = 1.5  # grains shed by all the land, to fill its valleys where `ground.plains` is 1
# If this share of the sea lies at 0 m, the DEM shows only its surface, and it needs a bed.
SURFACE_SHARE = 0.2
# On a coarse grid, a bed is this many grains deep in a block that has land, and deepens by at most SHELF_GROWTH times
# in each further block. Interpolated, it then neither sinks that land nor raises the water beside it.
SHELF, SHELF_GROWTH = 0.4, 3.0
# Dry land below the sea gets a warning from this share of the map.
WARNING_SHARE = 0.05


def _classify_water(
    recipe: SizedRecipe, heights: Array, voids: Array, step: int, file: Elevation | None, assumed: Assumptions
) -> tuple[Array, Array | None]:
    """The sea, bool [z, x], and with `landscape.water` the levels of its lakes: float32, and NaN on other cells.

    `voids` are those that are sea.
    """
    settings, georef = recipe.landscape, file.georeference if file else None
    sea, dry = water_detection.find_sea(heights, settings.sea, voids), np.zeros(heights.shape, np.bool_)
    if settings.sea is None and georef and sea.any():
        shown = np.where(voids & sea & (heights > -DEEPEST_POLDER), np.float32(0), heights)
        dry = water_detection.dry_below_sea(shown, sea) & ~focal_any(voids, 1) if on_earth(georef) else sea
        sea = sea & ~dry
    if not settings.water:
        if dry.mean() >= NEGLIGIBLE:
            assumed.add(
                f"{percent(dry.mean())} of the map lies below 0 m and is kept as land, since the survey "
                "does not show it as sea. landscape.sea=true floods it.",
                warning=bool(dry.mean() >= WARNING_SHARE),
            )
        return sea, None
    given, world, file_crs = settings.water, Window(0, 0, *recipe.size), file.file_crs if file else None
    water = read_water_mask(given.file, world, step, georef, file_crs, given.crs, given.legend) != given.invert
    levels, sloping = water_detection.water_mask_levels(heights, water, vertical_error(recipe))
    assumed.add(f"landscape.water marks {percent(water.mean())} of the map as water.", warning=not water.any())
    if sloping:
        assumed.add(f"{sloping} of its pieces are not level, and are left to the rivers.", warning=True)
    given_sea = joined_to_border(np.abs(levels) <= max(TIDE, vertical_error(recipe))) & (settings.sea is not False)
    # The mask may show only lakes. Low ground around one is then its dry basin.
    sea = given_sea if given_sea.any() else sea & ~components_with(sea, np.isfinite(levels))
    return sea, np.where(sea, np.float32(np.nan), levels)


class DemLandscapeBuilder:
    """Downsamples a DEM, tile by tile, onto the global grid.

    A grid cell takes its block's lowest height, not the mean. Any spill point of a basin then shows
    on the grid too, so no lake is set above its real rim and no river above its real valley.
    """

    def __init__(self, recipe: SizedRecipe) -> None:
        self._recipe, self._step = recipe, grid_step(recipe)
        self._grid = Window(0, 0, *recipe.size).reduced(self._step)
        self._heights = np.empty(self._grid.shape, np.float32)
        self._lowest = np.empty((*self._grid.shape, 2), np.float32)
        self._highest = np.empty(self._grid.shape, np.float32)

    def add(self, tile: Window, heights: Array) -> None:
        """Take in a tile's heights: [z, x] in metres, one for each world cell. The tile must start on a block."""
        step, (rows, columns) = self._step, tile.reduced(self._step).within(self._grid)
        parts = as_blocks(heights, step).transpose(0, 2, 1, 3)
        parts = parts.reshape(*parts.shape[:2], step * step)
        self._heights[rows, columns] = parts.min(axis=2)
        self._lowest[rows, columns, 1], self._lowest[rows, columns, 0] = np.divmod(parts.argmin(axis=2), step)
        self._highest[rows, columns] = parts.max(axis=2)

    def _lakes(self, heights: Array, sea: Array, mask_lakes: Array | None) -> Array:
        if mask_lakes is not None:
            return mask_lakes
        least = max(self._recipe.lakes.least_area / self._step**2, 8)
        return water_detection.find_flat_lakes(heights, sea, least, 0.2 * grain(self._recipe))

    def _valleys(self, sea: Array, mask_lakes: Array | None) -> Array:
        """What stream power changes, in metres. Water stays as it is, and dry land stays above the sea."""
        recipe, heights, step, settings = self._recipe, self._heights, self._step, self._recipe.landscape
        water, across = sea | np.isfinite(self._lakes(heights, sea, mask_lakes)), settings.amplify / step
        # An amplified file gets only the valleys that are too small for its own cells.
        grids = max(int(across).bit_length(), 1) if settings.amplify > 1 else None
        cells = heights / np.float32(recipe.cell_size)
        change = carve(recipe.seed, cells, water, step, settings.stream_power.iterations, grids)
        if settings.amplify > 1:
            change = AMPLIFIED_DEPTH * (change - blur(change, round(np.clip(2 * across**2, 4, 512))))
            change *= np.clip(2 * blur((~water).astype(np.float32), 4) - 1, 0, 1) * ~water
        change *= np.float32(recipe.cell_size * settings.carving)
        if (protected := painted_mask(recipe.masks.protected, heights.shape)) is not None:
            change *= 1 - protected
        return np.maximum(change, np.where(heights > 0, -0.9 * heights, 0)) if sea.any() else change

    def landscape(self, file: FilledDem | None) -> Landscape:
        """Call this once every tile is added. `file` is where they came from, unless from a base alone."""
        recipe, heights, step, unit = self._recipe, self._heights, self._step, grain(self._recipe)
        origins = file.origins(Window(0, 0, *recipe.size), step) if file else None
        georeference, assumed = file.file.georeference if file else None, file.file.assumed if file else Assumptions()
        voids = np.zeros(heights.shape, np.bool_) if origins is None else origins == OPEN_SEA
        if recipe.landscape.sea_height is not None:  # such a sea may slope a little, and is still only a surface
            voids |= water_detection.level_as_sea(heights, recipe.cell_size * step) & (
                np.abs(heights + TIDE / 2) <= TIDE / 2
            )
        high, sample_size = float(self._highest.max()), recipe.cell_size
        if file and origins is not None:
            if not recipe.landscape.base:
                refuse_ambiguous_ground(file.file, recipe.landscape, heights, high, recipe.cell_size, step)
            report_reading(assumed, recipe, file.file, origins)
            sample_size *= max(np.sqrt(np.prod(np.divide(recipe.size[::-1], file.file.grid.shape))).item(), 1)
        sea, mask_lakes = _classify_water(recipe, heights, voids, step, file.file if file else None, assumed)
        change = self._valleys(sea, mask_lakes) if recipe.landscape.carving else np.zeros(heights.shape, np.float32)
        worn, sediment = -change.clip(max=0) if recipe.landscape.carving else None, None
        if plains := recipe.ground.plains:
            shed = np.full(heights.shape, PLAINS_SEDIMENT * plains * unit / recipe.cell_size, np.float32)
            cells = (heights + change) / np.float32(recipe.cell_size)
            change += (sediment := deposit(recipe.seed, cells, sea, shed, step) * np.float32(recipe.cell_size))
        heights = heights + change
        high = max(high, float(heights.max()))
        if recipe.lakes.count:
            flow = route(heights, sea)
            cells = np.where(sea, 0, heights - (0 if sea.any() else heights.min())) / np.float32(unit)
            sunk = cells.copy()
            sink_lakes(recipe, sunk, flow.receivers, drained_cells(flow) * np.float32(step * step), step)
            change += (sunk - cells) * np.float32(unit)
        heights = self._heights + change
        lakes = self._lakes(heights, sea if origins is None else sea | (origins == OUTSIDE), mask_lakes)
        beds = self._beds(heights, sea, sea & voids, lakes, mask_lakes is not None)
        fills = recipe.lakes.fill
        if fills is None:
            fills = bool(recipe.lakes.count) or (georeference is None and mask_lakes is None)
        low = float((heights - beds).min())
        landscape = Landscape(
            heights,
            change - beds,
            sea,
            lakes,
            self._lowest,
            step,
            low,
            high,
            origins=origins,
            fills=fills,
            highest=self._highest if file else None,
            sample_size=sample_size,
            worn=worn,
            sediment=sediment,
            assumed=assumed,
        )
        return with_mapped_water(recipe, landscape)

    def _shelving(self, water: Array, levels: Array | float, deepest: float) -> Array:
        """Metres from the surface of `water` to its bed."""
        beds = water_detection.bathymetry(water, self._recipe.cell_size * self._step, deepest)
        if self._step == 1 or not self._recipe.landscape.file or not water.any():
            return beds
        offshore = scipy.ndimage.distance_transform_cdt(water & (self._highest <= levels + FLATNESS))
        shelf = SHELF * grain(self._recipe) * SHELF_GROWTH ** np.where(offshore < 0, 9, offshore).clip(0, 9)
        return np.minimum(beds, shelf.astype(np.float32))

    def _beds(self, heights: Array, sea: Array, voids: Array, lakes: Array, has_mask: bool) -> Array:
        """Metres to dig where the land shows water only as its surface, or as `voids`. Measured bathymetry is kept."""
        unit = grain(self._recipe)
        beds = self._shelving(np.isfinite(lakes), lakes + 0.2 * unit, 10 * unit)
        if self._recipe.landscape.file is None and not has_mask:
            return beds + self._shelving(sea, 0, 30 * unit) * (heights > -0.2 * unit)
        if has_mask:  # its surface may be rough, or its bed measured
            beds = np.where(np.isfinite(lakes), np.maximum(heights - lakes + beds * (heights > lakes - unit), 0), 0)
        top = heights if self._step == 1 else np.maximum(heights, np.minimum(self._highest, 0))  # of the sea's cells
        at_zero = sea & (top >= -FLATNESS)
        # Other cells at 0 m are only where a measured sea floor, or a rough shore, passes through that height.
        surface = voids | components_with(at_zero, scipy.ndimage.binary_erosion(at_zero | voids, border_value=1))
        if surface.sum() < SURFACE_SHARE * sea.sum():
            surface = voids
        sea_bed = self._shelving(surface if voids.any() or self._step > 1 else sea, 0, 30 * unit)
        depths = np.where(surface, sea_bed, np.float32((0.05 if self._step == 1 else SHELF) * unit))
        return beds + np.maximum(depths + top, 0) * (surface | at_zero)
