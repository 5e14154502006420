"""`life.structures`: what is built, and the rules for where it stands. The built-in ones are in config/structures/."""

import functools
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, Field, field_validator, model_validator

from worldbake_pipeline.base import documents
from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.recipe.fluid_definitions import Name
from worldbake_pipeline.recipe.life_definitions import InOrder

SCHEMATIC_SUFFIXES = (".schem", ".litematic", ".nbt", ".mts", ".vox", ".schematic")
MAX_RULES, WIDEST_PIECE = 32, 48
DESIGN_KEYS = ("legend", "variants", "pieces", "rooms_of")
# The characters of a piece that need no line in the legend, and those that mean something more than their blocks.
FIXED_LEGEND = "_ leave\n. air\n@ air\n+ air\n= leave"
ANCHOR, JOINT, DOORWAY = "@+="
CHOICE = re.compile(r"(?:(\d{1,3})\*)?([\w$]+(?:\[[\w$=,]*\])?)(?: ([a-z_]{1,32})(?:=([\w$:/.]{1,96}))?)?", re.ASCII)

Phrase = Annotated[str, Field(max_length=240)]
Count = Annotated[int, Field(ge=0, le=64)]
Repeats = Annotated[int, Field(ge=0, le=256)]
Level = Annotated[int, Field(ge=-2048, le=2048)]
Turn = Annotated[Literal[0, 90, 180, 270], BeforeValidator(lambda turn: _degrees(turn))]
StructureSite = Literal["land", "summit", "pass", "fall", "sea_floor", "cave", "ore"]


def _degrees(turn: Any) -> Any:
    """−90 is 270, and the command line gives text."""
    return int(float(turn)) % 360 if re.fullmatch(r"\s*[-+]?\d{1,4}(\.0*)?\s*", str(turn)) else turn


class Choice(NamedTuple):
    """One of the things that a character may become."""

    weight: int
    block: str  # or `leave`
    marker: str
    value: str


@functools.lru_cache(maxsize=64)
def parse_legend(text: str) -> dict[str, list[Choice]]:
    """A later line for a character replaces an earlier one."""
    legend = {}
    for line in filter(None, map(str.strip, f"{FIXED_LEGEND}\n{text}".splitlines())):
        found = [CHOICE.fullmatch(choice.strip()) for choice in line[1:].split("|")]
        choices = [Choice(int(one[1] or 1), one[2], one[3] or "", one[4] or "") for one in found if one]
        if line[1:2] != " " or not "!" <= line[0] <= "~" or len(choices) < len(found) or len(choices) > 16:
            raise ValueError(f"{line[:60]!r} is not a character and its blocks, as in `c 2*air | chest loot=ruin`")
        legend[line[0]] = [choice for choice in choices if choice.weight] or choices
    return legend


@functools.lru_cache(maxsize=256)
def parse_layers(text: str) -> list[list[str]]:
    """Rows from north to south, for each layer from the lowest. Layers stand side by side, in one or more bands."""
    layers: list[list[str]] = []
    for band in re.split(r"\n\s*\n", text.strip()):
        rows = [line.split() for line in band.splitlines()]
        if len({len(row) for row in rows}) != 1:
            raise ValueError("the lines of a band must have the same number of layers")
        layers += map(list, zip(*rows, strict=True))
    if len({len(layer) for layer in layers}) != 1 or len({len(row) for layer in layers for row in layer}) != 1:
        raise ValueError("all must have the same width and depth")
    if max(len(layers), len(layers[0]), len(layers[0][0])) > WIDEST_PIECE:
        raise ValueError(f"a piece has at most {WIDEST_PIECE} blocks along a side")
    return layers


class Grounding(Settings):
    """How a structure meets the ground."""

    sunk: int = Field(0, ge=0, le=512, description="Its layers at or under the ground's top block, as for a cellar.")
    level: bool = Field(True, description="Whether the ground under it is levelled.")
    apron: int = Field(6, ge=0, le=16, description="Cells over which that eases into the land. 0 only cuts.")
    foundation: Phrase = Field("cobblestone", description="The block that carries it down to the ground, or none.")
    air: bool = Field(True, description="Whether a schematic's air replaces what is there. A tree's never does.")
    blocks: dict[Phrase, Phrase] = Field(
        {}, max_length=256, description="A schematic's block or #rrggbb colour, and ours to use instead, or leave."
    )

    @field_validator("foundation", mode="wrap")
    @classmethod
    def _foundation_as_switch(cls, value: Any, validate: Any) -> Any:
        return validate({"false": "none", "true": "cobblestone"}.get(str(value).lower(), value))


class DesignPiece(Settings):
    """A room, a passage or a whole building, drawn in characters."""

    name: Name = Field(description="For messages.")
    role: Literal["start", "room", "last"] = Field(
        "room", description="One start stands on the site, rooms are joined to it, and one last ends the longest way."
    )
    layers: str = Field(max_length=16_384, description="Plans with north at the top, side by side from the lowest.")
    weight: float = Field(1.0, gt=0, le=1000, description="Against the others of its role.")
    most: Count = Field(64, description="Of it, in one structure.")
    sunk: Count | None = Field(None, description="A start's own, in place of the structure's.")
    stretch: Count | None = Field(None, description="A layer of a start that is repeated to reach its depth.")
    decay: float = Field(0.0, ge=0, le=1, description="The share of a start's height that may have fallen.")

    @field_validator("layers")
    @classmethod
    def _check_layers(cls, text: str) -> str:
        parse_layers(text)
        return text

    @model_validator(mode="after")
    def _check_layer_numbers(self) -> Self:
        if max(self.sunk or 0, (self.stretch or 0) + 1) > len(parse_layers(self.layers)):
            raise ValueError("sunk and stretch must be within its layers")
        return self


class StructureRule(Grounding):
    """Schematics or a design, and where they stand. At most one stands in each square of a lattice."""

    file: Path | Annotated[tuple[Path, ...], Field(min_length=1, max_length=64)] | None = Field(
        None, description="A schematic, or a list to choose from; or else a file of these keys."
    )
    site: StructureSite = Field("land", description="What it looks for.")
    tree: bool = Field(False, description="Whether it grows as a tree does: on the ground as it is, among the plants.")
    spacing: int = Field(256, ge=4, le=65_536, description="Cells across a square. It widens to fit the structure.")
    chance: float = Field(1.0, ge=0, le=1, description="Share of the squares that are tried.")
    near_spawn: Annotated[tuple[Level, Level], InOrder] | None = Field(
        None, description="One more stands on land this far from the spawn: cells, least and most."
    )
    biomes: tuple[Name, ...] = Field((), max_length=64, description="The only biomes that it stands in. Unset: all.")
    height: Annotated[tuple[Level, Level], InOrder] = Field(
        (-2048, 2048), description="Of its ground: blocks above the sea's level, least and most."
    )
    relief: int = Field(5, ge=0, le=512, description="The most blocks that the ground may rise across it.")
    turns: tuple[Turn, ...] = Field((0, 90, 180, 270), min_length=1, max_length=4, description="Degrees, clockwise.")
    legend: str = Field("", max_length=8192, description="A line for each character of the pieces: its blocks.")
    variants: tuple[Phrase, ...] = Field(
        (), max_length=16, description="A structure takes one, whose words replace $1, $2 and so on in the legend."
    )
    pieces: tuple[DesignPiece, ...] = Field((), max_length=32, description="A design, in place of a schematic.")
    rooms_of: Name | None = Field(None, description="A built-in design whose rooms and legend it takes.")
    rooms: Annotated[tuple[Count, Count], InOrder] = Field((0, 0), description="Rooms to join, least and most.")
    reach: int = Field(40, ge=8, le=64, description="Cells from the site within which rooms lie.")
    depth: Annotated[tuple[Repeats, Repeats], InOrder] = Field(
        (0, 0), description="How often a start's `stretch` is added, least and most. At ore, as often as reaches it."
    )

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.file,) if isinstance(self.file, Path) else self.file or ()

    def legend_of(self, variant: str) -> dict[str, list[Choice]]:
        words = dict(enumerate(variant.split(), 1))
        return parse_legend(re.sub(r"\$(\d)", lambda number: words.get(int(number[1]), number[0]), self.legend))

    @model_validator(mode="after")
    def _check_design(self) -> Self:
        if bool(self.file) == bool(self.pieces):
            raise ValueError("needs either a schematic as its file, or pieces")
        if self.pieces and all(piece.role != "start" for piece in self.pieces):
            raise ValueError("pieces: one must have the role start")
        if (self.tree or self.near_spawn) and self.site != "land":
            raise ValueError("tree and near_spawn need the site land")
        if self.tree and self.pieces:
            raise ValueError("a tree needs a schematic")
        for variant in self.variants or ("",):
            known = self.legend_of(variant)
            for piece in self.pieces:
                if unknown := set("".join(piece.layers.split())) - known.keys():
                    raise ValueError(f"pieces: {piece.name} has the character {min(unknown)!r}, which the legend lacks")
        return self


def _read_definition(name: str, path: Path) -> dict[str, Any]:
    """Its own schematics are named from its folder."""
    keys = documents.read(path)
    if (file := keys.get("file")) is None:
        return keys
    if not all(isinstance(one, str) for one in (file if isinstance(file, list) else [file])):
        raise InputError(f"{path}: file: must be the name of a schematic for {name}, or a list of them")
    return keys | {"file": [str(path.parent / one) for one in (file if isinstance(file, list) else [file])]}


def _rule(name: str, keys: Any) -> Any:
    """The built-in one of that name, then a file of keys, then its own keys. A schematic replaces a design."""
    built_in = bundled_table("structures")
    keys = keys.model_dump() if isinstance(keys, BaseModel) else {} if _switch(keys) else keys
    if not isinstance(keys, dict):
        return keys
    if isinstance(file := keys.get("file"), str) and Path(file).suffix.lower() in documents.SUFFIXES:
        keys = _read_definition(name, Path(file)) | {key: value for key, value in keys.items() if key != "file"}
    if name not in built_in and not keys.keys() & {"file", "pieces"}:
        raise ValueError(f"{name:.60} needs a file, since it is not built in. {suggest_name(name, built_in)}")
    inherited = built_in.get(name, {})
    keys = {key: value for key, value in inherited.items() if not (keys.get("file") and key in DESIGN_KEYS)} | keys
    if (lender := keys.pop("rooms_of", None)) and not any(map(_is_room, _as_list(keys.get("pieces")))):
        if str(lender) not in built_in:
            raise ValueError(f"{name}.rooms_of: there is no {lender!s:.60}. {suggest_name(str(lender), built_in)}")
        keys["legend"] = f"{built_in[lender]['legend']}{keys.get('legend', '')}"
        keys["pieces"] = [*_as_list(keys.get("pieces")), *filter(_is_room, built_in[lender]["pieces"])]
    return keys


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _is_room(piece: Any) -> bool:
    return isinstance(piece, dict) and piece.get("role", "room") == "room"


def _switch(value: Any) -> bool | None:
    return {"true": True, "false": False}.get(str(value).strip().lower()) if isinstance(value, bool | str) else None


def _asked_for(rules: Any) -> Any:
    """Only the structures that are named exist. True names every built-in one, and false takes one out."""
    if (everything := _switch(rules)) is not None:
        rules = dict.fromkeys(bundled_table("structures"), everything)
    if not isinstance(rules, dict) or len(rules) > MAX_RULES:
        return rules
    return {name: _rule(name, keys) for name, keys in rules.items() if _switch(keys) is not False}


StructureRules = Annotated[
    dict[Name, StructureRule],
    BeforeValidator(_asked_for, json_schema_input_type=dict[Name, StructureRule | bool] | bool),
]
