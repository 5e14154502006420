"""The definitions of a stored world's blocks, biomes and species."""

import functools
import json
import zlib
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.validation import field_errors
from worldbake_pipeline.recipe.life import LifeSettings, built_in_life
from worldbake_pipeline.recipe.life_definitions import Block, Species
from worldbake_pipeline.store import legacy
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, Manifest
from worldbake_pipeline.voxels.blocks import BLOCK_IDS


class BlockTable(NamedTuple):
    """A world's blocks. Each array has a row for every block id, so that a `blocks` layer can index it."""

    blocks: dict[str, Block]  # in the palette's order
    kinds: Array  # text: air, ground, ore, wood, leaves, plant or fluid
    terrain: Array  # bool: whether it counts toward `height`
    bulky: Array  # bool: whether it counts only where an edit has placed it: wood, leaves, cactus and boulders
    colours: Array  # uint8 [block, RGB]


@functools.lru_cache(maxsize=8)
def _parse_life(section: str) -> LifeSettings:
    try:
        return LifeSettings.model_validate(json.loads(section))
    except ValidationError as error:
        raise StoreError(f"{MANIFEST_FILE}: recipe.life: {field_errors(error)[0].line()}") from None


def world_life(manifest: Manifest) -> LifeSettings:
    """The definitions that a world was baked with. Its layers index them by `manifest.biomes` and `.species`."""
    return _parse_life(json.dumps(manifest.recipe["life"])) if "life" in manifest.recipe else built_in_life()


def _colour_from_name(name: str) -> tuple[int, int, int]:
    red, green, blue, _ = (70 + byte % 128 for byte in zlib.crc32(name.encode()).to_bytes(4))
    return red, green, blue


def block_table(manifest: Manifest) -> BlockTable:
    """A palette name that has no definition is ground, with a colour derived from the name."""
    known, blocks = world_life(manifest).blocks, dict[str, Block]()
    fluids = manifest.fluids.definitions if manifest.fluids else {"water": {}}
    for name in manifest.palette:
        block = known.get(name) or Block(colour=_colour_from_name(name))
        fluid = Block(kind="fluid", colour=block.colour) if name in fluids else None
        blocks[name] = fluid or legacy.block_before_life(manifest.recipe, block)
    rows = [*blocks.values(), *[Block()] * (BLOCK_IDS - len(blocks))]
    kinds, terrain = np.array([block.kind for block in rows]), np.array([block.is_terrain for block in rows])
    bulky = np.array([not block.is_small_plant for block in rows])
    bulky &= ~terrain & (kinds != "air") & (kinds != "fluid")
    return BlockTable(blocks, kinds, terrain, bulky, np.array([block.colour for block in rows], np.uint8))


def world_species(manifest: Manifest) -> list[Species]:
    """In the order in which `plants` indexes them."""
    known = world_life(manifest).species
    return [known[name] for name in manifest.species] if "plants" in manifest.layers else []


def plant_block_ids(manifest: Manifest) -> dict[str, int]:
    """The id that each block of the world's species was baked with: its own, or its fallback's."""
    life, fluids = world_life(manifest), manifest.fluids.definitions if manifest.fluids else {}
    ids = {name: number for number, name in enumerate(manifest.palette) if name not in fluids}
    names = {name for key in manifest.species for name in (life.species[key].block, life.species[key].leaves) if name}
    return {name: next((ids[other] for other in life.fallbacks(name) if other in ids), 0) for name in names}
