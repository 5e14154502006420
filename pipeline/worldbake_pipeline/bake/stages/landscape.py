"""The landscape stage: heights on the global grid, generated or supplied by the recipe, and their readers."""

import copy
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.memory import cache_last
from worldbake_pipeline.base.sharing import ahead
from worldbake_pipeline.elevation.assumptions import Assumptions
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.resample import as_blocks, upsample, upsample_at
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.format.compression import pack_map
from worldbake_pipeline.store.format.hdf5 import file_image, read_all
from worldbake_pipeline.store.format.land import LAND
from worldbake_pipeline.store.reading.mosaic import Mosaic
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.hydrology.river_table import sample_cells
from worldbake_pipeline.terrain.landscape.blockout.growing import grow_blockout
from worldbake_pipeline.terrain.landscape.dem.from_dem import DemLandscapeBuilder
from worldbake_pipeline.terrain.landscape.generated import generate
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain
from worldbake_pipeline.toolkit.supplied_land import open_supplied_land
from worldbake_pipeline.voxels.scale import Scale, fit_scale

USES = (
    "seed size cell_size landscape geology masks shaping lakes ground.plains "
    "climate.runoff climate.evaporation climate.wind climate.orographic"
)
# Supplied land is stored at full resolution in tiles of this side, whatever the region size.
SURVEY_TILE = 2048
# The fields of a `Landscape` that no later stage reads. They are rounded, and so compress far better.
HISTORY, STEPS_IN_A_GRAIN = ("worn", "sediment"), 32


def run(plan: Plan, task: Task) -> TaskRecord:
    files, georeference = {}, None
    if plan.recipe.landscape.blockout:
        landscape, georeference = grow_blockout(plan.recipe)
    elif plan.recipe.landscape.generated:
        landscape = generate(plan.recipe)
    else:
        survey = DemLandscapeBuilder(plan.recipe)
        with open_supplied_land(plan.recipe) as (supplied, file):
            georeference = file.file.georeference if file else None
            for tile in plan.window.tiles(SURVEY_TILE):
                heights = supplied(tile)
                survey.add(tile, heights)
                files[f"{tile.x},{tile.z}"] = plan.land_maps("survey", {"height": heights})
            landscape = survey.landscape(file)
    return store_landscape(plan, landscape, files, georeference)


def store_landscape(
    plan: Plan, landscape: Landscape, files: dict[str, StoredFile], georeference: Georeference | None
) -> TaskRecord:
    """The stage's record, which also has the given `files`."""
    parts = {field.name: getattr(landscape, field.name) for field in fields(landscape) if field.name != "assumed"}
    unit = np.float32(grain(plan.recipe) / STEPS_IN_A_GRAIN)
    history = {name: np.rint(part / unit) * unit for name in HISTORY if (part := parts.pop(name)) is not None}
    stored_history = ahead(lambda: plan.land_maps("history", history))
    grids = {
        name: pack_map(part.view(np.uint8) if part.dtype == bool else part)[0]
        for name, part in parts.items()
        if isinstance(part, np.ndarray)
    }
    facts = {name: part for name, part in parts.items() if name not in grids and part is not None}
    grid = put(plan.folder, f"{LAND}/landscape", file_image(grids, facts))
    files |= {"history": stored_history(), "grid": grid}
    place = georeference and georeference.model_dump()
    facts |= {"has_sea": bool(landscape.sea.any()), "georeference": place, "assumed": asdict(landscape.assumed)}
    return TaskRecord(files=files, facts=facts)


def load_landscape(plan: Plan) -> Landscape:
    grids, facts = read_all(plan.folder, plan.record("landscape").files["grid"])
    grids["sea"] = grids["sea"].view(np.bool_)
    parts: dict[str, Any] = grids | {name: value.item() for name, value in facts.items()}
    return Landscape(**parts, assumed=Assumptions(**copy.deepcopy(plan.record("landscape").facts["assumed"])))


@cache_last
def _read_grid(folder: Path, stored: StoredFile, name: str) -> Array:
    return read_all(folder, stored, [name])[0][name]


def load_scale(plan: Plan) -> Scale:
    """The mapping from metres to blocks."""
    facts = plan.record("landscape").facts
    return fit_scale(plan.recipe, facts["low"], facts["high"], facts["has_sea"], facts["georeference"] is not None)


def load_land_range(plan: Plan) -> tuple[float, float]:
    """The heights that are 0 and 1 to the splat rules."""
    facts = plan.record("landscape").facts
    low = 0.0 if facts["has_sea"] else facts["low"]
    return low, max(facts["high"], low + plan.recipe.cell_size)


class BaseHeights:
    """The world's heights before detail, for any window, even one past the edge. It holds one global grid."""

    def __init__(self, plan: Plan) -> None:
        record, generated = plan.record("landscape"), plan.recipe.landscape.generated
        self._grid = _read_grid(plan.folder, record.files["grid"], "heights" if generated else "change")
        self._range, self._whole = np.array([record.facts["low"], record.facts["high"]], np.float32), plan.window
        self._survey: Mosaic | None = None
        if not generated:
            tiles = {(tile.x, tile.z): record.files[f"{tile.x},{tile.z}"] for tile in plan.window.tiles(SURVEY_TILE)}
            self._survey = Mosaic(plan.folder, tiles, SURVEY_TILE, plan.window)
        self.step: int = record.facts["step"]
        self.spacing = self.step
        self.has_sea: bool = record.facts["has_sea"]
        self.grid_shape = self._grid.shape

    def __call__(self, window: Window) -> Array:
        heights = upsample(self._grid, self.step, window)
        if self._survey:
            inside = window.clipped(self._whole)
            padding = (
                (inside.z - window.z, window.south - inside.south),
                (inside.x - window.x, window.east - inside.east),
            )
            heights += np.pad(self._survey.read("height", inside, np.empty(inside.shape, np.float32)), padding, "edge")
        return np.clip(heights, *self._range, out=heights)

    def at(self, x: Array, z: Array) -> Array:
        """Float32 [cells]: the heights of some cells."""
        if self._survey:
            return sample_cells(x, z, self)
        return upsample_at(self._grid, self.step, x, z).clip(*self._range)

    def coarse(self, window: Window, spacing: int) -> Array:
        """The heights of a window whose cells are `spacing` world cells wide. `spacing` must be at most `step`."""
        if not self._survey:
            return upsample(self._grid, self.step // spacing, window)
        out = np.empty(window.shape, np.float32)
        for part in window.tiles(SURVEY_TILE // spacing):
            heights = self(Window(*(spacing * value for value in part)))
            out[part.within(window)] = as_blocks(heights, spacing).mean(axis=(1, 3))
        return out

    def close(self) -> None:
        if self._survey:
            self._survey.close()
