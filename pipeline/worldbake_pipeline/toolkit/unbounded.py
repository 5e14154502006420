"""The recipe of an unbounded world, which the service reads from a file and serves as tiles."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from pydantic import Field, ValidationError, field_validator

from worldbake_pipeline.base import documents
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import to_input_error
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SplatRule
from worldbake_pipeline.recipe.terms import Seed, Terms
from worldbake_pipeline.toolkit.blend import blend
from worldbake_pipeline.toolkit.erosion import (
    HydraulicErosion,
    HydraulicErosionSettings,
    ThermalErosion,
    ThermalErosionSettings,
)
from worldbake_pipeline.toolkit.generators import Generator
from worldbake_pipeline.toolkit.splat import DEFAULT_RULES, SplatMapper
from worldbake_pipeline.toolkit.tiled import TiledHeightMap


class BlendGenerator(Generator):
    """A sum of terms, scaled so that its lowest possible value is 0 and its highest is 1."""

    layers: Terms

    def _sample(self, window: Window, span: int) -> Array:
        least = sum(min(layer.weight, 0) for layer in self.layers)
        spread = sum(abs(layer.weight) for layer in self.layers) or 1
        sums = blend(self.layers, self.seed, Window(0, 0, span, span), ExitStack())(window)
        return (sums - np.float32(least)) / np.float32(spread)


class UnboundedRecipe(Settings):
    seed: Seed = Field(1, description="Decides everything random.")
    cell_size: float = Field(1.0, ge=0.001, le=100_000, description="Metres across a cell.")
    span: int = Field(512, ge=2, le=2**24, description="Cells that stand for a map's width.")
    relief: float = Field(200.0, ge=0.001, le=100_000, description="Metres at the most that the layers can sum to.")
    base: Terms = Field(min_length=1, description="Weighted generators, summed.")
    hydraulic: HydraulicErosionSettings | None = Field(None, description="Droplet erosion. Unset: none.")
    thermal: ThermalErosionSettings | None = Field(
        None, description="Thermal erosion, after the droplets. Unset: none."
    )
    splat: tuple[SplatRule, ...] = Field(DEFAULT_RULES, min_length=1, max_length=4, description="A rule a channel.")

    @field_validator("base")
    @classmethod
    def _reject_bounded(cls, layers: Terms) -> Terms:
        if any(part.file or part.island for layer in layers for part in (layer, layer.mask or layer)):
            raise ValueError("a file or an island has edges, so an unbounded world cannot use one")
        return layers

    def ground(self, tile_size: int, max_tiles: int) -> TiledHeightMap:
        rain = [HydraulicErosion(seed=self.seed, **dict(self.hydraulic))] if self.hydraulic else []
        sliding = [ThermalErosion(**dict(self.thermal))] if self.thermal else []
        return TiledHeightMap(
            BlendGenerator(seed=self.seed, layers=self.base),
            [*rain, *sliding],
            tile_size=tile_size,
            scale=self.cell_size,
            relief=self.relief,
            span=self.span,
            max_tiles=max_tiles,
        )

    def mapper(self) -> SplatMapper:
        return SplatMapper(self.splat, (0, self.relief))


def read_unbounded(path: Path) -> UnboundedRecipe:
    try:
        recipe = UnboundedRecipe.model_validate(documents.read(path))
    except ValidationError as error:
        raise to_input_error(error, str(path), UnboundedRecipe, brackets=True) from None
    try:
        recipe.ground(1, 1)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return recipe
