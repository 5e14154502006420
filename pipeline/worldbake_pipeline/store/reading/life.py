"""The definitions of a stored world's blocks, biomes and species."""

import functools
import json
import threading
import zlib
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from pydantic import ValidationError

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.validation import field_errors
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.recipe.life import STORED, LifeSettings, built_in_life
from worldbake_pipeline.recipe.life_definitions import Block, Species
from worldbake_pipeline.store import legacy
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, Manifest
from worldbake_pipeline.voxels.blocks import BLOCK_IDS


class BlockTable(NamedTuple):
    """A world's blocks. Each array has a row for every block id, so that a `blocks` layer can index it."""

    blocks: dict[str, Block]  # in the palette's order
    kinds: Array  # text: air, ground, ore, wood, leaves, plant, fluid or built
    terrain: Array  # bool: whether it counts toward `height`
    bulky: Array  # bool: whether it counts only where an edit has placed it: wood, leaves, cactus, boulders and walls
    colours: Array  # uint8 [block, RGB]
    palette: BlockIds


@functools.lru_cache(maxsize=8)
def _parse_life(section: str) -> LifeSettings:
    try:
        return LifeSettings.model_validate(json.loads(section), context=STORED)
    except ValidationError as error:
        raise StoreError(f"{MANIFEST_FILE}: recipe.life: {field_errors(error)[0].line()}") from None


@cached(LRUCache(8), key=id, lock=threading.Lock())
def _recipe_and_life(recipe: dict[str, Any]) -> tuple[object, LifeSettings]:
    """A recipe's id is safe while the cache holds it."""
    return recipe, _parse_life(json.dumps(recipe["life"]))


def world_life(manifest: Manifest) -> LifeSettings:
    """The definitions that a world was baked with. Its layers index them by `manifest.biomes` and `.species`."""
    return _recipe_and_life(manifest.recipe)[1] if "life" in manifest.recipe else built_in_life()


def _colour_from_name(name: str) -> tuple[int, int, int]:
    red, green, blue, _ = (70 + byte % 128 for byte in zlib.crc32(name.encode()).to_bytes(4))
    return red, green, blue


@functools.lru_cache(maxsize=8)
def _parse_blocks(section: str) -> dict[str, Block]:
    return {name: Block.model_validate(keys) for name, keys in json.loads(section).items()}


def _stored_blocks(manifest: Manifest) -> dict[str, Block]:
    """The blocks as the world defines them, without the blocks and the states that later releases have added."""
    known, stored = world_life(manifest).blocks, manifest.recipe.get("life", {}).get("blocks")
    return (
        _parse_blocks(json.dumps(stored)) if stored else {name: legacy.block_before_life(known[name]) for name in known}
    )


def _table_key(manifest: Manifest) -> tuple[object, ...]:
    """The revisions that commits make share one recipe. Its id is safe while the cache holds it."""
    return id(manifest.recipe), manifest.palette, tuple(manifest.fluids.definitions) if manifest.fluids else ()


def block_table(manifest: Manifest) -> BlockTable:
    """A palette name that has no definition is ground, with a colour derived from the name. Do not change it."""
    return _recipe_and_table(manifest)[1]


@cached(LRUCache(8), key=_table_key, lock=threading.Lock())
def _recipe_and_table(manifest: Manifest) -> tuple[object, BlockTable]:
    known, blocks = _stored_blocks(manifest), dict[str, Block]()
    fluids = manifest.fluids.definitions if manifest.fluids else {"water": {}}
    for name in manifest.palette:
        block = known.get(name) or Block(colour=_colour_from_name(name))
        fluid = Block(kind="fluid", colour=block.colour) if name in fluids else None
        blocks[name] = fluid or block
    rows = [*blocks.values(), *[Block()] * (BLOCK_IDS - len(blocks))]
    kinds, terrain = np.array([block.kind for block in rows]), np.array([block.is_terrain for block in rows])
    bulky = np.array([not block.is_passable for block in rows])
    bulky &= ~terrain & (kinds != "air") & (kinds != "fluid")
    colours = np.array([block.colour for block in rows], np.uint8)
    # A step may ask for a block that is newer than the world, and then gets its fallback.
    defined = {name: block for name, block in world_life(manifest).blocks.items() if name not in blocks} | known
    palette = BlockIds(manifest.palette, defined, fluids)
    return manifest.recipe, BlockTable(blocks, kinds, terrain, bulky, colours, palette)


def describe_blocks(manifest: Manifest) -> Manifest:
    """A manifest with the `block_kinds` and the `block_states` of its recipe and palette."""
    blocks = block_table(manifest).blocks
    states = {name: block.state_names for name, block in blocks.items() if block.state_names}
    return manifest.model_copy(
        update={"block_kinds": {name: blocks[name].kind for name in blocks}, "block_states": states}
    )


def world_species(manifest: Manifest) -> list[Species]:
    """In the order in which `plants` indexes them."""
    known = world_life(manifest).species
    return [known[name] for name in manifest.species] if "plants" in manifest.layers else []
