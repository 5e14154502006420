"""Keeping the stages that cover the whole world with a partly baked world, and reading them back to grow it."""

import json
from pathlib import Path, PurePosixPath

import numpy as np

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.files.paths import BAKE_CACHE
from worldbake_pipeline.store.format.hdf5 import file_image, read_all
from worldbake_pipeline.store.format.land import LAND, KeptStage, Land
from worldbake_pipeline.store.task_records import TaskRecord

GLOBAL_STAGES = ("landscape", "rivers", "spawn", "streams", "environment", "earthworks")


def _copy_from_cache(folder: Path, stored: StoredFile) -> StoredFile:
    if (path := PurePosixPath(stored.file)).parent.name != BAKE_CACHE:
        return stored
    return files.put(folder, f"{LAND}/{path.name.rpartition('-')[0]}", files.read(folder / stored.file))


def keep_land(plan: Plan) -> Land:
    """Copy out of the bake's cache all that growth needs."""
    if plan.growing and plan.growing.land:
        return plan.growing.land
    records = {name: plan.record(name) for name in GLOBAL_STAGES if name in plan.stages}
    stages = {
        name: KeptStage(
            key=plan.key(name), files={part: _copy_from_cache(plan.folder, file) for part, file in record.files.items()}
        )
        for name, record in records.items()
    }
    text = json.dumps({name: record.facts for name, record in records.items()})
    facts = files.put(plan.folder, f"{LAND}/facts", file_image({"json": np.frombuffer(text.encode(), np.uint8)}))
    return Land(
        stages=stages, facts=facts, streams={}, streams_key="", regions_key="", earlier_streams=(), earlier_regions=()
    )


def kept_records(folder: Path, land: Land) -> dict[str, TaskRecord]:
    facts = json.loads(read_all(folder, land.facts)[0]["json"].tobytes())
    return {name: TaskRecord(files={**stage.files}, facts=facts[name]) for name, stage in land.stages.items()}
