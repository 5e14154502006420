"""Luanti's nodes, numbered in an order that lets kernels classify a node by its number's range."""

import threading
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.common.deepslate import deep_table
from worldbake_pipeline.export.common.variants import BlockVariants
from worldbake_pipeline.export.common.voxels import HOST_STATES, UNMAPPED, VARYING, HostVariants, number_states
from worldbake_pipeline.export.luanti.games import SEA, LuantiMapping
from worldbake_pipeline.export.luanti.variant_nodes import CLEAR, SHADY, Optics, VariantNodes, node_test
from worldbake_pipeline.voxels.blocks import SOURCE

# The wall is invisible over the sea, and looks like the sea in it.
AIR, EDGE, SEA_EDGE = "air", "worldbake:edge", "worldbake:sea_edge"


class OreGroup(NamedTuple):
    """Ores of one `rock` that are numbered from `first`, in the order of their ceilings."""

    first: int
    ceilings: Array
    rock: int


class Nodes(NamedTuple):
    """Air is 0. Then come the clear nodes, the shady ones, each liquid's source and flowing node, and the opaque.

    Those that give light lie together, at the end of the clear ones and the start of the shady. Nodes that do not fit
    a byte are wide: a box holds a stand-in for each, which treats light alike. Threads may share it.
    """

    names: list[str]  # by number, with the wide ones last
    numbers: dict[str, int]  # by the node's name: its number, or its stand-in's
    blocks: dict[str, str]  # the node's name for each of our blocks
    first_shady: int
    first_liquid: int
    first_opaque: int
    liquids: Array  # int64 [liquids, 3]: each one's range, whether it renews, and its light
    floodable: Array  # bool [HOST_STATES]
    deep: Array  # from `deep_table`
    param2: Array  # uint8 [the host's biome, HOST_STATES]
    ores: tuple[OreGroup, ...]
    shade: Array  # int64 [plants, 4]: the node, and its `Shade`
    light: Array  # uint8 [HOST_STATES]: what each node gives, other than a liquid
    variants: HostVariants
    of_variants: Array  # int64 [variants, 2]: each one's index in `names`, and its param2
    rooted: Array  # by variant: its value in the mapping's `rooted`, or −1

    @property
    def narrow(self) -> list[str]:
        """The names of the numbers that a box may hold."""
        return self.names[: max(self.numbers.values()) + 1]

    def of(self, block: str) -> int:
        return self.numbers[self.blocks[block]]

    def translate(self, block: str, meta: int) -> int | None:
        """A voxel's node number, or None if it has none. Flowing water becomes air, since Luanti lays its own."""
        if block not in self.blocks:
            return None
        return 0 if 0 < meta < SOURCE else self.of(block)


def _ore_ceilings(mapping: LuantiMapping, blocks: dict[str, str], opaque: set[str]) -> dict[str, dict[str, int]]:
    """For stone and for deepslate, the ceiling of each of its ores, lowest first."""
    opaque = opaque - {blocks["stone"], blocks["deepslate"]}
    ceilings = sorted(mapping.ceilings.items(), key=lambda entry: entry[1])
    stone = {ore: y for ore, y in ceilings if ore in opaque}
    deep = {variant: y for ore, y in ceilings if (variant := mapping.deep.get(ore, "")) in opaque - stone.keys()}
    return {"stone": stone, "deepslate": deep}


def _choose_narrow(needed: list[str], optics: dict[str, Optics]) -> dict[str, str]:
    """The node that a box holds for each of `optics`. The variants of plants, which are common, come first."""
    alike = {kind: name for name, kind in reversed(optics.items()) if name != AIR}
    narrow = {*needed, *alike.values()}
    narrow.update([name for name in optics if name not in narrow][: max(VARYING - len(narrow), 0)])
    return {name: name if name in narrow else alike[kind] for name, kind in optics.items()}


@cached(LRUCache(8), lambda mapping, *more: (mapping.model_dump_json(), *more), threading.Lock())
def number_nodes(mapping: LuantiMapping, variants: BlockVariants, biomes: tuple[str, ...]) -> Nodes:
    """`biomes` is `HostBiomes.names`."""
    found = VariantNodes(mapping, variants)
    blocks = found.names.of_blocks(SEA)
    used = [*blocks.values(), *(mapping.deep[name] for name in blocks.values() if name in mapping.deep)]
    shade = {name: rule for name, rule in mapping.shade.items() if name in used or name in found.nodes}
    used += [node for name, rule in shade.items() for node in (name, rule.soil, rule.instead)]
    used += [mapping.floor.void] if mapping.floor else []
    liquids = {source: liquid for source, liquid in mapping.liquids.items() if source in used or source in found.nodes}
    wet = [name for source, liquid in liquids.items() for name in (source, liquid.flowing)]
    optics = {name: found.optics(name) for name in dict.fromkeys([*used, *found.nodes]) if name and name not in wet}
    held = _choose_narrow([AIR, EDGE, SEA_EDGE, *used, *wet], optics)
    narrow = [name for name in optics if held[name] == name]
    clear = sorted((name for name in narrow if optics[name].passes == CLEAR), key=lambda name: optics[name].light > 0)
    shady = sorted((name for name in narrow if optics[name].passes == SHADY), key=lambda name: not optics[name].light)
    clear = list(dict.fromkeys([AIR, EDGE, *clear]))
    dry = [*clear, *shady, SEA_EDGE]
    if len(number_states(dry + wet)) != len(dry + wet):
        raise InputError("mapping: liquids: each needs a source and a flowing node of its own")
    ores = _ore_ceilings(mapping, blocks, set(used) - {*dry, *wet})
    numbers = number_states([*dry, *wet, *(name for group in ores.values() for name in group), *narrow])
    groups = tuple(
        OreGroup(numbers[next(iter(group))], np.array([*group.values()]), numbers[blocks[rock]])
        for rock, group in ores.items()
        if group
    )
    plants = [(numbers[name], rule.light, numbers[rule.soil], numbers[rule.instead]) for name, rule in shade.items()]
    floodable, light = np.zeros(HOST_STATES, np.bool_), np.zeros(HOST_STATES, np.uint8)
    floodable[[numbers[name] for name in filter(node_test(mapping.floodable).match, narrow)]] = True
    light[[numbers[name] for name in narrow]] = [optics[name].light for name in narrow]
    param2 = np.zeros((len(biomes), HOST_STATES), np.uint8)
    for name in mapping.param2.keys() & numbers.keys() - set(wet):
        value = mapping.param2[name]
        by_biome = value if isinstance(value, int) else [mapping.tints[value].get(biome.lower(), 0) for biome in biomes]
        param2[:, numbers[name]] = by_biome
    rows = np.array([(liquid.range, liquid.renewable, liquid.light) for liquid in liquids.values()], np.int64)
    deep = deep_table(numbers, {name: mapping.deep[name] for name in blocks.values() if name in mapping.deep})
    rules = np.array(plants, np.int64).reshape(-1, 4)
    names = {name: number for number, name in enumerate(dict.fromkeys([*numbers, *optics]))}
    of_variants = np.column_stack([[names.get(name or "", 0) for name in found.nodes], found.param2])
    steps = {node: step for key, step in mapping.rooted.items() for node in filter(node_test([key]).match, optics)}
    rooted = np.array([steps.get(name or "", -1) for name in found.nodes])
    reported = (rooted >= 0) | (of_variants[:, 0] >= len(numbers)) | (of_variants[:, 1] > 0)
    numbers |= {name: numbers[other] for name, other in held.items()}
    in_box = np.array([numbers[name] if name else UNMAPPED for name in found.nodes], np.uint8)
    tables = floodable, deep, param2, groups, rules, light, HostVariants(in_box, reported), of_variants, rooted
    return Nodes(list(names), numbers, blocks, len(clear), len(dry), len(dry + wet), rows.reshape(-1, 3), *tables)


@kernel
def set_param2(box: Array, biomes: Array, table: Array, first: int, last: int, param2: Array) -> None:
    """Write `Nodes.param2` for a box, by the [z, x] `biomes`. Only nodes from `first` to `last` have any."""
    low, span = np.uint8(first), np.uint8(last - first)
    for y in range(box.shape[0]):
        for z in range(box.shape[1]):
            row, found = box[y, z], False
            for x in range(row.size):
                found |= bool(np.uint8(row[x] - low) <= span)
            for x in range(row.size if found else 0):
                param2[y, z, x] |= table[biomes[z, x], row[x]]
