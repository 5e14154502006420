"""The sections of a recipe for rivers, lakes, deltas and weather."""

from pydantic import Field

from worldbake_pipeline.base.settings import Settings


class RiverSettings(Settings):
    """Which streams become rivers, and their shape."""

    catchment: float | None = Field(
        None,
        ge=16,
        description="Cells that drain to a river's source, at a runoff of 1000. "
        "Unset: 1,200 to 3,500, and more in a large file.",
    )
    width: float = Field(26.0, gt=0, le=100, description="Metres across a river that drains 1 km² at a runoff of 1000.")
    meander: float = Field(1.0, ge=0, le=2, description="How far rivers swing on open ground.")
    oxbows: float = Field(1.0, ge=0, le=4, description="Multiplies the cut-off bends that meandering rivers leave.")


class LakeSettings(Settings):
    """Hollows that hold water."""

    count: int | None = Field(
        None,
        ge=0,
        le=2000,
        description="Hollows to sink where there is room. Unset: about 9 at 2048², and none with shaping features.",
    )
    least_area: float = Field(40.0, ge=1, description="Cells that a depression needs to become a lake.")
    fill: bool | None = Field(
        None,
        description="For a file or a base: whether its hollows fill to their rims. If not, its only lakes are those "
        "that it shows. Unset: yes, unless `count` is 0 and there is a georeference or `landscape.water`.",
    )


class DeltaSettings(Settings):
    """New land at the mouths of the rivers with the most sediment."""

    count: int | None = Field(
        None,
        ge=0,
        le=64,
        description="The most deltas. Unset: about 3 at 2048² and as many in lakes; none on land that is given.",
    )
    size: float = Field(1.0, gt=0, le=16, description="Multiplies the land that a given load of sediment builds.")
    waves: float | None = Field(
        None, ge=0, le=1, description="0 builds a bird's foot, and 1 a smooth arc. Unset: by how open each coast is."
    )


class WeatherSettings(Settings):
    """Spells of rain and sun, in turn, that soak and dry the ground."""

    spells: int = Field(3, ge=0, le=8, description="How many. The first, third and so on are rainy.")
    steps: int = Field(3, ge=1, le=8, description="Steps in a spell. Each widens a region's halo by two cells.")
    rain: float = Field(0.1, ge=0, le=10, description="Water that a rainy step adds; deep soil holds about 1.")
    sun: float = Field(0.08, ge=0, le=10, description="Water that a sunny step takes.")
