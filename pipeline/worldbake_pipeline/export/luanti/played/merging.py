"""Luanti's nodes in the merge rule's terms. A state is a node's name, and its param2 after a space unless that is 0."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.common.voxels import UNMAPPED
from worldbake_pipeline.export.luanti.games import LuantiMapping
from worldbake_pipeline.export.luanti.nodes import Nodes
from worldbake_pipeline.export.update.palette import (
    FLOW,
    MADE,
    ORE,
    PLANT,
    SOURCE,
    WOOD,
    Drift,
    StatePalette,
    Traits,
    variant_kinds,
)
from worldbake_pipeline.store.reading.world import World


class Survey(BaseModel):
    """What mod/survey.lua found in the running game. Lua writes an empty table as null."""

    aliases: dict[str, str] | None = None
    ores: list[str] | None = None  # that the game's generator adds
    plants: list[str] | None = None  # that spread


def node_palette(mapping: LuantiMapping, nodes: Nodes, world: World, survey: Survey | None = None) -> StatePalette:
    survey, is_mapped = survey or Survey(), nodes.variants.numbers != UNMAPPED
    names = (nodes.names[at] if has else None for at, has in zip(nodes.of_variants[:, 0], is_mapped, strict=True))
    kinds = dict.fromkeys(survey.plants or (), PLANT) | variant_kinds(world, names)
    sources = {liquid.flowing: source for source, liquid in mapping.liquids.items()}
    kinds |= dict.fromkeys(sources, FLOW) | dict.fromkeys(sources.values(), SOURCE)
    kinds |= dict.fromkeys(mapping.deep.values(), ORE)
    drift = Drift("luanti", kinds, [*(survey.ores or ()), *(survey.plants or ())], survey.aliases)

    def describe(state: str) -> tuple[Traits, str]:
        name = state.partition(" ")[0]
        traits = drift.traits(name)
        if traits.kind in (WOOD, MADE):  # a new revision may only have turned it
            return traits, drift.name(name) + state.removeprefix(name)
        if traits.kind != FLOW:
            return traits, drift.name(name)
        return traits._replace(family=drift.traits(sources.get(name, name)).family), state

    return StatePalette(describe, "air", nodes.blocks["stone"])


def node_state(name: str, param2: int) -> str:
    return f"{name} {param2}" if param2 else name


@kernel
def _look_up(nodes: Array, param2: Array, table: Array, out: Array) -> Array:
    """Fill the flat `out` from a table [node, param2]. Return where that table was used, as bool."""
    used = np.zeros(table.shape, np.bool_)
    for place in range(nodes.size):
        out[place], used[nodes[place], param2[place]] = table[nodes[place], param2[place]], True
    return used


def node_states(palette: StatePalette, names: Sequence[str], nodes: Array, param2: Array) -> Array:
    """The ids of a box, whose `nodes` index `names`. An empty name is `UNKNOWN`."""
    if nodes.shape != param2.shape or nodes.max(initial=0) >= len(names):
        raise ValueError("a node has no name, or no param2")
    table, out = np.zeros((len(names), 256), np.uint16), np.empty(nodes.shape, np.uint16)
    arguments = nodes.reshape(-1), param2.astype(np.uint8, copy=False).reshape(-1), table, out.reshape(-1)
    for node, value in np.argwhere(_look_up(*arguments)).tolist():
        table[node, value] = palette.id(node_state(names[node], value)) if names[node] else 0
    _look_up(*arguments)
    return out


def split_states(palette: StatePalette, ids: Array) -> tuple[list[str], Array, Array]:
    """The reverse of `node_states`: names, uint16 nodes and uint8 param2."""
    parts, numbers = [state.partition(" ") for state in palette.states], dict[str, int]()
    nodes = np.array([numbers.setdefault(name, len(numbers)) for name, _, _ in parts], np.uint16)
    return list(numbers), nodes[ids], np.array([int(value or 0) for _, _, value in parts], np.uint8)[ids]
