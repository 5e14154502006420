"""The roads stage: the rough lines of the roads between the towns and the spawn. A wild world has no such stage."""

import numpy as np
import scipy
import shapely

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import load_landscape, load_scale
from worldbake_pipeline.bake.stages.rivers import load_trunks
from worldbake_pipeline.bake.stages.settlements.towns import load_sites
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import as_blocks
from worldbake_pipeline.life.towns.siting import MAX_SHIFT
from worldbake_pipeline.recipe.features.built import Road, Site
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.recipe.places import requested_spawn
from worldbake_pipeline.store.format.roads import write_roads
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, SEA_BODY
from worldbake_pipeline.terrain.roads.network_plan import CoarseLand, land_costs, plan_roads
from worldbake_pipeline.terrain.roads.stretches import grade_of
from worldbake_pipeline.terrain.sketch.geometry import shape_of

USES = "towns.roads features"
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


def _served(recipe: SizedRecipe, stops: Array) -> Array:
    """A number for each stop, which is the same for those on sites that drawn roads join."""
    sites, roads = list(map(shape_of, recipe.drawn(Site))), recipe.drawn(Road)
    tree, passed = shapely.STRtree(sites), [shapely.MultiPoint(road.points) for road in roads]
    one, site = tree.query(np.array([*shapely.points(stops[:, :2]), *passed]), "intersects")
    count = len(stops) + len(roads)
    links = scipy.sparse.coo_array((np.ones(one.size), (one, count + site)), (count + len(sites),) * 2)
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1][: len(stops)])


def run(plan: Plan, task: Task) -> TaskRecord:
    is_requested = requested_spawn(plan.recipe.spawn, plan.recipe.drawn(Site), plan.recipe.size)
    places = [
        *((site.x, site.z, MAX_SHIFT) for site in load_sites(plan)),
        (*plan.record("spawn").facts["spawn"], SPAWN_LEEWAY if is_requested else MAX_SHIFT),
    ]
    stops = np.array(places, float)
    roads = plan_roads(_coarse_land(plan), stops, plan.recipe.towns.roads, _served(plan.recipe, stops))
    return TaskRecord(files={"roads": write_roads(plan.folder, roads)})
