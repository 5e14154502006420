"""The `exports` of a recipe: what to write for game hosts after each bake."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.recipe.fluid_definitions import Name
from worldbake_pipeline.recipe.host_sizes import TILE_SIZES

Format = Literal["luanti", "minecraft", "unity", "unreal", "godot", "gltf", "geotiff", "hdf5", "tiles"]
FORMATS: tuple[Format, ...] = get_args(Format)
Game = Literal["minetest", "voxelibre", "mineclonia"]
GAMES: tuple[Game, ...] = get_args(Game)
PLAYED_FORMATS = ("luanti", "minecraft")
MAX_EXPORTS = 16
NAME_PATTERN = "^[a-z0-9][a-z0-9_-]{0,63}$"
ENGINES = (*TILE_SIZES, "gltf")

# The formats that each optional key applies to.
_APPLIES = {
    "mapping": PLAYED_FORMATS,
    "endless": PLAYED_FORMATS,
    "live": ("luanti",),
    "update": PLAYED_FORMATS,
    "reset": PLAYED_FORMATS,
    "tile_size": tuple(TILE_SIZES),
    "step": ("gltf",),
    "url": ("tiles",),
    "to_scale": ("tiles",),
    "layers": (*ENGINES, "geotiff"),
    "max_error": ("gltf", "unreal"),
    "fit": ("unity", "unreal"),
}


def _as_list(value: Any) -> Any:
    """`--set exports=luanti,gltf` is text, and a single table stands for a list of one."""
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [value] if isinstance(value, dict) else value


class MappingSettings(Settings):
    """Changes to a host's built-in block mapping. A game's name alone stands for its `base`."""

    base: Game | None = Field(
        None, description="For luanti: the game whose mapping is changed. Unset: by the file's `game`."
    )
    file: Path | None = Field(None, description="A mapping file, relative to the recipe.")
    blocks: dict[str, str] = Field({}, description="The host's name for each block. These win over the file's.")

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"base": data} if isinstance(data, str) else data


class ExportOptions(Settings):
    """What to write. A format's name alone stands for all of its defaults."""

    format: Format = Field(description="The host or file format.")
    window: tuple[int, int, int, int] | None = Field(None, description="Cells: [x, z, width, depth]. Unset: all.")
    mapping: MappingSettings | None = Field(None, description="For luanti and minecraft: changes to the mapping.")
    endless: bool | None = Field(
        None, description="For luanti and minecraft: whether the game's own generator goes on beyond the export."
    )
    live: str | None = Field(
        None,
        pattern=r"^https?://[^\s?#@]+$",
        max_length=2000,
        description="For luanti: the URL of the service, or of one of its worlds. The game generates its map from it.",
    )
    tile_size: int | None = Field(
        None, ge=16, le=8192, description="For unity, unreal and godot: a tile's side. Unset: chosen to fit."
    )
    step: int | None = Field(
        None, ge=1, le=4096, description="For gltf: cells to a vertex, a power of two. Unset: at most 1024 a side."
    )
    url: str | None = Field(
        None,
        pattern=r"^https?://[^\s?#]+$",
        max_length=2000,
        description="For tiles: where the folder will be served. Unset: TileJSON has relative URLs.",
    )
    to_scale: bool | None = Field(
        None, description="For tiles: whether a web map draws the world at its true size, and not over the whole Earth."
    )
    layers: Annotated[tuple[Name, ...], Field(max_length=32), BeforeValidator(_as_list)] | None = Field(
        None, description="For unity, unreal, godot, gltf and geotiff: more maps to write. `erosion` is six of them."
    )
    max_error: float | None = Field(
        None,
        ge=0.001,
        le=10_000,
        description="Metres by which adaptive meshes may miss a height. Unset: a grid in gltf; half a cell in unreal.",
    )
    fit: bool | None = Field(
        None, description="For unity and unreal: whether to choose the tiles that need the least padding."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        data = {"format": data} if isinstance(data, str) else data
        if isinstance(data, dict) and isinstance(data.get("format"), str):
            return data | {"format": data["format"].strip().lower()}
        return data

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        for key, formats in _APPLIES.items():
            if getattr(self, key, None) is not None and self.format not in formats:
                raise ValueError(f"{key}: applies to {', '.join(formats)}, and not to {self.format}")
        if self.mapping and self.mapping.base and self.format != "luanti":
            raise ValueError(f"mapping: {self.mapping.base} is a game for luanti, and not for {self.format}")
        if self.fit and self.tile_size:
            raise ValueError("fit: chooses the tiles' size itself, so leave out tile_size")
        if self.step and self.step & (self.step - 1):
            raise ValueError(f"step: must be a power of two (got {self.step})")
        if self.tile_size and self.tile_size not in TILE_SIZES[self.format]:
            sizes = ", ".join(map(str, TILE_SIZES[self.format]))
            raise ValueError(f"tile_size: {self.format} takes {sizes} (got {self.tile_size})")
        return self


class ExportSettings(ExportOptions):
    """One of a recipe's exports."""

    name: str | None = Field(
        None,
        pattern=NAME_PATTERN,
        description="The folder under the world's exports/. Unset: the format's name.",
    )

    update: bool | None = Field(
        None, description="For luanti and minecraft: whether to merge into the earlier export, and keep what was built."
    )
    reset: bool | None = Field(
        None, description="With `update`: whether to restore mined and felled wilderness too, where nothing is built."
    )

    @model_validator(mode="after")
    def _check_update(self) -> Self:
        if self.reset and not self.update:
            raise ValueError("reset: is part of an update, so set update = true")
        if self.update and self.live:
            raise ValueError("update: a live world updates itself while the game runs")
        return self

    @property
    def folder_name(self) -> str:
        return self.name or self.format


def _check_distinct(exports: tuple[ExportSettings, ...]) -> tuple[ExportSettings, ...]:
    names = [export.folder_name for export in exports]
    if len(names) > MAX_EXPORTS:
        raise ValueError(f"lists {len(names)} exports, and the limit is {MAX_EXPORTS}")
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"two exports would share the folder {repeated[0]}; give one a `name`")
    return exports


Exports = Annotated[tuple[ExportSettings, ...], BeforeValidator(_as_list), AfterValidator(_check_distinct)]
