"""What towns are made from: names, styles, buildings, furniture and props. The built-in ones are in config/towns/."""

import functools
import re
from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.recipe.fluid_definitions import Name
from worldbake_pipeline.recipe.life_definitions import InOrder

Setting = Literal["harbour", "confluence", "ford", "lake", "mountain"]
SETTINGS: tuple[Setting, ...] = get_args(Setting)
RoofForm = Literal["gable", "steep", "shallow", "hip", "low_hip", "spire", "flat"]
PropPlace = Literal["centre", "square", "lamp", "yard", "field", "orchard", "mooring", "roof", "tower"]
# The whole block that goes with each material of stairs and slabs, except the woods.
FULL_BLOCKS = {
    "cobblestone": "cobblestone",
    "mossy_cobblestone": "cobblestone[finish=mossy]",
    "stone_brick": "stone_bricks",
    "sandstone": "bricks[material=sandstone]",
    "brick": "bricks[material=clay]",
    "dark_brick": "bricks[material=dark]",
    "thatch": "thatch",
}
LEAVE_AND_AIR = "._"  # in a prop's layers
PROP_SIDE = 24  # the most blocks along any side of a prop


def with_blocks(chosen: dict[str, str]) -> dict[str, str]:
    """A choice of `StyleMaterials`, with `stone_block` and `roof_block`, and with no braces left."""
    blocks = {f"{role}_block": FULL_BLOCKS.get(chosen[role], f"{chosen[role]}_planks") for role in ("stone", "roof")}
    return {role: text.format_map(chosen | blocks) for role, text in chosen.items()} | blocks


def _check_braces(text: str) -> str:
    if re.search("[{}]", re.sub(r"\{[a-z_]+\}", "", text)):
        raise ValueError("braces must hold the name of a material, as in {wood}")
    return text


AsWords = BeforeValidator(lambda words: words.split() if isinstance(words, str) else words)
Words = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,24}$")], ...], Field(min_length=1, max_length=512), AsWords
]
BlockText = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_check_braces)]
Choices = Annotated[tuple[BlockText, ...], Field(min_length=1, max_length=32), AsWords]
Share = Annotated[float, Field(ge=0, le=1)]
Sides = Annotated[tuple[Annotated[int, Field(ge=5, le=15)], Annotated[int, Field(ge=5, le=15)]], InOrder]
Storeys = Annotated[tuple[Annotated[int, Field(ge=1, le=6)], Annotated[int, Field(ge=1, le=6)]], InOrder]


class PlaceNames(Settings):
    """The parts of towns' names. Each list may be one text, with spaces between its words."""

    temperature: float = Field(ge=-30, le=40, description="°C. A town takes the names that are nearest to its own.")
    starts: Words = Field(description="What a name starts with.")
    ends: dict[Setting, Words] = Field(min_length=len(SETTINGS), description="What it ends with, by where it stands.")
    qualifiers: Words = Field(description="Words that go before a name that is taken.")


class StyleMaterials(Settings):
    """Each building draws one from every list. Repeat an entry to make it commoner."""

    wood: Choices = Field(description="The wood of floors, doors, fences and furniture.")
    frame: Choices = Field(description="The wood of posts and beams.")
    stone: Choices = Field(description="The material of foundations, chimneys and steps, as `stairs` names it.")
    roof: Choices = Field(description="The material of roofs, as `stairs` names it.")
    wall: Choices = Field(description="The block of walls.")
    lower: Choices = Field(description="The block of the ground floor's walls, under an upper floor.")
    colour: Choices = Field(description="The colour of beds, rugs and awnings.")
    tree: Choices = Field(description="The wood of planted trees.")
    paving: Choices = Field(description="The block of the square and of the streets near it.")


class TownStyle(Settings):
    """How a climate builds."""

    biomes: Annotated[tuple[Name, ...], AsWords] = Field(min_length=1, max_length=64, description="Where it is used.")
    mountain: bool = Field(False, description="Whether it is only for mountain villages, which prefer it.")
    roofs: Annotated[tuple[RoofForm, ...], AsWords] = Field(min_length=1, max_length=32, description="Forms of roof.")
    framed: Share = Field(0.0, description="Share of houses with posts and beams in their walls.")
    balconies: Share = Field(0.0, description="Share of upper floors with a balcony.")
    stilts: bool = Field(False, description="Whether houses stand on posts.")
    lane: BlockText = Field("path", description="The block of the outer lanes.")
    materials: StyleMaterials


class Building(Settings):
    """A kind of building. Those with the least `ring` take their plots first."""

    count: Annotated[tuple[Annotated[int, Field(ge=0, le=60)], Annotated[int, Field(ge=0, le=60)]], InOrder] = Field(
        description="How many a town has, if they fit: the smallest town, and the largest."
    )
    ring: Share = Field(description="Where it likes to stand: 0 on the square, and 1 at the town's edge.")
    settings: Annotated[tuple[Setting, ...], AsWords] = Field((), description="The only towns that have it.")
    waterside: bool = Field(False, description="Whether it stands by the quay. Without one there is none.")
    width: Sides = Field(description="Blocks along the street, least and most.")
    depth: Sides = Field(description="Blocks back from the street, least and most.")
    storeys: Storeys = Field((1, 1), description="Least and most.")
    wing: Share = Field(0.0, description="Share of them with a wing towards the street.")
    nave: int = Field(0, ge=0, le=15, description="Blocks of a hall behind it, which makes it the hall's tower.")
    roof: RoofForm | None = Field(None, description="Unset: one of the style's.")
    walls: Choices | None = Field(None, description="A block for each storey, in turn. Unset: the style's.")
    crown: Name | None = Field(None, description="A prop that stands on it, in place of a roof.")
    furniture: Annotated[tuple[Name, ...], AsWords] = Field((), max_length=64, description="For the ground floor.")
    upstairs: Annotated[tuple[Name, ...], AsWords] = Field((), max_length=64, description="For each floor above it.")
    loot: Name = Field("house", description="The table for its chests.")
    villager: Name | None = Field(None, description="The profession of whoever lives in it.")


class Furniture(Settings):
    """A row of blocks against a wall. {out} faces into the room, {along} along the row and {back} against it."""

    row: tuple[Choices, ...] = Field(min_length=1, max_length=5, description="Its columns, each from the floor up.")
    chimney: bool = Field(False, description="Whether a chimney rises from its first column.")
    in_middle: bool = Field(False, description="Whether it stands clear of the walls, if there is room to pass it.")


@functools.lru_cache(maxsize=256)
def _read_layers(layers: tuple[str, ...], letters: tuple[str, ...]) -> Array:
    return np.array([[[*map(letters.index, row)] for row in layer.split()] for layer in layers], np.uint16)


class Prop(Settings):
    """A small thing, such as a well or a boat, drawn in letters. It faces south."""

    place: PropPlace = Field(description="Where a town puts it.")
    styles: Annotated[tuple[Name, ...], AsWords] = Field((), max_length=32, description="The only styles that have it.")
    weight: int = Field(1, ge=0, le=100, description="How often it is chosen, against the others of its place.")
    sunk: int = Field(0, ge=0, le=PROP_SIDE, description="Its layers that lie in the ground, the water or the tower.")
    layers: tuple[Annotated[str, Field(max_length=2 * PROP_SIDE**2), AfterValidator(str.lower)], ...] = Field(
        min_length=1,
        max_length=PROP_SIDE,
        description="From the lowest. Each has rows from the north, with spaces between. A dot is nothing, and _ air.",
    )
    legend: dict[Annotated[str, Field(pattern=r"^[^._\s]$")], BlockText] = Field(
        description="Each letter's block, in either case."
    )

    @model_validator(mode="after")
    def _check_drawing(self) -> Self:
        shapes = {tuple(map(len, layer.split())) for layer in self.layers}
        if len(shapes) > 1 or len(set(rows := shapes.pop())) != 1 or max(len(rows), *rows) > PROP_SIDE:
            raise ValueError(f"layers: all must have the same number of rows of one length, at most {PROP_SIDE}")
        if unknown := set("".join("".join(self.layers).split())) - {*LEAVE_AND_AIR, *self.legend}:
            raise ValueError(f"layers: {min(unknown)} is not in the legend")
        return self

    @property
    def cells(self) -> Array:
        """[y, z, x]: each voxel's place in `LEAVE_AND_AIR` followed by the legend."""
        return _read_layers(self.layers, (*LEAVE_AND_AIR, *self.legend))
