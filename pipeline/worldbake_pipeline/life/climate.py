"""Temperature: warm in the south and the lowlands, and cold on the peaks.

Real land cools by its metres and its latitude. Generated land is a miniature, whose peak of 175 m stands for a real
mountain's, so it cools by the share of its relief.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import RELIEF, smallness

# The layer `temperature` holds quarters of a degree above this.
COLDEST, QUARTERS = -28, 4
# The °C that climate-based splat rules treat as 0 and 1: those at the foot and the peak of the default island.
FOOT, PEAK = 16.0, -14.0
GRADIENT = 12.0  # °C across a generated map
LAPSE_RATE = 0.0065  # °C a metre on the Earth
DEFAULT_LATITUDE = 45.0
NOISE_DEGREES = 1.3  # °C of noise
PATCH_DEGREES = 6.0  # °C for each unit of the noise of `climate.patch_size`


class TemperatureModel(NamedTuple):
    """°C at a height of 0 on the map's first row, and its change with each cell south and each metre up."""

    north: float
    per_cell: float
    per_metre: float
    lowest: float  # metres: the sea's floor is no warmer than its shore
    per_cell_squared: float = 0.0  # across many degrees of latitude, the change is not even
    patch_size: float = 0.0  # cells
    patch_key: int = 0

    def rows(self, window: Window, stride: int) -> Array:
        """Float32 [z]: °C at a height of 0, for a window whose cells are `stride` world cells across."""
        z = np.arange(window.z, window.south)
        return (self.north + self.per_cell * stride * z + self.per_cell_squared * (stride * z) ** 2).astype(np.float32)

    def patches(self, window: Window, stride: int) -> Array:
        """Float32 [z, x]: the °C that warm and cool patches add."""
        if not self.patch_size:
            return np.zeros(window.shape, np.float32)
        return np.float32(PATCH_DEGREES) * fractal(self.patch_key, window, self.patch_size / stride, 2)

    def over(self, heights: Array, window: Window, stride: int) -> Array:
        """°C over a window, without the noise that roughens the biomes' borders."""
        lapse = self.per_metre * np.maximum(heights, self.lowest)
        return self.rows(window, stride)[:, None] + self.patches(window, stride) + lapse


def potential_evaporation(degrees: Array) -> Array:
    """Millimetres a year, at a mean temperature in °C."""
    warm = degrees.clip(0)
    return 250 + 25 * warm + 0.7 * warm**2


def sea_level_temperature(degrees: float) -> float:
    """The annual mean in °C at a latitude, as a rough fit to the Earth's."""
    return 28 - 0.0062 * degrees**2


def _latitudes(place: Georeference | None) -> tuple[float, float]:
    """The latitudes of a file's north and south edges."""
    if place and place.crs:
        import rasterio.warp  # slow to import

        west, south, east, north = place.bounds
        with suppress(Exception), rasterio.Env():  # GDAL has many errors for a CRS that is not on the Earth
            _, edges = rasterio.warp.transform(place.crs, "EPSG:4326", [(west + east) / 2] * 2, [north, south])
            if max(map(abs, edges)) <= 91:
                return edges[0], edges[1]
    return DEFAULT_LATITUDE, DEFAULT_LATITUDE


def temperature_model(
    recipe: SizedRecipe, land_range: tuple[float, float], place: Georeference | None
) -> TemperatureModel:
    climate, (low, high) = recipe.climate, land_range
    if place:
        north, south = map(sea_level_temperature, _latitudes(place))
        middle, gradient, cooling = (north + south) / 2, south - north, LAPSE_RATE * (high - low)
    else:
        tall = (high - low) / recipe.cell_size / (RELIEF * smallness(recipe) ** 1.6)
        middle, gradient, cooling = FOOT, GRADIENT, (FOOT - PEAK) * min(tall, 1)
    bow = 0.0  # °C by which the middle is warmer than the mean of the two edges
    if climate.latitudes:
        north, south = map(sea_level_temperature, climate.latitudes)
        middle, gradient = sea_level_temperature(sum(climate.latitudes) / 2), south - north
        bow = middle - (north + south) / 2
    middle = middle if climate.latitude is None else sea_level_temperature(climate.latitude)
    middle -= LAPSE_RATE * low if place else 0
    middle, gradient, cooling = (
        usual if given is None else given
        for usual, given in ((middle, climate.warmth), (gradient, climate.gradient), (cooling, climate.cooling))
    )
    per_metre, depth = -cooling / (high - low), recipe.size[1]
    return TemperatureModel(
        north=middle - gradient / 2 - per_metre * low - bow,
        per_cell=(gradient + 4 * bow) / depth,
        per_metre=per_metre,
        lowest=low,
        per_cell_squared=-4 * bow / depth**2,
        patch_size=climate.patch_size or 0.0,
        patch_key=subkey(recipe.seed, "warm patches"),
    )


@kernel
def _temperatures(heights: Array, noise: Array, rows: Array, per_metre: np.float32, lowest: np.float32) -> Array:
    out = np.empty(heights.shape, np.uint8)
    for z in range(heights.shape[0]):
        for x in range(heights.shape[1]):
            degrees = rows[z] + per_metre * max(heights[z, x], lowest) + np.float32(NOISE_DEGREES) * noise[z, x]
            quarters = (degrees - np.float32(COLDEST)) * np.float32(QUARTERS) + np.float32(0.5)
            out[z, x] = np.int32(min(max(quarters, np.float32(0)), np.float32(255)))
    return out


def temperature_map(warmth: TemperatureModel, heights: Array, noise: Array, window: Window, stride: int) -> Array:
    """The layer `temperature`, from float32 [z, x] heights in metres and noise within about ±1."""
    rows = warmth.rows(window, stride)
    if warmth.patch_size:
        noise = noise + warmth.patches(window, stride) / np.float32(NOISE_DEGREES)
    return _temperatures(heights, noise, rows, np.float32(warmth.per_metre), np.float32(warmth.lowest))


def encode_temperature(degrees: float) -> float:
    """A temperature on the layer's scale."""
    return (degrees - COLDEST) * QUARTERS
