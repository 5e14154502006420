"""`repair`: from a damaged world to the same world, whole."""

import os
from collections.abc import Callable, Iterable

from worldbake_pipeline.bake.rebuilding import Rebuilder
from worldbake_pipeline.bake.repair import repair_world, require_world_folder
from worldbake_pipeline.bake.runner import Progress
from worldbake_pipeline.bake.steps.user_step import Step
from worldbake_pipeline.store.reading.world import World, world_folder
from worldbake_pipeline.store.writer import open_for_writing


def repair(
    world: World | str | os.PathLike[str],
    *,
    accept_loss: bool = False,
    progress: Callable[[Progress], None] | None = None,
    steps: Iterable[Step] = (),
) -> list[str]:
    """Repair a world whose files are damaged or missing, and keep its edits. Returns a line for each thing done.

    It restores what it can from the world's revisions, and bakes its recipe again only if it must, with the `steps`
    that were given to `bake`. It changes nothing if that gives other ground, or if some edits are lost for good and
    `accept_loss` is not set.
    """
    require_world_folder(folder := world_folder(world))
    with open_for_writing(folder):
        rebuilder = Rebuilder(folder, [steps] if isinstance(steps, Step) else list(steps), progress)
        return repair_world(rebuilder, accept_loss)
