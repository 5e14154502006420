"""The features that a recipe can draw. Positions, radii and widths are in cells, and heights in metres."""

import contextlib
import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    WrapValidator,
    field_validator,
    model_validator,
)

from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.recipe.coordinates import Crs
from worldbake_pipeline.recipe.fluid_definitions import Name
from worldbake_pipeline.recipe.land import Mask
from worldbake_pipeline.recipe.map_classes import CLASSES, LAYERS
from worldbake_pipeline.recipe.structures import Grounding, Turn

MAX_FEATURES, MAX_POINTS = 2000, 12_000
GEOJSON = (".geojson", ".json", ".geojsonl", ".geojsons", ".geojsonseq")

Point = tuple[float, float]
Line = Annotated[tuple[Point, ...], Field(min_length=2, max_length=MAX_POINTS)]
Ring = Annotated[tuple[Point, ...], Field(min_length=3, max_length=MAX_POINTS)]
Metres = Annotated[float, Field(ge=-12_000, le=100_000)]
Biomes = Annotated[tuple[Name, ...], Field(min_length=1, max_length=32)]
Material = Literal["grass", "dirt", "rock", "snow", "sand", "mud", "gravel"]
MATERIALS: tuple[Material, ...] = get_args(Material)  # the channels of `splat`, and then those of `splat2`


def _per_point(values: Any) -> Any:
    """A GIS keeps a list as text, and TOML has no null."""
    if isinstance(values, str):  # as JSON, as GDAL's (2:5,7), or with commas alone
        with contextlib.suppress(ValueError, RecursionError):
            values = json.loads(values)
    if isinstance(values, str):
        values = [value.strip(" \"'") for value in re.sub(r"^\(\d+:", "", values).strip("[]() ").split(",")]
    if not isinstance(values, list | tuple):
        return values
    return [None if str(value).strip().lower() in ("auto", "null", "none", "") else value for value in values]


_NUMBERS = BeforeValidator(_per_point, json_schema_input_type=list[float | Literal["auto"] | None] | str)
Heights = Annotated[tuple[Metres | None, ...], _NUMBERS]
Widths = Annotated[tuple[Annotated[float, Field(ge=1, le=16_384)] | None, ...], _NUMBERS]
SiteName = Annotated[str, Field(min_length=1, max_length=100)]
SiteNames = Annotated[tuple[SiteName | None, ...], BeforeValidator(_per_point)]
# The lists that have an entry for each point of a path.
PER_POINT = {"heights": Heights, "widths": Widths, "sites": SiteNames}


def _point_or_name(value: Any, validate: Any) -> Any:
    """Errors are those of a point, and not of each member of the union."""
    return validate(value) if isinstance(value, str) else _POINT.validate_python(value)


_POINT = TypeAdapter[Point](Point, config=Settings.model_config)
Stops = Annotated[
    tuple[Annotated[Point | SiteName, WrapValidator(_point_or_name)], ...], Field(min_length=2, max_length=MAX_POINTS)
]


def _unstored(default: Any, description: str) -> Any:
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
    local: bool = _unstored(False, "Whether it reshapes the finished land, and leaves all beyond its reach as it is.")

    @property
    def shapes(self) -> bool:
        return not self.local

    @property
    def reshapes(self) -> bool:
        return self.local


class Profiled(DrawnFeature):
    heights: Heights = _unstored((), 'Metres above the sea at each point of `path`, or "auto".')
    widths: Widths = _unstored((), 'Cells across at each point of `path`, or "auto".')

    @model_validator(mode="after")
    def _check_one_for_each_point(self) -> Self:
        for key, values in self.per_point.items():
            if len(values) != (count := len(vars(self)["path"])):
                raise ValueError(f"{key}: needs an entry for each of {count} points, and has {len(values)}")
        return self

    @property
    def per_point(self) -> dict[str, tuple[Any, ...]]:
        return {key: values for key in PER_POINT if (values := vars(self).get(key))}


class Land(OutlinedFeature):
    """A coast. Once any is drawn, all else is sea. A hole in it is a lake."""

    kind: Literal["land"]
    outline: Ring = Field(description="Its corners, as [[x, z], …].")

    @property
    def shapes(self) -> bool:
        return True


class Peak(Landform):
    """A mountain."""

    kind: Literal["peak"]
    at: Point = Field(description="Its summit, as [x, z].")
    height: float = Field(gt=0, le=100_000, description="Metres above the sea.")
    radius: float | None = Field(None, ge=4, le=8192, description="Cells to its foot. Unset: twice its height.")


class Ridge(Profiled, Landform):
    """A range of mountains or hills."""

    model_config = ConfigDict(json_schema_extra=lambda schema: schema["required"].remove("height"))

    kind: Literal["ridge"]
    path: Line = Field(description="Its crest, as [[x, z], …].")
    height: float = Field(gt=0, le=100_000, description="Metres above the sea at its highest. Unset: by `heights`.")
    width: float | None = Field(
        None, ge=8, le=16_384, description="Cells from foot to foot. Unset: 4 times its height."
    )

    @model_validator(mode="before")
    @classmethod
    def _as_high_as_its_points(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and keys.get("height") is None and keys.get("heights"):
            with contextlib.suppress(TypeError, ValueError):  # the field's own check names the cause
                return keys | {"height": max(float(one) for one in _per_point(keys["heights"]) if one is not None)}
        return keys


class Pass(Landform):
    """A saddle in high ground, with a valley down each side."""

    kind: Literal["pass"]
    at: Point = Field(description="The saddle, as [x, z].")
    height: float = Field(gt=0, le=100_000, description="Metres above the sea at the saddle.")
    width: float | None = Field(None, ge=4, le=4096, description="Cells across the gap. Unset: as its depth needs.")


class Plateau(OutlinedFeature, Landform):
    """Level high ground, with cliffs at its edge."""

    kind: Literal["plateau"]
    outline: Ring = Field(description="The corners of its top, as [[x, z], …].")
    height: float = Field(gt=0, le=100_000, description="Metres above the sea.")


class Trough(Landform):
    path: Line = Field(description="Its floor from the head down, as [[x, z], …].")
    width: float = Field(ge=4, le=8192, description="Cells from rim to rim.")
    depth: float = Field(gt=0, le=100_000, description="Metres from the rims to the floor.")


class Valley(Trough):
    """A valley with a level floor."""

    kind: Literal["valley"]


class Gorge(Trough):
    """A cleft between cliffs."""

    kind: Literal["gorge"]


class Waterfall(DrawnFeature):
    """A fall on a drawn river."""

    kind: Literal["waterfall"]
    at: Point = Field(description="Its lip, as [x, z].")
    height: float = Field(gt=0, le=100_000, description="Metres that the river drops.")

    @property
    def shapes(self) -> bool:
        return True


class Lake(Disc, Landform):
    """A lake, with a river that leaves it."""

    kind: Literal["lake"]
    level: float | None = Field(None, gt=0, le=100_000, description="Metres above the sea. Unset: as the land has it.")


class River(Profiled, Landform):
    """A river. One that ends on dry land finds its own way on."""

    kind: Literal["river"]
    path: Line = Field(description="Its course from the source, as [[x, z], …].")
    delta: bool = Field(False, description="Whether it builds a delta at its last point.")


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
    sites: SiteNames = _unstored((), 'For GeoJSON: the name of the site that each point moves to, or "auto".')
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


class MapOptions(Settings):
    only: Annotated[tuple[Name, ...], Field(min_length=1, max_length=64)] | None = Field(
        None,
        description="Of what has OpenStreetMap's tags, the layers to take (roads, rivers, lakes, cover), or classes "
        "such as track. Unset: all.",
    )
    complete: bool | None = Field(
        None, description="Whether it shows every wood, so that other land is open. Unset: by how much it shows."
    )

    @field_validator("only", mode="before")
    @classmethod
    def _check_names(cls, names: Any) -> Any:
        names = names.replace(",", " ").split() if isinstance(names, str) else names
        for name in names if isinstance(names, list | tuple) else ():
            if str(name).strip().lower() not in (known := (*LAYERS, *CLASSES)):
                raise ValueError(f"there is no {name!s:.60}. {suggest_name(str(name), known)}")
        return names


class Map(MapOptions, DrawnFeature):
    """The roads, rivers, lakes and land cover of a real place, by OpenStreetMap's tags."""

    kind: Literal["map"]
    file: Path = Field(description="An OpenStreetMap extract, or another vector file with its tags.")
    crs: Crs | None = Field(None, description="What the file's coordinates are. Unset: as it says, or as they fit.")

    @property
    def label(self) -> str:
        return f"the map {self.file.name}"


ShapingFeature = Land | Peak | Ridge | Pass | Plateau | Valley | Gorge | Lake | River | Waterfall
LocalFeature = Site | Mound | Road | Zone
KINDS: dict[str, type[DrawnFeature]] = {
    model.__name__.lower(): model for model in get_args(ShapingFeature | LocalFeature | Structure | Map)
}


class FeatureFile(MapOptions):
    """The features in a vector file. Loading a recipe puts them in this entry's place."""

    file: Path = Field(
        description="GeoJSON, a GeoPackage or a shapefile, whose properties are these keys or OpenStreetMap's tags; or "
        "an OpenStreetMap extract."
    )
    crs: Crs | None = Field(None, description="What the file's coordinates are. Unset: as it says, or as they fit.")


def kind_of(entry: Any) -> str:
    """The kind of an entry of `features`, or `file`."""
    keys = entry if isinstance(entry, dict) else vars(entry)
    return str(keys.get("kind", "file")).strip().lower()


def _known_kind(entry: Any) -> Any:
    if isinstance(entry, DrawnFeature | FeatureFile):
        return entry
    if not isinstance(entry, dict) or not entry.keys() & {"kind", "file"}:
        raise ValueError(f"must be a table with a `file`, or a `kind`: {', '.join(KINDS)}")
    if "kind" in entry and kind_of(entry) not in KINDS:
        raise ValueError(f"kind: there is no {kind_of(entry):.60}. {suggest_name(kind_of(entry), KINDS, 'kinds')}")
    return entry


FeatureEntry = Annotated[
    Annotated[Land, Tag("land")]
    | Annotated[Peak, Tag("peak")]
    | Annotated[Ridge, Tag("ridge")]
    | Annotated[Pass, Tag("pass")]
    | Annotated[Plateau, Tag("plateau")]
    | Annotated[Valley, Tag("valley")]
    | Annotated[Gorge, Tag("gorge")]
    | Annotated[Lake, Tag("lake")]
    | Annotated[River, Tag("river")]
    | Annotated[Waterfall, Tag("waterfall")]
    | Annotated[Site, Tag("site")]
    | Annotated[Mound, Tag("mound")]
    | Annotated[Road, Tag("road")]
    | Annotated[Zone, Tag("zone")]
    | Annotated[Structure, Tag("structure")]
    | Annotated[Map, Tag("map")]
    | Annotated[FeatureFile, Tag("file")],
    Discriminator(kind_of),
    BeforeValidator(_known_kind),
]
