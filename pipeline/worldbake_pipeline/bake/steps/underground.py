"""The steps under the surface: beds of rock, cliffs that are cut back, ores and caves."""

from typing import NamedTuple, Protocol

import numpy as np

from worldbake_pipeline.bake.steps.spec import Values
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.focal import focal_any, focal_max
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.caves.carving import carve, cave_ceilings
from worldbake_pipeline.life.caves.furnishing import clear_of, furnish
from worldbake_pipeline.life.caves.lattice import CaveSetting
from worldbake_pipeline.life.caves.seams import NO_SOURCES, CaveSeam, border_sources, source_runs
from worldbake_pipeline.life.caves.underground import Underground, is_near_sea
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.rock_model import rock_model
from worldbake_pipeline.terrain.hydrology.shores import BANK_REACH
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, SITE
from worldbake_pipeline.voxels.beds import bed_table
from worldbake_pipeline.voxels.blocks import SOURCE
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.ores import vein_tables
from worldbake_pipeline.voxels.rock import bedded_rock, plain_rock
from worldbake_pipeline.voxels.runs import NO_RUNS, VoxelRuns
from worldbake_pipeline.voxels.sea_caves import SITE_REACH, SeaCave, site_sea_caves
from worldbake_pipeline.voxels.undercuts import (
    FLOOR,
    NO_CUTS,
    cuts_within,
    find_cuts,
    lower_ground,
    overhang_runs,
    overhangs,
)


class SparseRows(NamedTuple):
    """An array that is no map, and so must not be cut to a window."""

    rows: Array


class UndergroundEdges(Protocol):
    """The source `earlier_edges`, as these steps use it."""

    def fit_plants(self, plants: Array, window: Window) -> Array: ...

    def cuts(self, window: Window) -> tuple[Array, Array]: ...

    def cave_seam(self, window: Window) -> CaveSeam: ...


def beds(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Each column's start in the `BedTable`."""
    return {"beds": bed_table(recipe, values["scale"]).starts(window)}


def _sea_caves(window: Window, values: Values, seed: int) -> list[SeaCave]:
    ground, environment, scale = values["landscape"], values["environment"], values["scale"]
    if not ground.has_sea or scale.datum or not is_near_sea(environment, window.grown(2 * SITE_REACH)):
        return []
    found = site_sea_caves(seed, window, ground, scale.block_height)
    # A lake's bed may lie under the sea's level too.
    return [cave for cave in found if is_near_sea(environment, Window(*cave.mouth, 1, 1).grown(2))]


def undercut(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Cut back the cliffs of generated land, except where something is built or protected."""
    if not recipe.landscape.generated or not (values["water_kind"] == DRY).any():
        return {**values, "cuts": SparseRows(NO_CUTS)}
    scale, landscape = values["scale"], values["landscape"]
    spared, given = values["drawn"][..., BUILT] > 0, NO_CUTS
    spared = focal_any(spared, BANK_REACH) if spared.any() else spared
    if (protected := painted_mask(recipe.masks.protected, landscape.grid_shape)) is not None:
        spared |= upsample(protected, landscape.step, window) > 0.5
    earlier: UndergroundEdges | None = values["earlier_edges"]
    if earlier:
        given, settled = earlier.cuts(window)
        spared |= settled
    ground, water = column_tops(scale, values["height"], values["water_surface"])
    maps = {**values, "ground": ground, "shore": focal_max(water, BANK_REACH), "spared": spared}
    own = find_cuts(recipe.seed, window, maps, bed_table(recipe, scale), _sea_caves(window, values, recipe.seed), scale)
    cuts = np.concatenate([given, own])
    return lower_ground(cuts, window, maps, scale) | {"cuts": SparseRows(cuts)}


def underground(_: Window, values: Values, recipe: SizedRecipe) -> Values:
    """An `Underground`, which answers for any window."""
    life, is_alive = recipe.life, not recipe.voxels.bare
    whole, environment, scale = Window(0, 0, *recipe.size), values["natural_environment"], values["scale"]
    amount = life.caves * is_alive
    setting = CaveSetting(recipe.seed, whole, environment, scale, recipe.cell_size, rock_model(recipe), amount)
    ores = [ore for ore in life.ores.values() if is_alive and life.blocks[ore.block].kind == "ore"]
    return {"underground": Underground(setting, ores)}


def ores(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    scale, palette = values["scale"], values["palette"]
    if recipe.voxels.bare:
        return {"rock": plain_rock(scale, palette), "lodes": NO_RUNS}
    veins = vein_tables(
        recipe.seed, scale, tuple((*entry, palette[entry[1].block]) for entry in recipe.life.ores.items())
    )
    return {
        "rock": bedded_rock(window, values["beds"], bed_table(recipe, scale), scale, palette)._replace(veins=veins),
        "lodes": values["underground"].lode_runs(window, values["ground_top"], palette),
    }


def _poured_level(recipe: SizedRecipe) -> int:
    """The level of water beside a source. It is 0, and streams do not pour, if water cannot flow or would breed."""
    flow = recipe.fluids.definitions["water"].flow
    return SOURCE - flow.loss if recipe.fluids.active and flow.renewal is None and flow.loss <= flow.max_loss else 0


def caves(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """`hollows` are the caves and the overhangs, and `cave_growth` their plants. `cave_sources` is for the edge."""
    below: Underground = values["underground"]
    if not below.setting.amount:
        mouths = np.zeros(window.shape, np.uint8)
        return {
            "hollows": NO_RUNS,
            "cave_growth": NO_RUNS,
            "cave_mouth": mouths,
            "cave_sources": SparseRows(NO_SOURCES),
        }
    scale, palette, ground = values["scale"], values["palette"], values["ground_top"]
    cuts, cut_cells = cuts_within(overhangs(values["cuts"].rows, window, ground), window)
    guarded, solid_top = (values["water_top"] >= 0) | (values["drawn"][..., BUILT] >= SITE), ground.copy()
    guarded[cut_cells], solid_top[cut_cells] = True, cuts[:, FLOOR]
    earlier: UndergroundEdges | None = values["earlier_edges"]
    if earlier:
        guarded |= earlier.fit_plants(np.zeros(window.shape, np.uint8), window) > 0
    ceilings, given = cave_ceilings(solid_top, guarded, scale), NO_SOURCES
    if earlier:
        dry, plugged, given = earlier.cave_seam(window)
        ceilings[2, dry] = ceilings[:, plugged] = 0
    level = _poured_level(recipe)
    hollows = carve(below.plan(window).pieces, ceilings, window, recipe.seed, scale.sea_level, level > 0)
    runs, plants, mouths = furnish(hollows, ground, window, recipe.seed, palette, level)
    cut = overhang_runs(cuts, window, values["rock"], scale.sea_level, palette["water"])
    return {
        "hollows": VoxelRuns(window, np.concatenate([*runs, source_runs(given, window, palette), cut])),
        "cave_growth": plants,
        "cave_mouth": mouths,
        "cave_sources": SparseRows(border_sources(hollows, window, values["region"])),
    }


def cave_plants(_: Window, values: Values, __: SizedRecipe) -> Values:
    return {"cave_plants": clear_of(values["cave_growth"], values["buildings"])}
