"""The heights between which a real place's ground must stay. They are stored with the world, for `check`."""

import math

import numpy as np
import scipy

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages.landscape import load_landscape
from worldbake_pipeline.bake.stages.patching.patched import load_reshaping
from worldbake_pipeline.bake.stages.sources import load_earthworks, open_sources, pieces_near
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.edge_voids import OUTSIDE
from worldbake_pipeline.grids.focal import focal_max
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Zone
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.format.compression import pack_map
from worldbake_pipeline.store.format.hdf5 import file_image
from worldbake_pipeline.terrain.hydrology.river_table import DEEPEST
from worldbake_pipeline.terrain.hydrology.shores import SURVEYED_BANKS
from worldbake_pipeline.terrain.landscape.dem import survey_limits
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain

# Grid cells between a river's cell and the ground that set its level, once its line is smoothed and joined to others.
STRAY = 5
# Cubic interpolation takes a bed past its depth by less than this factor.
OVERSHOOT = 1.3


def _is_reshaped(plan: Plan) -> bool:
    """Whether the recipe moves the ground on purpose, anywhere on the map."""
    recipe, built_in = plan.recipe, {step.name for step in REGION_STEPS}
    keys = recipe.lakes.count, recipe.deltas.count, recipe.rivers.meander
    return any((*keys, recipe.ground.plains, recipe.ground.beaches, recipe.ground.dunes)) or any(
        "height" in step.outputs for step in plan.table if step.name not in built_in
    )


def height_limits(recipe: SizedRecipe, landscape: Landscape, widest_river: float) -> dict[str, Array]:
    """Four float32 [z, x] maps on the global grid, in metres; see `check.survey`. `widest_river` is in metres."""
    assert landscape.highest is not None
    unit, spacing, is_coarse = grain(recipe), recipe.cell_size * landscape.step, landscape.step > 1
    beds = OVERSHOOT * focal_max(np.abs(landscape.change), 2 * is_coarse)
    slack = recipe.detail.limit * recipe.cell_size + SURVEYED_BANKS * unit
    lowest, highest = landscape.heights - beds - slack, landscape.highest + beds * is_coarse + slack
    near = 2 * (STRAY + math.ceil(widest_river / spacing)) + 1
    barrier = 2 * math.ceil(survey_limits.thin_cells(landscape, spacing) / 2)
    cuts = scipy.ndimage.minimum_filter(
        landscape.heights - survey_limits.hidden_depth(landscape, spacing), near + barrier
    )
    cuts[scipy.ndimage.maximum_filter(landscape.origins == OUTSIDE, near)] = -np.inf
    deepest = np.minimum(lowest, cuts - survey_limits.roughness(landscape) - DEEPEST * unit)
    topmost = scipy.ndimage.maximum_filter(landscape.highest, near) + survey_limits.survey_error(landscape)
    # Rounded outward, since whole grains compress far better.
    limits = {"lowest_ground": lowest, "lowest_bed": deepest, "highest_ground": highest, "highest_river": topmost}
    return {
        name: ((np.floor if name.startswith("lowest") else np.ceil)(heights / unit) * unit).astype(np.float32)
        for name, heights in limits.items()
    }


def store_ground_limits(plan: Plan) -> StoredFile | None:
    """None unless the world is a real place that keeps its shape. Earthworks, towns and roads have no limits."""
    if not plan.recipe.landscape.surveyed or _is_reshaped(plan) or (landscape := load_landscape(plan)).fills:
        return None
    if landscape.highest is None:  # kept land, from a release that did not store it
        return None
    limits = height_limits(plan.recipe, landscape, plan.record("rivers").facts["widest_river"])
    with open_sources(plan) as source:
        boxes = [piece.window.clipped(plan.window) for piece in pieces_near(plan, source, [plan.window])]
    boxes += [
        box for earthwork, box in load_earthworks(plan).near(plan.window) if not isinstance(earthwork.feature, Zone)
    ]
    for box in [*boxes, *(patch.box.clipped(plan.window) for patch in load_reshaping(plan).stored)]:
        for name, heights in limits.items():
            cells = box.reduced(landscape.step).within(Window.from_shape(heights.shape))
            heights[cells] = -np.inf if name.startswith("lowest") else np.inf
    maps = {name: pack_map(heights)[0] for name, heights in limits.items()}
    return put(plan.folder, "ground-limits", file_image(maps, {"step": landscape.step}))
