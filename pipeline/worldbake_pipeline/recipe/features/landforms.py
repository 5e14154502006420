"""The features that shape the land: coasts, high ground, valleys and water."""

import contextlib
from typing import Any, Literal

from pydantic import (
    ConfigDict,
    Field,
    model_validator,
)

from worldbake_pipeline.recipe.features.drawn import (
    Disc,
    DrawnFeature,
    Landform,
    Line,
    OutlinedFeature,
    Point,
    Profiled,
    Ring,
    per_point_list,
)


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
                return keys | {"height": max(float(one) for one in per_point_list(keys["heights"]) if one is not None)}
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
