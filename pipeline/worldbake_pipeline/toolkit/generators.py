"""The generators. Each fills a bounded map, and also has an unbounded form that any window can sample."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.diamond_square import diamond_square
from worldbake_pipeline.grids.noise import add_octave
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import at_points, stretch
from worldbake_pipeline.grids.voronoi import counted_terraces, lattice_terraces
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.terms import DiamondSquareSettings, FbmSettings, Seed, VoronoiSettings
from worldbake_pipeline.toolkit.arguments import Operator
from worldbake_pipeline.toolkit.heightmap import HeightMap, check_height_map, normalize_in_place

# Noise is summed in squares of this side, which stay in cache from one octave to the next.
BLOCK_SIDE = 512
WARP_OCTAVES = 2


class Generator(Operator):
    seed: Seed = Field(0, description="Decides everything random.")

    def __init__(self, seed: int = 0, **settings: Any) -> None:
        super().__init__(seed=seed, **settings)

    @abstractmethod
    def _sample(self, window: Window, span: int) -> Array:
        """A window of the unbounded form, as float32 [z, x] within 0 to 1. `span` cells stand for a map's width."""

    def _fill(self, grid: Window) -> Array:
        """A whole bounded map, as float32 [z, x] within 0 to 1."""
        return self._sample(grid, grid.width)

    def generate(self, ground: HeightMap) -> None:
        """Replace the map's heights by new ones within 0 to 1, and drop its lakes."""
        check_height_map(ground)._take(self._fill(Window(0, 0, ground.width, ground.depth)), None)


class FbmNoise(Generator, FbmSettings):
    """Octaves of value or gradient noise, divided by the sum of their amplitudes; plain, ridged or warped."""

    def _octaves(self, window: Window, first: float, name: str, octaves: int, ridged: bool) -> Array:
        """Float32 [z, x]. `first` is the first octave's cycles per cell, and `name` picks the random streams."""
        total = sum(self.persistence**octave for octave in range(octaves))
        terms = [
            (
                first * self.lacunarity**octave,
                0.5 * self.persistence**octave / total,
                subkey(self.seed, f"{name} {octave}"),
            )
            for octave in range(octaves)
            if octave == 0 or first * self.lacunarity**octave <= 1
        ]
        middle = 0.5 + (0.3 * sum(amplitude for _, amplitude, _ in terms) if ridged else 0)
        out = np.empty(window.shape, np.float32)
        for part in window.tiles(BLOCK_SIDE):
            sums = np.full(part.shape, middle, np.float32)
            for frequency, amplitude, key in terms:
                add_octave(sums, part.x, part.z, frequency, amplitude, key, ridged, self.noise == "gradient")
            np.clip(sums, 0, 1, out=out[part.within(window)])
        return out

    def _sample(self, window: Window, span: int) -> Array:
        first = self.frequency / span
        if not self.warp:
            return self._octaves(window, first, "octave", self.octaves, self.ridged)
        # Two more noises displace each cell in x and z. They use the default persistence and lacunarity, not the
        # user's, which keeps the area that a square samples within a few times its own size.
        bends, out = FbmNoise(seed=self.seed, noise="gradient"), np.empty(window.shape, np.float32)
        for part in window.tiles(BLOCK_SIDE // 2):
            xs, zs = (
                # Rounded to 1/1024 of a cell, so that sums are exact and every window gets the same positions.
                np.rint(
                    (bends._octaves(part, first, axis, WARP_OCTAVES, False) - 0.5) * (1024 * self.warp / first)
                ).astype(np.float64)
                / 1024
                + cells
                for axis, cells in (("x", np.arange(part.x, part.east)), ("z", np.arange(part.z, part.south)[:, None]))
            )
            west, north = math.floor(xs.min()), math.floor(zs.min())
            source = Window(west, north, math.floor(xs.max()) + 2 - west, math.floor(zs.max()) + 2 - north)
            straight = self._octaves(source, first, "octave", self.octaves, self.ridged)
            warped = at_points(straight, (xs - west).ravel(), (zs - north).ravel())
            out[part.within(window)] = warped.reshape(part.shape)
        return out


def _levels(samples: int) -> int:
    """The n of the smallest 2ⁿ + 1 that is no less than `samples`."""
    return max(samples - 2, 1).bit_length()


class DiamondSquare(Generator, DiamondSquareSettings):
    """Midpoint displacement on the smallest 2ⁿ + 1 square that covers the map, resampled and normalised."""

    def _sample(self, window: Window, span: int) -> Array:
        heights, held = diamond_square(self.seed, window, _levels(span), self.roughness)
        return np.ascontiguousarray(heights[window.within(held)])

    def _fill(self, grid: Window) -> Array:
        levels, out = _levels(max(grid.shape)), np.empty(grid.shape, np.float32)
        ratio = 2**levels / max(max(grid.shape) - 1, 1)
        # `diamond_square` returns a window that starts at an odd cell, so asking from (1, 1) saves a crop.
        source = Window(1, 1, *(max(math.ceil((side - 1) * ratio), 1) + 1 for side in (grid.width, grid.depth)))
        stretch(diamond_square(self.seed, source, levels, self.roughness)[0], ratio, out)
        normalize_in_place(out)
        return out


class VoronoiTerracing(Generator, VoronoiSettings):
    """Flat plateaus: each cell takes the terrace of its nearest point."""

    def _sample(self, window: Window, span: int) -> Array:
        pitch = max(span / math.sqrt(self.points), 1.0)
        return lattice_terraces(subkey(self.seed, "terraces"), window, pitch, self.terraces)

    def _fill(self, grid: Window) -> Array:
        return counted_terraces(subkey(self.seed, "terraces"), grid, self.points, self.terraces)
