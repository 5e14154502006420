"""The sections of a recipe that shape generated land, and the painted masks that direct them."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.recipe.legends import Legend

Latitude = Annotated[float, Field(ge=-90, le=90)]


class GeologySettings(Settings):
    """The outline and the rock of generated land."""

    sea: Literal["around", "north", "east", "south", "west"] = Field(
        "around", description="Where the sea lies: all around the land, or along one side of the map."
    )
    scatter: float = Field(0.0, ge=0, le=1, description="0 makes one land mass, and 1 many islands.")
    continents: int | None = Field(
        None,
        ge=1,
        le=32,
        description="Land masses, with oceans and chains of islands between them. The sea then lies all around. "
        "Unset: one, without chains.",
    )
    range_spacing: float | None = Field(
        None,
        ge=500,
        le=32_768,
        description="Cells from one lesser range to the next, all over the land. Unset: there are none.",
    )
    span: float = Field(1.0, ge=0.2, le=4, description="Size of the ranges. Less makes more and narrower ones.")
    hardness: float = Field(1.0, ge=0, le=1.25, description="How much the rock varies from place to place.")
    valleys: float = Field(0.0, ge=0, le=1, description="How low the main rivers stay, far into the mountains.")
    cliffs: float = Field(0.5, ge=0, le=1, description="How far hard beds stand out as cliffs. 1 terraces all land.")
    beds: int = Field(7, ge=1, le=64, description="Hard beds between the sea and the highest peak.")
    plateau: float = Field(0.0, ge=0, le=1, description="How far the heights are planed into one tableland.")
    volcano: bool = Field(False, description="Whether a cone with a breached crater rises from the middle.")
    provinces: float | None = Field(
        None,
        ge=0,
        le=1,
        description="How far the land is divided into great ranges, wide plains, plateaus and basins. "
        "Unset: 0 up to 2048², rising to 1 at 8192².",
    )
    glaciers: float = Field(0.0, ge=0, le=3, description="How deep ice has cut troughs, cirques and fjords.")
    snow_line: float = Field(
        0.4, ge=0, le=0.95, description="Where that ice gathered, as a share of the peak's height."
    )
    waves: float = Field(1.0, ge=0, le=3, description="How far exposed coasts are cut back to cliffs and stacks.")
    fans: float = Field(1.0, ge=0, le=4, description="Multiplies the sediment in fans, aprons and floodplains.")

    @property
    def glaciation(self) -> float:
        """From 0 to 1: how far ice, and not rivers, has shaped the valleys."""
        return min(self.glaciers, 1.0)


class Mask(Settings):
    """A picture, stretched over the whole map. It is grey, or has a legend."""

    file: Path = Field(description="A PNG, JPEG or TIFF, relative to the recipe.")
    invert: bool = Field(False, description="Swap black and white.")
    legend: Legend | None = Field(
        None,
        description="For a picture in colour: each colour's shade, from 0 (black) to 1 (white). In `masks.land` and "
        "`landscape.water` it may be land, water, hills, mountains or a biome.",
    )


class MaskSettings(Settings):
    """Painted pictures that direct a bake."""

    land: Mask | None = Field(None, description="White is land, and black sea. Only for generated land.")
    uplift: Mask | None = Field(
        None, description="White raises mountains, and black leaves plains. Only for generated land."
    )
    hardness: Mask | None = Field(
        None, description="White stands steep, and black wears down. Only for generated land."
    )
    rain: Mask | None = Field(None, description="Multiplies the rain: black by 0, middle grey by 1, white by 2.")
    protected: Mask | None = Field(None, description="White gets no noise, erosion, hollows or deltas.")


class ClimateSettings(Settings):
    """How warm it is, how much water there is, and where it falls."""

    runoff: float = Field(1000.0, ge=1, le=20_000, description="Millimetres a year that reach the rivers, on average.")
    evaporation: float = Field(700.0, ge=0, le=20_000, description="Millimetres a year that lakes lose.")
    wind: float = Field(260.0, ge=0, le=360, description="Where the wind comes from, in degrees clockwise from north.")
    orographic: float = Field(0.7, ge=0, le=1, description="How much mountains draw rain and cast a dry shadow.")
    drying: float = Field(
        1.0, ge=1, le=50, description="How many times as much rain the windward edge of the map gets as the lee edge."
    )
    warmth: float | None = Field(
        None, ge=-30, le=40, description="°C at the lowest land in the map's middle. Unset: 16, or by real latitude."
    )
    gradient: float | None = Field(
        None, ge=-60, le=60, description="°C by which the south edge is warmer than the north. Unset: 12, or real."
    )
    cooling: float | None = Field(
        None,
        ge=0,
        le=80,
        description="°C from the lowest land to the peak. Unset: 6.5 a km on real land; else 30, or less on low hills.",
    )
    latitude: float | None = Field(
        None, ge=-90, le=90, description="Degrees north. It sets `warmth`. Unset: an elevation file's own, or 45."
    )
    latitudes: tuple[Latitude, Latitude] | None = Field(
        None,
        description="Degrees north of the map's north and south edges. They set `warmth` and `gradient`, and lay "
        "the Earth's belts of rain and desert across the map.",
    )
    patch_size: float | None = Field(
        None,
        ge=200,
        le=65_536,
        description="Cells across a patch of warmer, cooler, wetter or drier country, and along a rain shadow. "
        "Unset: no patches, and shadows as long as a third of the map.",
    )


class GroundSettings(Settings):
    """Level ground, beaches and dunes. Unset, each is 1 on generated land, and 0 on a file or a base."""

    plains: float | None = Field(
        None,
        ge=0,
        le=1,
        description="How wide valleys' level floors are. On given land, sediment makes them.",
    )
    beaches: float | None = Field(None, ge=0, le=3, description="Multiplies the width of sheltered beaches.")
    dunes: float | None = Field(None, ge=0, le=2, description="Multiplies the height of dunes on dry, open ground.")
    marsh: float = Field(1.0, ge=0, le=3, description="Multiplies the width of the marshes beside lowland water.")
