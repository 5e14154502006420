"""A further spell of weather on a published world. It changes the weather's layers and the top blocks."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.hydrology.kinds import DRY
from worldbake_pipeline.pictures.preview import PREVIEW, PREVIEW_SIDE, render_png
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.stages.network import load_rain
from worldbake_pipeline.steps.declared import Row, Table, Values
from worldbake_pipeline.steps.region import REGION
from worldbake_pipeline.steps.slices import Slice, between
from worldbake_pipeline.steps.surface import CELLS_A_STEP
from worldbake_pipeline.store.files import replace
from worldbake_pipeline.store.layers import CHUNK, VOXELS
from worldbake_pipeline.store.manifest import Manifest, RegionFile, publish
from worldbake_pipeline.store.regions import Chunks, rewrite_region
from worldbake_pipeline.store.world import World
from worldbake_pipeline.surface.cover import DAMP_REACH, WEATHER_LAYERS, weathered
from worldbake_pipeline.surface.weather import spell_amounts
from worldbake_pipeline.voxels.columns import build_columns
from worldbake_pipeline.voxels.scale import world_scale

KIND = "weather"


class Spell(Settings):
    """One spell of rain or sun."""

    sky: Literal["rain", "sun"] | None = Field(None, description="Unset: the other one than last time.")
    steps: int = Field(8, ge=1, le=96, description="How long it lasts. Water runs one cell a step.")
    amount: float | None = Field(
        None, ge=0, le=10, description="Water added or taken in a step. Unset: the recipe's, at a seeded strength."
    )


def _history(manifest: Manifest, recipe: SizedRecipe) -> tuple[int, str]:
    """How many spells the world has had, those of its bake included, and the sky of the last."""
    later = [entry for entry in manifest.log if entry.get("kind") == KIND]
    baked = recipe.weather.spells
    return baked + sum(entry["spells"] for entry in later), later[-1][
        "sky"
    ] if later else "rain" if baked % 2 else "sun"


def _resurfaced(world: World, region: Window, before: Mapping[str, Array], after: Mapping[str, Array]) -> Chunks:
    """The chunks in which dry ground has a new top block. A block that an edit has replaced stays."""
    scale = world_scale(world.manifest)
    old, new = (build_columns(region, maps, scale, world.palette) for maps in (before, after))
    z, x = np.nonzero((old.cover != new.cover) & (before["water_kind"] == DRY))
    cells = np.column_stack([old.ground[z, x], z + region.z, x + region.x])
    chunks, members = np.unique(cells // CHUNK, axis=0, return_inverse=True)
    groups = np.split(np.argsort(members, kind="stable"), np.cumsum(np.bincount(members))[:-1])
    for (cy, cz, cx), group in zip(chunks.tolist(), groups, strict=False):
        pair, inside = np.stack([world.chunk(cx, cy, cz, name) for name in VOXELS]), tuple(cells[group].T % CHUNK)
        blocks, was = pair[0][inside], old.cover[z[group], x[group]]
        pair[0][inside] = np.where(blocks == was, new.cover[z[group], x[group]], blocks)
        yield [(cy, cz, cx)], pair


class SpellPass:
    """One spell over the regions of a revision, which are independent. The caller holds the writer's lock."""

    def __init__(self, folder: Path, manifest: Manifest, spell: Spell) -> None:
        for name in WEATHER_LAYERS:
            manifest.find_layer(name)
        self._folder, self._manifest = folder, manifest
        self._recipe = SizedRecipe.model_validate(manifest.recipe)
        number, last = _history(manifest, self._recipe)
        self._sky, settings = spell.sky or ("sun" if last == "rain" else "rain"), self._recipe.weather
        sign = 1 if self._sky == "rain" else -1
        usual = settings.rain if sign > 0 else settings.sun
        seeded = abs(float(spell_amounts(self._recipe.seed, number, 1, 1, usual, usual)[0]))
        self._amounts = np.full(spell.steps, sign * (seeded if spell.amount is None else spell.amount), np.float32)

    def _table(self, world: World) -> Table:
        """The stored maps stand in for the steps before the weather, which goes on from where it stopped."""
        names = ("height", "water_surface", "water_kind", "splat", *WEATHER_LAYERS)

        def stored(window: Window, *_: object) -> Values:
            maps = {name: world.read(name, *window) for name in names}
            return maps | {"soil": maps["sediment"] * np.float32(0.01)}

        def spell(window: Window, values: Values, recipe: SizedRecipe) -> Values:
            return weathered(values, values["rain"](window), window, 1, recipe, self._amounts)

        (normals,), (weather,) = (between(REGION, name, name) for name in ("normals", "weather"))
        reads, reach = f"{weather.reads} {weather.writes}", DAMP_REACH + CELLS_A_STEP * self._amounts.size
        first = Row("stored", stored, "", " ".join([*names, "soil"]))
        return first, normals, dataclasses.replace(weather, work=spell, reads=reads, reach=reach)

    def weather(self, stored: RegionFile) -> RegionFile:
        manifest, whole = self._manifest, self._manifest.window
        region = Window(stored.x, stored.z, manifest.region_size, manifest.region_size).clipped(whole)
        sources = {"rain": load_rain(self._folder, manifest.network), "stride": 1}
        with World(self._folder, manifest) as world:
            steps = Slice(table := self._table(world), WEATHER_LAYERS, self._recipe, region, whole, sources.__getitem__)
            before = {name: steps.cut(table[0], name, region) for name in table[0].outputs}
            after = {name: steps[name] for name in WEATHER_LAYERS}
            maps = {manifest.find_layer(name): values for name, values in after.items()}
            return rewrite_region(self._folder, stored, _resurfaced(world, region, before, before | after), maps)

    def publish(self, regions: Iterable[RegionFile], job: str | None = None) -> int:
        """Returns the new revision. Spells in a row share one entry of the log, so a schedule does not swell it."""
        log = list(self._manifest.log)
        earlier = log.pop()["spells"] if log and log[-1].get("kind") == KIND else 0
        log.append({"kind": KIND, "spells": earlier + 1, "sky": self._sky, "job": job})
        manifest = self._manifest.model_copy(update={"regions": tuple(regions), "log": tuple(log)})
        with World(self._folder, manifest) as world:
            picture = render_png(world, longest=PREVIEW_SIDE)
        revision = publish(self._folder, manifest).revision
        replace(self._folder / PREVIEW, picture)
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
