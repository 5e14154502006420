"""Keeping with a world what only its bake knows of its erosion and its rock. `ErosionMaps` reads it."""

import json
from dataclasses import asdict

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages.landscape import load_scale
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.format.hdf5 import file_image, read_packed
from worldbake_pipeline.voxels.beds import bed_table


def store_erosion(plan: Plan) -> StoredFile:
    """The maps are in metres on the global grid, and are copied without being unpacked.

    They are the `Landscape`'s `worn` and `sediment`, where it has them; its `heights`, if it is generated; and what the
    rivers `built` as deltas. Land that an earlier release made has none.
    """
    landscape, beds = plan.record("landscape"), bed_table(plan.recipe, load_scale(plan))
    maps = read_packed(plan.folder, landscape.files["history"])[0] if "history" in landscape.files else {}
    if "sediment" in maps:
        maps |= read_packed(plan.folder, plan.record("rivers").files["shores"], ["built"])[0]
    if maps and plan.recipe.landscape.generated:
        maps |= read_packed(plan.folder, landscape.files["grid"], ["heights"])[0]
    rock = {"model": asdict(beds.model), "cells_per_block": beds.cells_per_block, "lift": beds.lift}
    return put(plan.folder, "erosion", file_image(maps, {"step": landscape.facts["step"], "rock": json.dumps(rock)}))
