"""The `towns` section of a recipe: the definitions in config/towns/, merged with the recipe's own."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, model_validator

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.recipe.fluid_definitions import Name
from worldbake_pipeline.recipe.life import with_built_in

Setting = Literal["harbour", "confluence", "ford", "lake", "mountain"]
SETTINGS: tuple[Setting, ...] = get_args(Setting)
Words = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,24}$")], ...],
    Field(min_length=1, max_length=512),
    BeforeValidator(lambda words: words.split() if isinstance(words, str) else words),
]


class PlaceNames(Settings):
    """The parts of towns' names. Each list may be one text, with spaces between its words."""

    temperature: float = Field(ge=-30, le=40, description="°C. A town takes the names that are nearest to its own.")
    starts: Words = Field(description="What a name starts with.")
    ends: dict[Setting, Words] = Field(min_length=len(SETTINGS), description="What it ends with, by where it stands.")
    qualifiers: Words = Field(description="Words that go before a name that is taken.")


class TownSettings(Settings):
    """Towns, and the roads between them. `towns = true` asks for them as they come."""

    enabled: bool = Field(False, description="Whether the land is settled. Unset: whether any other key is given.")
    spacing: int = Field(560, ge=340, le=65_536, description="The fewest cells between two towns.")
    roads: bool = Field(True, description="Whether roads join them.")
    names: dict[Name, PlaceNames] = Field(default_factory=dict, max_length=16, description="Sets of names.")

    @model_validator(mode="before")
    @classmethod
    def _merge_with_built_in(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {"enabled": True} | with_built_in(data, ("names",), "towns/")


def wild() -> TownSettings:
    return TownSettings(enabled=False)
