"""`bake`: from a recipe to a published world, on the chosen runner."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from worldbake_pipeline.bake.areas import parse_area
from worldbake_pipeline.bake.draft import DRAFT, draw_draft
from worldbake_pipeline.bake.keeping.choice import land_to_keep
from worldbake_pipeline.bake.limits import affordable_workers, check_capacity
from worldbake_pipeline.bake.loading.recipes import RecipeSource, load_recipe
from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.runner import Progress, check_change_options, run_locally, with_edit_replay
from worldbake_pipeline.bake.steps.user_step import Step
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.edits.moved_ground import MovedEdits
from worldbake_pipeline.store.files import replace
from worldbake_pipeline.store.files.paths import parse_location
from worldbake_pipeline.store.reading.world import World, open_world
from worldbake_pipeline.store.writer import open_for_writing

RUNNERS = ("local", "prefect", "dask")


def _plan(
    recipe: RecipeSource,
    out: str | os.PathLike[str] | None,
    overrides: Mapping[str, Any] | None,
    discard_changes: bool,
    steps: Iterable[Step] = (),
    keep_land: bool | None = False,
) -> Plan:
    settings = load_recipe(recipe, overrides)
    if out is None:
        out = Path("worlds", "world" if isinstance(recipe, Mapping | list | tuple) else Path(recipe).stem)
    folder, steps = parse_location(out), [steps] if isinstance(steps, Step | str) else steps
    return make_plan(settings, folder, discard_changes, steps, land_of=land_to_keep(folder, settings, keep_land))


def draft(
    recipe: RecipeSource = "island",
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
) -> Path:
    """Draw the coast, ranges and rivers that `bake` would make, and return the picture's path.

    A world in the folder stays as it is, and a later bake there reuses the draft's work.
    """
    plan = _plan(recipe, out, overrides, False)
    with open_for_writing(plan.folder):
        replace(plan.folder / DRAFT, draw_draft(plan))
    return plan.folder / DRAFT


def bake(
    recipe: RecipeSource = "island",
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    runner: str = "local",
    discard_changes: bool = False,
    progress: Callable[[Progress], None] | None = None,
    steps: Iterable[Step] = (),
    keep_changes: bool = False,
    moved_edits: MovedEdits | None = None,
    accept_loss: bool = False,
    area: Sequence[int] | str | None = None,
    keep_land: bool | None = None,
) -> World:
    """Bake a world into a folder, reusing whatever an earlier bake there has done, and open it.

    `recipe` is a preset's name, a recipe file, an elevation file or a dictionary. `out` is a folder or an
    s3:// URL, and `worlds/<the recipe's name>` by default. `overrides` has dotted keys, like `--set`. `progress`
    is called as each task ends, with `stage`, `done`, `total`, `reused` and `seconds`.
    A world that has been changed since its bake is replaced only with `discard_changes`, or with
    `keep_changes`, which replays its edits and weather and reports the outcome in `manifest.replay`. If the ground
    has moved under edits, nothing is published unless `moved_edits` is "carry" (builds move with their ground) or
    "leave" (they keep their coordinates). With `accept_loss` it goes on without edits that no file has any more.
    `steps` are your own, which run on each region after any that the recipe names.
    With an `area`, which is (x, z, width, depth), "spawn" or "all", the whole world is planned and only that part is
    baked; `grow` bakes more. Land that is baked in the folder already is always baked again.
    With `keep_land` it bakes on the world's stored landscape and large rivers, whichever release made them. Later bakes
    then do so too, until one has `keep_land=False`.
    """
    if runner not in RUNNERS:
        raise InputError(f"runner: must be one of {', '.join(RUNNERS)} (got {runner})")
    check_change_options(keep_changes, discard_changes, moved_edits)
    if accept_loss and not keep_changes:
        raise InputError("accept_loss: needs keep_changes")
    overrides = overrides if area is None else {**(overrides or {}), "area": parse_area(area)}
    plan = _plan(recipe, out, overrides, discard_changes, steps, keep_land)
    plan = with_edit_replay(plan, moved_edits, accept_loss) if keep_changes else plan
    workers = affordable_workers(plan, workers)
    check_capacity(plan)
    with open_for_writing(plan.folder):
        if runner != "local":
            from worldbake_flows.prefect.standalone import run_with_prefect  # Prefect takes over a second to import

            run_with_prefect(plan, workers, progress, dask=runner == "dask")
        else:
            run_locally(plan, workers, progress)
        return open_world(plan.folder)
