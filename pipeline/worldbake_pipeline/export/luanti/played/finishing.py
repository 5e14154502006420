"""Bring a merged box to rest and light it. Luanti runs liquids as it loads a mapblock, and never lights one."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.luanti.light import SUN, light_box
from worldbake_pipeline.export.luanti.liquids import AROUND
from worldbake_pipeline.export.luanti.nodes import EDGE, SEA_EDGE
from worldbake_pipeline.export.luanti.played.merging import node_state
from worldbake_pipeline.export.luanti.terrain import MARGIN, LuantiTerrain
from worldbake_pipeline.export.update.changes import cells_of, look_up
from worldbake_pipeline.export.update.palette import AIR, FLOW, SOURCE, UNKNOWN, StatePalette
from worldbake_pipeline.export.update.rule import Merged
from worldbake_pipeline.grids.focal import focal_any

MAX_DAM_ROUNDS = 16  # a dammed stream may find another way in


@kernel
def _find_lit(states: Array, light: Array, out: Array) -> None:
    """For each state: 1 if any node of it holds light, or 2 if one holds full sunlight."""
    for place in range(states.size):
        if light[place]:
            out[states[place]] = max(out[states[place]], 1 + (light[place] & SUN == SUN))


@kernel
def _find_lamps(played: Array, merged: Array, light: Array, kinds: Array, glow: Array) -> bool:
    """Fill `glow` where the night's light peaks at a node that stays. Liquids' light is known already."""
    found = False
    for y in range(1, played.shape[0] - 1):
        for z in range(1, played.shape[1] - 1):
            for x in range(1, played.shape[2] - 1):
                night, state = light[y, z, x] >> 4, played[y, z, x]
                if not night or merged[y, z, x] != state or kinds[state] == FLOW or kinds[state] == SOURCE:
                    continue
                is_peak = True
                for up, south, east in AROUND:
                    is_peak &= light[y + up, z + south, x + east] >> 4 <= night
                if is_peak:
                    glow[y, z, x], found = night, True
    return found


def _node_numbers(terrain: LuantiTerrain, palette: StatePalette, played: Array, light: Array) -> Array:
    """Uint8, by id: the number of each state's node. One of the game's own gets a solid that passes light as it did."""
    lit, numbers = np.zeros(len(palette.states), np.uint8), terrain.nodes.numbers
    _find_lit(played.reshape(-1), light.reshape(-1), lit)
    like = terrain.nodes.of("stone"), numbers[SEA_EDGE], numbers[EDGE]
    lit[UNKNOWN] = 0
    names = (state.partition(" ")[0] for state in palette.states)
    return np.array([numbers.get(name, like[passes]) for name, passes in zip(names, lit, strict=True)], np.uint8)


def _settle(terrain: LuantiTerrain, palette: StatePalette, result: Merged, numbers: Array, pinned: Array) -> None:
    """Run the liquids to rest. A flow that would enter what is kept is dammed where it does."""
    merged, kept, table = result.merged, result.kept, terrain.nodes
    param2 = np.array([int(state.partition(" ")[2] or 0) for state in palette.states], np.uint8)
    woken = cells_of(look_up(palette.kinds == FLOW, merged))

    def is_wet(values: Array) -> Array:
        return (values >= table.first_liquid) & (values < table.first_opaque)

    for rounds_left in reversed(range(MAX_DAM_ROUNDS)):
        nodes, levels = look_up(numbers, merged), look_up(param2, merged)
        cells = np.unique(terrain.settle(nodes, levels, pinned, woken), axis=0)
        flooded = cells[kept[*cells.T] & is_wet(nodes[*cells.T]) & ~is_wet(numbers[merged[*cells.T]])]
        inlets = (flooded[:, None] + np.array(AROUND[:5])).reshape(-1, 3)
        dams = inlets[is_wet(nodes[*inlets.T]) & ~kept[*inlets.T]]
        if not (len(dams) and rounds_left):
            break
        merged[*dams.T] = result.base[*dams.T] = palette.rock
    cells = cells[~kept[*cells.T] | np.isin(palette.kinds[merged[*cells.T]], (AIR, FLOW))]
    cells = cells[(nodes[*cells.T] != numbers[merged[*cells.T]]) | (levels[*cells.T] != param2[merged[*cells.T]])]
    for cell in map(tuple, cells.tolist()):
        name, level = terrain.names[nodes[cell]], levels[cell]
        merged[cell] = palette.id(node_state(name, level))
        if not kept[cell]:
            result.base[cell] = merged[cell]


def finish_merge(
    terrain: LuantiTerrain,
    palette: StatePalette,
    result: Merged,
    played: Array,
    new: Array,
    light: Array,
    unlit: Array | None = None,
) -> Array:
    """Settle the liquids of `result.merged` and `result.base` in place, and return the merged box's param1.

    `light` is the played box's. It stays wherever the merge does not alter it, except in the bool box `unlit`.
    The result is exact but for the outer MARGIN of a box of whole mapblocks.
    """
    changed = result.merged != played
    if unlit is not None:
        changed |= unlit
    if not (columns := changed.any(axis=0)).any():
        return light
    unknown = focal_any((played == UNKNOWN).any(axis=0) | (new == UNKNOWN).all(axis=0), 1)
    pinned = unknown | ~focal_any(columns, MARGIN)
    _settle(terrain, palette, result, _node_numbers(terrain, palette, played, light), pinned)
    numbers, glow = _node_numbers(terrain, palette, played, light), np.zeros(played.shape, np.uint8)
    has_lamps = _find_lamps(played, result.merged, light, palette.kinds, glow)

    def lit(box: Array) -> Array:
        nodes = look_up(numbers, box)
        nodes[-1][light[-1] & SUN < SUN] = terrain.nodes.of("stone")  # in the shade of something over the box
        return light_box(nodes, terrain.nodes, glow if has_lamps else None)

    after = lit(result.merged)
    changed |= (result.merged != played) | (after != lit(played))
    return np.where(changed, after, light)
