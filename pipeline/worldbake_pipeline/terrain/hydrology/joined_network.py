"""One river table from the trunks and the tiles' tables of streams. It describes the water, and moves none of it."""

from collections.abc import Mapping, Sequence

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.terrain.hydrology.channels.channel_forms import form_columns
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph, strahler
from worldbake_pipeline.terrain.hydrology.long_profiles import lowest_surface
from worldbake_pipeline.terrain.hydrology.stream_burning import radii, segment_table

Table = Mapping[str, Array]


def concatenate_tables(tables: Sequence[Table]) -> dict[str, Array]:
    if any("form" in table for table in tables):  # a world may have grown from plain channels
        tables = [{**table, **form_columns(table)} for table in tables]
    firsts = np.cumsum([0, *(table["x"].size for table in tables)])
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    columns["edges"] = columns["edges"] + np.repeat(firsts[:-1], [len(table["edges"]) for table in tables])[:, None]
    return columns


def place_keys(rivers: Table) -> Array:
    """An int64 for each node, from the bits of its position."""
    return np.asarray(rivers["x"].view(np.uint32).astype(np.int64) << 32 | rivers["z"].view(np.uint32))


def with_edges(rivers: Table, kept: Array) -> dict[str, Array]:
    """The table of only some edges, and of their nodes."""
    nodes, edges = np.unique(rivers["edges"][kept], return_inverse=True)
    columns = {name: column[nodes] for name, column in rivers.items() if name != "edges"}
    return columns | {"edges": edges.reshape(-1, 2).astype(np.int32)}


def _originals(rivers: Table, is_copy: Array) -> Array:
    """For each node, itself; for a junction's copy, the node in the same place and at the same level."""
    places = place_keys(rivers)
    shared = np.flatnonzero(np.isin(places, places[is_copy]))
    shared = shared[np.lexsort((is_copy[shared], rivers["surface"][shared], places[shared]))]
    starts = np.ones(shared.size, np.bool_)
    starts[1:] = (np.diff(places[shared]) != 0) | (np.diff(rivers["surface"][shared]) != 0)
    originals = np.arange(places.size)
    originals[shared] = np.where(is_copy[shared], shared[starts][np.cumsum(starts) - 1], shared)
    return originals


def merge_tables(tables: Sequence[Table]) -> dict[str, Array]:
    """One table, whose edges lead to the originals of the junctions' copies. Those copies are left with no edge."""
    rivers = concatenate_tables([{"junction": np.zeros(table["x"].size, np.uint8), **table} for table in tables])
    return rivers | {"edges": _originals(rivers, rivers["junction"] > 0)[rivers["edges"]].astype(np.int32)}


def capture(graph: RiverGraph, rivers: Table, cell_size: float, is_free: Array | bool = True) -> None:
    """Where the water of two tables touches, lead the higher into the lower, as `level_rivers` does within one.

    The graph has the edges of `rivers`, in the same order. Only the nodes that are `is_free` are led elsewhere.
    """
    surface, radius = rivers["surface"], radii(rivers["width"], cell_size)
    segments = segment_table(graph.x, graph.z, surface, radius, rivers["depth"], rivers["edges"])
    (wetted, cover), (upper, lower) = lowest_surface(segments, *graph.cells()), graph.edges.T
    captured = graph.node_mask(upper[wetted[lower] > wetted[upper]])
    captured |= graph.node_mask(lower) & ~graph.node_mask(upper) & (wetted < surface)
    captured &= is_free
    graph.add_edges(np.column_stack([np.flatnonzero(captured), lower[cover[captured]]]))
    graph.keep_edges(np.append(~captured[upper], np.ones(np.count_nonzero(captured), np.bool_)))


def _orders(graph: RiverGraph, rivers: Table, lakes: Table) -> Array:
    """Strahler's orders, which run on through each lake from its inlets to its outlet."""
    ends = np.flatnonzero(~graph.node_mask(graph.edges[:, 0]) & (rivers["lake"] >= 0))
    crossings = np.column_stack([ends, lakes["outlet"][rivers["lake"][ends]]])
    edges = np.concatenate([graph.edges, crossings[(crossings[:, 1] >= 0) & (crossings[:, 1] != ends)]])
    through = RiverGraph(graph.x, graph.z, graph.inflow, edges, np.ones(len(edges)), graph.losses)
    through.sort()
    return np.maximum(strahler(through.edges, graph.x.size), rivers["order"])


def join_streams(trunks: Table, lakes: Table, streams: Sequence[Table], cell_size: float) -> tuple[Table, Table]:
    """The tables of rivers and of lakes. The trunks' nodes keep their numbers.

    A trunk's discharge already includes its streams', so it grows only where they bring more.
    """
    rivers = concatenate_tables([{**trunks, "junction": np.zeros(trunks["x"].size, np.uint8)}, *streams])
    originals, none = _originals(rivers, rivers.pop("junction") > 0), np.zeros(rivers["x"].size)
    edges = originals[rivers["edges"]]
    graph = RiverGraph(rivers["x"], rivers["z"], none, edges, np.ones(len(edges)), none)
    capture(graph, rivers, cell_size)
    water = rivers["discharge"].astype(np.float64)
    graph.shares = water[graph.edges[:, 1]] + np.finfo(np.float32).tiny
    graph.sort()
    graph.carry_at_least(water)
    rivers |= {"discharge": graph.discharge().astype(np.float32), "order": _orders(graph, rivers, lakes)}
    kept = originals == np.arange(originals.size)
    inlets = rivers["lake"][graph.node_mask(graph.edges[:, 1]) & ~graph.node_mask(graph.edges[:, 0])]
    counts = np.bincount(inlets + 1, minlength=lakes["level"].size + 1)[1:].astype(np.int32)
    table = {name: column[kept] for name, column in rivers.items() if name != "edges"}
    return table | {"edges": (np.cumsum(kept, dtype=np.int32) - 1)[graph.edges]}, {**lakes, "inlets": counts}
