"""A further spell of weather on a published world. It changes the surface's layers, the top blocks and the plants."""

import dataclasses
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from worldbake_pipeline.bake.stages.revoxelizing import revoxelize, steps_named, stored_maps_step, voxel_sources
from worldbake_pipeline.bake.stages.rivers import load_rain
from worldbake_pipeline.bake.stages.spring_clearance import TREE_CLEARANCE
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.bake.steps.life import WOODS_WAVELENGTH
from worldbake_pipeline.bake.steps.spec import StepSpec, StepTable, Values
from worldbake_pipeline.bake.steps.surface import CELLS_PER_STEP
from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.preview import PREVIEW_SIDE, render_png
from worldbake_pipeline.recipe.life_definitions import Biome
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.format.manifest import Manifest, RegionFile, publish
from worldbake_pipeline.store.format.preview_file import mark_stale, save_preview
from worldbake_pipeline.store.format.region_files import rewrite_region
from worldbake_pipeline.store.reading.altered_columns import altered_columns
from worldbake_pipeline.store.reading.world import Regions, World, regions_of
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, OTHER, SEA
from worldbake_pipeline.terrain.surface.cover import DAMP_REACH, WEATHER_LAYERS, apply_weather
from worldbake_pipeline.terrain.surface.saturation import spell_amounts
from worldbake_pipeline.voxels.scale import world_scale

LOG_KIND = "weather"


class Spell(Settings):
    """One spell of rain or sun."""

    sky: Literal["rain", "sun"] | None = Field(None, description="Unset: the other one than last time.")
    steps: int = Field(8, ge=1, le=96, description="How long it lasts. Water runs one cell a step.")
    amount: float | None = Field(
        None, ge=0, le=10, description="Water added or taken in a step. Unset: the recipe's, at a seeded strength."
    )


def _spell_history(manifest: Manifest, recipe: SizedRecipe) -> tuple[int, str]:
    """How many spells the world has had, those of its bake included, and the sky of the last."""
    later = [entry for entry in manifest.log if entry.get("kind") == LOG_KIND]
    baked = recipe.weather.spells
    baked_sky = "rain" if baked % 2 else "sun"  # a bake's spells take turns, and the first is rain
    return baked + sum(entry["spells"] for entry in later), later[-1]["sky"] if later else baked_sky


def _stored_recipe(manifest: Manifest) -> SizedRecipe:
    """A world's recipe, with the biomes and species that its layers count. An older world has one plain biome."""
    recipe = SizedRecipe.model_validate(manifest.recipe)
    biomes = {name: recipe.life.biomes[name] for name in manifest.biomes} or {"plain": Biome(temperature=0, moisture=1)}
    life = recipe.life.model_copy(
        update={"biomes": biomes, "species": {name: recipe.life.species[name] for name in manifest.species}}
    )
    return recipe.model_copy(update={"life": life})


def _cover_by_rain(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """In place of the step `cover`, for a world that has no biomes: the cover that it was baked with."""
    damp = blur((values["water_kind"] > SEA).astype(np.float32), DAMP_REACH)
    moisture, woods = (
        values["rain"](window) + 2 * damp,
        fractal(subkey(recipe.seed, "woods"), window, WOODS_WAVELENGTH, 5, 0.62),
    )

    def ramp(low: float, high: float, field: Array) -> Array:
        return ((field - np.float32(low)) / np.float32(high - low)).clip(0, 1)

    fertile, trees = ramp(1.55, 1.25, values["soil"]), ramp(0.5, 0.78, woods + 0.55 * np.minimum(moisture, 1.6))
    return {"grassy": fertile * ramp(0.05, 0.75, moisture), "wooded": fertile * trees * ramp(0.2, 0.6, moisture)}


def _ignore_spills(row: StepSpec) -> StepSpec:
    """The step as a bake runs it, which is before any spring or edit has covered the ground."""

    def work(window: Window, values: Values, recipe: SizedRecipe) -> Values:
        kind = values["water_kind"]
        return row.work(window, {**values, "water_kind": np.where(kind == OTHER, np.uint8(DRY), kind)}, recipe)

    return dataclasses.replace(row, work=work)


class SpellPass:
    """One spell over the regions of a revision, which are independent. The caller holds the writer's lock."""

    def __init__(self, folder: Path, manifest: Manifest, spell: Spell) -> None:
        for name in WEATHER_LAYERS:
            manifest.find_layer(name)
        self._folder, self._manifest = folder, manifest
        self._recipe = _stored_recipe(manifest)
        number, last = _spell_history(manifest, self._recipe)
        self._sky, settings = spell.sky or ("sun" if last == "rain" else "rain"), self._recipe.weather
        sign = 1 if self._sky == "rain" else -1
        usual = settings.rain if sign > 0 else settings.sun
        seeded = abs(float(spell_amounts(self._recipe.seed, number, 1, 1, usual, usual)[0]))
        self._rounding = subkey(self._recipe.seed, f"rounding {number}")
        self._amounts = np.full(spell.steps, sign * (seeded if spell.amount is None else spell.amount), np.float32)

    def _table(self, regions: Regions) -> StepTable:
        """What follows the stored maps: the weather goes on from where it stopped, and the surface follows it."""

        def soil(_: Window, values: Values, __: SizedRecipe) -> Values:
            return {"soil": values["sediment"] * np.float32(0.01)}

        def spell(window: Window, values: Values, recipe: SizedRecipe) -> Values:
            return apply_weather(values, values["rain"](window), window, recipe, self._amounts, self._rounding)

        def spare_edits(window: Window, values: Values, _: SizedRecipe) -> Values:
            """Nothing grows or dies near what players have built, or near a spring's fluid."""
            touched = altered_columns(regions, window) | (values["water_kind"] == OTHER)
            return {"plants": np.where(focal_any(touched, TREE_CLEARANCE), values["planted"], values["plants"])}

        splat, cover, weather, materials = steps_named("splat", "cover", "weather", "materials")
        if not self._manifest.biomes:
            cover = StepSpec("cover", _cover_by_rain, "water_kind soil rain", cover.writes, "seed", DAMP_REACH)
        reads, reach = f"{weather.reads} {weather.writes}", DAMP_REACH + CELLS_PER_STEP * self._amounts.size
        growing = (
            *steps_named("wetness", "plants"),
            StepSpec("edits", spare_edits, "plants planted water_kind", "plants", reach=TREE_CLEARANCE),
        )
        return (
            *steps_named("normals"),
            _ignore_spills(splat),
            StepSpec("soil", soil, "sediment", "soil"),
            cover,
            dataclasses.replace(weather, work=spell, reads=reads, reach=reach),
            _ignore_spills(materials),
            *steps_named("columns"),
            *(growing if self._manifest.species else ()),
            *steps_named("foliage", "strata"),
        )

    def weather(self, stored: RegionFile) -> RegionFile:
        manifest, whole = self._manifest, self._manifest.window
        region = Window(stored.x, stored.z, manifest.region_size, manifest.region_size).clipped(whole)
        sources = voxel_sources(self._recipe, manifest.palette, world_scale(manifest))
        sources |= {"rain": load_rain(self._folder, manifest.network), "stride": 1, "land_range": manifest.land_range}
        changed = [name for name in (*WEATHER_LAYERS, "splat", "plants") if name in manifest.layers]
        with World(self._folder, manifest) as world:
            first = stored_maps_step(regions := regions_of(world), manifest.layers)
            before, after = (
                StepEvaluator((first, *table), [*wanted, "voxels"], self._recipe, region, whole, sources.__getitem__)
                for table, wanted in (
                    (steps_named("columns", "foliage", "strata"), []),
                    (self._table(regions), changed),
                )
            )
            maps = {manifest.find_layer(name): after[name] for name in changed}
            return rewrite_region(self._folder, stored, revoxelize(regions, before, after), maps)

    def publish(self, regions: Iterable[RegionFile], job: str | None = None) -> int:
        """Returns the new revision. Spells in a row share one entry of the log, so a schedule does not swell it."""
        log = list(self._manifest.log)
        earlier = log.pop()["spells"] if log and log[-1].get("kind") == LOG_KIND else 0
        log.append({"kind": LOG_KIND, "spells": earlier + 1, "sky": self._sky, "job": job})
        manifest = self._manifest.model_copy(update={"regions": tuple(regions), "log": tuple(log)})
        with World(self._folder, manifest) as world:
            picture = render_png(world, longest=PREVIEW_SIDE)
        mark_stale(self._folder)
        revision = publish(self._folder, manifest).revision
        save_preview(self._folder, picture)
        return revision


def run_spell(
    folder: Path, manifest: Manifest, spell: Spell, progress: Callable[[int, int], None] | None = None
) -> None:
    """Run and publish a spell on local threads."""
    spell_pass, regions = SpellPass(folder, manifest, spell), []
    pool = ThreadPoolExecutor(min(usable_cores(), 4))
    try:
        for region in pool.map(spell_pass.weather, manifest.regions):
            regions.append(region)
            if progress:
                progress(len(regions), len(manifest.regions))
    finally:
        pool.shutdown(cancel_futures=True)
    spell_pass.publish(regions)
