"""`run_weather`: a further spell on a published world."""

import os
from collections.abc import Callable
from typing import Literal

from pydantic import ValidationError

from worldbake_pipeline.baking.spells import Spell, run_spell
from worldbake_pipeline.base.faults import explain
from worldbake_pipeline.store.folder import writing
from worldbake_pipeline.store.manifest import read_manifest
from worldbake_pipeline.store.world import World, open_world, world_folder


def run_weather(
    world: World | str | os.PathLike[str],
    sky: Literal["rain", "sun"] | None = None,
    *,
    steps: int = 8,
    amount: float | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> World:
    """Run a spell of rain or sun on a world, publish it as a new revision, and open that.

    Without `sky`, rain and sun take turns. `amount` is the water added or taken in a step; without
    it, the recipe's is used at a seeded strength. `progress` gets the regions done, and their number.
    """
    try:
        spell = Spell(sky=sky, steps=steps, amount=amount)
    except ValidationError as error:
        raise explain(error) from None
    folder = world_folder(world)
    read_manifest(folder)  # before the lock, which would make a folder
    with writing(folder):
        run_spell(folder, read_manifest(folder), spell, progress)
        return open_world(folder)
