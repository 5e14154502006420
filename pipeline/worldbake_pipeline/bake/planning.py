"""The stages of a bake, and their keys. Each stage runs the module of its name in `stages/`."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from worldbake_pipeline.bake.areas import areas_of_bake, regions_for
from worldbake_pipeline.bake.keeping.kept_stages import kept_stages
from worldbake_pipeline.bake.plan import Plan, Stage, StepKeys, Task, tile_task
from worldbake_pipeline.bake.precompiling import export_kernels, precompile
from worldbake_pipeline.bake.stages import (
    earthworks,
    environment,
    landscape,
    publish,
    refinement,
    regions,
    rivers,
    settle,
    spawn,
    spring_clearance,
    streams,
    survey,
)
from worldbake_pipeline.bake.stages.land import current_land, kept_records
from worldbake_pipeline.bake.stages.patching import reshaping
from worldbake_pipeline.bake.stages.settlements import roads, towns
from worldbake_pipeline.bake.stages.sources import SOURCES
from worldbake_pipeline.bake.steps.plugins import build_table, installed_steps
from worldbake_pipeline.bake.steps.spec import StepTable, chain_keys, code_key, gdal_versions, hash_json, settings_key
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.bake.steps.user_step import Step
from worldbake_pipeline.base.fingerprint import unchanging
from worldbake_pipeline.fluids.baking import recipe_catalogue
from worldbake_pipeline.grids.window import Window, covering_tiles
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.format.layers import Layer
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.history.compaction import compact_if_possible
from worldbake_pipeline.store.history.recovery import refuse_to_lose_changes
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.geology.relief import relief
from worldbake_pipeline.terrain.hydrology.tiers import refinement_tiers, tiles_for_regions

StageFunction = Callable[[Plan, Task], TaskRecord]


@functools.cache
def engine_version() -> str:
    """A hash of the code that makes a region or refines a tile, which must match on all machines of a bake."""
    functions: list[Callable[..., object]] = [refinement.run, regions.run, *(step.run for step in REGION_STEPS)]
    functions += [source.load for source in SOURCES.values()]
    return hash_json(*map(code_key, functions))


def _prepare_bake(plan: Plan) -> None:
    if not plan.discard_changes:
        refuse_to_lose_changes(plan.folder)
    precompile(export_kernels(plan.recipe.exports))
    compact_if_possible(plan.folder)


def _set_tiles(plan: Plan, name: str, tiles: Iterable[Window]) -> None:
    plan.stages[name] = replace(plan.stages[name], tasks=tuple(tile_task(name, plan.key(name), tile) for tile in tiles))


def assign_regions(plan: Plan, windows: Sequence[Window]) -> None:
    """Give a plan the tasks that bake these regions. The keys of the stages after that one follow from them."""
    _set_tiles(plan, "regions", windows)
    if plan.tiers:
        for tier, tiles in tiles_for_regions(plan.recipe, windows).items():
            _set_tiles(plan, tier.stage, tiles)
        joins = not plan.is_partial and math.prod(plan.recipe.size) <= streams.MAX_JOINED_CELLS
        task = Task("streams", "streams", plan.key("streams"), plan.window)
        plan.stages["streams"] = replace(plan.stages["streams"], tasks=(task,) if joins else ())
    key = hash_json(plan.key("regions"), windows)
    for name in itertools.dropwhile(lambda name: name != "spring_clearance", plan.stages):
        stage = plan.stages[name]
        key = f"{name}-{hash_json(code_key(stage.run), settings_key(plan.recipe, 'fluids'), key)}"
        plan.stages[name] = replace(stage, key=key, tasks=(Task(name, name, key, plan.window),))


def _choose_regions(areas: Sequence[Window] | None, plan: Plan) -> None:
    """Once the spawn and the crater are known, replace the regions that were guessed without them."""
    areas = areas or areas_of_bake(plan.recipe, plan.folder, plan.record("spawn").facts["spawn"])
    assign_regions(plan, regions_for(plan.recipe, areas, plan.record("rivers").facts["crater"]))


def _step_keys(
    recipe: SizedRecipe, table: StepTable, layers: Mapping[str, Layer], results: Mapping[str, str]
) -> StepKeys:
    """`results` has the key of each name in `SourceSpec.results` that is not an earlier source."""
    sources = dict[str, str]()
    for name, source in SOURCES.items():
        inputs = [results[one] if one in results else sources[one] for one in source.results.split()]
        sources[name] = hash_json(code_key(source.load), settings_key(recipe, source.uses), inputs)
    layout = list(map(vars, layers.values())), settings_key(recipe, "size region_size voxels.height")
    return StepKeys({step.name: step.key(recipe) for step in table}, sources, hash_json(code_key(regions.run), *layout))


@unchanging()
def make_plan(
    recipe: SizedRecipe,
    folder: Path,
    discard_changes: bool = False,
    steps: Iterable[Step] = (),
    refined: bool = True,
    areas: Sequence[Window] | None = None,
    growing: Manifest | None = None,
    land_of: Manifest | None = None,
) -> Plan:
    """The plan of a bake. `steps` run after those that the recipe names. A draft sets `refined` to False.

    `areas` are baked in place of the recipe's. A plan for `growing` a world takes its global stages from that world,
    and has no regions until `assign_regions`. `land_of` is a revision whose landscape and trunk rivers are kept.
    """
    table, layers = build_table([*installed_steps(recipe.steps), *steps])
    whole, stages, kept = Window(0, 0, *recipe.size), dict[str, Stage](), current_land(growing) if growing else None

    def add(name: str, run: StageFunction, uses: str, *inputs: object, tiled: bool = False) -> str:
        if kept and name in kept.stages:
            stages[name] = Stage(run, kept.stages[name].key, ())
        else:
            key = f"{name}-{hash_json(code_key(run), settings_key(recipe, uses), *inputs)}"
            stages[name] = Stage(run, key, () if tiled else (Task(name, name, key, whole),), distributable=tiled)
        return stages[name].key

    if land_of:
        stages |= kept_stages(land_of)
    else:
        land = add("landscape", landscape.run, landscape.USES, relief(recipe), gdal_versions(recipe))
        add("rivers", rivers.run, rivers.USES, land)
    network = stages["rivers"].key
    start = add("spawn", spawn.run, spawn.USES, network)
    if "towns" in kept.stages if kept else towns.has_towns(recipe):
        add("roads", roads.run, roads.USES, add("towns", towns.run, towns.USES, start))
    if tiers := refinement_tiers(recipe) if refined else []:
        earlier_streams = (
            [kept.closed_regions, [stored.sha256 for stored in kept.earlier_streams]] if kept else [[], []]
        )
        for tier in tiers[:-1]:
            network = add(tier.stage, refinement.run, "", network, earlier_streams, tiled=True)
        # `ground` changes the last tier's environment, but not its heights or streams.
        valleys = hash_json(code_key(refinement.run), network, earlier_streams)
        ground = add("refinement", refinement.run, "ground", valleys, tiled=True)
        add("streams", streams.run, "", valleys)
    else:
        valleys, ground = "", add("environment", environment.run, "ground", network)
    reshaped = ""
    if "reshaping" in kept.stages if kept else recipe.reshaping:
        others = [number for number, _ in recipe.fixed_features]  # its surveys are listed by index among all features
        reshaped = add("reshaping", reshaping.run, f"reshaping {reshaping.USES}", ground, others)
    surveyed = [step.key(recipe) for step in survey.GROUND_STEPS]
    natural = add("earthworks", earthworks.run, f"fixed_features {SOURCES['scale'].uses}", ground, surveyed)
    if not kept:  # the stage keeps its last survey under the first part of its key
        key = f"{natural}-{hash_json(reshaped)}"
        stages["earthworks"] = Stage(earthworks.run, key, (Task("earthworks", "earthworks", key, whole),))

    palette = recipe_catalogue(recipe).palette
    earlier_edges = hash_json([stored.sha256 for stored in kept.earlier_edges.values()] if kept else [])
    results = {name: stage.key for name, stage in stages.items()}
    results |= {"valleys": valleys, "environment": ground, "reshaping": reshaped, "earlier_edges": earlier_edges}
    results["earlier_pieces"] = hash_json([stored.sha256 for stored in kept.earlier_pieces.values()] if kept else [])
    results = {"towns": "", "roads": ""} | results
    keys = _step_keys(recipe, table, layers, results)
    steps_keys = chain_keys(table, keys.own, keys.sources)
    guessed = [] if kept else areas or areas_of_bake(recipe, folder.absolute(), None)
    touched = covering_tiles(guessed, recipe.region_size, whole)
    keeps_edges = recipe.area == "spawn" or sum(math.prod(region.shape) for region in touched) < math.prod(recipe.size)
    add("regions", regions.run, "", palette, steps_keys, keys.files, keeps_edges, tiled=True)
    plan = Plan(recipe, folder.absolute(), stages, table, layers, keys, tiers, discard_changes, keeps_edges=keeps_edges)
    if kept:
        return replace(plan, growing=growing, land=kept, kept=kept_records(plan.folder, kept))
    stages["spawn"] = replace(stages["spawn"], then=functools.partial(_choose_regions, areas))
    stages["spring_clearance"], stages["settle"] = Stage(spring_clearance.run, "", ()), Stage(settle.run, "", ())
    stages["publish"] = Stage(publish.run, "", (), publishes=True)
    crater = (0, 0) if recipe.geology.volcano and recipe.landscape.generated else None
    assign_regions(plan, regions_for(recipe, guessed, crater))
    return replace(plan, prepare=_prepare_bake, keeps_land=bool(land_of))
