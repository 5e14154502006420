"""Where a player can walk: in steps of one block up or down, with two of headroom, and never swimming."""

import numpy as np
import scipy


def reached(solid, liquid, start):
    """Int [cells, 3]: the (y, z, x) of the feet at each place that a walk from `start` reaches, and comes back from."""
    stand = np.zeros_like(solid)
    stand[1:-2] = solid[:-3] & ~solid[1:-2] & ~solid[2:-1] & ~liquid[2:-1]
    stand[:, -1], stand[:, :, -1] = False, False  # so that a step never wraps to the next row
    places, (up, south) = np.flatnonzero(stand), (solid[0].size, solid.shape[2])
    stand, solid, edges = stand.reshape(-1), solid.reshape(-1), []
    for side in (1, south):
        for rise in (-1, 0, 1):
            there = places + side + rise * up
            room = ~solid[(places if rise > 0 else there) + 2 * up] if rise else True  # over the lower one, to jump
            steps = np.flatnonzero(stand[there] & room)
            edges.append([steps, np.searchsorted(places, there[steps])])
    edges = np.concatenate(edges, axis=1)
    graph = scipy.sparse.coo_array((np.ones(edges.shape[1], bool), edges), shape=(len(places),) * 2)
    parts = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    first = np.searchsorted(places, np.ravel_multi_index(start, liquid.shape))
    assert places[first] == np.ravel_multi_index(start, liquid.shape), "one cannot stand at the start"
    return np.stack(np.unravel_index(places[parts == parts[first]], liquid.shape), axis=1)


def within_reach(nodes, feet):
    """The nodes that touch a player who stands at any of `feet`, each node once."""
    sides = [(up, south, east) for up in (0, 1) for south, east in ((0, 1), (0, -1), (1, 0), (-1, 0))]
    cells = (feet[:, None] + [*sides, (-1, 0, 0), (2, 0, 0)]).reshape(-1, 3)
    return nodes.reshape(-1)[np.unique(np.ravel_multi_index(cells.T, nodes.shape, mode="clip"))]


def census(world, run, nodes):
    """Counts by name, of what a server holds: all its nodes, those that a walker touches, and those in caves."""
    names = {int(number): name for name, number in run.ids.items()}
    table = np.zeros((2, 2**16), bool)
    for number, name in names.items():
        table[:, number] = run.walkable[name], "water" in name or "lava" in name
    x, y, z = run.voxel(run.spawn)
    solid, burning = table[0][nodes], run.matching(nodes, "default:lava_source", "default:lava_flowing")
    liquid = table[1][nodes]
    liquid[1:] |= burning[:-1]  # lava is not even waded
    feet = reached(solid, liquid, (y, z, x))
    ground = world.sea_level + (world.read("height") - world.datum) / world.block_height
    in_caves = feet[feet[:, 0] < ground[feet[:, 1], feet[:, 2]] - 8]
    counts = (
        np.bincount(part.reshape(-1)) for part in (nodes, within_reach(nodes, feet), within_reach(nodes, in_caves))
    )
    return [{names[number]: int(found[number]) for number in np.flatnonzero(found)} for found in counts]
