"""`run_weather`: a further spell on a published world."""

import os
from collections.abc import Callable
from typing import Literal

from pydantic import ValidationError

from worldbake_pipeline.bake.maintenance import run_maintenance
from worldbake_pipeline.bake.weather import Spell, run_spell
from worldbake_pipeline.base.validation import to_input_error
from worldbake_pipeline.edits.passes import lock_world
from worldbake_pipeline.store.history.compaction import compact_current
from worldbake_pipeline.store.reading.world import World, open_world, world_folder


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
        raise to_input_error(error) from None
    with lock_world(folder := world_folder(world)):
        run_spell(folder, compact_current(folder), spell, progress)
        run_maintenance(folder)
        return open_world(folder)
