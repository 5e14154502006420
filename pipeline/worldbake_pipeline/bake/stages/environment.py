"""The environment stage: the coarse grid from which plains, beaches, dunes and life are derived, and its readers."""

import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import load_land_range, load_landscape
from worldbake_pipeline.bake.stages.refinement import RefinedHeights
from worldbake_pipeline.bake.stages.rivers import RAIN_STRIDE, load_waterways
from worldbake_pipeline.base.memory import cache_last
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.climate import TemperatureModel, temperature_model
from worldbake_pipeline.life.environment import MIN_PITCH, Environment, build_environment
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.compression import PackedMap, unpack
from worldbake_pipeline.store.format.hdf5 import read_packed
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.hydrology.lakes import SEA_BODY, zones
from worldbake_pipeline.terrain.hydrology.network import Network
from worldbake_pipeline.terrain.landscape.global_grid import Landscape

MAX_GRID_SIDE = 2048  # side of the environment's grid in a refined world
MAX_UNPACKED = 1024**2  # cells of a grid; a larger one stays compressed, and each region unpacks its own part


def _resample_refined(plan: Plan, landscape: Landscape, network: Network) -> tuple[Landscape, Network]:
    """The landscape and the network on the environment's grid, with the refined ground as their heights."""
    pitch = max(1 << ((max(plan.recipe.size) - 1) // MAX_GRID_SIDE).bit_length(), MIN_PITCH)
    with closing(RefinedHeights(plan)) as ground:
        heights = ground.reduced(pitch)
    finer, grid = landscape.step // pitch, Window.from_shape(heights.shape)
    zone, built = zones(network.bodies, finer, grid), upsample(network.built, finer, grid)
    bodies = network.bodies._replace(
        grid=np.where(heights + np.minimum(built, 0) < network.bodies.levels[zone], zone, 0)
    )
    landscape = replace(landscape, heights=heights, sea=bodies.grid == SEA_BODY, step=pitch)
    return landscape, replace(network, bodies=bodies, built=built)


def run(plan: Plan, task: Task) -> TaskRecord:
    landscape, (network, _, step) = load_landscape(plan), load_waterways(plan)
    if "refinement" in plan.stages:
        landscape, network = _resample_refined(plan, landscape, network)
    stride = RAIN_STRIDE * step // landscape.step
    rain = upsample(network.rain, stride, Window.from_shape(landscape.heights.shape)).clip(0)
    fields = build_environment(plan.recipe, landscape, network, rain)._asdict()
    facts = {"pitch": fields.pop("pitch")}
    return TaskRecord(files={"environment": plan.cache_maps("environment", fields)}, facts=facts)


@cache_last
def _read_environment(folder: Path, stored: StoredFile, pitch: int) -> Environment:
    fields: dict[str, Any] = read_packed(folder, stored)[0]
    for name, packed in fields.items():
        is_large = math.prod(packed.shape) > MAX_UNPACKED
        fields[name] = PackedMap(packed) if is_large else unpack(packed, np.empty(packed.shape, packed.dtype))
    return Environment(pitch, **fields)


def load_environment(plan: Plan) -> Environment:
    record = plan.record("environment")
    return _read_environment(plan.folder, record.files["environment"], record.facts["pitch"])


def load_warmth(plan: Plan) -> TemperatureModel:
    georeference = plan.record("landscape").facts["georeference"]
    return temperature_model(plan.recipe, load_land_range(plan), georeference and Georeference(**georeference))
