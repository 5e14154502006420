"""Keeping with a world its landscape, and all else that it needs if it is to grow; and reading them back."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from worldbake_pipeline.bake.keeping.stock_values import stock_key
from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages import refinement
from worldbake_pipeline.bake.stages.patching.patched import load_reshaping
from worldbake_pipeline.bake.stages.refined_tiles import tile_name, tile_record
from worldbake_pipeline.bake.stages.settlements.pieces import keep_pieces
from worldbake_pipeline.bake.stages.sources import SOURCES, open_sources, pieces_near
from worldbake_pipeline.bake.steps.evaluator import steps_between
from worldbake_pipeline.bake.steps.spec import code_key, hash_json
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.files.paths import BAKE_CACHE
from worldbake_pipeline.store.format.hdf5 import file_image, read_all
from worldbake_pipeline.store.format.land import (
    LAND,
    KeptLand,
    KeptStage,
    KeptStages,
    StoredLandscape,
    StreamFile,
    corner_name,
    corner_of,
)
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.network import datasets_of, read_streams
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.hydrology.tiers import Tier

LAND_STAGES = ("landscape", "rivers")
GLOBAL_STAGES = (*LAND_STAGES, "spawn", "towns", "roads", "environment", "reshaping", "earthworks")
UNDERGROUND = ("beds", "undercut", "underground", "caves")  # steps whose results must also meet across a border


def copy_from_cache(folder: Path, stored: StoredFile) -> StoredFile:
    if (path := PurePosixPath(stored.file)).parent.name != BAKE_CACHE:
        return stored
    return files.put(folder, f"{LAND}/{path.name.rpartition('-')[0]}", files.read(folder / stored.file))


@functools.cache
def code_keys() -> tuple[str, str]:
    """`KeptLand.streams_key` and `KeptLand.ground_key` of the code that is running."""
    fitted = steps_between(REGION_STEPS, "erode", "seams"), (step for step in REGION_STEPS if step.name in UNDERGROUND)
    steps = [(code_key(step.run), step.reads) for part in fitted for step in part]
    sources = [code_key(SOURCES[name].load) for name in ("natural_ground", "natural_environment")]
    return (streams := code_key(refinement.run)), hash_json(streams, steps, sources)


@functools.cache
def pieces_key() -> str:
    return hash_json([code_key(source.load) for source in SOURCES.values() if source.has_pieces])


def current_land(manifest: Manifest) -> KeptLand:
    """A world's `land` as the running code sees it: whatever other code has made is earlier."""
    assert manifest.land
    land, (streams_key, ground_key) = manifest.land, code_keys()
    if land.streams_key != streams_key:
        closed = tuple(corner_name(region.x, region.z) for region in manifest.regions)
        changes = {"streams": {}, "earlier_streams": tuple(land.stream_files), "closed_regions": closed}
        land = land.model_copy(update=changes | {"streams_key": streams_key})
    if land.ground_key != ground_key:
        edges = land.earlier_edges | land.edges
        land = land.model_copy(update={"ground_key": ground_key, "edges": {}, "earlier_edges": edges})
    if land.pieces and land.pieces_key != pieces_key():
        land = land.model_copy(update={"pieces": {}, "earlier_pieces": land.earlier_pieces | land.pieces})
    return land


def _keep_stages(plan: Plan, names: Sequence[str]) -> KeptStages:
    records = {name: plan.record(name) for name in names if name in plan.stages}
    stages = {
        name: KeptStage(
            key=plan.key(name), files={part: copy_from_cache(plan.folder, file) for part, file in record.files.items()}
        )
        for name, record in records.items()
    }
    text = json.dumps({name: record.facts for name, record in records.items()})
    facts = files.put(plan.folder, f"{LAND}/facts", file_image({"json": np.frombuffer(text.encode(), np.uint8)}))
    return KeptStages(stages=stages, facts=facts)


def keep_landscape(plan: Plan) -> StoredLandscape:
    return StoredLandscape(**dict(_keep_stages(plan, LAND_STAGES)), kept=plan.keeps_land, stock_key=stock_key())


def _keep_global_stages(plan: Plan) -> KeptLand:
    return KeptLand(**dict(_keep_stages(plan, GLOBAL_STAGES)), streams_key=code_keys()[0], ground_key=code_keys()[1])


def _keep_streams(plan: Plan, tier: Tier, tile: Window) -> StreamFile | None:
    if not (record := tile_record(plan, tier, tile)).facts["has_streams"]:
        return None
    image = file_image(datasets_of(read_streams(plan.folder, record.files["tile"]), "streams"))
    return StreamFile(**files.put(plan.folder, f"{LAND}/streams", image).model_dump(), window=tile.grown(tier.reach))


def _tiles_under_patches(plan: Plan, tier: Tier) -> list[Window]:
    """A patch fits the streams that it was made with, so a world keeps those from its first bake."""
    patches = () if plan.growing else load_reshaping(plan).stored
    return tier.tiles([patch.box.grown(tier.reach) for patch in patches], plan.window)


def _keep_edges(plan: Plan, kept: Mapping[str, StoredFile]) -> dict[str, StoredFile]:
    """The edges, old and new, of the regions that border on unbaked land."""
    side, before = plan.recipe.region_size, plan.growing.regions if plan.growing else ()
    baked = {(file.x, file.z) for file in before} | {(region.x, region.z) for region in plan.regions}

    def is_open(name: str) -> bool:
        x, z = corner_of(name)
        around = ((x + east, z + south) for east in (-side, 0, side) for south in (-side, 0, side))
        return any(corner not in baked and plan.window.holds(*corner) for corner in around)

    new = {
        corner_name(region.x, region.z): record
        for region, record in zip(plan.regions, plan.records("regions"), strict=True)
    }
    copies = {name: copy_from_cache(plan.folder, record.files["edge"]) for name, record in new.items() if is_open(name)}
    return {name: stored for name, stored in kept.items() if is_open(name)} | copies


def _keep_pieces(plan: Plan, land: KeptLand) -> dict[str, object]:
    """The fields of `KeptLand` that change with the pieces of the plan's regions."""
    if "towns" not in plan.stages:
        return {}
    corners = [(file.x, file.z) for file in (plan.growing.regions if plan.growing else ())]
    corners += [(region.x, region.z) for region in plan.regions]
    with open_sources(plan) as source:
        near = pieces_near(plan, source, plan.regions)
        new = keep_pieces(plan, near, Coverage(corners, plan.recipe.region_size, plan.window).covers)
    return {"pieces": land.pieces | new, "pieces_key": pieces_key()}


def keep_land(plan: Plan) -> KeptLand | None:
    """Copy out of the bake's cache what the world needs once the plan's regions are in it, if anything."""
    if not plan.is_partial and (plan.joins_streams or not plan.tiers):
        return None
    land = plan.land or _keep_global_stages(plan)
    streams = {
        name: _keep_streams(plan, tier, tile)
        for tier in plan.tiers
        for tile in (*(task.window for task in plan.stages[tier.stage].tasks), *_tiles_under_patches(plan, tier))
        if (name := tile_name(tier, tile)) not in land.streams
    }
    changes = {"streams": land.streams | streams, "edges": _keep_edges(plan, land.edges)}
    return land.model_copy(update=changes | _keep_pieces(plan, land))


def kept_records(folder: Path, land: KeptStages) -> dict[str, TaskRecord]:
    facts = json.loads(read_all(folder, land.facts)[0]["json"].tobytes())
    return {name: TaskRecord(files={**stage.files}, facts=facts[name]) for name, stage in land.stages.items()}
