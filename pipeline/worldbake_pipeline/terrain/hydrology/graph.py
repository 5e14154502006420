"""The river network under construction: a directed acyclic graph, with confluences and forks."""

from dataclasses import dataclass

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel

# A lake that overflows passes on at least this share of its water, however much the lakes above it have lost.
MIN_LEFT = 0.05


@dataclass
class RiverGraph:
    x: Array  # float64 [nodes], in world cells
    z: Array
    inflow: Array  # float64 [nodes]: the water that first joins the rivers at each, in world cells
    edges: Array  # int64 [edges, 2], upstream node first
    shares: Array  # float64 [edges]: each edge's weight among those that leave its node
    losses: Array  # float64 [nodes]: the water that evaporates at each, which is a whole lake's at its outlet

    @classmethod
    def of_trees(cls, x: Array, z: Array, inflow: Array, receivers: Array, upper: Array) -> "RiverGraph":
        """A graph with an edge from each of the nodes `upper` to its receiver."""
        edges = np.column_stack([upper, receivers[upper]]).astype(np.int64)
        return cls(x, z, inflow, edges, np.ones(upper.size), np.zeros(x.size))

    def cells(self) -> tuple[Array, Array]:
        """The column and the row of each node's cell."""
        return np.rint(self.x).astype(np.int64), np.rint(self.z).astype(np.int64)

    def node_mask(self, nodes: Array) -> Array:
        """Bool [nodes]: true for those that are listed."""
        marked = np.zeros(self.x.size, np.bool_)
        marked[nodes] = True
        return marked

    def receivers(self) -> Array:
        """Int32 [nodes]: the next node by the edge with the largest share, or the node itself at an end."""
        receivers = np.arange(self.x.size, dtype=np.int32)
        upper, lower = self.edges[np.argsort(self.shares, kind="stable")].T
        receivers[upper] = lower
        return receivers

    def keep_edges(self, kept: Array) -> None:
        """`kept` is a mask or a list of edges."""
        rows = np.flatnonzero(kept) if kept.dtype == np.bool_ else kept
        self.edges, self.shares = self.edges.take(rows, axis=0), self.shares[rows]

    def add_edges(self, edges: Array, shares: Array | float = 1.0) -> None:
        self.shares = np.append(self.shares, np.broadcast_to(shares, len(edges)))
        self.edges = np.concatenate([self.edges, edges])

    def add_nodes(self, x: Array, z: Array) -> Array:
        """Append nodes that have no inflow, and return their indices."""
        first, self.inflow = self.x.size, np.append(self.inflow, np.zeros(x.size))
        self.losses = np.append(self.losses, np.zeros(x.size))
        self.x, self.z = np.append(self.x, x), np.append(self.z, z)
        return np.arange(first, self.x.size)

    def sort(self) -> None:
        """Sort the edges topologically, upstream first. The kernels below rely on that."""
        self.keep_edges(np.argsort(self.edges[:, 0], kind="stable"))
        self.keep_edges(_topological_order(self.edges, np.searchsorted(self.edges[:, 0], np.arange(self.x.size + 1))))

    def _flow(self, inflow: Array, least: Array) -> tuple[Array, Array]:
        leaving = np.bincount(self.edges[:, 0], self.shares, self.x.size)
        return _accumulate(self.edges, self.shares / leaving[self.edges[:, 0]], inflow, self.losses, least)

    def discharge(self) -> Array:
        """Float64 [nodes]: the water that leaves each node, in the unit of `inflow`. The edges must be sorted."""
        return self._flow(self.inflow, np.zeros(self.x.size))[0]

    def carry_at_least(self, water: Array) -> None:
        """Set the smallest inflows with which each node carries at least its `water`. The edges must be sorted."""
        self.inflow = self._flow(np.zeros(self.x.size), water)[1]


@kernel
def _topological_order(edges: Array, first: Array) -> Array:
    """The edges' indices, each after all that lead to it. Node n's edges are `first[n]` up to `first[n + 1]`."""
    waiting, order, length = np.zeros(first.size - 1, np.int64), np.empty(edges.shape[0], np.int64), 0
    for edge in range(edges.shape[0]):
        waiting[edges[edge, 1]] += 1
    for edge in range(edges.shape[0]):
        if not waiting[edges[edge, 0]]:
            order[length] = edge
            length += 1
    done = 0
    while done < length:
        node = edges[order[done], 1]
        done += 1
        waiting[node] -= 1
        if not waiting[node]:
            for edge in range(first[node], first[node + 1]):
                order[length] = edge
                length += 1
    return order[:length]


@kernel
def _accumulate(edges: Array, shares: Array, inflow: Array, losses: Array, least: Array) -> tuple[Array, Array]:
    """Each node's outflow, and the inflow that had to be added so that at least `least` arrives there."""
    total, added, done = inflow.copy(), np.zeros(inflow.size), np.zeros(inflow.size, np.bool_)
    for index in range(edges.shape[0] + inflow.size):  # then every node again, for those that no edge leaves
        node = edges[index, 0] if index < edges.shape[0] else index - edges.shape[0]
        if not done[node]:
            added[node] = max(least[node] - total[node], 0.0)
            arrived, done[node] = total[node] + added[node], True
            total[node] = max(arrived - losses[node], MIN_LEFT * arrived)
        if index < edges.shape[0]:
            total[edges[index, 1]] += total[node] * shares[index]
    return total, added


@kernel
def reachable(edges: Array, marked: Array) -> Array:
    """Bool [nodes]: the marked nodes, and all that the sorted edges lead to from them."""
    reached = marked.copy()
    for edge in range(edges.shape[0]):
        reached[edges[edge, 1]] |= reached[edges[edge, 0]]
    return reached


@kernel
def strahler(edges: Array, count: int) -> Array:
    """Uint8 [count], from sorted edges: 1 at a source, and one more where two streams of the same order meet.

    The branches of one river, which got their order at the same node, are not two streams.
    """
    orders, highest, origins = np.ones(count, np.uint8), np.zeros(count, np.uint8), np.arange(count)
    for edge in range(edges.shape[0]):
        upper, node = edges[edge, 0], edges[edge, 1]
        if orders[upper] > highest[node]:
            highest[node], orders[node], origins[node] = orders[upper], orders[upper], origins[upper]
        elif orders[upper] == highest[node] and origins[upper] != origins[node]:
            orders[node], origins[node] = orders[upper] + 1, node
    return orders
