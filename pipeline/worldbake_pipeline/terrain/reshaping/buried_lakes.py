"""Burying the small lakes that lie under raised ground, where each would be left in a crater."""

import dataclasses
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, WaterBodies, zones
from worldbake_pipeline.terrain.reshaping.local_land import PITCH, LocalLand
from worldbake_pipeline.terrain.reshaping.local_rivers import LocalRivers

COVER = 1.0  # grains of new ground over half of a lake, which bury it


class Burial(NamedTuple):
    land: LocalLand  # without the lakes. Each one's inlets lead to its outlet.
    bodies: Array  # their numbers
    levels: Array  # on the grid: theirs, and −inf elsewhere


def without_lakes(bodies: WaterBodies, buried: Array) -> WaterBodies:
    """A body whose level is −inf wets nothing."""
    levels = bodies.levels.copy()
    levels[buried] = -np.inf
    return bodies._replace(levels=levels)


def bury_lakes(land: LocalLand, heights: Array, is_inside: Array) -> Burial:
    """Those that lie wholly where `is_inside`, and mostly under the new `heights`."""
    zone, rivers = zones(land.bodies, land.step, land.window)[::PITCH, ::PITCH], land.rivers
    buried, edges, levels = [], [rivers.edges], np.full(zone.shape, -np.inf, np.float32)
    for body in np.setdiff1d(zone[(zone >= FIRST_LAKE) & land.is_wet], zone[~is_inside]).tolist():
        if np.median(heights[(zone == body) & land.is_wet]) > land.bodies.levels[body] + COVER * land.grain:
            nodes, is_end = rivers.table["lake"] == body - FIRST_LAKE, rivers.receivers == np.arange(rivers.points.size)
            inlets, outlets = np.flatnonzero(nodes & is_end), np.flatnonzero(nodes & ~is_end)
            outlets = outlets[~rivers.above(rivers.mask(inlets))[outlets]]
            if outlets.size:
                edges.append(np.column_stack([inlets, np.full(inlets.size, outlets[rivers.drained[outlets].argmax()])]))
            if outlets.size or not inlets.size:  # a closed lake stays, since its rivers may have no other end
                buried.append(body)
                levels[zone == body] = land.bodies.levels[body]
    if buried:
        joined = LocalRivers.within(land.recipe, [{**rivers.table, "edges": np.vstack(edges)}], land.window)
        land = dataclasses.replace(land, bodies=without_lakes(land.bodies, np.array(buried)), rivers=joined)
    return Burial(land, np.array(buried, np.int64), levels)
