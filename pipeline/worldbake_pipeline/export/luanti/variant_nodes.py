"""The node, the param2 and the light that a mapping gives each variant of a world's blocks."""

import functools
import re
from collections.abc import Iterable
from fnmatch import translate
from typing import NamedTuple

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.export.common.mappings import ByProperties, HostNames
from worldbake_pipeline.export.common.variants import BlockVariant, BlockVariants
from worldbake_pipeline.export.luanti.games import NODE, LuantiMapping, has_node
from worldbake_pipeline.recipe.block_states import SIDES, split_block

CLEAR, SHADY, OPAQUE = range(3)
BRIGHTEST = 14  # 15 is the sun's
PARAM2_KEYS = ("param2", "facedir", "wallmounted")  # a native node's text may have any one


class Optics(NamedTuple):
    passes: int  # CLEAR, SHADY or OPAQUE
    light: int


def node_test(names: Iterable[str]) -> re.Pattern[str]:
    """Matches the nodes of a mapping's list, whose names may hold a *."""
    return re.compile("|".join(map(translate, names)) or "$^")


class VariantNodes:
    """`nodes` and `param2` are indexed as `BlockVariants.listed` is. A variant that has no node has None."""

    def __init__(self, mapping: LuantiMapping, variants: BlockVariants) -> None:
        self.names, self._mapping = HostNames(variants, mapping.blocks, mapping.words), mapping
        self._blocks, self._turns = variants.palette.blocks, ByProperties(mapping.orientations, variants.palette)
        self._lists = node_test(mapping.clear), node_test(mapping.shady)
        self._light, self._stand_ins = dict[str, int](), dict[str, str]()
        self._has_node = functools.cache(lambda mod: has_node(mapping, mod))
        found = list(map(self._node, variants.listed))
        self.nodes, self.param2 = [node for node, _ in found], [param2 for _, param2 in found]

    def _orientation(self, variant: BlockVariant) -> int:
        """The entry for the block, or else for its shape, or else for any block."""
        shape = self._blocks[variant.name].shape if variant.name in self._blocks else ""
        found = (self._turns.get(name, variant.properties) for name in (variant.name, shape, ""))
        value, facing = next((value for value in found if value is not None), 0), variant.properties.get("facing", "")
        return value if isinstance(value, int) else value[SIDES.index(facing) if facing in SIDES else 0]

    def _node(self, variant: BlockVariant) -> tuple[str | None, int]:
        node, link = self.names.find(variant) or (None, variant)
        if node is not None:
            if not re.fullmatch(NODE, node):
                raise InputError(f"mapping: blocks.{link.name}: gives {node:.200}, which is not the name of a node")
            light = self._blocks[link.name].light if link.name in self._blocks else 0
            self._light[node] = min(self._light.get(node, BRIGHTEST), light)
        native, properties = split_block(variant.native)
        if not (re.fullmatch(NODE, native) and self._has_node(native.partition(":")[0])):
            return node, self._orientation(link) if node != "air" else 0
        self._stand_ins.setdefault(native, node or native)
        return native, next(
            (int(properties[key]) % 256 for key in PARAM2_KEYS if properties.get(key, "").isdecimal()), 0
        )

    def _passes(self, node: str) -> int:
        """A name that is listed in full wins over one with a *."""
        listed = node in self._mapping.clear, node in self._mapping.shady, *(test.match(node) for test in self._lists)
        return next((kind % 2 for kind, has in enumerate(listed) if has), CLEAR if node == "air" else OPAQUE)

    def optics(self, node: str) -> Optics:
        """A native node that the mapping does not know is taken to be like its stand-in."""
        if node not in self._light and node not in self._mapping.light and self._passes(node) == OPAQUE:
            node = self._stand_ins.get(node, node)
        light = self._mapping.light.get(node, self._light.get(node, 0))
        return Optics(min(self._passes(node), SHADY if light else OPAQUE), light)
