"""The roads stage: the rough lines of the roads between the towns and the spawn. A wild world has no such stage."""

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import load_landscape, load_scale
from worldbake_pipeline.bake.stages.rivers import load_trunks
from worldbake_pipeline.bake.stages.settlements.towns import load_sites
from worldbake_pipeline.grids.resample import as_blocks
from worldbake_pipeline.life.towns.siting import MAX_SHIFT
from worldbake_pipeline.recipe.features import Site
from worldbake_pipeline.recipe.places import requested_spawn
from worldbake_pipeline.store.format.roads import write_roads
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, SEA_BODY
from worldbake_pipeline.terrain.roads.network_plan import CoarseLand, land_costs, plan_roads
from worldbake_pipeline.terrain.roads.stretches import grade_of

USES = "towns.roads"
FINEST = 16  # world cells across a cell of the grid that roads are planned on
# Costs, in cells of flat road: of a bridge, of each cell of its length, and of a cell of lake or of a shore's water.
BRIDGE, BRIDGE_CELL, STANDING_WATER = 30.0, 6.0, 25.0
# Cells from a requested spawn to its road. A chosen one may be aimed at a wide river, and moves to its road instead.
SPAWN_LEEWAY = 8


def _coarse_land(plan: Plan) -> CoarseLand:
    landscape, network, size = load_landscape(plan), load_trunks(plan).network, plan.recipe.cell_size
    ratio, rivers, bodies = max(FINEST // landscape.step, 1), network.rivers, network.bodies
    ground = np.maximum(landscape.heights + network.built, bodies.levels[bodies.grid])
    is_sea = (bodies.grid == SEA_BODY) & (ground <= bodies.levels[SEA_BODY])
    fine = ground, land_costs(ground, landscape.step * size), is_sea, is_sea | (bodies.grid >= FIRST_LAKE)
    heights, costs, sea, wet = (as_blocks(field, ratio).mean(axis=(1, 3), dtype=np.float32) for field in fine)
    pitch, widths = ratio * landscape.step, np.zeros(costs.shape, np.float32)
    cells = tuple(
        (rivers[axis] // pitch).astype(np.intp).clip(0, side - 1) for axis, side in zip("zx", costs.shape, strict=True)
    )
    np.maximum.at(widths, cells, rivers["width"] / size)
    costs += (BRIDGE * (widths > 0) + BRIDGE_CELL * widths) / pitch + STANDING_WATER * wet
    costs[sea > 0.75] = np.inf
    return CoarseLand(heights / (grade_of(size, load_scale(plan).block_height) * pitch * size), costs, pitch)


def run(plan: Plan, task: Task) -> TaskRecord:
    is_requested = requested_spawn(plan.recipe.spawn, plan.recipe.drawn(Site), plan.recipe.size)
    stops = [
        *((site.x, site.z, MAX_SHIFT) for site in load_sites(plan)),
        (*plan.record("spawn").facts["spawn"], SPAWN_LEEWAY if is_requested else MAX_SHIFT),
    ]
    roads = plan_roads(_coarse_land(plan), np.array(stops, float), plan.recipe.towns.roads)
    return TaskRecord(files={"roads": write_roads(plan.folder, roads)})
