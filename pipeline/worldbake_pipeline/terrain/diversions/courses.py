"""The reaches of streams that sites have removed, and the courses that replace them."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.channels.channel_forms import PLAIN
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.joined_network import Table, capture
from worldbake_pipeline.terrain.hydrology.stream_burning import SegmentIndex

NODE = ("x", "z", "surface")  # the columns that identify a node, in any table and in the segments
REACH = 48  # cells from its line within which a small stream shapes the ground


def row_keys(rows: Array) -> Array:
    """One value for each row, which is equal where their float32 are."""
    return (np.ascontiguousarray(rows, np.float32) + np.float32(0)).view(f"V{4 * rows.shape[1]}").ravel()


def _find(wanted: Array, among: Array) -> Array:
    """For each row, the index of the first equal one `among` others, or −1."""
    keys, first = np.unique(row_keys(among), return_index=True)
    if not keys.size:
        return np.full(len(wanted), -1)
    at = np.searchsorted(keys, row_keys(wanted)).clip(0, keys.size - 1)
    return np.where(keys[at] == row_keys(wanted), first[at], -1)


class Diversions(NamedTuple):
    removed: Array  # float32 [nodes, 3]: those whose edge is gone
    # A table of rivers in which each course is a run of nodes. Each end is a copy of another node, or lies in standing
    # water, and then perhaps `in_lake`. `head`, [nodes, 3], identifies the given node whose water it carries.
    courses: Table

    def applied(self, segments: Array, window: Window, cell_size: float, stride: int) -> Array:
        """A window's segments, from `SegmentIndex.near`, as they are diverted."""
        upper = np.column_stack([(segments[:, :2] + 0.5) * stride - 0.5, segments[:, 2]])
        kept = segments[_find(upper, self.removed) < 0]
        if not self.courses:
            return kept
        return np.vstack([kept, SegmentIndex(dict(self.courses), cell_size, stride).near(window)])

    def near(self, window: Window) -> Array:
        """As one flat array, all that decides their effect on a window."""
        parts = self.removed, np.column_stack([self.courses.get(name, ()) for name in (*NODE, "width", "depth")])
        return np.concatenate([rows[window.grown(REACH).holds(rows[:, 0], rows[:, 1])].ravel() for rows in parts])

    def applied_to_tables(self, rivers: Table, lakes: Table, cell_size: float) -> tuple[Table, Table]:
        """The tables of rivers and of lakes. A course is left out while the world lacks the stream that it leads."""
        nodes, upper = np.column_stack([rivers[name] for name in NODE]), rivers["edges"][:, 0]
        is_removed = np.isin(upper, _find(self.removed, nodes))
        table = {**rivers, "edges": rivers["edges"][~is_removed]}
        table = self._with_courses(table, nodes, lakes) if self.courses else table
        none = np.zeros(table["x"].size)
        graph = RiverGraph(table["x"], table["z"], none, table["edges"], np.ones(len(table["edges"])), none)
        capture(graph, table, cell_size)
        graph.sort()
        kept, edges = np.unique(graph.edges, return_inverse=True)
        table = {name: column[kept] for name, column in table.items() if name != "edges"}
        table["edges"] = edges.reshape(-1, 2).astype(np.int32)
        mouths = table["lake"][np.setdiff1d(table["edges"][:, 1], table["edges"][:, 0])]
        inlets = np.bincount(mouths + 1, minlength=lakes["level"].size + 1)[1:].astype(np.int32)
        outlets = np.where(np.isin(lakes["outlet"], kept), np.searchsorted(kept, lakes["outlet"]), -1).astype(np.int32)
        moved = (upper := table["edges"][:, 0])[(kept[upper] >= len(nodes)) & (table["lake"][upper] >= 0)]
        outlets[table["lake"][moved]] = moved
        return table, {**lakes, "inlets": inlets, "outlet": outlets}

    def _with_courses(self, rivers: Table, nodes: Array, lakes: Table) -> dict[str, Array]:
        courses, count = self.courses, len(nodes)
        own = np.column_stack([courses[name] for name in NODE])
        numbers = _find(own, np.vstack([nodes, own]))
        heads = _find(courses["head"], nodes)
        edges = courses["edges"][heads[courses["edges"][:, 0]] >= 0]
        edges = numbers[edges[np.argsort(-courses["head"][edges[:, 0], 2], kind="stable")]]  # tributaries first
        added = {name: column[heads] for name, column in rivers.items() if name != "edges"}
        added |= {name: courses[name] for name in (*NODE, "width", "depth", *PLAIN) if name in rivers}
        added["lake"][:] = -1
        for node in np.flatnonzero(courses["in_lake"]).tolist():
            added["lake"][node] = np.abs(lakes["level"] - own[node, 2]).argmin()
        table = {name: np.concatenate([rivers[name], column]) for name, column in added.items()}
        for upper, lower in edges.tolist():
            for name in ("discharge", "order") if lower >= count else ():
                table[name][lower] = max(table[name][lower], table[name][upper])
        return table | {"edges": np.vstack([rivers["edges"], edges])}
