"""Rivers and roads as lines with a width at each point.

A line has one list for each of its columns, since Unity's JSON reader takes no list of lists.
"""

import json
from collections.abc import Iterator

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.roads import town_roads
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology.links import stream_links
from worldbake_pipeline.terrain.roads.laying import runs_of
from worldbake_pipeline.terrain.roads.stretches import WIDTH

NAME = "splines.json"
Line = tuple[SidecarFields, dict[str, Array]]  # its properties, and its columns, with x and z in world cells


def _rivers(world: World) -> Iterator[Line]:
    table = world.rivers
    for number, run in enumerate(stream_links(table["edges"].reshape(-1, 2), len(table["x"]))):
        properties = {"name": table["name"][run[-2]] or f"river_{number}", "order": int(table["order"][run[0]])}
        columns = {"y": table["surface"][run]}
        columns |= {name: table[name][run] for name in ("x", "z", "width", "depth", "discharge")}
        yield properties | {"from_node": run[0], "to_node": run[-1]}, columns


def road_lines(world: World) -> Iterator[Line]:
    for number, keys in enumerate(world.manifest.recipe.get("features", ())):
        if keys["kind"] == "road":
            x, z, y = np.array((survey := world.manifest.surveys[str(number)])["path"]).T
            width = np.full(len(x), world.cell_size) * survey.get("widths", keys["width"])
            yield {"name": keys.get("name") or f"road_{number}"}, {"x": x, "y": y, "z": z, "width": width}
    for number, road in enumerate(town_roads(world.path, world.manifest)):
        for built in runs_of(np.isfinite(road[:, 2])):
            x, z, y = road[built].T
            yield (
                {"name": f"town_road_{number}"},
                {"x": x, "y": y, "z": z, "width": np.full(len(x), WIDTH * world.cell_size)},
            )


def _clip_line(x: Array, z: Array, window: Window) -> Iterator[Array]:
    """Yield each part of a line inside the window, as point indices. A clipped end has a fractional index."""
    enter, leave = np.zeros(len(x) - 1), np.ones(len(x) - 1)
    for values, low, high in ((x, window.x - 0.5, window.east - 0.5), (z, window.z - 0.5, window.south - 0.5)):
        start, change = values[:-1].astype(np.float64), np.diff(values.astype(np.float64))
        crossings = (np.array([[low], [high]]) - start) / np.where(change == 0, 1e-30, change)
        enter, leave = np.maximum(enter, crossings.min(axis=0)), np.minimum(leave, crossings.max(axis=0))
    inside = np.flatnonzero(enter < leave)
    breaks = np.flatnonzero((np.diff(inside) > 1) | (leave[inside[:-1]] < 1)) + 1
    for edges in np.split(inside, breaks) if inside.size else ():
        yield np.append(edges[0] + enter[edges[0]], edges + leave[edges])


def _clipped_splines(export: Export, lines: Iterator[Line]) -> Iterator[SidecarFields]:
    window, cell_size = export.window, export.world.cell_size
    for properties, columns in lines:
        for points in _clip_line(columns["x"], columns["z"], window):
            cut = {name: np.interp(points, np.arange(len(values)), values) for name, values in columns.items()}
            cut["x"], cut["z"] = (cut["x"] - window.x) * cell_size, (cut["z"] - window.z) * cell_size
            yield properties | {name: values.round(4).tolist() for name, values in cut.items()}


def write_splines(export: Export) -> SidecarFields:
    with export.path(NAME).open("w", encoding="utf-8", newline="") as file:
        for opening, lines in (('{"rivers": [', _rivers), ('\n], "roads": [', road_lines)):
            file.write(opening)
            for number, line in enumerate(_clipped_splines(export, lines(export.world))):
                file.write(f"{',' if number else ''}\n{json.dumps(line)}")
        file.write("\n]}\n")
    return {"splines": NAME}
