"""The refinement stage: cuts side valleys, in tiles of a fixed size whatever the region size, and their readers."""

from contextlib import closing

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import BaseHeights
from worldbake_pipeline.bake.stages.rivers import RAIN_STRIDE, load_waterways
from worldbake_pipeline.bake.stages.step_cache import region_key
from worldbake_pipeline.bake.steps.ground import GroundReader
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.resample import blur, halve, smoothstep, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.reading.mosaic import Mosaic
from worldbake_pipeline.store.task_records import TaskRecord, load_record
from worldbake_pipeline.terrain.hydrology.lakes import zones
from worldbake_pipeline.terrain.hydrology.river_table import FREEBOARD, catchment
from worldbake_pipeline.terrain.hydrology.stream_burning import radii
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, grain, refinement_step
from worldbake_pipeline.terrain.landscape.pinned_channels import LevelGrid, PinnedChannels
from worldbake_pipeline.terrain.landscape.side_valleys import RefinementInputs, refine

TILE = 2048  # world cells
AMPLIFIED_CARVING = 0.8  # the depth of valleys added to an elevation file, relative to generated land's


def _trunk_channels(recipe: SizedRecipe, rivers: dict[str, Array]) -> PinnedChannels:
    """The trunk rivers as channels. A river may fork, so each edge gets its own node, which drains to its lower end."""
    upper, lower = rivers["edges"].T
    nodes, banks = np.append(upper, lower), (rivers["surface"] + FREEBOARD * grain(recipe)) / recipe.cell_size
    x, z, heights = (column[nodes].astype(np.float64) for column in (rivers["x"], rivers["z"], banks))
    receivers = np.tile(np.arange(upper.size, nodes.size, dtype=np.int32), 2)
    radius = radii(rivers["width"], recipe.cell_size)[np.tile(upper, 2)]
    return PinnedChannels(x, z, heights, radius, np.zeros(nodes.size), receivers, np.ones(nodes.size, np.bool_))


def run(plan: Plan, task: Task) -> TaskRecord:
    recipe, size = plan.recipe, np.float32(plan.recipe.cell_size)
    network, _, step = load_waterways(plan, trunks_only=True)
    protected = painted_mask(recipe.masks.protected, network.built.shape)

    def over(field: Array, grid: LevelGrid, stride: int = 1) -> Array:
        return upsample(field, stride * step // grid.spacing, grid.window)

    def freedom(grid: LevelGrid) -> Array:
        """How freely each cell may erode, 0 to 1. Deltas are fixed, so their channels still end at their shores."""
        free = smoothstep(0.05, 0, blur(np.abs(over(network.built, grid)) / size, 4))
        return free if protected is None else free * (1 - over(protected, grid).clip(0, 1))

    with closing(BaseHeights(plan)) as base:
        world = RefinementInputs(
            recipe.seed,
            plan.window,
            refinement_step(recipe),
            ground=lambda grid: (base.coarse(*grid) + over(network.built, grid)) / size,
            levels=lambda grid: network.bodies.levels[zones(network.bodies, step // grid.spacing, grid.window)] / size,
            rain=lambda grid: over(network.rain, grid, RAIN_STRIDE).clip(0),
            freedom=freedom,
            catchment=catchment(recipe),
            dem_share=None if recipe.landscape.generated else min(AMPLIFIED_CARVING * recipe.landscape.carving, 1.0),
        )
        channels, finest = _trunk_channels(recipe, network.rivers), LevelGrid(task.window.reduced(FINEST), FINEST)
        heights, streams = refine(world, task.window, channels)
        heights = heights * size - over(network.built, finest)
    tile = plan.cache_maps("refinement", {"height": heights.astype(np.float32)}, streams=streams)
    return TaskRecord(files={"tile": tile})


def tile_file(plan: Plan, tile: Window) -> StoredFile:
    return load_record(plan.folder, region_key(plan.key("refinement"), tile)).files["tile"]


class _TileFiles(dict[tuple[int, int], StoredFile]):
    """The tiles' files, by their corner on the finest level. Each record is read on first use."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def __missing__(self, corner: tuple[int, int]) -> StoredFile:
        return self.setdefault(corner, tile_file(self._plan, Window(corner[0] * FINEST, corner[1] * FINEST, 0, 0)))


class RefinedHeights:
    """Like `BaseHeights`, with the side valleys. It holds no grid of the whole world."""

    spacing = FINEST

    def __init__(self, plan: Plan) -> None:
        facts, self._whole = plan.record("landscape").facts, plan.window.reduced(FINEST)
        self._tiles = Mosaic(plan.folder, _TileFiles(plan), TILE // FINEST, self._whole)
        self._range = np.array([facts["low"], facts["high"]], np.float32)
        self._last: tuple[Window, Array] | None = None
        self.step: int = facts["step"]
        self.has_sea: bool = facts["has_sea"]
        self.grid_shape: tuple[int, ...] = tuple(max(side, 2) for side in plan.window.reduced(self.step).shape)

    def _stored(self, window: Window) -> Array:
        """Read a window, or crop it from the last one read: a region's later steps ask for less than its first."""
        if self._last and window.clipped(self._last[0]) == window:
            return np.ascontiguousarray(self._last[1][window.within(self._last[0])])
        self._last = window, self._tiles.read("height", window, np.empty(window.shape, np.float32))
        return self._last[1]

    def __call__(self, window: Window) -> Array:
        near = window.reduced(FINEST).grown(2).clipped(self._whole)
        heights = upsample(
            self._stored(near), FINEST, window._replace(x=window.x - FINEST * near.x, z=window.z - FINEST * near.z)
        )
        return np.clip(heights, *self._range, out=heights)

    def reduced(self, pitch: int) -> Array:
        """The whole world, as the mean of each block of `pitch`² cells."""
        grid = self._whole.reduced(pitch // FINEST)
        out = np.empty(grid.shape, np.float32)
        for tile in self._whole.tiles(TILE // FINEST):
            heights = self._stored(tile)
            for _ in range((pitch // FINEST).bit_length() - 1):
                heights = halve(heights)
            out[tile.reduced(pitch // FINEST).within(grid)] = heights
        return out

    def close(self) -> None:
        self._tiles.close()


def load_ground(plan: Plan) -> GroundReader:
    return RefinedHeights(plan) if "refinement" in plan.stages else BaseHeights(plan)
