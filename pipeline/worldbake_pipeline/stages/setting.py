"""The setting task, and reading its result back."""

import functools
from pathlib import Path

from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.climate import Warmth, warmth_of
from worldbake_pipeline.life.setting import Setting, build_setting
from worldbake_pipeline.stages.landscape import load_land_range, load_landscape
from worldbake_pipeline.stages.network import RAIN_STRIDE, load_waterways
from worldbake_pipeline.stages.plan import Plan, Task
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.folder import WORK, Record
from worldbake_pipeline.store.hdf5 import file_image, read_all
from worldbake_pipeline.store.packing import pack_map


def run(plan: Plan, task: Task) -> Record:
    landscape, network = load_landscape(plan), load_waterways(plan).network
    rain = upsample(network.rain, RAIN_STRIDE, Window(0, 0, *landscape.heights.shape[::-1])).clip(0)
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


@functools.lru_cache(maxsize=1)
def _read(folder: Path, stored: StoredFile, pitch: int) -> Setting:
    return Setting(pitch, **read_all(folder, stored)[0])


def load_setting(plan: Plan) -> Setting:
    record = plan.record("setting")
    return _read(plan.folder, record.files["setting"], record.facts["pitch"])


def load_warmth(plan: Plan) -> Warmth:
    place = plan.record("landscape").facts["georeference"]
    return warmth_of(plan.recipe, load_land_range(plan), place and Georeference(**place))
