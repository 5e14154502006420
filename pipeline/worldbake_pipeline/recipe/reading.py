"""The options for reading an elevation file, wherever a recipe names one."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from worldbake_pipeline.base.settings import Settings, Word


def both_sides(value: Any) -> Any:
    """One number stands for both sides, and so does 513x257."""
    if isinstance(value, str):
        sides = re.split(r"\s*[xX×]\s*", value.strip())
        return sides * 2 if len(sides) == 1 else sides
    return (value, value) if isinstance(value, int | float) else value


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError("the first number must be below the second")
    return pair


Rising = AfterValidator(_rising)
Samples = Annotated[int, Field(ge=1, le=2**24)]
Metres = Annotated[float, Field(ge=0.001, le=100_000)]
Height = Annotated[float, Field(gt=-12_000, lt=100_000)]


class Reading(Settings):
    """What a file does not say about itself."""

    nodata: float | None = Field(None, description="A stored value that marks voids, besides the file's own.")
    height_range: Annotated[tuple[Height, Height], Rising] | None = Field(
        None,
        description="Metres at black and at white, or at 0 and 1 in a file of floats, or at the lowest and highest "
        "of a `base`. Unset: the file's own metres, or else 0 to `relief`.",
    )
    spacing: Annotated[tuple[Metres, Metres], BeforeValidator(both_sides)] | None = Field(
        None, description="Metres between the file's samples: one number or [x, z]. Unset: the file's own, or a cell."
    )
    south_up: bool | None = Field(None, description="Whether the first row is the southern. Unset: as the file says.")
    raw_size: Annotated[tuple[Samples, Samples], BeforeValidator(both_sides)] | None = Field(
        None, description="Samples of a RAW file: one number or [x, z]. Unset: a square."
    )
    raw_type: Annotated[Literal["uint8", "uint16", "int16", "float32"], Word] | None = Field(
        None, description="A RAW file's samples. Unset: what its name or `raw_size` implies, or else uint16."
    )
    byte_order: Annotated[Literal["little", "big"], Word] | None = Field(
        None, description="A RAW file's byte order. Unset: the one that gives smooth ground."
    )
