"""Which drawn river runs into which."""

import graphlib
from collections.abc import Sequence

import shapely

from worldbake_pipeline.terrain.sketch.geometry import Shape

# A river that ends within this many cells of another joins it.
SNAP = 8.0


def junctions(lines: Sequence[Shape]) -> dict[int, int]:
    """For each river that joins another, that one's index."""
    tree, found = shapely.STRtree(lines), {}
    ends = [shapely.get_point(line, -1) for line in lines]
    for number, end in enumerate(ends):
        choices = []
        for other in tree.query(end, "dwithin", SNAP).tolist():
            apart, onward = lines[other].distance(end), lines[other].length - lines[other].project(end)
            # It must lead further than the gap is wide, and not be a tributary of this one.
            if other != number and onward > apart and lines[number].distance(ends[other]) >= min(apart, onward):
                choices.append((apart, -onward, other))
        if choices:
            found[number] = min(choices)[2]
    return found


def mouths_first(count: int, joins: dict[int, int]) -> list[int]:
    """The rivers' indices, each after the river that it joins. Raises `graphlib.CycleError`."""
    graph = {number: [joins[number]] if number in joins else [] for number in range(count)}
    return list(graphlib.TopologicalSorter(graph).static_order())
