"""The rivers stage: rivers, lakes and deltas on the global grid. In a refined world, these are the trunks."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import BaseHeights, load_landscape, load_scale
from worldbake_pipeline.bake.steps.ground import Waterways
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.memory import cache_last
from worldbake_pipeline.grids.resample import halve, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.format.hdf5 import file_image, read_all
from worldbake_pipeline.store.reading.network import table_of
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.hydrology.lakes import WaterBodies
from worldbake_pipeline.terrain.hydrology.network import TABLES, Network, build_network
from worldbake_pipeline.terrain.hydrology.stream_burning import SegmentIndex

USES = "rivers deltas climate.latitudes climate.patch_size climate.drying"
# Rain is smooth, and is stored on a grid this much coarser than the global one.
RAIN_STRIDE = 4


def summarize_network(tables: Mapping[str, Array], cell_size: float) -> dict[str, float]:
    """The figures of the datasets of a network's file."""
    rivers, lakes = table_of(tables, "rivers"), table_of(tables, "lakes")
    upper, lower = rivers["edges"].T
    lengths = np.hypot(rivers["x"][upper] - rivers["x"][lower], rivers["z"][upper] - rivers["z"][lower])
    return {
        "lakes": len(lakes["level"]),
        "largest_lake_area": float(lakes["area"].max(initial=0)),
        "deepest_lake": round(float(lakes["depth"].max(initial=0)), 2),
        "rivers": int(np.count_nonzero(np.bincount(lower[~np.isin(lower, upper, kind="table")]))),
        "river_length": round(float(lengths.sum(dtype=np.float64)) * cell_size, 1),
        "deltas": len(tables["deltas/area"]),
        "widest_river": round(float(rivers["width"].max(initial=0)), 2),
    }


def store_shores(plan: Plan, bodies: WaterBodies, coastal: Array, built: Array) -> StoredFile:
    return plan.land_maps("shores", {"bodies": bodies.grid, "coastal": coastal, "built": built}, levels=bodies.levels)


def run(plan: Plan, task: Task) -> TaskRecord:
    load_scale(plan)  # a file's height range is known only now; fail before the long stages if it does not fit
    landscape = load_landscape(plan)
    with closing(BaseHeights(plan)) as ground:
        network, figures = build_network(plan.recipe, landscape, ground.at)
    for _ in range(RAIN_STRIDE.bit_length() - 1):
        network = replace(network, rain=halve(network.rain))
    files = {"shores": store_shores(plan, network.bodies, network.coastal, network.built)}
    tables = {f"{group}/{name}": column for group in TABLES for name, column in getattr(network, group).items()}
    image = file_image(tables | {"rain": network.rain}, {"rain_step": RAIN_STRIDE * landscape.step})
    files["network"] = put(plan.folder, "network", image)
    crater = [landscape.crater_x, landscape.crater_z] if landscape.crater_x >= 0 else None
    facts = summarize_network(tables, plan.recipe.cell_size) | figures | {"crater": crater}
    return TaskRecord(files=files, facts=facts)


@cache_last
def load_rain(folder: Path, network: StoredFile) -> Callable[[Window], Array]:
    """A reader of the runoff, in metres a year. It is in the network's file, since later weather needs it too."""
    datasets, attributes = read_all(folder, network, ["rain"])
    rain, step = datasets["rain"], int(attributes["rain_step"])
    return lambda window: np.maximum(upsample(rain, step, window), 0)


@cache_last
def _read_network(
    folder: Path, stored: StoredFile, shores: StoredFile, cell_size: float
) -> tuple[Network, SegmentIndex]:
    tables, grids = read_all(folder, stored)[0], read_all(folder, shores)[0]
    rivers, lakes, deltas = (table_of(tables, group) for group in TABLES)
    bodies = WaterBodies(grids["bodies"], grids["levels"])
    network = Network(rivers, lakes, deltas, bodies, grids["built"], grids["coastal"], tables["rain"])
    return network, SegmentIndex(rivers, cell_size)


def network_record(plan: Plan) -> TaskRecord:
    """The record of the stage that makes the world's network file. In a world that keeps `land`, it has the trunks."""
    return plan.record("streams" if plan.joins_streams else "rivers")


def load_trunks(plan: Plan) -> Waterways:
    files, step = plan.record("rivers").files, plan.record("landscape").facts["step"]
    return Waterways(*_read_network(plan.folder, files["network"], files["shores"], plan.recipe.cell_size), step)
