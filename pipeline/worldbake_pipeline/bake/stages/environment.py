"""The setting task, and reading its result back."""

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
from worldbake_pipeline.base.memory import keep_last
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.climate import Warmth, warmth_of
from worldbake_pipeline.life.environment import FINEST, Setting, build_setting
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.format.compression import PackedMap, pack_map, unpack
from worldbake_pipeline.store.format.hdf5 import file_image, read_packed
from worldbake_pipeline.store.writer import WORK, Record
from worldbake_pipeline.terrain.hydrology.lakes import SEA_BODY, zones
from worldbake_pipeline.terrain.hydrology.network import Network
from worldbake_pipeline.terrain.landscape.model import Landscape

LONGEST = 2048  # side of the setting's grid in a refined world
MOST_UNPACKED = 1024**2  # cells of a grid; a larger one stays compressed, and each region unpacks its own part


def _refined(plan: Plan, landscape: Landscape, network: Network) -> tuple[Landscape, Network]:
    """As if the global grid had the refined ground, and were as fine as a setting needs, whatever its resolution."""
    pitch = max(1 << ((max(plan.recipe.size) - 1) // LONGEST).bit_length(), FINEST)
    with closing(RefinedHeights(plan)) as ground:
        heights = ground.reduced(pitch)
    finer, grid = landscape.step // pitch, Window(0, 0, *heights.shape[::-1])
    zone, built = zones(network.bodies, finer, grid), upsample(network.built, finer, grid)
    bodies = network.bodies._replace(
        grid=np.where(heights + np.minimum(built, 0) < network.bodies.levels[zone], zone, 0)
    )
    landscape = replace(landscape, heights=heights, sea=bodies.grid == SEA_BODY, step=pitch)
    return landscape, replace(network, bodies=bodies, built=built)


def run(plan: Plan, task: Task) -> Record:
    landscape, (network, _, step) = load_landscape(plan), load_waterways(plan)
    if "refinement" in plan.stages:
        landscape, network = _refined(plan, landscape, network)
    rain = upsample(
        network.rain, RAIN_STRIDE * step // landscape.step, Window(0, 0, *landscape.heights.shape[::-1])
    ).clip(0)
    fields = build_setting(plan.recipe, landscape, network, rain)._asdict()
    facts = {"pitch": fields.pop("pitch")}
    return Record(
        files={
            "setting": put(
                plan.folder, f"{WORK}/setting", file_image({name: pack_map(grid)[0] for name, grid in fields.items()})
            )
        },
        facts=facts,
    )


@keep_last
def _read(folder: Path, stored: StoredFile, pitch: int) -> Setting:
    fields: dict[str, Any] = read_packed(folder, stored)[0]
    for name, packed in fields.items():
        is_large = math.prod(packed.shape) > MOST_UNPACKED
        fields[name] = PackedMap(packed) if is_large else unpack(packed, np.empty(packed.shape, packed.dtype))
    return Setting(pitch, **fields)


def load_setting(plan: Plan) -> Setting:
    record = plan.record("setting")
    return _read(plan.folder, record.files["setting"], record.facts["pitch"])


def load_warmth(plan: Plan) -> Warmth:
    place = plan.record("landscape").facts["georeference"]
    return warmth_of(plan.recipe, load_land_range(plan), place and Georeference(**place))
