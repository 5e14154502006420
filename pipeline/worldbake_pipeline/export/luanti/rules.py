"""Rules of the game that our land must keep: the depth of each ore, and the shade that a mushroom needs."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.luanti.light import RUN, SUN
from worldbake_pipeline.export.luanti.nodes import OreGroup


@kernel
def _replace_ores(levels: Array, floor: int, first: int, ceilings: Array, rock: int) -> None:
    low, plain = np.uint8(first), np.uint8(rock)
    for y in range(len(levels)):
        level, count = levels[y].reshape(-1), np.uint8(np.searchsorted(ceilings, floor + y))
        for place in range(level.size if count else 0):
            level[place] = plain if np.uint8(level[place] - low) < count else level[place]


def keep_ores_deep(box: Array, floor: int, groups: tuple[OreGroup, ...]) -> None:
    """In place, turn each ore over its ceiling into rock. `floor` is the host's y of the box's first row."""
    for group in groups:
        _replace_ores(box.reshape(len(box), -1), floor, group.first, group.ceilings, group.rock)


@kernel
def _shade(nodes: Array, light: Array, area: int, plant: int, brightest: int, soil: int, instead: int) -> None:
    wanted = np.uint8(plant)
    for start in range(area, nodes.size, RUN):
        run, found = nodes[start : start + RUN], False
        for step in range(RUN):
            found |= run[step] == wanted
        for place in range(start, start + RUN if found else start):
            if nodes[place] == wanted and light[place] & SUN > brightest:
                if soil:
                    nodes[place - area] = soil
                else:
                    nodes[place] = instead


def shade_plants(box: Array, light: Array, shade: Array) -> None:
    """In place, apply `Nodes.shade` to the plants that the game would uproot by day."""
    for plant, brightest, soil, instead in shade.tolist():
        _shade(box.reshape(-1), light.reshape(-1), box[0].size, plant, brightest, soil, instead)
