"""Fixing each site's level and each road's line, once for the whole world, so that every region builds the same."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import scipy
import shapely

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features import DrawnFeature, Mound, Road, Site
from worldbake_pipeline.terrain.sketch.earthworks import Earthwork, Earthworks
from worldbake_pipeline.terrain.sketch.geometry import bounding_box, chainage, covered, shape_of
from worldbake_pipeline.terrain.sketch.roads import GRADE_SHARE, Overview, profile, road_line

TILE, STATIONS_A_WINDOW = 512, 64
# Paved ground stands above all water within this many cells of it, which covers the reach of the banks.
BANKS = 2
FREEBOARD = 0.3  # blocks of paved ground over the water beside it
CLEARANCE = 2.05  # blocks from the water to a bridge's deck
STEP = 0.25  # blocks by which a road may miss the height of a site or a road that it meets
# A cutting or an embankment of more blocks than this is worth a warning.
DEEP = 24


def _feature_error(feature: DrawnFeature, cause: str) -> InputError:
    return InputError(f"features: {feature.label} {cause}")


@dataclass
class Surveyor:
    """Adds features to `earthworks` one by one: the mounds, then the sites, and then the roads."""

    earthworks: Earthworks
    # For a window: the ground without its detail, but with the earthworks so far, and the water's surface or NaN.
    sample: Callable[[Window], tuple[Array, Array]]
    overview: Overview
    cell_size: float
    block: float  # metres
    height_range: tuple[float, float]  # the lowest and the highest ground that the voxels hold
    warnings: list[str] = field(default_factory=list)

    def _check_range(self, feature: DrawnFeature, heights: Array) -> None:
        lowest, highest = float(heights.min()), float(heights.max())
        for leaves, extreme, limit, remedy in (
            (lowest < self.height_range[0], lowest, self.height_range[0], "sea_level"),
            (highest >= self.height_range[1], highest, self.height_range[1], "voxels.height"),
        ):
            if leaves:
                cause = f"takes the ground to {extreme:.0f} m, and the voxels end at {limit:.0f} m"
                raise _feature_error(feature, f"{cause}. Raise {remedy} or block_height.")

    def fit(self, mound: Mound) -> None:
        """Raise `InputError` if a mound, already added, takes the ground outside the voxels' range."""
        for tile in bounding_box(shape_of(mound), 0).clipped(self.earthworks.whole).tiles(TILE):
            ground = self.sample(tile)[0]
            self._check_range(mound, np.array([ground.max() if mound.height > 0 else ground.min()]))

    def level(self, site: Site) -> float:
        """The site's level in metres: its own, an overlapped site's, or the median ground, kept above water."""
        shape, dry, wet, water = shape_of(site), [], 0, -np.inf
        for tile in bounding_box(shape, 0).clipped(self.earthworks.whole).tiles(TILE):
            window = tile.grown(BANKS).clipped(self.earthworks.whole)
            (ground, surface), inside = self.sample(window), np.zeros(window.shape, np.bool_)
            inside[tile.within(window)] = covered(shape, tile, 1)
            dry.append(ground[inside & np.isnan(surface)])
            wet += int(np.isfinite(surface[inside]).sum())
            beside = scipy.ndimage.maximum_filter(inside, 2 * BANKS + 1) & np.isfinite(surface)
            water = max(water, float(surface[beside].max(initial=-np.inf)))
        heights = np.concatenate(dry)
        if heights.size <= wet:
            raise _feature_error(site, "lies mostly in water. Move it onto land." if wet else "covers no cell")
        sites = self.earthworks.near(bounding_box(shape, 0), Site)
        others = [other for other, _ in sites if other.shape().intersects(shape)]
        level = others[0].survey if others and site.height is None else site.height
        level = max(float(np.median(heights)), water + FREEBOARD * self.block) if level is None else level
        if level < water:
            raise _feature_error(
                site, f"lies at {level:g} m, under the water beside it at {water:.1f} m. Raise its height."
            )
        for other in others:
            if abs(other.survey - level) > 1e-3:
                raise _feature_error(site, f"overlaps {other.feature.label}, which lies at {other.survey:g} m")
        if wet:
            self.warnings.append(f"features: water covers {wet:,} cells of {site.label}, and stays where it is.")
        self._check_range(site, np.array([level]))
        return float(np.float32(level))

    def _along(self, line: Array, half_width: float) -> Array:
        """[3, stations]: the ground, the highest water beside the road and the highest under it, or −inf."""
        out, under = np.empty((3, len(line))), int(half_width + 2)
        for first in range(0, len(line), STATIONS_A_WINDOW):
            stations = slice(first, first + STATIONS_A_WINDOW)
            window = bounding_box(shapely.multipoints(line[stations]), under + BANKS + 1).clipped(self.earthworks.whole)
            ground, surface = self.sample(window)
            x, z = (np.rint(line[stations]).astype(np.intp) - (window.x, window.z)).T
            water = np.nan_to_num(surface, nan=-np.inf)
            near = [scipy.ndimage.maximum_filter(water, 2 * cells + 1) for cells in (under + BANKS + 1, under)]
            out[:, stations] = [values[z, x] for values in (np.fmax(ground, surface), *near)]
        out[2] = np.where(np.isfinite(out[2]), out[1], -np.inf)  # a fall beside a bridge must pass under it too
        return out

    def _meetings(self, line: Array, half_width: float) -> tuple[Array, list[tuple[Earthwork, Array]]]:
        """The height of what is built at each station already, or NaN; and each such earthwork with its stations."""
        fixed, stations, met = np.full(len(line), np.nan), shapely.points(line), []
        box = bounding_box(shapely.multipoints(line), half_width)
        for earthwork, _ in (*reversed([*self.earthworks.near(box, Road)]), *self.earthworks.near(box, Site)):
            shapely.prepare(shape := earthwork.shape())
            if (on := shapely.dwithin(shape, stations, half_width + earthwork.half_width + 1)).any():
                if isinstance(earthwork.feature, Road):
                    along = shapely.line_locate_point(shape, stations[on])
                    fixed[on] = np.interp(along, chainage(earthwork.survey), earthwork.survey[:, 2])
                else:
                    fixed[on] = earthwork.survey
                met.append((earthwork, on))
        return fixed, met

    def lay(self, road: Road) -> Array:
        """Route the road and fit its profile. Returns its stations, as in `Earthwork.survey`."""
        line = road_line(road, self.earthworks.whole, self.overview, self.cell_size)
        (ground, beside, under), (fixed, met) = self._along(line, road.width / 2), self._meetings(line, road.width / 2)
        climb, deck = chainage(line) * self.cell_size * road.grade * GRADE_SHARE, under + CLEARANCE * self.block
        ground = scipy.ndimage.gaussian_filter1d(ground, 4, mode="nearest")
        if road.path[0] == road.path[-1] and np.isnan(fixed[0]):  # a ring meets itself
            fixed[0] = fixed[-1] = profile(ground, beside, fixed, deck, climb)[[0, -1]].max()
        minimum = beside + FREEBOARD * self.block * np.isnan(fixed)
        heights = profile(ground, minimum, fixed, deck, climb)
        for earthwork, on in met:
            if (gap := np.abs(heights - fixed) * on).max(where=on, initial=0) > STEP * self.block:
                x, z = line[np.nanargmax(gap)]
                cause = f"cannot meet {earthwork.feature.label}, near [{x:.0f}, {z:.0f}], at a grade of {road.grade:g}"
                raise _feature_error(road, f"{cause}. Raise its grade, or give it a longer way.")
        self._check_range(road, heights)
        if (moved := np.abs(heights - ground)).max() > DEEP * self.block:
            (x, z), remedy = line[moved.argmax()], "Raise its grade" if road.routed else "Set routed = true"
            cause = f"lies {moved.max():.0f} m from the ground near [{x:.0f}, {z:.0f}]"
            self.warnings.append(f"features: {road.label} {cause}. {remedy}, or give it a longer way.")
        return np.column_stack([line, heights, heights >= deck - 0.04 * self.block])
