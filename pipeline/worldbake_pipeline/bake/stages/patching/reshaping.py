"""The reshaping stage: applies each local landform to the land that those before it have left.

A patch has a key of its own, so a rebake makes only those whose landform, or whose land, has changed.
"""

import dataclasses
from contextlib import ExitStack, closing
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import scipy

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import BaseHeights, load_scale
from worldbake_pipeline.bake.stages.patching.patched import PATCHED_FIELDS, PatchedGround, Reshaping, StoredPatch
from worldbake_pipeline.bake.stages.refined_tiles import RiverSegments, load_ground
from worldbake_pipeline.bake.stages.rivers import RAIN_STRIDE, load_trunks
from worldbake_pipeline.bake.steps.ground import GroundReader
from worldbake_pipeline.bake.steps.spec import code_key, hash_json, settings_key
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.resample import as_blocks, blur, smoothstep, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.environment import FIELDS, MIN_PITCH, LandFields, derive_fields, fresh_levels, with_banks
from worldbake_pipeline.recipe.features.drawn import Landform
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.files import put
from worldbake_pipeline.store.files.paths import BAKE_CACHE
from worldbake_pipeline.store.format.land_patches import patch_image
from worldbake_pipeline.store.reading.network import read_streams
from worldbake_pipeline.store.task_records import TaskRecord, is_stored, load_record, save_record
from worldbake_pipeline.terrain.hydrology.joined_network import Table, merge_tables, with_edges
from worldbake_pipeline.terrain.hydrology.lakes import SEA_BODY, WaterBodies, zones
from worldbake_pipeline.terrain.hydrology.river_table import DEEPEST
from worldbake_pipeline.terrain.reshaping.extent import box_of
from worldbake_pipeline.terrain.reshaping.local_land import PITCH, LocalLand, NeedsRoom, refusal
from worldbake_pipeline.terrain.reshaping.local_rivers import LocalRivers
from worldbake_pipeline.terrain.reshaping.patches import LandPatch, with_lakes
from worldbake_pipeline.terrain.reshaping.reshape import reshape
from worldbake_pipeline.voxels.scale import LOWEST_GROUND

USES = "ground sea_level datum block_height voxels.height detail.limit"
SEARCHES = (16, 128, 384, 1024)  # cells past its margin that a landform's window is given, until it has room
LATTICE = 32  # on which a window's sides lie, so that its coarse grids are the world's


def _windows(plan: Plan, feature: Landform) -> list[Window]:
    box = box_of(feature, plan.recipe)
    lattice = max(LATTICE, plan.record("landscape").facts["step"])
    return list(dict.fromkeys(box.grown(cells).snapped(lattice).clipped(plan.window) for cells in SEARCHES))


def _means(field: Array, pitch: int) -> Array:
    return np.asarray(as_blocks(field, pitch).mean(axis=(1, 3), dtype=np.float32))


class _Land:
    """The land in a window, with some patches. Its arrays are in world cells."""

    def __init__(self, plan: Plan, natural: GroundReader, earlier: Reshaping, window: Window) -> None:
        self._plan, self._window, (network, _, self._step) = plan, window, load_trunks(plan)
        self._built, self._rain = upsample(network.built, self._step, window), network.rain
        protected = painted_mask(plan.recipe.masks.protected, network.built.shape)
        self._protected = 0 * self._built if protected is None else upsample(protected, self._step, window).clip(0, 1)
        files = RiverSegments(plan, plan.tiers).stream_files(window)
        tables: list[Table] = [network.rivers, *(read_streams(plan.folder, stored) for stored in files)]
        tables = [LocalRivers.within(plan.recipe, tables, window).table]
        for patch in earlier.near(window):
            tables = [*map(patch.cut, tables), patch.rivers]
        # Deltas are fixed, as in refinement.
        is_free = smoothstep(0.05, 0, blur(_means(self._built.clip(0), PITCH) / np.float32(plan.recipe.cell_size), 4))
        self.local = LocalLand(
            plan.recipe,
            window,
            PatchedGround(natural, earlier)(window) + self._built,
            earlier.bodies(network.bodies),
            self._step,
            LocalRivers.within(plan.recipe, tables, window),
            self._rainfall(PITCH),
            is_free * (1 - _means(self._protected, PITCH)),
        )

    def _rainfall(self, pitch: int) -> Array:
        return _means(upsample(self._rain, RAIN_STRIDE * self._step, self._window).clip(0), pitch)

    def _environment(self, ground: Array, bodies: WaterBodies, rivers: Table, pitch: int) -> dict[str, Array]:
        grid, heights, built = self._window.reduced(pitch), _means(ground, pitch), _means(self._built, pitch)
        zone = as_blocks(zones(bodies, self._step, self._window), pitch).max(axis=(1, 3))
        wet = WaterBodies(np.where(heights < bodies.levels[zone], zone, 0), bodies.levels)
        columns = rivers["x"], rivers["z"], rivers["surface"], rivers["width"] / (2 * self._plan.recipe.cell_size)
        fresh = fresh_levels(wet, with_banks(np.stack([column[rivers["edges"]] for column in columns])), grid, pitch)
        land = LandFields(
            heights, built, wet.grid == SEA_BODY, fresh, self._rainfall(pitch), _means(self._protected, pitch)
        )
        values = derive_fields(self._plan.recipe, grid, pitch, land, self._plan.record("landscape").facts["high"])
        return dict(zip(FIELDS, values, strict=True))

    def environment_change(self, patch: LandPatch) -> dict[str, Array]:
        land, pitch = self.local, MIN_PITCH if self._plan.tiers else max(self._step, MIN_PITCH)
        patch.add_to(ground := land.detailed.copy(), land.window)
        rivers = merge_tables([patch.cut(land.rivers.table), patch.rivers])
        before = self._environment(land.detailed, land.bodies, land.rivers.table, pitch)
        after = self._environment(ground, with_lakes(land.bodies, [patch]), rivers, pitch)
        weight = scipy.ndimage.minimum_filter(_means(patch.weight, pitch // PITCH), 3)  # interpolation spreads it
        return {name: (weight * (after[name] - before[name])).astype(np.float32) for name in PATCHED_FIELDS}


def _check_fit(plan: Plan, feature: Landform, land: LocalLand, heights: Array) -> None:
    """The world's scale stays as it is, or every block would change."""
    scale, moved = load_scale(plan), heights[np.abs(heights - land.ground) > land.grain]
    low, high = (
        scale.datum + (y - scale.sea_level) * scale.block_height for y in (LOWEST_GROUND, scale.voxel_height - 1)
    )
    high -= plan.recipe.detail.limit * plan.recipe.cell_size + land.grain
    if moved.max(initial=-np.inf) > max(high, land.ground.max()):
        cause = f"rises to {moved.max():.0f} m, and the world has room up to {high:.0f} m"
        raise refusal(feature, f"{cause}. Lower it, or raise voxels.height.")
    if moved.min(initial=np.inf) < min(low + DEEPEST * land.grain, land.ground.min()):
        cause = f"sinks to {moved.min():.0f} m, and the world has room down to {low + DEEPEST * land.grain:.0f} m"
        raise refusal(feature, f"{cause}. Raise it, or raise sea_level.")


def _box(land: LocalLand, patch: LandPatch) -> Window:
    """Around its new land, and the banks of the rivers that it adds and removes."""
    rows, columns = (np.flatnonzero(patch.weight.any(axis=axis)) for axis in (1, 0))
    box = Window(int(columns[0]), int(rows[0]), int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1).scaled(PITCH)
    old = with_edges(land.rivers.table, np.asarray(patch.is_removed(land.rivers.table)[land.rivers.edges].any(axis=1)))
    banks = (sum(table[name] for name in ("width", "bar", "valley") if name in table) for table in (old, patch.rivers))
    widest = max(np.max(metres, initial=0) for metres in banks) / land.recipe.cell_size
    return box._replace(x=box.x + land.window.x, z=box.z + land.window.z).grown(int(widest) + 16)


def _make_patch(plan: Plan, feature: Landform, natural: GroundReader, earlier: Reshaping, window: Window) -> TaskRecord:
    """The record is empty if the window is too small."""
    land = _Land(plan, natural, earlier, window)
    try:
        patch, heights, survey, warnings = reshape(feature, land.local)
    except NeedsRoom:
        return TaskRecord(files={})
    _check_fit(plan, feature, land.local, heights)
    patch = dataclasses.replace(patch, environment=land.environment_change(patch))
    lakes = [*patch.buried.tolist(), 0] if patch.lake else patch.buried.tolist()
    facts = {"patch": (window, _box(land.local, patch), lakes), "survey": survey, "warnings": warnings}
    return TaskRecord(files={"patch": put(plan.folder, f"{BAKE_CACHE}/patch", patch_image(patch))}, facts=facts)


def run(plan: Plan, task: Task) -> TaskRecord:
    """The record has a file for each patch, in order, and the `keys` of the records that it was made from."""
    stored, keys, surveys, warnings = list[StoredPatch](), list[str](), dict[str, Any](), list[str]()
    land_key = hash_json(code_key(run), settings_key(plan.recipe, USES), plan.keys.sources["natural_environment"])
    with ExitStack() as files:
        if isinstance(natural := load_ground(plan), BaseHeights):
            files.enter_context(closing(natural))
        for number, feature in enumerate(plan.recipe.features):
            if not (isinstance(feature, Landform) and feature.local):
                continue
            own = settings_key(cast(SizedRecipe, SimpleNamespace(feature=feature)), "feature")
            earlier, lakes = Reshaping(plan.folder, tuple(stored)), [one.lakes for one in stored if one.lakes]
            for window in _windows(plan, feature):
                under = [one.file.sha256 for one in earlier.touching(window)]
                keys.append(key := f"patch-{hash_json(land_key, own, window, under, lakes)}")
                if not is_stored(plan.folder, key):
                    save_record(plan.folder, key, _make_patch(plan, feature, natural, earlier, window))
                if (record := load_record(plan.folder, key)).files:
                    break
            else:
                raise refusal(
                    feature, f"finds no lower water to run to within {SEARCHES[-1]:,} cells. Draw it nearer to some."
                )
            window, box, changed = record.facts["patch"]
            stored.append(StoredPatch(record.files["patch"], Window(*window), Window(*box), tuple(changed)))
            surveys |= {str(number): record.facts["survey"]} if record.facts["survey"] else {}
            warnings += record.facts["warnings"]
    facts = {"patches": [one[1:] for one in stored], "keys": keys, "surveys": surveys, "warnings": warnings}
    return TaskRecord(files={str(number): one.file for number, one in enumerate(stored)}, facts=facts)
