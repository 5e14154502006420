"""Users' schematics as trees. They need no survey: each stands on the finished ground at its foot."""

import functools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.blueprint import Blueprint
from worldbake_pipeline.life.structures.models import make_model
from worldbake_pipeline.life.structures.placed import Placed
from worldbake_pipeline.life.structures.siting import lattice_points
from worldbake_pipeline.recipe.structures import StructureRule
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, CLEARED, VERGE
from worldbake_pipeline.voxels.scale import Scale

TREE_RADIUS = 16  # the most cells from a tree's foot to its edge
ROOTS = 2  # cells around its foot in which the ground is judged
TREE_VERGE = 2  # cells around its foot in which no other tree grows
ROLLS = 8  # of a schematic's chances: every tree is one of these


def plant_trees(
    name: str,
    rule: StructureRule,
    maps: Mapping[str, Array],
    window: Window,
    seed: int,
    scale: Scale,
    biomes: Sequence[str],
) -> Iterator[Placed]:
    """The trees whose feet are in a window. `maps` holds `height`, `water_kind`, `biome` and `drawn`."""
    key, ground, drawn = subkey(seed, f"structures {name}"), scale.top_blocks(maps["height"]), maps["drawn"]

    @functools.cache
    def shape(file: int, roll: int, turn: int) -> Blueprint:
        return make_model(rule.files[file], rule, np.random.default_rng([key, roll])).turned(turn)

    for _, x, z in lattice_points(key, rule, window, rule.spacing // 6):
        if not window.grown(-ROOTS).holds(x, z):
            continue
        foot, around = (z - window.z, x - window.x), Window(x, z, 1, 1).grown(ROOTS).within(window)
        if (rule.biomes and biomes[maps["biome"][foot]] not in rule.biomes) or drawn[foot][[BUILT, CLEARED]].any():
            continue
        if not rule.height[0] <= ground[foot] - scale.sea_level <= rule.height[1]:
            continue
        if maps["water_kind"][around].any() or np.ptp(ground[around]) > rule.relief:
            continue
        number, file = divmod(subkey(key, f"{x} {z}"), len(rule.files))
        turn = rule.turns[number // ROLLS % len(rule.turns)]
        width, height, depth = (tree := shape(file, number % ROLLS, turn)).size
        sunk = min(rule.sunk, height - 1)
        trunk = None if rule.foundation == "none" else tree[width // 2, sunk, depth // 2]
        yield Placed(
            name, x - width // 2, int(ground[foot]) + 1 - sunk, z - depth // 2, tree, turn, sunk, trunk, is_tree=True
        )


def clear_around_trees(drawn: Array, trees: Sequence[Placed], window: Window) -> Array:
    """The layer `drawn`, with no plant at these trees' feet, and no other tree beside them."""
    drawn = drawn.copy() if trees else drawn
    for tree in trees:
        foot = Window(tree.x + tree.window.width // 2, tree.z + tree.window.depth // 2, 1, 1)
        built = drawn[foot.grown(TREE_VERGE).clipped(window).within(window)][..., BUILT]
        np.maximum(built, VERGE, out=built)
        part = foot.grown(TREE_VERGE).clipped(tree.window).clipped(window)
        drawn[part.within(window)][tree.footprint[part.within(tree.window)], CLEARED] = 255
    return drawn
