"""How far a world's largest river can be swum and boated: python -m benchmarks.boating WORLD ..."""

import argparse
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from worldbake import World, open_world
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import world_scale

DEEP = 3  # blocks


class Voyage(NamedTuple):
    """Distances are in cells, along the river from its mouth."""

    length: float
    deep: float  # to the end of the channel from the mouth that is `DEEP` deep, and joined through its cells' sides
    level: float  # to the first step
    steps: int  # in the lower half
    narrowest: float  # there


def main_course(world: World) -> tuple[Array, Array]:
    """The largest river's nodes from its mouth to its source, through any lakes, and the cells to each."""
    rivers, nodes = world.rivers, np.arange(world.rivers["x"].size)
    flow, (upper, lower), above, below = rivers["discharge"], rivers["edges"].T, nodes.copy(), nodes.copy()
    rising, falling = np.argsort(flow[upper], kind="stable"), np.argsort(flow[lower], kind="stable")
    above[lower[rising]], below[upper[falling]] = upper[rising], lower[falling]
    # A river breaks off across a lake, and across each of its bays.
    for lake in np.unique(rivers["lake"][rivers["lake"] >= 0]):
        ends, starts = (nodes[(rivers["lake"] == lake) & (onward == nodes)] for onward in (below, above))
        for start in starts if ends.size else ():
            if (inlets := ends[flow[ends] <= flow[start] * 1.2]).size:
                above[start] = inlets[flow[inlets].argmax()]
    course = [int(np.argmax(flow * (rivers["lake"] < 0)))]
    while below[course[0]] != course[0]:
        course.insert(0, below[course[0]])
    while above[course[-1]] not in course:
        course.append(above[course[-1]])
    return np.array(course), np.append(0, np.cumsum(np.abs(np.diff((rivers["x"] + 1j * rivers["z"])[course]))))


def window_around(world: World, nodes: Array, margin: int) -> Window:
    x, z = (world.rivers[axis][nodes].astype(int) for axis in "xz")
    box = Window(int(x.min()), int(z.min()), int(np.ptp(x)) + 1, int(np.ptp(z)) + 1)
    return box.grown(margin).clipped(Window(0, 0, *world.size))


def voyage(world: World) -> Voyage:
    course, along = main_course(world)
    window, rivers = window_around(world, course, 64), world.rivers
    ground, water = column_tops(
        world_scale(world.manifest), *(world.read(name, *window) for name in ("height", "water_surface"))
    )
    cells = np.rint(rivers["z"][course]).astype(int) - window.z, np.rint(rivers["x"][course]).astype(int) - window.x
    channels, levels, is_lower = ndimage.label(water - ground >= DEEP)[0][cells], water[cells], along <= along[-1] / 2

    def until(is_past: Array) -> float:
        return round(float(along[is_past.argmax() if is_past.any() else -1]))

    return Voyage(
        round(float(along[-1])),
        round(float(along[(channels == np.bincount(channels[:8])[1:].argmax() + 1)].max()))
        if channels[:8].any()
        else 0,
        until(levels != levels[0]),
        int(np.count_nonzero(np.diff(levels[is_lower]))),
        round(float(rivers["width"][course[is_lower]].min()) / world.cell_size, 1),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="+")
    for path in parser.parse_args().worlds:
        with open_world(path) as world:
            print(path, voyage(world))


if __name__ == "__main__":
    main()
