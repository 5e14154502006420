"""The `landscape` section of a recipe."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.recipe.coordinates import Crs
from worldbake_pipeline.recipe.land import Mask
from worldbake_pipeline.recipe.read_options import ReadOptions
from worldbake_pipeline.recipe.terms import Terms


class StreamPowerSettings(Settings):
    """Branching valleys, cut into a base or a file. An island with neither is made of them."""

    strength: float | None = Field(
        None, ge=0, le=4, description="How deep they are; 0 is off. Unset: 0 for a plain file, else 1."
    )
    iterations: int = Field(6, ge=1, le=100, description="Steps on each grid, from the coarsest to the finest.")


class WaterSettings(Mask):
    """The standing water of a real place."""

    file: Path = Field(description="Outlines in a vector file, or a picture or raster that is white on water.")
    invert: bool = Field(False, description="Whether the file shows the land instead.")
    crs: Crs | None = Field(None, description="What the outlines' coordinates are, as in `features`.")


class LandscapeSettings(ReadOptions):
    """The large forms: an island made by uplift and erosion, a base of layers, or an elevation file."""

    file: Path | tuple[Path, ...] | None = Field(
        None,
        description="An elevation file, relative to the recipe; or an archive, a folder or a list of tiles. "
        "Unset: generate.",
    )
    base: Terms = Field((), description="Weighted generators and files, summed. With `file`, they are added to it.")
    amplify: float = Field(
        1.0, ge=1, le=64, description="For a file: cells for each of its own, with eroded detail between them."
    )
    blockout: bool | None = Field(
        None,
        description="Whether the file is a crude layout, from which a landscape is grown. "
        "Unset: if it has no georeference, and is mostly terraces, boxes or cones.",
    )
    stream_power: StreamPowerSettings = StreamPowerSettings()
    sea: bool | None = Field(
        None,
        description="For a file or a base: whether voids, and ground at or below 0 m, are sea where they reach the "
        "edge. Unset: judged from the ground.",
    )
    water: WaterSettings | None = Field(
        None, description="For a file or a base: where its lakes and its sea really are."
    )
    land: float = Field(
        0.47, ge=0, le=1, description="Share of an island's map, or of a base, that is land. Not for a file."
    )
    mountains: float = Field(0.5, gt=0, le=1, description="Share of generated land in ranges and foothills.")
    relief: float | None = Field(
        None,
        gt=0,
        le=100_000,
        description="Metres at the peak of an island or a base, or at white in an image. "
        "Unset: 175 cells at 2048², less below, and more above as far as `voxels.height` allows.",
    )
    resolution: int | None = Field(
        None,
        ge=64,
        le=2048,
        description="Longest side of the global grid. Unset: 1024, or 2048 for a file or a world over 4096.",
    )

    @field_validator("file", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Path | tuple[Path, ...] | None:
        paths = value if isinstance(value, list | tuple) else [value]
        if value is not None and not (paths and all(isinstance(path, str | os.PathLike) for path in paths)):
            raise ValueError("must be a path, or a list of paths")
        return None if value is None else Path(paths[0]) if len(paths) == 1 else tuple(map(Path, paths))

    @model_validator(mode="after")
    def _refuse_unused_keys(self) -> Self:
        if self.amplify > 1 and self.file is None:
            raise ValueError("amplify needs a file")
        if self.blockout and (self.file is None or self.base or self.water):
            raise ValueError("blockout needs a file, and cannot go with base or water")
        if not self.supplied and self.water:
            raise ValueError("water needs a file or a base; for generated land, paint masks.land")
        if not self.supplied and self.stream_power != StreamPowerSettings():
            raise ValueError("stream_power needs a base or a file; without them the island is made by it")
        return self

    @property
    def supplied(self) -> bool:
        """Whether a file or a base decides the land's layout."""
        return self.file is not None or bool(self.base)

    @property
    def generated(self) -> bool:
        """Whether erosion makes the land, from uplift or from a blockout. Otherwise it is given cell by cell."""
        return not self.supplied or bool(self.blockout)

    @property
    def surveyed(self) -> bool:
        """Whether the land is a file's own, with nothing added or carved, and so keeps its shape."""
        return self.file is not None and not (self.base or self.blockout or self.carving)

    @property
    def carving(self) -> float:
        """The strength of stream power on given land."""
        usual = float(self.file is None or self.amplify > 1 or bool(self.blockout))
        return usual if self.stream_power.strength is None else self.stream_power.strength


Defaults = dict[str, dict[str, Any]]
# Real ground is already eroded, so a file keeps its shape and gets rivers of real widths.
FILE_DEFAULTS: Defaults = {
    "detail": {"noise": 0.0, "limit": 0.04},
    "thermal": {"iterations": 0},
    "rivers": {"width": 2.2, "meander": 0.0},
    "lakes": {"count": 0},
}
# However wide its cells, a file's ground is moved by no more metres than this, unless `detail.limit` is set.
MAX_FILE_DETAIL = 4.0
AMPLIFIED_DEFAULTS: Defaults = FILE_DEFAULTS | {"detail": {"noise": 0.3, "limit": 0.3}}
BLOCKOUT_DEFAULTS: Defaults = {"lakes": {"count": 0}, "deltas": {"count": 0}}  # either would change its layout
# A base has hollows of its own, and carving a finer grid would cost more than the regions do.
BASE_DEFAULTS: Defaults = {"lakes": {"count": 0}, "landscape": {"resolution": 1024}}


def implied_defaults(landscape: Any) -> Defaults:
    """The defaults that `landscape`, not yet validated, implies for other sections."""
    if not isinstance(landscape, dict):
        return {}
    if landscape.get("blockout") is True:
        return BLOCKOUT_DEFAULTS
    if landscape.get("file"):
        return FILE_DEFAULTS if str(landscape.get("amplify", 1)) in ("1", "1.0") else AMPLIFIED_DEFAULTS
    return BASE_DEFAULTS if landscape.get("base") else {}
