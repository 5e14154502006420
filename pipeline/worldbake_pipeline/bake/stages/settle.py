"""The settle stage: opens the springs, and settles the fluid that crosses region borders."""

import functools
from contextlib import closing

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import load_scale
from worldbake_pipeline.bake.stages.sources import load_earthworks
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.bake_update import write_settled
from worldbake_pipeline.edits.boxes import cells_to_wake
from worldbake_pipeline.edits.passes import journal_cells
from worldbake_pipeline.fluids.baking import baking_rules, recipe_catalogue
from worldbake_pipeline.fluids.borders import restless_at_borders
from worldbake_pipeline.fluids.catalogue import compile_rules
from worldbake_pipeline.fluids.rule import unpack_keys
from worldbake_pipeline.fluids.settling import FluidRun, run_to_rest
from worldbake_pipeline.fluids.springs import BakedColumns, spring_cells, spring_centres
from worldbake_pipeline.fluids.stored import StoredVolume, restless_cells
from worldbake_pipeline.fluids.volume import NO_KEYS, Volume
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.journal import write_journal
from worldbake_pipeline.store.format.manifest import RegionFile
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.world import Regions
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.sketch.sites import near_sites
from worldbake_pipeline.voxels.blocks import SOURCE, state_of

SITE_CLEARANCE = 4  # cells that a spring's sources keep from a site, which leaves room for a dike


def region_files(plan: Plan, *later: str) -> list[RegionFile]:
    """Each region's file, from the regions stage or from the last of the `later` stages that rewrote it."""
    files = [record.files["region"] for record in plan.records("regions")]
    for stage in later:
        rewritten = plan.record(stage).files
        files = [rewritten.get(file.file, file) for file in files]
    return [RegionFile(**file.model_dump()) for file in files]


def open_springs(plan: Plan, stored: StoredVolume, volume: Volume) -> tuple[Array, Array]:
    """Put the sources of the springs in the plan's regions into a volume. Returns their keys, and those they wake."""
    palette, sources = recipe_catalogue(plan.recipe).palette, [NO_KEYS]
    earthworks = functools.cache(lambda: load_earthworks(plan))
    ground = BakedColumns(stored, lambda window: near_sites(earthworks(), window, SITE_CLEARANCE))
    springs, crater = plan.recipe.fluids.springs, plan.record("rivers").facts["crater"]
    new = Coverage(((region.x, region.z) for region in plan.regions), plan.recipe.region_size, plan.window)
    for spring, centre in zip(springs, spring_centres(springs, plan.window, crater), strict=True):
        if new.has(*centre):
            if not ground.is_open(*centre):
                cause = f"{list(centre)} is on a site, or within {SITE_CLEARANCE} cells of one. Move either."
                raise InputError(f"fluids.springs.{springs.index(spring)}.at: {cause}")
            keys = spring_cells(spring, centre, ground)
            sources.append(keys := keys[volume.contains(keys)])
            volume.put(keys, np.full(len(keys), state_of(palette.index(spring.fluid), SOURCE)))
    return np.concatenate(sources), cells_to_wake(np.concatenate(sources))


def _journal_cells(plan: Plan, baked: Coverage) -> Array:
    """The cells that the regions left to settle, less those beside unbaked land, whose fluid may come from there."""
    keys = np.concatenate([np.array(region.facts["journal"], np.int64) for region in plan.records("regions")])
    if baked.complete:
        return keys
    x, _, z = unpack_keys(keys)
    return keys[baked.contains(x, z) & ~baked.at_edge(x, z)]


def _settle_placed(plan: Plan, volume: StoredVolume, before: FluidRun) -> FluidRun:
    """Go on from a run, with every fluid around the voxels that users' steps have placed."""
    squares = [Window(*square) for region in plan.records("regions") for square in region.facts["altered"]]
    if not squares:
        return before
    regions, rules = volume.regions, compile_rules(recipe_catalogue(plan.recipe))
    parts = [part for square in squares for part in regions.coverage.parts(square.grown(1).clipped(plan.window))]
    restless = [restless_cells(volume, rules, regions.voxels, part) for part in parts]
    after = run_to_rest(volume, rules, np.concatenate([before.pending, *restless]), before.clock)
    return after._replace(renewed=before.renewed + after.renewed)


def run(plan: Plan, task: Task) -> TaskRecord:
    """The record maps the old file name of each changed region to its new file.

    A world that grows lends its own regions, unless it has been changed: `join_growth` then settles their borders.
    """
    recipe, outcome = plan.recipe, FluidRun()
    before = plan.growing.regions if plan.growing and not plan.growing.log else ()
    baked = [*before, *region_files(plan, "spring_clearance")]
    with closing(Regions(plan.folder, baked, recipe.region_size, plan.window, recipe.voxels.height)) as regions:
        volume = StoredVolume(regions, load_scale(plan))
        woken = [open_springs(plan, volume, volume)[1]]
        if recipe.fluids.active:
            rules = baking_rules(recipe, recipe_catalogue(recipe))
            woken.append(_journal_cells(plan, regions.coverage))
            if before:
                woken.append(restless_at_borders(volume, rules, plan.regions))
            outcome = run_to_rest(volume, rules, np.concatenate(woken))
            outcome = _settle_placed(plan, volume, outcome)
        saved = write_settled(volume)
    files: dict[str, StoredFile] = {old.file: new for old, new in zip(baked, saved.regions, strict=True) if old != new}
    if journal := write_journal(plan.folder, journal_cells(volume, outcome), outcome.clock):
        files["journal"] = journal
    summary = {"spilled_columns": saved.spilled, "renewed_sources": outcome.renewed}
    return TaskRecord(files=files, facts={"changes": saved.voxels, "summary": summary})
