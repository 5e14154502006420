"""The generators' settings, and the layers that a recipe's `landscape.base` makes of them."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.recipe.read_options import Increasing, ReadOptions

Seed = Annotated[int, Field(ge=0, le=2**64 - 1)]
MAX_TERMS = 32


class FbmSettings(Settings):
    """Octaves of noise."""

    octaves: int = Field(6, ge=1, le=32, description="Layers of noise. Those finer than a cell are left out.")
    persistence: float = Field(0.5, gt=0, le=2, description="Each octave's amplitude over that of the one before.")
    lacunarity: float = Field(2.0, ge=1, le=16, description="Each octave's frequency over that of the one before.")
    frequency: float = Field(1.0, ge=0.001, le=4096, description="Cycles of the first octave across the map's width.")
    noise: Literal["value", "gradient"] = Field("value", description="Gradient noise is less blocky.")
    ridged: bool = Field(False, description="Whether each octave is folded into sharp crests.")
    warp: float = Field(0.0, ge=0, le=1, description="How far further noise bends the map, in first wavelengths.")


class DiamondSquareSettings(Settings):
    """Midpoint displacement."""

    roughness: float = Field(0.5, ge=0, le=1.5, description="0.4 is smooth, and 0.8 jagged.")


class VoronoiSettings(Settings):
    """Flat plateaus around random points."""

    points: int = Field(50, ge=1, le=65_536, description="Plateaus on the map.")
    terraces: int = Field(8, ge=1, le=65_536, description="Different heights that they take.")


class IslandSettings(Settings):
    """1 in the map's middle, falling to 0 at its edges."""

    falloff: float = Field(0.6, gt=0, le=1, description="Share of the way from the edge to the middle that slopes.")


class Pattern(ReadOptions):
    """Values from 0 to 1 over the map, from one generator or one file."""

    fbm: FbmSettings | None = Field(None, description="Octaves of noise.")
    diamond_square: DiamondSquareSettings | None = Field(None, description="Midpoint displacement.")
    voronoi: VoronoiSettings | None = Field(None, description="Flat plateaus.")
    island: IslandSettings | None = Field(None, description="A dome that falls to the map's edges.")
    file: Path | None = Field(None, description="An elevation file or an image, stretched over the map.")
    seed: Seed | None = Field(None, description="The generator's seed. Unset: drawn from the recipe's.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = ("fbm", "diamond_square", "voronoi", "island", "file")
        if sum(getattr(self, name) is not None for name in sources) != 1:
            raise ValueError(f"needs exactly one of {', '.join(sources)}")
        return self


class TermMask(Pattern):
    """Where a layer applies."""

    range: Annotated[tuple[float, float], Increasing] | None = Field(
        None, description="The values that become 0 and 1, with an S between them. Unset: values stay as they are."
    )
    invert: bool = Field(False, description="Whether 0 and 1 swap.")


class Term(Pattern):
    """One term of the sum that makes a base."""

    weight: float = Field(1.0, ge=-1000, le=1000, description="What the layer is multiplied by.")
    mask: TermMask | None = Field(None, description="A further pattern that the layer is multiplied by.")


Terms = Annotated[tuple[Term, ...], Field(max_length=MAX_TERMS)]
