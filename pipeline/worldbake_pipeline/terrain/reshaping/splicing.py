"""Splicing patches into a world's tables of rivers and lakes. Beyond them, every node keeps all of its columns."""

from collections.abc import Sequence

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.joined_network import Table, capture, merge_tables, place_keys
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE
from worldbake_pipeline.terrain.reshaping.patches import LandPatch

NOT_COLUMNS = ("edges", "junction")  # of a published table of nodes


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
    graph = RiverGraph(rivers["x"], rivers["z"], none, edges[is_near], np.ones(np.count_nonzero(is_near)), none)
    capture(graph, {**rivers, "edges": graph.edges}, cell_size, patch.is_new(rivers["x"], rivers["z"]))
    return {**rivers, "edges": np.concatenate([edges[~is_near], graph.edges])}


def _with_outlets(rivers: Table, lakes: Table, is_new: Array) -> Table:
    """The lakes with their inlets counted, and the outlet of each that `is_new`: the edge that leads lowest."""
    (upper, lower), lake, outlets = rivers["edges"].T, rivers["lake"], lakes["outlet"].copy()
    leaves = np.flatnonzero(np.append(is_new, False)[lake[upper]])
    leaves = leaves[np.argsort(-rivers["surface"][lower[leaves]], kind="stable")]
    outlets[lake[upper[leaves]]] = upper[leaves]
    ends = np.unique(lower[~np.isin(lower, upper, kind="table")])
    inlets = np.bincount(lake[ends] + 1, minlength=outlets.size + 1)[1:].astype(np.int32)
    return {**lakes, "inlets": inlets, "outlet": outlets}


def _renumbering(kept: Array) -> Array:
    """Each row's number once only the `kept` ones are left, or -1. So does -1 itself give -1."""
    return np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)


def splice(rivers: Table, lakes: Table, patches: Sequence[LandPatch], cell_size: float) -> tuple[Table, Table]:
    """The new nodes and lakes come last, and the others keep their order."""
    natural = lakes["level"].size
    for patch in patches:
        rivers = _splice(rivers, patch, cell_size)
        if patch.lake:
            row = {**patch.lake, "inlets": np.zeros(1), "outlet": np.full(1, -1)}
            lakes = {name: np.append(column, row[name].astype(column.dtype)) for name, column in lakes.items()}
    is_used, is_open = np.zeros(rivers["x"].size, np.bool_), np.ones(lakes["level"].size, np.bool_)
    is_used[rivers["edges"]] = True
    is_open[[body - FIRST_LAKE for patch in patches for body in patch.buried.tolist()]] = False
    nodes, table = _renumbering(is_used), {name: rivers[name][is_used] for name in rivers if name not in NOT_COLUMNS}
    table |= {"edges": nodes[rivers["edges"]], "lake": _renumbering(is_open)[table["lake"]]}
    lakes = {name: column[is_open] for name, column in {**lakes, "outlet": nodes[lakes["outlet"]]}.items()}
    return table, _with_outlets(table, lakes, np.flatnonzero(is_open) >= natural)
