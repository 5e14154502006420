"""Luanti's nodes: the mapping, and numbers ordered so that kernels can classify a node by comparing."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.export.voxels import number
from worldbake_pipeline.voxels.levels import SOURCE

AIR, EDGE = "air", "worldbake:edge"
SEA = "sea"  # a key of [blocks] that is not in the palette

NodeName = Annotated[str, Field(pattern=r"^(air|[A-Za-z0-9_]+:[A-Za-z0-9_]+)$", max_length=200)]


class Liquid(Settings):
    flowing: NodeName
    range: int = Field(8, ge=0, le=8)
    renewable: bool = True
    light: int = Field(0, ge=0, le=14)


class LuantiMapping(Settings):
    game: str = Field(pattern=r"^[A-Za-z0-9_.-]+$")
    clear: tuple[NodeName, ...]
    blocks: dict[str, NodeName]
    liquids: dict[NodeName, Liquid]


class Nodes(NamedTuple):
    """Air is 0. Then come the clear nodes, each liquid's source and flowing node, and the opaque nodes."""

    numbers: dict[str, int]  # by the node's name
    blocks: dict[str, str]  # the node's name for each of our blocks
    first_liquid: int
    first_opaque: int
    liquids: Array  # int64 [liquids, 3]: each one's range, whether it renews, and its light

    def translate(self, block: str, meta: int) -> int | None:
        """A voxel's node number, or None if it has none. Flowing water becomes air, since Luanti lays its own."""
        if block not in self.blocks:
            return None
        return 0 if 0 < meta < SOURCE else self.numbers[self.blocks[block]]


def number_nodes(mapping: LuantiMapping, palette: tuple[str, ...]) -> Nodes:
    blocks = {name: node for name, node in mapping.blocks.items() if name in (SEA, *map(str.lower, palette))}
    liquids = {source: liquid for source, liquid in mapping.liquids.items() if source in blocks.values()}
    wet = [name for source, liquid in liquids.items() for name in (source, liquid.flowing)]
    clear = list(dict.fromkeys([AIR, EDGE, *(name for name in mapping.clear if name not in wet)]))
    if len(number(clear + wet)) != len(clear + wet):
        raise InputError("mapping: liquids: each needs a source and a flowing node of its own")
    rows = np.array([(liquid.range, liquid.renewable, liquid.light) for liquid in liquids.values()], np.int64)
    return Nodes(number([*clear, *wet, *blocks.values()]), blocks, len(clear), len(clear + wet), rows.reshape(-1, 3))
