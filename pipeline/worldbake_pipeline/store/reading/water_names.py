"""Finding the rivers and lakes that a recipe drew among a world's own, to give them their names.

A name changes no cell, so it is matched when the tables are read, and worlds of any release have it.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store.reading.network import table_of

STRAY = 40.0  # cells by which a river's bends, or a lake's deepest point, may miss what was drawn
Table = Mapping[str, Array]


def _main_stems(rivers: Table, lakes: Table) -> Array:
    """For each node, the next one down its largest branch or across its lake, or −1."""
    edges, below = rivers["edges"].reshape(-1, 2), np.full(len(rivers["x"]), -1)
    inlets = np.flatnonzero(rivers["lake"] >= 0)
    below[inlets] = lakes["outlet"][rivers["lake"][inlets]]
    upper, lower = edges[np.argsort(rivers["discharge"][edges[:, 1]], kind="stable")].T
    below[upper] = lower
    return below


def _course(line: shapely.LineString, rivers: Table, below: Array, points: shapely.STRtree) -> list[int]:
    """The run of nodes that keeps closest to a line for longest, going its way. Of two alike, the larger river."""
    near = points.query(line, "dwithin", STRAY)
    near = near[below[near] >= 0]
    here, there = points.geometries[near], points.geometries[below[near]]
    progress = shapely.line_locate_point(line, there) - shapely.line_locate_point(line, here)
    progress = progress.clip(-(step := shapely.distance(here, there)), step)
    size = np.log(2 + rivers["width"][near] / rivers["width"][near].min(initial=np.inf))
    gains = dict(zip(near.tolist(), progress * size * (1 - shapely.distance(line, here) / STRAY) ** 2, strict=True))
    best = {-1: (0.0, 0)}  # for each node, the most that a run from it gains, and the nodes in that run
    for node in gains:
        run = []
        while node not in best:
            run.append(node)
            best[node], node = (0.0, 0), int(below[node])
        for upper in reversed(run):
            total = gains.get(upper, 0.0) + best[node][0]
            best[upper], node = (total, best[node][1] + 1) if total > 0 else (0.0, 0), upper
    course = [start := max(best, key=lambda node: (best[node][0], -best[node][1]))]
    while len(course) < best[start][1]:
        course.append(int(below[course[-1]]))
    if not best[start][1]:
        return []
    # A stream that comes from the side to the line's start is no part of it.
    return course[int(np.argmax(shapely.dwithin(line, points.geometries[course], STRAY / 3))) :]


def _river_names(rivers: Table, lakes: Table, drawn: list[dict[str, Any]]) -> Array:
    names = np.full(len(rivers["x"]), "", object)
    if not (drawn and names.size):
        return names
    below, water, courses = _main_stems(rivers, lakes), rivers["discharge"], []
    points = shapely.STRtree(shapely.points(rivers["x"], rivers["z"]))
    for keys in drawn:
        course = np.array(_course(shapely.LineString(keys["path"]), rivers, below, points), int)
        # A tributary's name ends where it meets a larger river, even if its line runs a little further.
        is_last = shapely.dwithin(shapely.Point(keys["path"][-1]), points.geometries[course], STRAY)
        joins = np.flatnonzero(is_last & (water[below[course]] > 2 * water[course]))
        course = course[: joins[0] + 1] if joins.size and joins[0] > len(course) / 2 else course
        courses += [(bool(keys.get("local")), course, keys["name"])] * bool(course.size)
    # Where courses overlap, a local river renames its reach. Otherwise the one that ends further down keeps its name.
    courses.sort(key=lambda one: (one[0], -rivers["surface"][one[1][-1]], water[one[1][-1]]))
    for _, course, name in courses:
        names[course] = name
    # Past its line, a river keeps its name for as long as it is the larger at each junction.
    for node in (course[-1] for _, course, _ in courses):
        while below[node] >= 0 and not names[below[node]] and water[below[node]] <= 2 * water[node]:
            names[below[node]], node = names[node], below[node]
    return names


def _lake_names(lakes: Table, drawn: list[dict[str, Any]]) -> Array:
    """Each name goes to the largest lake in its outline, or else to a large one beside it."""
    names, deepest = np.full(len(lakes["x"]), "", object), shapely.points(lakes["x"], lakes["z"])
    for keys in drawn:
        at = keys.get("at")
        shape = shapely.Point(at).buffer(keys["radius"]) if at else shapely.Polygon(keys["outline"])
        apart = shapely.distance(shape, deepest)
        found = np.flatnonzero(apart == 0 if (apart == 0).any() else (apart < STRAY) & (names == ""))
        if found.size:
            names[found[np.argmax(lakes["area"][found] / (1 + apart[found]))]] = keys["name"]
    return names


def with_names(network: Table, features: Iterable[dict[str, Any]]) -> dict[str, Array]:
    """The datasets of a network's file, with a column `name` for the rivers' nodes and for the lakes."""
    rivers, lakes = table_of(network, "rivers"), table_of(network, "lakes")
    named = [keys for keys in features if keys.get("name")]
    return {
        **network,
        "rivers/name": _river_names(rivers, lakes, [keys for keys in named if keys["kind"] == "river"]).astype(str),
        "lakes/name": _lake_names(lakes, [keys for keys in named if keys["kind"] == "lake"]).astype(str),
    }
