"""The entries of `features` that stand for what is in a file."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    field_validator,
)

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.recipe.coordinates import Crs
from worldbake_pipeline.recipe.features.drawn import DrawnFeature
from worldbake_pipeline.recipe.fluid_definitions import Name
from worldbake_pipeline.recipe.map_classes import CLASSES, LAYERS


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


class FeatureFile(MapOptions):
    """The features in a vector file. Loading a recipe puts them in this entry's place."""

    file: Path = Field(
        description="GeoJSON, a GeoPackage or a shapefile, whose properties are these keys or OpenStreetMap's tags; or "
        "an OpenStreetMap extract."
    )
    crs: Crs | None = Field(None, description="What the file's coordinates are. Unset: as it says, or as they fit.")
