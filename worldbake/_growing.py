"""`grow`: more of a partly baked world."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from worldbake_pipeline.bake.areas import parse_area
from worldbake_pipeline.bake.growth import Grower
from worldbake_pipeline.bake.maintenance import run_maintenance
from worldbake_pipeline.bake.runner import Progress
from worldbake_pipeline.bake.steps.user_step import Step
from worldbake_pipeline.store.reading.world import World, open_world, world_folder
from worldbake_pipeline.store.writer import WorldBusy, writer_lock


def grow(
    world: World | str | os.PathLike[str],
    area: Sequence[int] | str,
    *,
    workers: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    steps: Iterable[Step] = (),
) -> World:
    """Bake the regions that an area touches and a world lacks, publish them as a new revision, and open that.

    `area` is (x, z, width, depth), "spawn" or "all". The world keeps its edits, and can be read and edited meanwhile.
    `progress` is as for `bake`, and `steps` are those that were given to it.
    """
    folder = world_folder(world)
    with Grower(folder, [steps] if isinstance(steps, Step) else steps) as grower:
        grower.grow([parse_area(area)], workers, progress)
    with suppress(WorldBusy), writer_lock(folder):  # or else the other writer does it
        run_maintenance(folder)
    return open_world(folder)
