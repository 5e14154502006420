"""Measuring, smoothing and looking ahead along rivers, for all of a network's stems at once."""

from collections.abc import Iterator

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import downstream_order, find_outlets, main_donors
from worldbake_pipeline.grids.randomness import uniform


class Stems:
    """A forest of nodes, divided into stems. Every array is [nodes], and distances are in world cells.

    `points` is x + iz. Nothing here looks past either end of a node's own stem.
    """

    def __init__(self, points: Array, receivers: Array, drained: Array) -> None:
        own, rank = np.arange(points.size), np.full(points.size, points.size)
        self.points, self.receivers = points, receivers.astype(np.int32)
        self.donors, self.order = main_donors(self.receivers, drained), downstream_order(self.receivers)
        self.last = find_outlets(np.where(self.donors[receivers] == own, receivers, own))
        self.first = find_outlets(self.donors)
        rank[self.order] = np.arange(self.order.size)
        self._nodes = np.lexsort((rank, self.last, -rank[self.last]))
        self.runs = np.abs(points[receivers] - points)
        # The stems lie end to end on one line, so that one interpolation serves them all.
        self._steps = np.where(self.last == own, 1.0, self.runs + 1e-6)[self._nodes]
        self._line = np.cumsum(self._steps) - self._steps
        self.along = self._unsorted(self._line)
        self.from_source, self.to_end = self.along - self.along[self.first], self.along[self.last] - self.along
        # A stem is named after where it ends, which is alike in every tile.
        self.names = (np.rint(points.imag).astype(np.int64) << 24 | np.rint(points.real).astype(np.int64))[self.last]

    def __iter__(self) -> Iterator[Array]:
        """Each stem's nodes from its source, after those of the stem that it joins."""
        return iter(np.split(self._nodes, np.flatnonzero(np.diff(self.last[self._nodes])) + 1))

    def generations(self) -> list[list[Array]]:
        """The stems that join no other, then those that join these, and so on. In each list the longest is first."""
        numbers, found = dict[int, int](), dict[int, list[Array]]()
        for nodes in self:
            numbers[nodes[-1]] = number = numbers.get(self.last[self.receivers[nodes[-1]]], -1) + 1
            found.setdefault(number, []).append(nodes)
        return [sorted(stems, key=len, reverse=True) for stems in found.values()]

    def _unsorted(self, values: Array) -> Array:
        out = np.empty_like(values)
        out[self._nodes] = values
        return out

    def _integral(self, values: Array) -> Array:
        ordered = values[self._nodes].astype(np.float64)
        areas = self._steps * (ordered + np.roll(ordered, -1)) / 2
        return self._unsorted(np.cumsum(areas) - areas)

    def ahead(self, values: Array, distance: Array | float) -> Array:
        """The values some way downstream, or upstream if `distance` is negative."""
        places = self.along + np.clip(distance, -self.from_source, self.to_end)
        return self._unsorted(np.interp(places[self._nodes], self._line, values[self._nodes]))

    def mean(self, values: Array, half: Array | float) -> Array:
        """The mean of the values within `half` of each node."""
        total, length = self._integral(values), np.minimum(half, self.from_source) + np.minimum(half, self.to_end)
        return np.where(length > 0.01, (self.ahead(total, half) - self.ahead(total, -half)) / (length + 1e-12), values)

    def slope(self, heights: Array, half: Array | float) -> Array:
        """The mean fall in a cell, within `half` of each node."""
        length = np.minimum(half, self.from_source) + np.minimum(half, self.to_end)
        return (self.ahead(heights, -half) - self.ahead(heights, half)) / np.maximum(length, 1)

    def normals(self, half: Array | float) -> Array:
        """Unit vectors across the river, a quarter turn from its heading toward +z from +x."""
        chords = self.ahead(self.points, half) - self.ahead(self.points, -half)
        return 1j * chords / (np.abs(chords) + 1e-9)

    def behind(self, marked: Array) -> tuple[Array, Array]:
        """The nearest marked node at or above each, and the distance to it, which is inf if there is none."""
        places = np.maximum.accumulate(np.where(marked[self._nodes], np.arange(marked.size), 0))
        nearest = self._unsorted(self._nodes[places])
        is_found = marked[nearest] & (self.last[nearest] == self.last)
        return nearest, np.where(is_found, self.along - self.along[nearest], np.inf)

    def noise(self, key: int, wavelength: Array) -> Array:
        """Smooth noise between −1 and 1, with a new value about every half `wavelength`."""
        total = self._integral(2 / wavelength)
        phase = total[self.last] - total + 0.5
        knots, t = phase.astype(np.int64), phase % 1
        before, after = (uniform(key, self.names, knots + step) for step in (0, 1))
        return 2 * (before + (after - before) * t * t * (3 - 2 * t)) - 1
