"""`run_weather`: a further spell on a published world."""

import os
from collections.abc import Callable
from typing import Literal

from pydantic import ValidationError

from worldbake_pipeline.bake.maintenance import run_maintenance
from worldbake_pipeline.bake.runner import Progress, run_locally
from worldbake_pipeline.bake.weather import MAX_THREADS, WEATHER, Spell, spell_plan
from worldbake_pipeline.base.cores import usable_cores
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

    Without `sky`, rain and sun alternate. `amount` is the water added or taken in a step; without
    it, the recipe's is used at a seeded strength. `progress` gets the regions done and their total.
    """
    try:
        spell = Spell(sky=sky, steps=steps, amount=amount)
    except ValidationError as error:
        raise to_input_error(error) from None

    def report(at: Progress) -> None:
        if progress and at.stage == WEATHER and at.done:
            progress(at.done, at.total)

    with lock_world(folder := world_folder(world)):
        with spell_plan(folder, compact_current(folder), spell) as plan:
            run_locally(plan, min(usable_cores(), MAX_THREADS), report)
        run_maintenance(folder)
        return open_world(folder)
