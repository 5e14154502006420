"""The `fluids` section of a recipe."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.recipe.fluid_definitions import Fluid, QualifiedName
from worldbake_pipeline.recipe.fluid_library import load_definitions


class Spring(Settings):
    """Sources of a fluid, set on the ground."""

    fluid: QualifiedName = Field("water", description="The fluid's name.")
    at: tuple[int, int] | Literal["crater"] = Field(description='The cell [x, z], or "crater" for the volcano\'s.')
    offset: tuple[int, int] = Field((0, 0), description="Cells east and south of `at`.")
    radius: int = Field(0, ge=0, le=64, description="Cells around it that get sources too.")
    stream: int = Field(
        0,
        ge=0,
        le=4096,
        description="Sources also follow the way downhill for so many cells, or until they meet water.",
    )

    @field_validator("at", mode="wrap")
    @classmethod
    def _merge_union_errors(cls, value: Any, validate: Any) -> Any:
        try:
            return validate(value)
        except ValueError:
            raise ValueError(f'must be [x, z] or "crater" (got {value!r:.60})') from None


class FluidSettings(Settings):
    """The voxel fluids."""

    active: bool = Field(True, description="Whether fluids flow. If not, sources stay as placed, after edits too.")
    definitions: dict[str, Fluid] = Field(
        default_factory=lambda: load_definitions({}),
        description="Fluids by name, over water and molten. Each is a table of keys, or `file`, or both.",
    )
    springs: tuple[Spring, ...] = Field((), max_length=256, description="Sources of any fluid, set on the ground.")

    @field_validator("definitions", mode="before")
    @classmethod
    def _load_definitions(cls, given: Any) -> Any:
        return load_definitions(given) if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _springs_are_defined(self) -> "FluidSettings":
        for number, spring in enumerate(self.springs):
            if spring.fluid not in self.definitions:
                hint = suggest_name(spring.fluid, self.definitions)
                raise ValueError(f"springs.{number}.fluid: no fluid is called {spring.fluid}. {hint}")
        return self
