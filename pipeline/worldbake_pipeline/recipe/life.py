"""The `life` section of a recipe: the definitions in config/, merged with the recipe's own.

A loaded recipe holds every definition in full, so a world keeps those that it was baked with.
"""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, Field, ValidationInfo, model_validator

from worldbake_pipeline.base import documents
from worldbake_pipeline.base.bundled import bundled_table, merge_tables, optional_blocks
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.recipe.fluid_definitions import Name
from worldbake_pipeline.recipe.life_definitions import Biome, BiomeSite, Block, Ore, Species
from worldbake_pipeline.recipe.structures import MAX_RULES, StructureRules

TABLES = ("blocks", "biomes", "species", "ores")
# The context in which to validate a world's own recipe. Its layers index its biomes and species, so it gains none.
STORED = "stored"


def _entry(folder: str, table: str, name: str, keys: Any) -> Any:
    """One definition: the built-in one of that name, then its `file`, then its own keys."""
    keys = keys.model_dump() if isinstance(keys, BaseModel) else keys
    if not isinstance(keys, dict):
        return keys
    merged: dict[str, Any] = {}
    if (file := keys.get("file")) is not None:
        if not isinstance(file, str) or Path(file).suffix.lower() not in documents.SUFFIXES:
            raise InputError(f"{table}.{name}.file: must end in one of {', '.join(documents.SUFFIXES)} (got {file})")
        merged = documents.read(Path(file))
    merged = merge_tables(merged, {key: value for key, value in keys.items() if key != "file"})
    if folder + table == "blocks" and name in optional_blocks() and "fallback" in merged:
        return merged  # a whole definition, which may be older than the built-in one of that name
    return merge_tables(bundled_table(folder + table).get(name, {}), merged)


def with_built_in(data: dict[str, Any], names: Iterable[str], folder: str = "") -> dict[str, Any]:
    """A section's keys, with each of some tables merged into the one of that name in a `folder` of config/."""
    tables = {table: data.get(table, {}) for table in names if isinstance(data.get(table, {}), dict)}
    return data | {
        table: {name: _entry(folder, table, name, own.get(name, {})) for name in bundled_table(folder + table) | own}
        for table, own in tables.items()
    }


class LifeSettings(Settings):
    """Biomes, plants, caves and ores. Each table adds to the built-in one; an entry is keys, a `file`, or both."""

    trees: float = Field(1.0, ge=0, le=2, description="Multiplies the wooded share of every biome.")
    caves: float = Field(1.0, ge=0, le=1.5, description="Multiplies the tunnels, chambers and entrances. 0 is none.")
    blocks: dict[Name, Block] = Field(default_factory=dict, max_length=400, description="Blocks by name.")
    biomes: dict[Name, Biome] = Field(default_factory=dict, max_length=96, description="Biomes by name.")
    species: dict[Name, Species] = Field(default_factory=dict, max_length=160, description="Plants by name.")
    ores: dict[Name, Ore] = Field(default_factory=dict, max_length=48, description="Ores and rocks by name.")
    structures: StructureRules = Field(
        default_factory=dict,
        max_length=MAX_RULES,
        exclude_if=lambda rules: not rules,
        description="Only those that are named stand. True is a built-in one as it comes, or all of them.",
    )

    @model_validator(mode="before")
    @classmethod
    def _merge_with_built_in(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            return data
        kept = {"biomes", "species"} & data.keys() if info.context == STORED else set()
        return with_built_in(data, [table for table in TABLES if table not in kept])

    def _check_reference(self, where: str, name: str | None, table: str, *kinds: str) -> None:
        known = getattr(self, table)
        if name is not None and name not in known:
            raise ValueError(f"{where}: {name} is not among life.{table}. {suggest_name(name, known)}")
        if name is not None and kinds and ("loose" if known[name].loose else known[name].kind) not in kinds:
            raise ValueError(f"{where}: must be a block that is {' or '.join(kinds)}, and {name} is not")

    def _check_species(self, where: str, plant: Species, built_in: dict[str, Any]) -> None:
        """A recipe may give the name of an optional block to one of its own. The built-in species then lacks it."""
        kind = "wood" if plant.has_leaves else "loose" if plant.form == "boulder" else "plant"
        for key, kinds in (
            ("block", () if plant.is_aquatic else (kind,)),
            ("leaves", ("leaves",)),
            ("fruit", ("plant",)),
            ("bed", ("ground",)),
            ("cap", ("plant",)),
        ):
            if (name := getattr(plant, key)) not in optional_blocks() or name != built_in.get(key):
                self._check_reference(f"{where}.{key}", name, "blocks", *kinds)
                if key == "block" and not plant.takes(self.blocks[name]):
                    raise ValueError(f"{where}.block: must {'' if plant.is_aquatic else 'not '}be an aquatic block")

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        built_in = {name: keys for name, keys in bundled_table("blocks").items() if name not in optional_blocks()}
        for name, block in self.blocks.items():
            self._check_reference(f"blocks.{name}.fallback", block.fallback, "blocks")
            if name in built_in and (block.kind, block.loose) != (built_in[name]["kind"], "loose" in built_in[name]):
                raise ValueError(f"blocks.{name}: a built-in block keeps its kind")
            if name not in built_in and (block.fallback is None or block.kind in ("air", "fluid")):
                raise ValueError(f"blocks.{name}: a new block needs a fallback, and is neither air nor a fluid")
        palette = BlockIds(list(self.blocks), self.blocks)
        for name, block in self.blocks.items():
            for text, stand_in in block.native.items():
                if (other := self.blocks.get(palette.split(stand_in)[0])) is None or other.native:
                    raise ValueError(f"blocks.{name}.native.{text}: {stand_in} is not a block that can stand in")
            if self.blocks[self.fallbacks(name)[-1]].fallback:
                raise ValueError(f"blocks.{name}.fallback: the fallbacks go round in a circle")
        for name, biome in self.biomes.items():
            self._check_reference(f"biomes.{name}.like", biome.like, "biomes")
            for key in ("turf", "soil", "rock", "sand_block"):
                self._check_reference(f"biomes.{name}.{key}", getattr(biome, key), "blocks", "ground")
            for species in biome.species:
                self._check_reference(f"biomes.{name}.species", species, "species")
        if empty := [site for site in get_args(BiomeSite) if all(biome.site != site for biome in self.biomes.values())]:
            raise ValueError(f"biomes: none is left for the site {empty[0]}")
        for name, plant in self.species.items():
            self._check_species(f"species.{name}", plant, bundled_table("species").get(name, {}))
        for name, ore in self.ores.items():
            self._check_reference(f"ores.{name}.block", ore.block, "blocks", "ore", "ground")
        return self

    def fallbacks(self, name: str) -> list[str]:
        """A block, followed by its fallbacks in order."""
        chain = [name]
        while (block := self.blocks.get(chain[-1])) and block.fallback and block.fallback not in chain:
            chain.append(block.fallback)
        return chain


@functools.cache
def built_in_life() -> LifeSettings:
    return LifeSettings.model_validate({})
