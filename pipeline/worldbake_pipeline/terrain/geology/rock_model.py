"""One model of beds, folds and faults, which erosion, cliffs, waterfalls, caves and the voxels all read.

Each province has a pile of beds. Folds and faults move that pile up or down, so the rock at a point is
`rocks[suite, position]`, where position is its height in cells plus the column's offset. It is a function of the seed
and the place alone, and so is the same in every window.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.bands import maps_in_bands
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.resample import smoothstep, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import DrawnProvince, SizedRecipe
from worldbake_pipeline.terrain.geology.relief import relief, smallness

# The keys of a recipe that `rock_model` reads.
ROCK_KEYS = "seed size cell_size sea_level voxels.height landscape.relief landscape.generated geology drawn_provinces"
PILE = 2048  # positions in a pile of beds, which then repeats
HARD = 0.6  # the hardness from which a bed makes cliffs
PITCH = 8  # cells between the samples of the smooth fields
# In cells, in a world of full size: across a province, a fold, a basin of dipping beds, and a block between faults.
PROVINCE, FOLD, BASIN, FAULT_BLOCK = 1500.0, 330.0, 900.0, 1100.0
BORDER = 30.0  # cells by which a drawn province strays from its outline
DIP, THROW = 0.75, 0.6  # how far basins and faults move the pile, in distances from one hard bed to the next


class BedStructure(NamedTuple):
    """Arrays of one shape, with an entry for each column."""

    offset: Array  # float32: cells to add to a height, for its position in the pile
    suite: Array  # uint8: the province, by its order in provinces.toml

    def positions(self, heights: Array) -> Array:
        """The place in the pile of heights in cells."""
        return np.floor(heights + self.offset).astype(np.int32) & (PILE - 1)


@kernel
def _nearest_site(first: Array, second: Array, sites: Array) -> Array:
    """Uint8 [z, x]: the row of `sites`, [n, 2], that is nearest to the two fields' values."""
    out, width = np.empty(first.shape, np.uint8), first.shape[1]
    least, nearest = np.empty(width, np.float32), np.empty(width, np.int32)
    for z in range(first.shape[0]):
        a, b, row = first[z], second[z], out[z]
        least[:], nearest[:] = np.inf, 0
        for number in range(len(sites)):
            site_a, site_b = sites[number, 0], sites[number, 1]
            for x in range(width):  # a maximum and a minimum vectorise, and stores on a condition do not
                apart = (a[x] - site_a) * (a[x] - site_a) + (b[x] - site_b) * (b[x] - site_b)
                nearest[x] = max(nearest[x], np.int32(number if apart < least[x] else 0))
                least[x] = min(least[x], apart)
        for x in range(width):
            row[x] = nearest[x]
    return out


def province_traits(name: str) -> Array:
    """One key of provinces.toml, for each province in order."""
    return np.array([province[name] for province in bundled_table("provinces").values()], np.float32)


@dataclass(frozen=True)
class RockModel:
    seed: int
    scale: float  # multiplies the width of provinces and folds
    bed_spacing: float  # cells from one hard bed to the next
    tableland: float  # from 0 to 1: how far every place leans toward that province
    drawn: tuple[DrawnProvince, ...] = ()

    @property
    def blocks(self) -> list[str]:
        """Each rock's block."""
        return [rock["block"] for rock in bundled_table("rocks").values()]

    @functools.cached_property
    def rocks(self) -> Array:
        """Uint8 [suite, position]: a rock, by its order in rocks.toml. Beds differ in thickness."""
        names, piles = list(bundled_table("rocks")), []
        for name, province in bundled_table("provinces").items():
            draws = uniform(subkey(self.seed, f"beds {name}"), np.arange(PILE)[:, None], np.arange(2))
            is_hard, share = np.arange(PILE) % 3 == 0, province["hard_share"]  # each hard bed has two soft ones on it
            mean = np.where(is_hard, share, (1 - share) / 2) * self.bed_spacing * province["thickness"]
            thickness = np.rint(mean * (0.4 + 1.2 * draws[:, 0])).clip(1).astype(np.intp)
            hard, soft = (
                np.take([names.index(rock) for rock in choices], (draws[:, 1] * len(choices)).astype(np.intp))
                for choices in (province["hard"], province["soft"])
            )
            piles.append(np.where(is_hard, hard, soft)[np.cumsum(thickness).searchsorted(np.arange(PILE), "right")])
        return np.array(piles, np.uint8)

    @functools.cached_property
    def hardness(self) -> Array:
        """Float32 [suite, position], from 0 to 1."""
        return np.array([rock["hardness"] for rock in bundled_table("rocks").values()], np.float32)[self.rocks]

    def _noise(self, name: str, grid: Window, pitch: int, wavelength: float, octaves: int) -> Array:
        return fractal(subkey(self.seed, name), grid, max(wavelength * self.scale / pitch, 2), octaves, 0.45)

    def _site(self, grid: Window, pitch: int) -> list[Array]:
        fields = (self._noise(f"provinces {axis}", grid, pitch, PROVINCE, 5) for axis in "ab")
        table = bundled_table("provinces")["tableland"]["site"]
        site = [field + np.float32(self.tableland) * (goal - field) for field, goal in zip(fields, table, strict=True)]
        for province, weight in self._drawn_weights(grid, pitch):
            for field, goal in zip(site, bundled_table("provinces")[province]["site"], strict=True):
                field += weight * (goal - field)
        return site

    def _drawn_weights(self, grid: Window, pitch: int) -> Iterator[tuple[str, Array]]:
        """Each drawn province, and a float32 [z, x] that falls from 1 to 0 over its ragged border."""
        if not self.drawn:
            return
        south, east = ((axis + 0.5) * pitch for axis in np.ogrid[grid.z : grid.south, grid.x : grid.east])
        x, z = (
            along + BORDER * self.scale * self._noise(f"drawn provinces {axis}", grid, pitch, 6 * BORDER, 3)
            for axis, along in (("x", east), ("z", south))
        )
        for (province, *_), rings in zip(self.drawn, self._borders, strict=True):
            yield province, np.array([shapely.intersects_xy(ring, x, z) for ring in rings], np.float32).mean(axis=0)

    @functools.cached_property
    def _borders(self) -> list[Array]:
        """For each drawn province, ever wider polygons around it."""
        shapes = (shapely.Polygon(outline, holes).simplify(PITCH) for _, outline, holes in self.drawn)
        return [shapely.buffer(shape, BORDER * self.scale * np.linspace(0.5, 3, 4)) for shape in shapes]

    @staticmethod
    def _blend(site: list[Array], *traits: str) -> list[Array]:
        apart = [np.square(site[0] - a) + np.square(site[1] - b) for a, b in province_traits("site")]
        weights = [np.square(np.square(1 / (one + np.float32(0.04)))) for one in apart]
        total = functools.reduce(np.add, weights)
        return [sum(map(np.multiply, weights, province_traits(trait))) / total for trait in traits]

    def _smooth_fields(self, grid: Window, pitch: int) -> list[Array]:
        """The offset without faults; a field whose zero lines are the faults; their throw; and the site."""
        noise, site = functools.partial(self._noise, grid=grid, pitch=pitch), self._site(grid, pitch)
        turn = subkey(self.seed, "strike") % 256 / 128 - 1  # the tangent of half the angle
        south, east = np.ogrid[grid.z : grid.south, grid.x : grid.east]
        across = (east * (1 - turn**2) + south * 2 * turn) * (pitch / (1 + turn**2) / (FOLD * self.scale))
        phase = across + 1.3 * noise("strike", wavelength=5 * FOLD, octaves=3)
        wave = smoothstep(0, 0.5, np.abs(phase - np.floor(phase) - 0.5).astype(np.float32)) - np.float32(0.5)
        (dips,) = self._blend(site, "folding")
        plunge = 1 + 0.6 * noise("plunge", wavelength=2 * FOLD, octaves=2)
        spacing = np.float32(self.bed_spacing * (1 - 0.8 * self.tableland))
        offset = wave * dips * plunge * np.float32(FOLD * self.scale / 3)
        offset += DIP * spacing * noise("basins", wavelength=BASIN, octaves=5)
        throw = THROW * spacing * noise("throws", wavelength=FAULT_BLOCK, octaves=1)
        return [offset, noise("faults", wavelength=FAULT_BLOCK, octaves=2), throw, *site]

    @staticmethod
    def _sampled(fields: list[Array], grid: Window, window: Window, step: int) -> list[Array]:
        part = window._replace(x=window.x - step * grid.x, z=window.z - step * grid.z)
        return [upsample(field, step, part) for field in fields]

    def structure(self, window: Window, spacing: int = 1) -> BedStructure:
        """[z, x], over a window whose cells are `spacing` world cells wide, a power of two."""
        step = max(PITCH // spacing, 1)

        def part(rows: slice) -> list[Array]:
            grid = (band := window.rows(rows)).reduced(step).grown(2)
            offset, faults, throw, *site = self._sampled(self._smooth_fields(grid, step * spacing), grid, band, step)
            offset += throw * (faults > 0)
            return [offset, _nearest_site(site[0], site[1], province_traits("site"))]

        return BedStructure(*maps_in_bands(part, window.shape))

    def traits(self, names: tuple[str, ...], window: Window, spacing: int) -> list[Array]:
        """Float32 [z, x] for each of some keys of provinces.toml, blended across the provinces' borders."""
        step = max(4 * PITCH // spacing, 1)
        grid = window.reduced(step).grown(2)
        return self._sampled(self._blend(self._site(grid, step * spacing), *names), grid, window, step)

    def caprock(self, height: float, window: Window, spacing: int) -> Array:
        """Float32 [z, x]: the top of the tableland's hard bed that lies nearest to a height."""
        is_hard = self.hardness[list(bundled_table("provinces")).index("tableland")] > HARD
        tops = np.flatnonzero(is_hard[:-1] & ~is_hard[1:]) + 1
        top = np.float32(tops[np.abs(tops - height).argmin()])
        return np.maximum(top - self.structure(window, spacing).offset, np.float32(0.3 * height))

    def hardness_at(self, structure: BedStructure, heights: Array) -> Array:
        """From 0 to 1, at heights in cells."""
        return self.hardness[structure.suite, structure.positions(heights)]


_model = functools.lru_cache(maxsize=2)(RockModel)


def rock_model(recipe: SizedRecipe) -> RockModel:
    bed_spacing = float(np.clip(relief(recipe) / recipe.cell_size / recipe.geology.beds, 3, 200))
    return _model(recipe.seed, smallness(recipe), bed_spacing, recipe.geology.plateau, recipe.drawn_provinces)
