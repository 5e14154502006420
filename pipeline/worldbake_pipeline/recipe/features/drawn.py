"""What every drawn feature has: its positions, and the lists with an entry for each point."""

import contextlib
import json
import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    WrapValidator,
    model_validator,
)

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.recipe.coordinates import Crs
from worldbake_pipeline.recipe.fluid_definitions import Name

MAX_FEATURES, MAX_POINTS = 2000, 12_000
GEOJSON = (".geojson", ".json", ".geojsonl", ".geojsons", ".geojsonseq")

Point = tuple[float, float]
Line = Annotated[tuple[Point, ...], Field(min_length=2, max_length=MAX_POINTS)]
Ring = Annotated[tuple[Point, ...], Field(min_length=3, max_length=MAX_POINTS)]
Metres = Annotated[float, Field(ge=-12_000, le=100_000)]
Biomes = Annotated[tuple[Name, ...], Field(min_length=1, max_length=32)]
Material = Literal["grass", "dirt", "rock", "snow", "sand", "mud", "gravel"]
MATERIALS: tuple[Material, ...] = get_args(Material)  # the channels of `splat`, and then those of `splat2`


def per_point_list(values: Any) -> Any:
    """A GIS keeps a list as text, and TOML has no null."""
    if isinstance(values, str):  # as JSON, as GDAL's (2:5,7), or with commas alone
        with contextlib.suppress(ValueError, RecursionError):
            values = json.loads(values)
    if isinstance(values, str):
        values = [value.strip(" \"'") for value in re.sub(r"^\(\d+:", "", values).strip("[]() ").split(",")]
    if not isinstance(values, list | tuple):
        return values
    return [None if str(value).strip().lower() in ("auto", "null", "none", "") else value for value in values]


_NUMBERS = BeforeValidator(per_point_list, json_schema_input_type=list[float | Literal["auto"] | None] | str)
Heights = Annotated[tuple[Metres | None, ...], _NUMBERS]
Widths = Annotated[tuple[Annotated[float, Field(ge=1, le=16_384)] | None, ...], _NUMBERS]
SiteName = Annotated[str, Field(min_length=1, max_length=100)]
SiteNames = Annotated[tuple[SiteName | None, ...], BeforeValidator(per_point_list)]
# The lists that have an entry for each point of a path.
PER_POINT = {"heights": Heights, "widths": Widths, "sites": SiteNames}


def _point_or_name(value: Any, validate: Any) -> Any:
    """Errors are those of a point, and not of each member of the union."""
    return validate(value) if isinstance(value, str) else _POINT.validate_python(value)


_POINT = TypeAdapter[Point](Point, config=Settings.model_config)
Stops = Annotated[
    tuple[Annotated[Point | SiteName, WrapValidator(_point_or_name)], ...], Field(min_length=2, max_length=MAX_POINTS)
]


def unstored(default: Any, description: str) -> Any:
    """A field that is stored only where it is set."""
    return Field(default, exclude_if=lambda value: value == default, description=description)


class DrawnFeature(Settings):
    kind: str
    name: str | None = Field(None, max_length=100, description="For messages and GeoJSON. It changes no cell.")
    # Loading a recipe turns the positions into cells, so this is never stored.
    crs: Crs | None = Field(
        None, exclude=True, description="What its coordinates are: cells, lonlat, or a code such as EPSG:3857."
    )

    @property
    def points(self) -> list[Point]:
        keys = vars(self)
        lines = [keys.get("path"), keys.get("outline"), *keys.get("holes", ()), keys.get("at") and [keys["at"]]]
        return [point for line in lines if line for point in line if not isinstance(point, str)]

    @property
    def shapes(self) -> bool:
        """Whether it guides the erosion of the whole landscape."""
        return False

    @property
    def reshapes(self) -> bool:
        """Whether it is a landform that acts on the finished land."""
        return False

    @property
    def label(self) -> str:
        """The feature's description in error messages."""
        name = f" {json.dumps(self.name, ensure_ascii=False)}" if self.name else ""
        place = "".join(f" at [{x:g}, {z:g}]" for x, z in self.points[:1])
        if isinstance(start := vars(self).get("path", [None])[0], str):
            place = f" from {start}"
        return f"the {self.kind}{name}{place}"


class OutlinedFeature(DrawnFeature):
    outline: Ring | None = Field(None, description="Its corners, as [[x, z], …].")
    holes: tuple[Ring, ...] = Field((), max_length=256, description="Outlines inside it that are no part of it.")


class Disc(OutlinedFeature):
    at: Point | None = Field(None, description="Its middle, as [x, z], in place of an outline.")
    radius: float | None = Field(None, ge=1, le=1024, description="Cells from `at` to its edge.")

    @model_validator(mode="after")
    def _check_one_shape(self) -> Self:
        is_disc = self.at is not None
        if is_disc != (self.radius is not None) or is_disc == (self.outline is not None) or (is_disc and self.holes):
            raise ValueError("needs either at and radius, or an outline")
        return self


class Landform(DrawnFeature):
    local: bool = unstored(False, "Whether it reshapes the finished land, and leaves all beyond its reach as it is.")

    @property
    def shapes(self) -> bool:
        return not self.local

    @property
    def reshapes(self) -> bool:
        return self.local


class Profiled(DrawnFeature):
    heights: Heights = unstored((), 'Metres above the sea at each point of `path`, or "auto".')
    widths: Widths = unstored((), 'Cells across at each point of `path`, or "auto".')

    @model_validator(mode="after")
    def _check_one_for_each_point(self) -> Self:
        for key, values in self.per_point.items():
            if len(values) != (count := len(vars(self)["path"])):
                raise ValueError(f"{key}: needs an entry for each of {count} points, and has {len(values)}")
        return self

    @property
    def per_point(self) -> dict[str, tuple[Any, ...]]:
        return {key: values for key in PER_POINT if (values := vars(self).get(key))}
