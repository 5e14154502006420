"""The options for reading an elevation file, wherever a recipe names one."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from worldbake_pipeline.base.settings import Settings


def both_sides(value: Any) -> Any:
    """One number stands for both sides, and so does 513x257."""
    if isinstance(value, str):
        sides = re.split(r"\s*[xX×]\s*", value.strip())
        return sides * 2 if len(sides) == 1 else sides
    return (value, value) if isinstance(value, int | float) else value


def _check_increasing(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError("the first number must be below the second")
    return pair


def _four_sides(value: Any) -> Any:
    """`--set box=7,46,8,47` is text."""
    sides = re.split(r"[\s,;]+", value.strip()) if isinstance(value, str) else value
    if isinstance(sides, list | tuple) and len(sides) != 4:
        raise ValueError("must be four numbers: [west, south, east, north]")
    return sides


def _box(sides: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if -180 <= sides[2] < 0 < sides[0] <= 180 and -90 <= sides[1] < sides[3] <= 90:  # across 180°, as in GeoJSON
        return sides[0], sides[1], sides[2] + 360, sides[3]
    if sides[0] >= sides[2] or sides[1] >= sides[3]:
        raise ValueError("must be [west, south, east, north], with west below east and south below north")
    return sides


# Metres in each unit of height, and how files and people spell it, without spaces or punctuation.
UNITS = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048, "us-ft": 1200 / 3937}
METRE, FOOT = "met(re|er)s?", "(ft|foot|feet)"
SPELLINGS = {
    "m": f"(m|{METRE})(a?m?sl|above.*)?",
    "dm": f"dm|deci{METRE}",
    "cm": f"cm|centi{METRE}",
    "mm": f"mm|milli{METRE}",
    "km": f"km|kilo{METRE}",
    "ft": f"(int(l|ernational)?)?{FOOT}(int(l|ernational)?)?",
    "us-ft": f"(us|survey|ussurvey){FOOT}|{FOOT}(us|survey|ussurvey)",
}


def parse_unit(name: str) -> str | None:
    """The key of `UNITS` that a name such as Foot_US stands for, if any."""
    letters = re.sub("[^a-z]", "", name.lower())
    return next((unit for unit, spelling in SPELLINGS.items() if re.fullmatch(spelling, letters)), None)


Unit = Annotated[
    Literal["m", "dm", "cm", "mm", "km", "ft", "us-ft"],
    BeforeValidator(lambda name: (isinstance(name, str) and parse_unit(name)) or name),
]
Encoding = Annotated[
    Literal["terrain-rgb", "terrarium"],
    BeforeValidator(lambda name: re.sub("^(terrain.?rgb|mapbox)$", "terrain-rgb", str(name).strip().lower())),
]
Box = Annotated[tuple[float, float, float, float], BeforeValidator(_four_sides), AfterValidator(_box)]
Increasing = AfterValidator(_check_increasing)
Samples = Annotated[int, Field(ge=1, le=2**24)]
Metres = Annotated[float, Field(ge=0.001, le=100_000)]
Height = Annotated[float, Field(gt=-12_000, lt=100_000)]


class ReadOptions(Settings):
    """Options that supply or override an elevation file's metadata."""

    nodata: float | None = Field(None, description="A stored value that marks voids, besides the file's own.")
    band: Annotated[int, Field(ge=1)] | str | None = Field(
        None,
        union_mode="left_to_right",
        description="Which band, variable or channel holds the heights: its number from 1, or its name. "
        "Unset: the only one, or the one named as heights.",
    )
    height_range: Annotated[tuple[Height, Height], Increasing] | None = Field(
        None,
        description="Metres at black and at white, or at 0 and 1 in a file of floats, or at the lowest and highest "
        "of a `base`. Unset: the file's own metres, or else 0 to `relief`.",
    )
    height_unit: Unit | None = Field(None, description="The unit of heights. Unset: as the file says, or metres.")
    sea_height: Height | None = Field(
        None, description="The sea's height in the file, in metres, as above an ellipsoid. It is subtracted. Unset: 0."
    )
    encoding: Encoding | None = Field(None, description="How the colours of a web map's tile stand for heights.")
    box: Box | None = Field(
        None,
        description="The part to read: [west, south, east, north]. "
        "In a file with no coordinates, samples: [x, z] of the north-west corner, and then of the south-east.",
    )
    box_units: Literal["file", "degrees"] | None = Field(
        None, description="The coordinates of `box`. Unset: the file's own if the box then lies on it, or else degrees."
    )
    spacing: Annotated[tuple[Metres, Metres], BeforeValidator(both_sides)] | None = Field(
        None, description="Metres between the file's samples: one number or [x, z]. Unset: the file's own, or a cell."
    )
    reproject: bool | None = Field(
        None,
        description="Whether a map is reprojected if lengths on it are out by over 3%. "
        "Unset: yes, unless `size` and `cell_size` together stretch it.",
    )
    south_up: bool | None = Field(None, description="Whether the first row is the southern. Unset: as the file says.")
    raw_size: Annotated[tuple[Samples, Samples], BeforeValidator(both_sides)] | None = Field(
        None, description="Samples of a RAW file: one number or [x, z]. Unset: a square."
    )
    raw_type: Literal["uint8", "uint16", "int16", "float32"] | None = Field(
        None, description="A RAW file's samples. Unset: what its name or `raw_size` implies, or else uint16."
    )
    raw_channels: int = Field(1, ge=1, le=4, description="Values for each sample of a RAW file. The first is read.")
    byte_order: Literal["little", "big"] | None = Field(
        None, description="A RAW file's byte order. Unset: the one that gives smooth ground."
    )
