"""Block mappings: a host's file in config/mappings/, merged with a user's changes."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from worldbake_pipeline.base import documents
from worldbake_pipeline.base.bundled import CONFIG, bundled_table, merge_tables
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import to_input_error
from worldbake_pipeline.recipe.exports import GAMES, MappingSettings
from worldbake_pipeline.store.reading.life import block_table, world_life
from worldbake_pipeline.store.reading.world import World

Model = TypeVar("Model", bound=Settings)
Name = TypeVar("Name")
Document = tuple[str, dict[str, Any]]  # where it came from, and its keys

# Used when a mapping lacks a block that has no `fallback`. Molten is here since it lies in every world's caves.
DEFAULT_FALLBACKS = {"sea": "water", "mud": "dirt"} | dict.fromkeys(
    ("bedrock", "deepslate", "gravel", "snow", "molten"), "stone"
)


def user_documents(changes: MappingSettings | None) -> list[Document]:
    """The user's mapping documents, in the order in which they apply."""
    found: list[Document] = []
    if changes and changes.file:
        if changes.file.suffix.lower() not in documents.SUFFIXES:
            endings, games = ", ".join(documents.SUFFIXES), ", ".join(GAMES)
            raise InputError(
                f"{changes.file}: a mapping's name must end in one of {endings}. Luanti also takes {games}."
            )
        found.append((str(changes.file), documents.read(changes.file)))
    if changes and changes.blocks:
        found.append(("mapping", documents.normalize_document({"blocks": changes.blocks}, "mapping")))
    return found


def user_table(own: list[Document], key: str) -> dict[str, Any]:
    """The entries that a user gave under one key. `merge` refuses a value that is not a table."""
    tables = [document[key] for _, document in own if isinstance(document.get(key), dict)]
    return {name: value for table in tables for name, value in table.items()}


def built_in_mapping(host: str) -> Document:
    """A file of config/mappings/, merged over its `base` if it names one."""
    keys = bundled_table("mappings")[host]
    if "base" in keys:
        keys = merge_tables(built_in_mapping(keys["base"])[1], keys)
    return str(CONFIG / "mappings" / f"{host}.toml"), keys


def merge_mapping(model: type[Model], base: Document, own: list[Document]) -> Model:
    """Each table of a user's file replaces only the entries that it names."""
    merged: dict[str, Any] = {}
    for origin, document in [base, *own]:
        merged = merge_tables(merged, document)
        try:
            mapping = model.model_validate(merged)
        except ValidationError as error:
            raise to_input_error(error, origin, model) from None
    return mapping


def host_blocks(world: World, names: Mapping[str, Name], *extra: str) -> dict[str, Name]:
    """The host's name for each block of a world and for each of `extra`, by our name in lower case.

    A block that `names` lacks takes the first of its fallbacks that it has, and is left out if there is none.
    """
    life, found = world_life(world.manifest), dict[str, Name]()
    blocks = block_table(world.manifest).blocks
    for name in (*blocks, *extra):
        chain = life.fallbacks(name) if name in blocks and blocks[name].fallback else [name.lower()]
        if known := [link for link in (*chain, DEFAULT_FALLBACKS.get(chain[-1], "")) if link in names]:
            found[name.lower()] = names[known[0]]
    return found
