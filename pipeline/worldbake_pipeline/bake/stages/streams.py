"""The streams stage of a refined world: joins the streams that refinement found to the trunk rivers."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import load_landscape
from worldbake_pipeline.bake.stages.refinement import RefinedHeights
from worldbake_pipeline.bake.stages.rivers import load_waterways, network_file_image, summarize_network
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import put
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.hydrology.lakes import lake_table
from worldbake_pipeline.terrain.hydrology.river_table import UnlevelledRivers, level_rivers
from worldbake_pipeline.terrain.hydrology.streams import add_streams, link_streams


def run(plan: Plan, task: Task) -> TaskRecord:
    recipe, trunks, (network, _, step) = plan.recipe, plan.record("rivers"), load_waterways(plan, trunks_only=True)
    rivers = UnlevelledRivers.from_columns(read_all(plan.folder, trunks.files["unlevelled"])[0])
    with closing(RefinedHeights(plan)) as ground:

        def heights(box: Window) -> Array:
            return ground(box) + upsample(network.built, step, box)

        tiles = (read_all(plan.folder, tile.files["tile"], ["streams"])[0] for tile in plan.records("refinement"))
        streams = link_streams(np.concatenate([tile["streams"] for tile in tiles]), rivers.graph)[0]
        add_streams(recipe, rivers, streams, network.bodies, step, heights)
    table = level_rivers(recipe, rivers, network.bodies.levels)
    lakes = lake_table(load_landscape(plan), network.bodies, network.built, table, recipe.cell_size)
    network = replace(network, rivers=table, lakes=lakes)
    files = {"shores": trunks.files["shores"]}
    files["network"] = put(plan.folder, "network", network_file_image(network, step))
    return TaskRecord(files=files, facts=trunks.facts | summarize_network(network, recipe.cell_size))
