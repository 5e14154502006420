"""Whether one of our blocks reaches a game as exactly the block that a schematic had."""

import functools

from worldbake_pipeline.export.common.mappings import HostNames, built_in_mapping
from worldbake_pipeline.export.common.variants import BlockVariants
from worldbake_pipeline.export.luanti.games import BUILT_IN, game_mapping
from worldbake_pipeline.export.luanti.variant_nodes import VariantNodes
from worldbake_pipeline.export.minecraft.states import with_namespace
from worldbake_pipeline.recipe.block_states import BlockIds, split_block
from worldbake_pipeline.recipe.life import built_in_life
from worldbake_pipeline.voxels.shapes import JOINING


@functools.cache
def _variants() -> BlockVariants:
    blocks = built_in_life().blocks
    return BlockVariants(blocks, BlockIds(list(blocks), blocks))


@functools.cache
def _minecraft() -> HostNames[str]:
    keys = built_in_mapping("minecraft")[1]
    return HostNames(_variants(), keys["blocks"], keys["words"])


@functools.cache
def _luanti() -> list[VariantNodes]:
    games = {mapping: game for game, mapping in BUILT_IN.items()}.values()
    return [VariantNodes(game_mapping(game, []), _variants()) for game in games]


def is_exported_as(ours: str, native: str) -> bool:
    """Never so for a block whose state an export works out from its neighbours."""
    variants, (name, properties) = _variants(), split_block(native)
    number, state = variants.palette.find(ours)
    block, at = variants.palette.blocks[variants.palette.names[number]], variants.firsts[number] + state
    if block.shape in JOINING or block.kind == "leaves":
        return False
    if name.startswith("minecraft:"):
        found = _minecraft().find(variants.listed[at])
        return found is not None and split_block(with_namespace(found[0])) == (name, properties)
    param2 = int(next(iter(properties.values()), 0))
    return any((game.nodes[at], game.param2[at]) == (name, param2) for game in _luanti())
