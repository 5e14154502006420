"""The regions' edges: storing a region's own, and fitting new ground to those that another release stored."""

import functools
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.bake.steps.ground import EDGE_MAPS
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.compression import flatten_map, unflatten_map
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.format.land import corner_of
from worldbake_pipeline.terrain.landscape.seam_fitting import FADE, EdgeStrip, fit_to_strips, paste_strips

EDGE_VALUES = ("edge", "plants", "pools")  # what `write_edge` reads of a region's steps
CACHED_EDGES = 16


class Edge(NamedTuple):
    strips: list[EdgeStrip]  # of `EDGE_MAPS` and then the plants
    pools: Array  # as in `CavePlan`: those whose centre is in a strip


def _in_strips(pools: Array, strips: Iterable[EdgeStrip]) -> Array:
    inside = (strip.window.holds(pools[:, 0], pools[:, 1]) for strip in strips)
    return functools.reduce(np.logical_or, inside, np.zeros(len(pools), np.bool_))


def write_edge(plan: Plan, steps: StepEvaluator) -> StoredFile:
    """The file has `pools`; `windows`, [strips, 2, 4]; and `values`, which is the strips' maps end to end."""
    strips: list[EdgeStrip] = steps["edge"]
    maps = [(strip.values, steps.output(steps.writers["plants"], "plants", strip.window)) for strip in strips]
    values = flatten_map(np.concatenate([part for pair in maps for part in pair], axis=None, dtype=np.float32))
    windows = np.array([(strip.window, strip.outside) for strip in strips], np.int64)
    pools = np.reshape(steps["pools"], (-1, 4))
    return plan.cache_maps("edge", {"values": values}, windows=windows, pools=pools[_in_strips(pools, strips)])


@cached(LRUCache(CACHED_EDGES), condition=threading.Condition())
def read_edge(folder: Path, stored: StoredFile) -> Edge:
    datasets, strips = read_all(folder, stored)[0], []
    values = datasets["values"].ravel()
    for window, outside in ((Window(*one), Window(*other)) for one, other in datasets["windows"].tolist()):
        strips.append(EdgeStrip(window, unflatten_map(values, (len(EDGE_MAPS) + 1, *window.shape)), outside))
        values = values[strips[-1].values.size :]
    return Edge(strips, datasets["pools"])


class EarlierEdges:
    """`sources` are those of the plan's steps, by which it finds what ground the plan would make along an edge."""

    def __init__(self, plan: Plan, sources: Callable[[str], Any]) -> None:
        self._plan, self._sources = plan, sources
        self._unfitted = plan.table[: [step.name for step in plan.table].index("seams")]

    def _difference(self, strip: EdgeStrip) -> Array:
        steps = StepEvaluator(
            self._unfitted, EDGE_MAPS, self._plan.recipe, strip.outside, self._plan.window, self._sources
        )
        new = np.stack([steps[name] for name in EDGE_MAPS])
        return (strip.values[:, *strip.outside.within(strip.window)] - new).reshape(len(EDGE_MAPS), -1)

    def _near(self, window: Window) -> list[Edge]:
        assert self._plan.land
        side, stored = self._plan.recipe.region_size, self._plan.land.earlier_edges
        near = (name for name in stored if window.overlaps(Window(*corner_of(name), side, side).grown(2 * FADE)))
        return [read_edge(self._plan.folder, stored[name]) for name in sorted(near)]

    def _strips(self, window: Window, maps: slice) -> list[EdgeStrip]:
        return [strip._replace(values=strip.values[maps]) for edge in self._near(window) for strip in edge.strips]

    def fit_ground(self, maps: Array, window: Window) -> Array:
        strips = self._strips(window, slice(-1))
        return fit_to_strips(maps, window, strips, self._difference) if strips else maps

    def fit_plants(self, plants: Array, window: Window) -> Array:
        return paste_strips(plants[None].copy(), window, self._strips(window, slice(-1, None)))[0]

    def fit_pools(self, pools: Array, window: Window) -> Array:
        """A pool across a border is sealed only if both sides have it."""
        edges = self._near(window)
        own = pools[~_in_strips(pools, (strip for edge in edges for strip in edge.strips))]
        return np.concatenate([own, *(edge.pools for edge in edges)])
