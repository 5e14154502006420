"""The plan of a spell of weather on a published world. It changes surface layers, top blocks and plants."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from worldbake_pipeline.bake.plan import Plan, Stage, StepKeys, Task, region_key
from worldbake_pipeline.bake.stages.revoxelizing import revoxelize, steps_named, stored_maps_step, voxel_sources
from worldbake_pipeline.bake.stages.rivers import load_rain
from worldbake_pipeline.bake.stages.spring_clearance import TREE_CLEARANCE
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.bake.steps.life import WOODS_WAVELENGTH
from worldbake_pipeline.bake.steps.spec import StepSpec, StepTable, Values, code_key, hash_json
from worldbake_pipeline.bake.steps.surface import CELLS_PER_STEP
from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.base.errors import StoreError, UnavailableError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.edits.edited_voxels import EditedVoxels, SparedVoxels
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.foliage import FOLIAGE_REACH
from worldbake_pipeline.pictures.preview import PREVIEW_SIDE, render_png
from worldbake_pipeline.recipe.life import STORED
from worldbake_pipeline.recipe.life_definitions import Biome
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import BAKE_CACHE
from worldbake_pipeline.store.format.layers import ALTERED
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.preview_file import mark_stale, save_preview
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.compaction import log_failure
from worldbake_pipeline.store.history.log_recovery import filled_log
from worldbake_pipeline.store.history.publishing import publish
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.world import Regions, World, regions_of
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, OTHER, SEA
from worldbake_pipeline.terrain.sketch.drawn_layer import MIXED, PAINT
from worldbake_pipeline.terrain.surface.cover import DAMP_REACH, WEATHER_LAYERS, apply_weather
from worldbake_pipeline.terrain.surface.saturation import spell_amounts
from worldbake_pipeline.voxels.columns import top_materials
from worldbake_pipeline.voxels.scale import world_scale

MAX_THREADS = 4
WEATHER, PUBLISH = "weather", "publish_weather"  # the stages
CHANGED_LAYERS = (*WEATHER_LAYERS, "splat", "plants")
EDGE_LAYERS = " ".join((*WEATHER_LAYERS, "splat", "material"))


class Spell(Settings):
    """One spell of rain or sun."""

    sky: Literal["rain", "sun"] | None = Field(None, description="Unset: the other one than last time.")
    steps: int = Field(8, ge=1, le=96, description="How long it lasts. Water runs one cell a step.")
    amount: float | None = Field(
        None, ge=0, le=10, description="Water added or taken in a step. Unset: the recipe's, at a seeded strength."
    )


def _spell_history(manifest: Manifest, recipe: SizedRecipe) -> tuple[int, str]:
    """The number of spells so far, including the bake's, and the `sky` of the last one."""
    later = [entry for entry in manifest.log if entry.get("kind") == edit_log.WEATHER]
    baked = recipe.weather.spells
    baked_sky = "rain" if baked % 2 else "sun"  # a bake's spells alternate, starting with rain
    return baked + sum(entry["spells"] for entry in later), later[-1]["sky"] if later else baked_sky


def _stored_recipe(manifest: Manifest) -> SizedRecipe:
    """A world's recipe without exports, and with the biomes (or one plain one) and species that its layers index."""
    recipe = SizedRecipe.model_validate(manifest.recipe, context=STORED)
    biomes = {name: recipe.life.biomes[name] for name in manifest.biomes} or {"plain": Biome(temperature=0, moisture=1)}
    species = {name: recipe.life.species[name] for name in manifest.species}
    life = recipe.life.model_copy(update={"biomes": biomes, "species": species})
    return recipe.model_copy(update={"life": life, "exports": ()})


def _cover_by_rain(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Replaces the step `cover` in a world baked before biomes existed, and gives the cover that it was baked with."""
    damp = blur((values["water_kind"] > SEA).astype(np.float32), DAMP_REACH)
    moisture = values["rain"](window) + 2 * damp
    woods = fractal(subkey(recipe.seed, "woods"), window, WOODS_WAVELENGTH, 5, 0.62)

    def ramp(low: float, high: float, field: Array) -> Array:
        return ((field - np.float32(low)) / np.float32(high - low)).clip(0, 1)

    fertile, trees = ramp(1.55, 1.25, values["soil"]), ramp(0.5, 0.78, woods + 0.55 * np.minimum(moisture, 1.6))
    return {"grassy": fertile * ramp(0.05, 0.75, moisture), "wooded": fertile * trees * ramp(0.2, 0.6, moisture)}


def _ignore_spills(step: StepSpec) -> StepSpec:
    """Wrap a step so that it treats fluid from springs and edits as dry ground, as it does in a bake."""

    def run(window: Window, values: Values, recipe: SizedRecipe) -> Values:
        kind = values["water_kind"]
        return step.run(window, {**values, "water_kind": np.where(kind == OTHER, np.uint8(DRY), kind)}, recipe)

    return dataclasses.replace(step, run=run)


def _near_unbaked(regions: Regions, window: Window, reach: int) -> Array:
    """Bool [z, x]: the cells within `reach` of land that is not baked."""
    around = window.grown(reach).clipped(regions.whole)
    if (unbaked := regions.coverage.unbaked(around)) is None:
        return np.zeros(window.shape, np.bool_)
    return focal_any(unbaked, reach)[window.within(around)]


def _spare_paint(window: Window, values: Values, _: SizedRecipe) -> Values:
    """The materials that a user's step has mixed stay, and only get wet or dry."""
    splat, sediments = values["splat"], values["splat2"]
    if not (mixed := values["drawn"][..., PAINT] == MIXED).any():
        return {"splat": splat, "splat2": sediments, "material": values["material"]}
    splat, sediments, regions = splat.copy(), sediments.copy(), values["stored_regions"]
    splat[mixed] = regions.read_around("splat", window)[mixed]
    sediments[mixed, :3] = regions.read_around("splat2", window)[mixed, :3]
    return {"splat": splat, "splat2": sediments, "material": top_materials(splat, sediments)}


def _spare_edge(window: Window, values: Values, _: SizedRecipe) -> Values:
    """A cell beside unbaked land has no known slope. It takes away the water that reaches it, and stays as it is."""
    maps, regions = {name: values[name] for name in EDGE_LAYERS.split()}, values["stored_regions"]
    if (edge := _near_unbaked(regions, window, 1)).any():
        stored = {name: regions.read_around(name, window) for name in maps if name != "material"}
        stored["material"] = top_materials(stored["splat"], stored["splat2"])
        for name, kept in stored.items():
            kept[~edge] = maps[name][~edge]
        return stored
    return maps


class SpellStages:
    """The two stages of one spell on one revision: `weather` rewrites each region, and `publish` makes the revision."""

    def __init__(self, manifest: Manifest, spell: Spell, edited: EditedVoxels, job: str | None = None) -> None:
        for name in WEATHER_LAYERS:
            manifest.find_layer(name)
        self._manifest, self._job, self.recipe = manifest, job, _stored_recipe(manifest)
        self._files = {(file.x, file.z): file for file in manifest.regions}
        number, last = _spell_history(manifest, self.recipe)
        sky, settings = spell.sky or ("sun" if last == "rain" else "rain"), self.recipe.weather
        self._spell, self._edited = {"sky": sky, "steps": spell.steps, "amount": spell.amount}, edited
        sign = 1 if sky == "rain" else -1
        usual = settings.rain if sign > 0 else settings.sun
        seeded = abs(float(spell_amounts(self.recipe.seed, number, 1, 1, usual, usual)[0]))
        self._rounding = subkey(self.recipe.seed, f"rounding {number}")
        self._amounts = np.full(spell.steps, sign * (seeded if spell.amount is None else spell.amount), np.float32)

    def table(self) -> StepTable:
        """The spell's steps: read the stored maps, continue the weather, then update the surface and the voxels."""

        def soil(_: Window, values: Values, __: SizedRecipe) -> Values:
            return {"soil": values["sediment"] * np.float32(0.01)}

        def spell(window: Window, values: Values, recipe: SizedRecipe) -> Values:
            maps = {**values, "outflow": _near_unbaked(values["stored_regions"], window, 1)}
            return apply_weather(maps, values["rain"](window), window, recipe, self._amounts, self._rounding)

        def spare_edits(window: Window, values: Values, _: SizedRecipe) -> Values:
            """Nothing grows or dies near what players have built, near a spring's fluid, or near unbaked land."""
            altered = values["stored_regions"].read_around(ALTERED, window) > 0
            near = focal_any(altered | self._edited.columns(window) | (values["water_kind"] == OTHER), TREE_CLEARANCE)
            stays = near | _near_unbaked(values["stored_regions"], window, FOLIAGE_REACH)
            return {
                "plants": np.where(stays, values["planted"], values["plants"]),
                "vegetation": np.where(near[..., None], values["stored_vegetation"], values["vegetation"]),
            }

        splat, cover, weather, materials = steps_named("splat", "cover", "weather", "materials")
        if not self._manifest.biomes:
            cover = StepSpec("cover", _cover_by_rain, "water_kind soil rain", cover.writes, "seed", DAMP_REACH)
        reads, reach = (
            f"{weather.reads} {weather.writes} stored_regions",
            DAMP_REACH + CELLS_PER_STEP * self._amounts.size,
        )
        spared_reads = "plants planted vegetation stored_vegetation water_kind stored_regions"
        growing = (
            *steps_named("wetness", "plants"),
            StepSpec("edits", spare_edits, spared_reads, "plants vegetation", reach=TREE_CLEARANCE),
        )
        return (
            stored_maps_step(self._manifest.layers),
            *steps_named("normals"),
            _ignore_spills(splat),
            StepSpec("soil", soil, "sediment", "soil"),
            cover,
            dataclasses.replace(weather, run=spell, reads=reads, reach=reach),
            _ignore_spills(materials),
            StepSpec("paint", _spare_paint, f"{materials.writes} drawn stored_regions", materials.writes),
            StepSpec("edge", _spare_edge, f"{EDGE_LAYERS} stored_regions", EDGE_LAYERS),
            *steps_named("columns"),
            *(growing if self._manifest.species else ()),
            *steps_named("foliage", "strata"),
        )

    def plan(self, folder: Path) -> Plan:
        manifest = self._manifest
        digest = hash_json(code_key(SpellStages), manifest.revision, manifest.fingerprint(), self._spell)
        key, publish_key, side = f"{WEATHER}-{digest}", f"{PUBLISH}-{digest}", manifest.region_size
        windows = (Window(file.x, file.z, side, side).clipped(manifest.window) for file in manifest.regions)
        tasks = tuple(Task(WEATHER, f"region {part.x},{part.z}", region_key(key, part), part) for part in windows)
        publishing = Task(PUBLISH, PUBLISH, publish_key, manifest.window)
        in_order = {
            WEATHER: Stage(self.weather, key, tasks),
            PUBLISH: Stage(self.publish, publish_key, (publishing,), publishes=True),
        }
        layers = {name: manifest.find_layer(name) for name in CHANGED_LAYERS if name in manifest.layers}
        return Plan(self.recipe, folder, in_order, self.table(), layers, StepKeys({}, {}, ""))

    def sources(self, folder: Path) -> dict[str, object]:
        manifest = self._manifest
        sources = voxel_sources(block_table(manifest).palette, world_scale(manifest)) | {"earlier_edges": None}
        return sources | {"rain": load_rain(folder, manifest.network), "stride": 1, "land_range": manifest.land_range}

    def weather(self, plan: Plan, task: Task) -> TaskRecord:
        file, sources = self._files[task.window.x, task.window.z], self.sources(plan.folder)
        with World(plan.folder, self._manifest) as world:
            spared = SparedVoxels(self._edited, regions := regions_of(world), task.window)
            return TaskRecord(files={"region": revoxelize(plan, regions, file, sources, spared)})

    def result(self, records: Iterable[TaskRecord], position: int) -> Manifest:
        """The manifest after the spell, which is the log's entry at `position`."""
        log = edit_log.count_spell(self._manifest.log, position, self._spell, self._job)
        return self._manifest.copy_with(None, regions=tuple(record.files["region"] for record in records), log=log)

    def publish(self, plan: Plan, task: Task) -> TaskRecord:
        name = edit_log.log_name(self._manifest) or edit_log.new_name()
        position = edit_log.edit_counts(self._manifest.log)["passes"]
        manifest = self.result(plan.records(WEATHER), position).copy_with(None, edit_log=name)
        with World(plan.folder, manifest) as world:
            picture = render_png(world, longest=PREVIEW_SIDE)
        edit_log.migrate(plan.folder, self._manifest)
        edit_log.append(plan.folder, name, position, [edit_log.spell_entry(self._spell)])
        mark_stale(plan.folder)
        publish(plan.folder, manifest)
        with log_failure(plan.folder, "drawing the preview"):
            save_preview(plan.folder, picture)
        return TaskRecord(files={})


@contextmanager
def spell_plan(folder: Path, manifest: Manifest, spell: Spell, job: str | None = None) -> Iterator[Plan]:
    """Yield the plan of a spell on the current, compacted revision. The caller holds the writer's lock.

    On exit the tasks' records are deleted, because they would keep their region files from being pruned.
    """
    stages = SpellStages(manifest, spell, EditedVoxels.of(filled_log(folder, manifest)), job)
    try:
        yield stages.plan(folder)
    finally:
        with suppress(StoreError, UnavailableError, OSError):  # the next spell or bake deletes what is left
            for name in files.names(folder / BAKE_CACHE, rf"({WEATHER}|{PUBLISH})-.*\.json"):
                files.remove(folder / BAKE_CACHE / name)


def apply_spell(folder: Path, manifest: Manifest, spell: Spell, edited: EditedVoxels, position: int) -> Manifest:
    """Run the log's spell at `position` on a compacted revision. Only region files are written."""
    plan = (stages := SpellStages(manifest, spell, edited)).plan(folder)
    with ThreadPoolExecutor(min(usable_cores(), MAX_THREADS), "worldbake") as pool:
        return stages.result(pool.map(functools.partial(stages.weather, plan), plan.stages[WEATHER].tasks), position)


def spell_explains(folder: Path, spell: Spell, before: Manifest, after: Manifest) -> bool:
    """Whether a spell on one revision gives the water and soil of another. Nothing is written."""
    plan = (stages := SpellStages(before, spell, EditedVoxels.of(()))).plan(folder)
    names = "sediment", "saturation", "puddles"
    with World(folder, before) as old, World(folder, after) as new:
        source = (stages.sources(folder) | {"stored_regions": regions_of(old)}).__getitem__
        for task in plan.stages[WEATHER].tasks:
            made = StepEvaluator(plan.table, names, plan.recipe, task.window, plan.window, source)
            if not all(np.array_equal(made[name], regions_of(new).read_map(name, task.window)) for name in names):
                return False
    return True
