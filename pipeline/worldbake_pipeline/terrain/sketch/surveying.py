"""Surveying the ground as the regions will have it, so that a site or a road is fixed once and each builds the same."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window, covering_tiles
from worldbake_pipeline.recipe.features.built import Mound, Site
from worldbake_pipeline.recipe.features.drawn import DrawnFeature
from worldbake_pipeline.terrain.sketch.earthworks import Earthworks
from worldbake_pipeline.terrain.sketch.geometry import bounding_box, covered, shape_of

TILE, KEPT_TILE, KEPT_TILES = 512, 256, 100
# Paved ground stands above all water within this many cells of it, which covers the reach of the banks.
BANKS = 2
FREEBOARD = 0.3  # blocks of paved ground over the water beside it


def feature_error(feature: DrawnFeature, cause: str) -> InputError:
    return InputError(f"features: {feature.label} {cause}")


@dataclass
class Surveyor:
    earthworks: Earthworks
    # For a window: the ground with the mounds and sites so far but no roads, and the water's surface or NaN.
    sample: Callable[[Window], tuple[Array, Array]]
    cell_size: float
    block: float  # metres
    height_range: tuple[float, float]  # the lowest and the highest ground that the voxels hold, on whole blocks
    warnings: list[str] = field(default_factory=list)

    def within(self, box: Window) -> "Surveyor":
        """One that samples a box once, and can then be asked for any window inside it."""
        ground, surface = self.sample(box)
        return replace(self, sample=lambda window: (ground[window.within(box)], surface[window.within(box)]))

    def remembering(self) -> "Surveyor":
        """One that samples in tiles and keeps the latest, for when it is asked for the same land again and again."""
        whole, tile_maps = self.earthworks.whole, functools.lru_cache(KEPT_TILES)(self.sample)

        def sample(window: Window) -> tuple[Array, Array]:
            maps = np.empty((2, *window.shape), np.float32)
            for tile in covering_tiles([window], KEPT_TILE, whole):
                part = tile.clipped(window)
                maps[:, *part.within(window)] = [values[part.within(tile)] for values in tile_maps(tile)]
            return maps[0], maps[1]

        return replace(self, sample=sample)

    def check_range(self, feature: DrawnFeature, heights: Array) -> None:
        lowest, highest = float(heights.min()), float(heights.max())
        for leaves, extreme, limit, remedy in (
            (lowest < self.height_range[0], lowest, self.height_range[0], "sea_level"),
            (highest >= self.height_range[1], highest, self.height_range[1], "voxels.height"),
        ):
            if leaves:
                cause = f"takes the ground to {extreme:.0f} m, and the voxels end at {limit:.0f} m"
                raise feature_error(feature, f"{cause}. Raise {remedy} or block_height.")

    def fit(self, mound: Mound) -> None:
        """Raise `InputError` if a mound, already added, takes the ground outside the voxels' range."""
        for tile in bounding_box(shape_of(mound), 0).clipped(self.earthworks.whole).tiles(TILE):
            ground = self.sample(tile)[0]
            self.check_range(mound, np.array([ground.max() if mound.height > 0 else ground.min()]))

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
            raise feature_error(site, "lies mostly in water. Move it onto land." if wet else "covers no cell")
        sites = self.earthworks.near(bounding_box(shape, 0), Site)
        others = [other for other, _ in sites if other.shape().intersects(shape)]
        level = others[0].survey if others and site.height is None else site.height
        level = max(float(np.median(heights)), water + FREEBOARD * self.block) if level is None else level
        if level < water:
            raise feature_error(
                site, f"lies at {level:g} m, under the water beside it at {water:.1f} m. Raise its height."
            )
        for other in others:
            if abs(other.survey - level) > 1e-3:
                raise feature_error(site, f"overlaps {other.feature.label}, which lies at {other.survey:g} m")
        if wet:
            self.warnings.append(f"features: water covers {wet:,} cells of {site.label}, and stays where it is.")
        self.check_range(site, np.array([level]))
        return float(np.float32(level))
