"""The features that are put on the finished land: sites, mounds, roads, zones and structures."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.recipe.features.drawn import (
    Biomes,
    Disc,
    DrawnFeature,
    Material,
    OutlinedFeature,
    Point,
    Profiled,
    SiteNames,
    Stops,
    unstored,
)
from worldbake_pipeline.recipe.fluid_definitions import Name
from worldbake_pipeline.recipe.land import Mask
from worldbake_pipeline.recipe.structures import Grounding, Turn


class Site(Disc):
    """Level ground, clear of plants."""

    kind: Literal["site"]
    height: float | None = Field(None, ge=-12_000, le=100_000, description="Metres. Unset: the ground's median.")
    town: bool = Field(
        False, exclude_if=lambda town: not town, description="Whether a town is built on it, under the site's name."
    )


class Mound(DrawnFeature):
    """A hill, a hollow or a stamp, added to the ground."""

    kind: Literal["mound"]
    at: Point = Field(description="Its middle, as [x, z].")
    radius: float = Field(ge=1, le=1024, description="Cells to its edge.")
    height: float = Field(ge=-100_000, le=100_000, description="Metres added at its highest. A negative number digs.")
    file: Path | None = Field(None, description="A picture or an elevation file, as its shape. Unset: a round hill.")


class Road(Profiled):
    """A road, with cuttings, embankments and bridges."""

    kind: Literal["road"]
    # Loading a recipe moves the names to `sites`, and puts those sites' places here.
    path: Stops = Field(description="The points that it passes: each is [x, z], or the name of a site.")
    sites: SiteNames = unstored((), 'For GeoJSON: the name of the site that each point moves to, or "auto".')
    width: float = Field(4.0, ge=1.5, le=32, description="Cells across.")
    grade: float = Field(0.12, ge=0.005, le=1, description="Its steepest rise over run: 0.1 is 10%.")
    routed: bool = Field(False, description="Whether it finds its own way between the points, or runs straight.")
    material: Material = Field("gravel", description="Its surface.")
    draped: bool = Field(
        False, description="Whether it follows the ground at any grade, as a map's roads do. Then it is never refused."
    )

    @property
    def widest(self) -> float:
        return max(self.width if width is None else width for width in self.widths or [None])

    @model_validator(mode="after")
    def _check_one_way(self) -> Self:
        if self.draped and self.routed:
            raise ValueError("can be routed or draped, and not both")
        if self.draped and any(height is not None for height in self.heights):
            raise ValueError("heights: a draped road has those of the ground")
        if not all(width is None or 1.5 <= width <= 32 for width in self.widths):
            raise ValueError("widths: each must be from 1.5 to 32")
        return self


class Zone(OutlinedFeature):
    """Dry ground with a kind of land, a biome, a material or fewer plants than it would have."""

    kind: Literal["zone"]
    mask: Mask | None = Field(None, description="A picture that is white in the zone, in place of an outline.")
    biome: Name | Biomes | None = Field(
        None,
        description="One of `life.biomes`, which brings its own warmth; or a list, of which each cell takes the one "
        "that suits the warmth that it has.",
    )
    over: Biomes | None = Field(None, description="The only biomes that it lies over. Unset: all.")
    exact: bool = Field(False, description="Whether it keeps to its outline, with no natural border or warmth.")
    land: Name | None = Field(
        None,
        exclude_if=lambda land: land is None,
        examples=list(bundled_table("landforms")),
        description=f"Its kind of land, which guides erosion: {', '.join(bundled_table('landforms'))}.",
    )
    material: Material | None = Field(None, description="What covers the ground.")
    plants: bool | Annotated[float, Field(ge=0, le=1)] | None = Field(
        None, description="The share of its plants that stay. False is 0."
    )

    @property
    def shapes(self) -> bool:
        return self.land is not None

    @property
    def biomes(self) -> tuple[str, ...]:
        return (self.biome,) if isinstance(self.biome, str) else tuple(self.biome or ())

    @model_validator(mode="after")
    def _check_area_and_effect(self) -> Self:
        if (self.outline is None) == (self.mask is None):
            raise ValueError("needs either an outline or a mask")
        if self.land and self.land not in (kinds := bundled_table("landforms")):
            raise ValueError(f"land: there is no {self.land}. {suggest_name(self.land, kinds, 'kinds')}")
        if self.land and self.mask:
            raise ValueError("land: needs an outline, and not a mask")
        if all(key is None for key in (self.land, self.biome, self.material, self.plants)) and not self.name:
            raise ValueError("needs at least one of land, biome, material and plants; or a name, for a step to read")
        return self


class Structure(Grounding, DrawnFeature):
    """A schematic, set on the ground."""

    kind: Literal["structure"]
    file: Path = Field(description="A .schem, .litematic, .nbt, .mts or .vox file.")
    at: Point = Field(description="Its middle, as [x, z].")
    turn: Turn = Field(0, description="Degrees, clockwise from above.")
    y: int | None = Field(None, ge=1, le=2047, description="Of its lowest layer. Unset: on the ground's median.")

    @model_validator(mode="before")
    @classmethod
    def _named_for_its_file(cls, keys: Any) -> Any:
        """The name is then in the recipe, whatever an upload calls the file."""
        if isinstance(keys, dict) and not keys.get("name") and isinstance(keys.get("file"), str | Path):
            return keys | {"name": Path(keys["file"]).stem[:100]}
        return keys
