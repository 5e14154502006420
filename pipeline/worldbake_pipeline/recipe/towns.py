"""The `towns` section of a recipe: the definitions in config/towns/, merged with the recipe's own."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.recipe.fluid_definitions import Name
from worldbake_pipeline.recipe.life import with_built_in
from worldbake_pipeline.recipe.life_definitions import Block
from worldbake_pipeline.recipe.town_definitions import Building, Furniture, PlaceNames, Prop, TownStyle, with_blocks

TABLES = ("names", "styles", "buildings", "furniture", "props")
# The blocks that houses and streets make of each of a style's materials.
BUILT_WITH = {
    "wood": "{wood}_planks door[material={wood}]",
    "frame": "{frame}_log fence[material={frame}]",
    "stone": "{stone_block} stairs[material={stone}]",
    "roof": "{roof_block} stairs[material={roof}]",
    "colour": "wool[colour={colour}] carpet[colour={colour}]",
} | {role: f"{{{role}}}" for role in ("wall", "lower", "paving")}


def _check_names(where: str, names: Iterable[str | None], table: str, known: Collection[str]) -> None:
    for name in names:
        if name is not None and name not in known:
            raise ValueError(f"{where}: {name} is not among towns.{table}. {suggest_name(name, known)}")


class TownSettings(Settings):
    """Towns, and the roads between them. `towns = true` asks for them as they come.

    Each table adds to the built-in one; an entry is keys, a `file`, or both.
    """

    enabled: bool = Field(False, description="Whether the land is settled. Unset: whether any other key is given.")
    spacing: int = Field(700, ge=340, le=65_536, description="The fewest cells between two towns.")
    roads: bool = Field(True, description="Whether roads join them.")
    names: dict[Name, PlaceNames] = Field(default_factory=dict, max_length=16, description="Sets of names.")
    styles: dict[Name, TownStyle] = Field(default_factory=dict, max_length=32, description="Styles by name.")
    buildings: dict[Name, Building] = Field(default_factory=dict, max_length=48, description="Buildings by name.")
    furniture: dict[Name, Furniture] = Field(default_factory=dict, max_length=64, description="Furniture by name.")
    props: dict[Name, Prop] = Field(default_factory=dict, max_length=96, description="Props by name.")

    @model_validator(mode="before")
    @classmethod
    def _merge_with_built_in(cls, data: Any) -> Any:
        return {"enabled": True} | with_built_in(data, TABLES, "towns/") if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for name, building in self.buildings.items():
            _check_names(f"buildings.{name}", building.furniture + building.upstairs, "furniture", self.furniture)
            _check_names(f"buildings.{name}.crown", [building.crown], "props", self.props)
        for name, prop in self.props.items():
            _check_names(f"props.{name}.styles", prop.styles, "styles", self.styles)
        return self

    def _block_texts(self, style: TownStyle) -> Iterator[tuple[str, str]]:
        """Each block that a style may use, with the key that asks for it."""
        yield from (
            (f"styles.*.materials.{role}", text) for role, texts in BUILT_WITH.items() for text in texts.split()
        )
        yield "styles.*.lane", style.lane
        yield from (
            (f"buildings.{name}.walls", text) for name, one in self.buildings.items() for text in one.walls or ()
        )
        for name, piece in self.furniture.items():
            yield from ((f"furniture.{name}.row", text) for column in piece.row for text in column)
        yield from (
            (f"props.{name}.legend", text) for name, prop in self.props.items() for text in prop.legend.values()
        )

    def check_blocks(self, blocks: Mapping[str, Block]) -> None:
        """Raise `ValueError` for a block that does not exist, in whichever of its materials."""
        if all(getattr(self, table) == getattr(wild(), table) for table in TABLES):
            return
        palette = BlockIds([*blocks], blocks)
        for name, style in self.styles.items():
            for turn in range(max(len(options) for _, options in style.materials)):
                where = "styles.*.materials"
                try:
                    words = with_blocks({role: options[turn % len(options)] for role, options in style.materials})
                    for where, text in self._block_texts(style):
                        sides = dict.fromkeys(
                            ("out", "along", "back") if where.startswith("furniture") else (), "north"
                        )
                        palette.require(text.format_map(words | sides))
                except (InputError, KeyError) as error:
                    cause = f"there is no material called {error.args[0]}" if isinstance(error, KeyError) else error
                    raise ValueError(f"towns.{where.replace('*', name)}: {cause}") from None


@functools.cache
def wild() -> TownSettings:
    return TownSettings(enabled=False)
