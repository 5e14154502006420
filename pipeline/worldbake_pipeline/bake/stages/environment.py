"""The environment stage: the coarse grid from which beaches, dunes and life are derived, and its readers.

A refined world has no such stage: its tiles hold the environment.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import load_land_range, load_landscape
from worldbake_pipeline.bake.stages.patching.patched import patched_environment
from worldbake_pipeline.bake.stages.refined_tiles import tiled_environment
from worldbake_pipeline.bake.stages.rivers import RAIN_STRIDE, load_trunks
from worldbake_pipeline.base.memory import cache_last
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.climate import TemperatureModel, temperature_model
from worldbake_pipeline.life.environment import FIELDS, MIN_PITCH, Environment, build_environment
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.compression import PackedMap, unpack
from worldbake_pipeline.store.format.hdf5 import read_packed
from worldbake_pipeline.store.task_records import TaskRecord

MAX_UNPACKED = 1024**2  # cells of a grid; a larger one stays compressed, and each region unpacks its own part
SCALARS = Environment._fields[: -len(FIELDS)]


def _on_global_grid(plan: Plan) -> Environment:
    landscape, network = load_landscape(plan), load_trunks(plan).network
    rain = upsample(network.rain, RAIN_STRIDE, Window.from_shape(landscape.heights.shape)).clip(0)
    return build_environment(plan.recipe, landscape, network, rain)


def run(plan: Plan, task: Task) -> TaskRecord:
    fields = _on_global_grid(plan)._asdict()
    facts = {name: fields.pop(name) for name in SCALARS}
    return TaskRecord(files={"environment": plan.cache_maps("environment", fields)}, facts=facts)


@cache_last
def _read_environment(folder: Path, stored: StoredFile, *scalars: Any) -> Environment:
    fields: dict[str, Any] = {name: packed for name, packed in read_packed(folder, stored)[0].items() if name in FIELDS}
    for name, packed in fields.items():
        is_large = math.prod(packed.shape) > MAX_UNPACKED
        fields[name] = PackedMap(packed) if is_large else unpack(packed, np.empty(packed.shape, packed.dtype))
    return Environment(**dict(zip(SCALARS, scalars, strict=True)), **fields)


def load_environment(plan: Plan) -> Environment:
    if plan.tiers:
        return tiled_environment(plan)
    record = plan.record("environment")
    return _read_environment(plan.folder, record.files["environment"], *(record.facts[name] for name in SCALARS))


def load_overview(plan: Plan, source: Callable[[str], Any]) -> Environment:
    """An environment for reading far and wide. It needs no tile, so in a refined world it knows only the trunks."""
    natural = _on_global_grid(plan) if plan.tiers else load_environment(plan)
    return patched_environment(natural, source("reshaping"), natural.pitch // MIN_PITCH if plan.tiers else 1)


def load_warmth(plan: Plan) -> TemperatureModel:
    georeference = plan.record("landscape").facts["georeference"]
    return temperature_model(plan.recipe, load_land_range(plan), georeference and Georeference(**georeference))
