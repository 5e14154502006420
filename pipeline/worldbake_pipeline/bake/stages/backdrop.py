"""Maps of the landscape and the trunk rivers on the global grid, made without any region: for drafts and backdrops."""

from collections.abc import Sequence

import numpy as np

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages.environment import load_warmth
from worldbake_pipeline.bake.stages.landscape import load_land_range, load_landscape
from worldbake_pipeline.bake.stages.patching.patched import patched_global_grid
from worldbake_pipeline.bake.stages.rivers import RAIN_STRIDE, load_trunks
from worldbake_pipeline.bake.stages.sources import load_earthworks
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator, steps_between
from worldbake_pipeline.bake.steps.ground import Waterways
from worldbake_pipeline.bake.steps.spec import StepSpec, Values, code_key, hash_json
from worldbake_pipeline.bake.steps.structures import without_structures
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.sharing import spread_anywhere
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.environment import build_environment
from worldbake_pipeline.pictures.relief import RELIEF_LAYERS
from worldbake_pipeline.store.format.backdrop import Backdrop, write_backdrop
from worldbake_pipeline.store.format.layers import LAYERS
from worldbake_pipeline.store.task_records import TaskRecord, is_stored, load_record, save_record
from worldbake_pipeline.terrain.hydrology.stream_burning import SegmentIndex
from worldbake_pipeline.terrain.roads.ways import drawn_ways

BACKDROP_LAYERS = (*RELIEF_LAYERS, "normal", "temperature", "ground_type", "sediment", "saturation", "current")
TILE, MAX_THREADS = 512, 4  # each thread holds the maps of a tile of the grid


def landscape_maps(plan: Plan, names: Sequence[str], part: Window | None = None) -> dict[str, Array]:
    """Some layers on the global grid, or a `part` of it.

    The landscape replaces the steps that add detail, and there is no weather.
    """
    landscape, network = patched_global_grid(plan, load_landscape(plan), load_trunks(plan).network)
    grid, step = Window.from_shape(landscape.heights.shape), landscape.step
    surveyed_water = landscape.sea | np.isfinite(landscape.flat_lakes)
    ground = landscape.heights + np.minimum(landscape.change, 0) * surveyed_water + network.built
    rain = upsample(network.rain, RAIN_STRIDE, grid).clip(0)
    environment = build_environment(plan.recipe, landscape, network, rain)

    def start(window: Window, *_: object) -> Values:
        heights, beach = ground[window.within(grid)], environment.over(environment.beach, window, step)
        return {"height": heights, "base": heights, "laid": network.built[window.within(grid)], "beach": beach}

    first = StepSpec("landscape", start, "", "height base laid beach")
    table = (first, *without_structures(steps_between(REGION_STEPS, "earthworks", "materials")))
    recipe = plan.recipe.model_copy(update={"weather": plan.recipe.weather.model_copy(update={"spells": 0})})
    sources = {
        "network": Waterways(network, SegmentIndex(network.rivers, recipe.cell_size, step), 1),
        "stride": step,
        "environment": environment,
        "earthworks": (earthworks := load_earthworks(plan)),
        "ways": drawn_ways(earthworks),
        "warmth": load_warmth(plan),
        "land_range": load_land_range(plan),
        "rain": lambda window: rain[window.within(grid)].copy(),
    }
    part = part or grid
    maps = {name: np.empty((*part.shape, *LAYERS[name].channel_shape), LAYERS[name].dtype) for name in names}

    def fill(tile: Window) -> None:
        steps = StepEvaluator(table, names, recipe, tile, grid, sources.__getitem__)
        for name, values in maps.items():
            values[tile.within(part)] = steps[name]

    spread_anywhere(fill, part.tiles(TILE), MAX_THREADS)
    return maps


def backdrop_key(plan: Plan) -> str:
    return f"backdrop-{hash_json(code_key(store_backdrop), plan.key('regions'))}"


def store_backdrop(plan: Plan) -> Backdrop:
    """Write the backdrop of a plan whose global stages are done, unless an earlier bake has."""
    if not is_stored(plan.folder, key := backdrop_key(plan)):
        maps, step = landscape_maps(plan, BACKDROP_LAYERS), plan.record("landscape").facts["step"]
        backdrop = write_backdrop(plan.folder, maps, step)
        save_record(plan.folder, key, TaskRecord(files={"backdrop": backdrop}, facts=backdrop.model_dump()))
    return Backdrop(**load_record(plan.folder, key).facts)
