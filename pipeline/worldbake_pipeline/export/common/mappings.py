"""Block mappings: a host's file in config/mappings/, merged with a user's changes.

A key of [blocks] is a block with any of its properties, and the key that names the most of a variant's wins. In a
value, {facing} stands for that property's value, and {facing:TABLE} for what [words.TABLE] has for that value.
"""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Generic, TypeVar, cast

from pydantic import Field, ValidationError

from worldbake_pipeline.base import documents
from worldbake_pipeline.base.bundled import CONFIG, bundled_table, merge_tables, read_folder
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import to_input_error
from worldbake_pipeline.export.common.variants import BlockVariant, BlockVariants, block_variants, with_defaults
from worldbake_pipeline.recipe.block_states import BlockIds, Properties
from worldbake_pipeline.recipe.exports import GAMES, MappingSettings
from worldbake_pipeline.recipe.life import built_in_life
from worldbake_pipeline.store.reading.world import World

Model = TypeVar("Model", bound=Settings)
Name = TypeVar("Name")
Document = tuple[str, dict[str, Any]]  # where it came from, and its keys
Words = dict[str, dict[str, Annotated[str, Field(max_length=200)]]]
PLACEHOLDER = r"\{([a-z0-9_]+)(?::([a-z0-9_]+))?\}"
OTHER = "*"  # in a table of words: every value that it does not list

# Used when a mapping lacks a block that has no `fallback`. Molten is here since it lies in every world's caves.
DEFAULT_FALLBACKS = {"sea": "water", "mud": "dirt"} | dict.fromkeys(
    ("bedrock", "deepslate", "gravel", "snow", "molten"), "stone"
)


class ByProperties(Generic[Name]):
    """A table whose keys are blocks with any of their properties."""

    def __init__(self, table: Mapping[str, Name], palette: BlockIds | None = None) -> None:
        """The keys' prefixes are those of `palette`, or of the built-in blocks."""
        self._rows: dict[str, list[tuple[Properties, Name]]] = {}
        rows = []
        for key, value in reversed(list(table.items())):
            is_own = palette and palette.split(key)[0] in palette
            rows.append((*(palette if palette and is_own else _built_in_palette()).split(key), value))
        for name, properties, value in sorted(rows, key=lambda row: -len(row[1])):
            self._rows.setdefault(name, []).append((properties, value))

    def get(self, name: str, properties: Properties) -> Name | None:
        """The value of the key that names the most of these properties, and no other."""
        return next((value for wanted, value in self._rows.get(name, ()) if wanted.items() <= properties.items()), None)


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


@functools.cache
def _built_in_palette() -> BlockIds:
    return BlockIds(list(blocks := built_in_life().blocks), blocks)


def _override(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`merge_tables`, in which a key of [blocks] also replaces those for some of its own states."""
    if isinstance(changes.get("blocks"), dict) and "blocks" in base:
        split = _built_in_palette().split
        given, kept = ByProperties(changes["blocks"]), base["blocks"].items()
        kept = [(key, value) for key, value in kept if key in changes["blocks"] or given.get(*split(key)) is None]
        base = base | {"blocks": dict(kept)}
    return merge_tables(base, changes)


def _add_topic(keys: dict[str, Any], topic: dict[str, Any]) -> dict[str, Any]:
    """As `merge_tables`, but a list is added to."""
    lists = {key: keys.get(key, []) + value for key, value in topic.items() if isinstance(value, list)}
    return merge_tables(keys, topic | lists)


@functools.cache
def built_in_mapping(host: str) -> Document:
    """A file of config/mappings/ with those in the folder of its name, over its `base`. Do not change the result."""
    keys = functools.reduce(_add_topic, read_folder(f"mappings/{host}").values(), bundled_table("mappings")[host])
    if "base" in keys:
        base = built_in_mapping(keys["base"])[1]
        keys = _override(base, _add_topic({key: base[key] for key in keys if isinstance(base.get(key), list)}, keys))
    return str(CONFIG / "mappings" / f"{host}.toml"), keys


def merge_mapping(model: type[Model], base: Document, own: list[Document]) -> Model:
    """Each table of a user's file replaces only the entries that it names."""
    merged: dict[str, Any] = {}
    for origin, document in [base, *own]:
        merged = _override(merged, document)
        try:
            mapping = model.model_validate(merged)
        except ValidationError as error:
            raise to_input_error(error, origin, model) from None
    return mapping


def _fill_in(template: str, variant: BlockVariant, words: Words) -> str:
    def word(placeholder: re.Match[str]) -> str:
        key, table = placeholder.groups()
        if table and table not in words:
            raise InputError(f"mapping: blocks.{variant.name}: {placeholder[0]} needs the table [words.{table}]")
        if key not in variant.properties:
            raise InputError(f"mapping: blocks.{variant.name}: {placeholder[0]} is not one of its properties")
        value, listed = variant.properties[key], words.get(table, {})
        return listed.get(value, listed.get(OTHER, value))

    return re.sub(PLACEHOLDER, word, template)


class HostNames(Generic[Name]):
    """Looks up variants in a mapping's [blocks]. One that it lacks takes the first of its fallbacks that it has."""

    def __init__(self, variants: BlockVariants, names: Mapping[str, Name], words: Words | None = None) -> None:
        self._variants, self._words = variants, words or {}
        self._names = ByProperties(names, variants.palette)

    def _chain(self, variant: BlockVariant) -> Iterable[BlockVariant]:
        """A variant, then its fallbacks. Each has the properties of the built-in block, if the world's lacks them."""
        palette, usual = self._variants.palette, _built_in_palette().blocks
        chain = [variant.name] if variant.name in self._variants.plain else list(palette.fallbacks(variant.name))
        for name in filter(None, (*chain, DEFAULT_FALLBACKS.get(chain[-1]))):
            properties = variant.properties
            for block in filter(None, (palette.blocks.get(name), usual.get(name))):
                if name != variant.name or not block.states.keys() <= properties.keys():
                    properties = with_defaults(block, properties)
            yield variant._replace(name=name, properties=properties)

    def find(self, variant: BlockVariant) -> tuple[Name, BlockVariant] | None:
        """The host's name, and the variant or the fallback that has it."""
        for link in self._chain(variant):
            if (name := self._names.get(link.name, link.properties)) is not None:
                return cast(Name, _fill_in(name, link, self._words)) if isinstance(name, str) else name, link
        return None

    def of_blocks(self, *extra: str) -> dict[str, Name]:
        """For the first variant of each of the world's blocks and for `extra`, by our name in lower case."""
        variants = self._variants
        firsts = {
            name.lower(): variants.listed[at] for name, at in zip(variants.palette.names, variants.firsts, strict=False)
        }
        firsts |= {name: BlockVariant(0, name, {}) for name in extra}
        return {name: found[0] for name, variant in firsts.items() if (found := self.find(variant))}


def host_blocks(world: World, names: Mapping[str, Name], *extra: str, words: Words | None = None) -> dict[str, Name]:
    """`HostNames.of_blocks`. A block that has no name is left out."""
    return HostNames(block_variants(world.manifest), names, words).of_blocks(*extra)
