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
from worldbake_pipeline.life.caves.seams import NO_SOURCES, CaveSeam, cave_seam
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.compression import flatten_map, unflatten_map
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.format.land import corner_of
from worldbake_pipeline.terrain.landscape.refinement.seam_fitting import FADE, EdgeStrip, fit_to_strips, paste_strips
from worldbake_pipeline.voxels.undercuts import NO_CUTS

EDGE_VALUES = ("edge", "plants", "cuts", "cave_sources")  # what `write_edge` reads of a region's steps
CACHED_EDGES = 16


class Edge(NamedTuple):
    strips: list[EdgeStrip]  # of `EDGE_MAPS` and then the plants
    cuts: Array  # as in `undercuts.py`: those in the strips
    sources: Array  # as in `caves/seams.py`
    pools: Array  # what the first edges have in place of `sources`


def _in_strips(rows: Array, strips: Iterable[EdgeStrip]) -> Array:
    inside = (strip.window.holds(rows[:, 0], rows[:, 1]) for strip in strips)
    return np.asarray(rows[functools.reduce(np.logical_or, inside, np.zeros(len(rows), np.bool_))])


def write_edge(plan: Plan, steps: StepEvaluator) -> StoredFile:
    """The file has `cuts`; `sources`; `windows`, [strips, 2, 4]; and `values`, which is the strips' maps end to end."""
    strips: list[EdgeStrip] = steps["edge"]
    maps = [(strip.values, steps.output(steps.writers["plants"], "plants", strip.window)) for strip in strips]
    values = flatten_map(np.concatenate([part for pair in maps for part in pair], axis=None, dtype=np.float32))
    windows = np.array([(strip.window, strip.outside) for strip in strips], np.int64)
    cuts, sources = _in_strips(steps["cuts"].rows, strips), steps["cave_sources"].rows
    return plan.cache_maps("edge", {"values": values}, windows=windows, cuts=cuts, sources=sources)


@cached(LRUCache(CACHED_EDGES), condition=threading.Condition())
def read_edge(folder: Path, stored: StoredFile) -> Edge:
    datasets, strips = read_all(folder, stored)[0], []
    values = datasets["values"].ravel()
    for window, outside in ((Window(*one), Window(*other)) for one, other in datasets["windows"].tolist()):
        strips.append(EdgeStrip(window, unflatten_map(values, (len(EDGE_MAPS) + 1, *window.shape)), outside))
        values = values[strips[-1].values.size :]
    lists: dict[str, Any] = {"cuts": NO_CUTS, "sources": NO_SOURCES, "pools": np.empty((0, 4))}
    return Edge(strips, *(datasets.get(name, none) for name, none in lists.items()))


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

    def _regions(self, window: Window) -> dict[str, Window]:
        """The earlier regions that may affect a window, by name."""
        assert self._plan.land
        side, names = self._plan.recipe.region_size, sorted(self._plan.land.earlier_edges)
        regions = ((name, Window(*corner_of(name), side, side)) for name in names)
        return {name: region for name, region in regions if window.overlaps(region.grown(2 * FADE))}

    def _near(self, window: Window) -> list[Edge]:
        assert self._plan.land
        return [read_edge(self._plan.folder, self._plan.land.earlier_edges[name]) for name in self._regions(window)]

    def _strips(self, window: Window, maps: slice) -> list[EdgeStrip]:
        return [strip._replace(values=strip.values[maps]) for edge in self._near(window) for strip in edge.strips]

    def fit_ground(self, maps: Array, window: Window) -> Array:
        strips = self._strips(window, slice(-1))
        return fit_to_strips(maps, window, strips, self._difference) if strips else maps

    def fit_plants(self, plants: Array, window: Window) -> Array:
        return paste_strips(plants[None].copy(), window, self._strips(window, slice(-1, None)))[0]

    def cuts(self, window: Window) -> tuple[Array, Array]:
        """The cuts that the earlier regions saw, and bool [z, x] of where there must be no others."""
        edges, settled = self._near(window), np.zeros(window.shape, np.bool_)
        for strip in (strip for edge in edges for strip in edge.strips):
            settled[strip.window.grown(1).clipped(window).within(window)] = True
        return np.concatenate([NO_CUTS, *(edge.cuts for edge in edges)]), settled

    def cave_seam(self, window: Window) -> CaveSeam:
        edges = self._near(window)
        sources = np.concatenate([NO_SOURCES, *(edge.sources for edge in edges)])
        pools = np.concatenate([np.empty((0, 4)), *(edge.pools for edge in edges)])
        return cave_seam(window, self._regions(window).values(), sources, pools)
