"""Splicing patches into a world's tables of rivers and lakes. Beyond them, every node keeps all of its columns."""

from collections.abc import Sequence

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.joined_network import Table, capture, merge_tables, place_keys
from worldbake_pipeline.terrain.reshaping.local_land import PITCH
from worldbake_pipeline.terrain.reshaping.patches import LandPatch


def _relinked(rivers: Table, patch: LandPatch, stranded: Array) -> Array:
    """The edges of the `stranded` nodes, as they were before a river that is now gone captured them."""
    inside = np.flatnonzero(patch.window.grown(16).holds(rivers["x"], rivers["z"]))
    keys = place_keys(rivers)
    nodes = dict(zip(keys[inside].tolist(), inside.tolist(), strict=True))
    links = patch.links[np.isin(patch.links[:, 0], keys[stranded])].tolist()
    found = [(nodes[upper], nodes[lower]) for upper, lower in links if lower in nodes]
    return np.array(found, np.int64).reshape(-1, 2)


def _splice(rivers: Table, patch: LandPatch, cell_size: float) -> Table:
    """The old nodes keep their numbers, even those that are left with no edge."""
    edges = rivers["edges"]
    goes = patch.is_removed(rivers)[edges].any(axis=1)
    stranded = np.setdiff1d(edges[goes, 0], edges[~goes, 0])
    kept = np.concatenate([edges[~goes], _relinked(rivers, patch, stranded)])
    rivers = merge_tables([{**rivers, "edges": kept}, patch.rivers])
    edges, none = rivers["edges"].astype(np.int64), np.zeros(rivers["x"].size)
    is_near = patch.window.grown(16).holds(rivers["x"], rivers["z"])[edges].any(axis=1)
    is_new = patch.window.holds(rivers["x"], rivers["z"])
    rows, columns = (
        ((rivers[axis][is_new] - first) // PITCH).astype(np.intp)
        for axis, first in zip("zx", patch.window[1::-1], strict=True)
    )
    is_new[is_new] = patch.weight[rows, columns] > 0
    graph = RiverGraph(rivers["x"], rivers["z"], none, edges[is_near], np.ones(np.count_nonzero(is_near)), none)
    capture(graph, {**rivers, "edges": graph.edges}, cell_size, is_new)
    return {**rivers, "edges": np.concatenate([edges[~is_near], graph.edges])}


def splice(rivers: Table, lakes: Table, patches: Sequence[LandPatch], cell_size: float) -> tuple[Table, Table]:
    for patch in patches:
        rivers = _splice(rivers, patch, cell_size)
        if patch.lake:
            row = {**patch.lake, "inlets": np.zeros(1), "outlet": np.full(1, -1)}
            lakes = {name: np.append(column, row[name].astype(column.dtype)) for name, column in lakes.items()}
    used = np.zeros(rivers["x"].size, np.bool_)
    used[rivers["edges"]] = True
    numbers = np.append(np.where(used, np.cumsum(used) - 1, -1), -1).astype(np.int32)
    edges = numbers[rivers["edges"]]
    rivers = {name: column[used] for name, column in rivers.items() if name not in ("edges", "junction")}
    (upper, lower), outlets = edges.T, numbers[lakes["outlet"]]
    leaving = upper[(rivers["lake"][upper] >= 0) & (rivers["lake"][lower] < 0)]
    for node in leaving[
        np.argsort(rivers["surface"][lower[np.isin(upper, leaving) & (rivers["lake"][lower] < 0)]])
    ].tolist():
        if outlets[rivers["lake"][node]] < 0 and any(
            patch.window.holds(rivers["x"][node], rivers["z"][node]) for patch in patches
        ):
            outlets[rivers["lake"][node]] = node
    ends = np.unique(lower[~np.isin(lower, upper, kind="table")])
    inlets = np.bincount(rivers["lake"][ends] + 1, minlength=outlets.size + 1)[1:].astype(np.int32)
    return {**rivers, "edges": edges}, {**lakes, "inlets": inlets, "outlet": outlets}
