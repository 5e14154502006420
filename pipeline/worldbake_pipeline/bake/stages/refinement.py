"""The refinement stages, one for each tier: a tile's side valleys and streams, and in the last its environment."""

from contextlib import closing

import numpy as np
import scipy

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import BaseHeights
from worldbake_pipeline.bake.stages.refined_tiles import CROSS_FADE, RefinedTiles, RiverSegments, environment_window
from worldbake_pipeline.bake.stages.rivers import RAIN_STRIDE, load_trunks
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.resample import blur, halve, smoothstep, upsample, upsample_at
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.environment import MIN_PITCH, LandFields, derive_fields, fresh_levels, with_banks
from worldbake_pipeline.recipe.features.landforms import Peak
from worldbake_pipeline.store.format.compression import flatten_map
from worldbake_pipeline.store.format.land import corner_of
from worldbake_pipeline.store.reading.network import datasets_of
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.hydrology.lakes import SEA_BODY, zones
from worldbake_pipeline.terrain.hydrology.river_table import FREEBOARD
from worldbake_pipeline.terrain.hydrology.streams import TileContext, owned_streams, pin_rivers, trace_streams
from worldbake_pipeline.terrain.hydrology.tiers import VALLEY_REACH, Tier
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, grain
from worldbake_pipeline.terrain.landscape.refinement.pinned_channels import LevelGrid
from worldbake_pipeline.terrain.landscape.refinement.side_valleys import RefinementInputs, refine

AMPLIFIED_CARVING = 0.8  # the depth of valleys added to an elevation file, relative to generated land's


class _GlobalFields:
    """The global grid's fields, over the windows of finer grids."""

    def __init__(self, plan: Plan) -> None:
        self.network, _, self.step = load_trunks(plan)
        self._protected = painted_mask(plan.recipe.masks.protected, self.network.built.shape)

    def built(self, grid: LevelGrid) -> Array:
        return upsample(self.network.built, self.step // grid.spacing, grid.window)

    def rain(self, grid: LevelGrid) -> Array:
        return upsample(self.network.rain, RAIN_STRIDE * self.step // grid.spacing, grid.window).clip(0)

    def zones(self, grid: LevelGrid) -> Array:
        return zones(self.network.bodies, self.step // grid.spacing, grid.window)

    def protected(self, grid: LevelGrid) -> Array:
        if self._protected is None:
            return np.zeros(grid.window.shape, np.float32)
        return upsample(self._protected, self.step // grid.spacing, grid.window).clip(0, 1)


def _inputs(plan: Plan, tier: Tier, fields: _GlobalFields, base: BaseHeights) -> RefinementInputs:
    recipe, size, number = plan.recipe, np.float32(plan.recipe.cell_size), plan.tiers.index(tier)
    coarser = RefinedTiles(plan, plan.tiers[number - 1]).heights if number else base.coarse

    def freedom(grid: LevelGrid) -> Array:
        """How freely each cell may erode, 0 to 1. Deltas are fixed, so their channels still end at their shores."""
        free = smoothstep(0.05, 0, blur(np.abs(fields.built(grid)) / size, 4)) * (1 - fields.protected(grid))
        if recipe.landscape.blockout or recipe.drawn(Peak):  # summits keep the heights that they were given
            is_summit = (heights := coarser(*grid)) >= scipy.ndimage.maximum_filter(heights, 9)
            free *= smoothstep(0.012, 0, blur((is_summit & (heights > 0)).astype(np.float32), 6))
        return free

    return RefinementInputs(
        recipe,
        plan.window,
        tier.start,
        tier.end,
        ground=lambda grid: (coarser(*grid) + fields.built(grid)) / size,
        levels=lambda grid: fields.network.bodies.levels[fields.zones(grid)] / size,
        rain=fields.rain,
        freedom=freedom,
        catchment=tier.catchment,
        freeboard=FREEBOARD * grain(recipe) / recipe.cell_size,
        dem_share=None if recipe.landscape.generated else min(AMPLIFIED_CARVING * recipe.landscape.carving, 1.0),
    )


def _share(first: int, length: int, start: int, stop: int, side: int) -> Array:
    """A tile's share, along one axis, in each of `length` cells from `first`. It spans `start` to `stop` of `side`."""
    places, share = np.arange(first, first + length, dtype=np.float32) + np.float32(0.5), np.ones(length, np.float32)
    if start > 0:
        share *= smoothstep(start - CROSS_FADE, start + CROSS_FADE, places)
    return share * (1 - smoothstep(stop - CROSS_FADE, stop + CROSS_FADE, places)) if stop < side else share


def _environment(
    plan: Plan, fields: _GlobalFields, around: TileContext, ground: Array, streams: dict[str, Array]
) -> Array:
    """Float32 [fields, z, x]: a tile's share of the environment. `ground` covers the tile and its margin."""
    grid, levels = LevelGrid(around.window.reduced(MIN_PITCH), MIN_PITCH), around.bodies.levels
    heights, built, zone = halve(ground), fields.built(grid), fields.zones(grid)
    bodies = around.bodies._replace(grid=np.where(heights - np.maximum(built, 0) < levels[zone], zone, 0))
    own = np.stack([streams[name][streams["edges"]] for name in ("x", "z", "surface")])
    ends = np.concatenate([own, with_banks(around.given.reshape(-1, 2, 5)[..., :4].transpose(2, 0, 1))], axis=1)
    sea = (bodies.grid == SEA_BODY) & (heights < 0.01)
    fresh = fresh_levels(bodies, ends, *grid)
    land = LandFields(heights, built, sea, fresh, fields.rain(grid), fields.protected(grid))
    values = derive_fields(plan.recipe, *grid, land, plan.record("landscape").facts["high"])
    kept, tile, whole = (
        environment_window(around.tile, plan.window),
        *(window.reduced(MIN_PITCH) for window in (around.tile, plan.window)),
    )
    share = _share(kept.z, kept.depth, tile.z, tile.south, whole.depth)[:, None]
    share = share * _share(kept.x, kept.width, tile.x, tile.east, whole.width)
    return np.stack([field[kept.within(grid.window)] for field in values], dtype=np.float32) * share


def _closed_regions(plan: Plan, near: Window) -> list[Window]:
    side, names = plan.recipe.region_size, plan.land.closed_regions if plan.land else ()
    closed = [Window(*corner_of(name), side, side).grown(VALLEY_REACH) for name in names]
    if closed and "reshaping" in plan.kept:  # its patches fit the earlier streams alone, too
        closed += [Window(*box) for _, box, _ in plan.record("reshaping").facts["patches"]]
    return [window for window in closed if near.overlaps(window)]


def run(plan: Plan, task: Task) -> TaskRecord:
    """The tile's file has `height`, without the deltas; the table `streams`; and in the last tier, `environment`."""
    number = [tier.stage for tier in plan.tiers].index(task.stage)
    recipe, tier, fields = plan.recipe, plan.tiers[number], _GlobalFields(plan)
    window, spacing = task.window.grown(tier.margin).clipped(plan.window), tier.end
    given = RiverSegments(plan, plan.tiers[:number]).near(tier.context(task.window, plan.window))[:, :10]
    with closing(BaseHeights(plan)) as base:
        ground, inflow = refine(_inputs(plan, tier, fields, base), window, channels := pin_rivers(recipe, given))
    ground = (ground * np.float32(recipe.cell_size)).astype(np.float32)

    def sample(x: Array, z: Array) -> Array:
        return upsample_at(ground, spacing, x - window.x, z - window.z)

    around = TileContext(task.window, window, sample, given, fields.network.bodies, fields.step)
    streams = trace_streams(recipe, tier, channels, inflow, around)
    own = owned_streams(streams, around, _closed_regions(plan, window))
    grid = LevelGrid(task.window.reduced(spacing), spacing)
    maps = {"height": flatten_map(ground[grid.window.within(window.reduced(spacing))] - fields.built(grid))}
    if spacing == FINEST:
        maps["environment"] = flatten_map(_environment(plan, fields, around, ground, streams))
    tile = plan.cache_maps("refinement", maps, **datasets_of(own, "streams"))
    return TaskRecord(files={"tile": tile}, facts={"has_streams": bool(own["x"].size)})
