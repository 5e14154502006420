"""Reading the tiles of refinement: their ground, their streams and their environment, over any window.

A plan's tasks make the tiles that its regions usually need. A reader makes any other when it is first asked for.
"""

import functools
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from worldbake_pipeline.bake.plan import Plan, tile_task
from worldbake_pipeline.bake.stages.landscape import BaseHeights
from worldbake_pipeline.bake.stages.rivers import load_trunks
from worldbake_pipeline.bake.steps.ground import GroundReader, Waterways
from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.environment import FIELDS, MIN_PITCH, Environment, tallest_dune
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.compression import unflatten_map
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.format.land import corner_name
from worldbake_pipeline.store.reading.network import read_streams
from worldbake_pipeline.store.task_records import TaskRecord, is_stored, load_record, save_record
from worldbake_pipeline.terrain.hydrology.stream_burning import SegmentIndex
from worldbake_pipeline.terrain.hydrology.tiers import Tier

# Neighbouring tiles see each other's streams only roughly, so their environments are cross-faded: this many cells of
# its grid on each side of their border.
CROSS_FADE = 16
CACHED_BYTES, CACHED_STREAMS = (48 + 12 * usable_cores()) << 20, 64


def tile_name(tier: Tier, tile: Window) -> str:
    """A key of `KeptLand.streams`."""
    return f"{tier.end}/{corner_name(tile.x, tile.z)}"


def environment_window(tile: Window, whole: Window) -> Window:
    """The cells of the environment's grid that a tile has a share in."""
    return tile.reduced(MIN_PITCH).grown(CROSS_FADE).clipped(whole.reduced(MIN_PITCH))


def tile_record(plan: Plan, tier: Tier, tile: Window) -> TaskRecord:
    task = tile_task(tier.stage, plan.key(tier.stage), tile)
    if not is_stored(plan.folder, task.key):
        save_record(plan.folder, task.key, plan.stages[tier.stage].run(plan, task))
    return load_record(plan.folder, task.key)


@cached(LRUCache(CACHED_BYTES, getsizeof=lambda values: values.nbytes), condition=threading.Condition())
def _read_map(folder: Path, stored: StoredFile, name: str) -> Array:
    return read_all(folder, stored, [name])[0][name]


@cached(LRUCache(CACHED_STREAMS), condition=threading.Condition())
def _index_streams(folder: Path, stored: StoredFile, cell_size: float) -> SegmentIndex:
    return SegmentIndex(read_streams(folder, stored), cell_size)


class RefinedTiles:
    """The tiles of one tier."""

    def __init__(self, plan: Plan, tier: Tier) -> None:
        self._plan, self.tier, self._whole = plan, tier, plan.window
        self._record = functools.cache(functools.partial(tile_record, plan, tier))

    def _maps(self, name: str, window: Window) -> Iterator[tuple[Window, Array]]:
        for tile in self.tier.tiles([window], self._whole):
            yield tile, _read_map(self._plan.folder, self._record(tile).files["tile"], name)

    def heights(self, window: Window, spacing: int) -> Array:
        """Float32 [z, x] metres over any window whose cells are `spacing` wide, which is at most the tier's last."""
        end = self.tier.end
        near = window.reduced(ratio := end // spacing).grown(2).clipped(self._whole.reduced(end))
        stored = np.empty(near.shape, np.float32)
        for tile, rows in self._maps("height", near.scaled(end)):
            part = (cells := tile.reduced(end)).clipped(near)
            stored[part.within(near)] = unflatten_map(rows, cells.shape)[part.within(cells)]
        return upsample(stored, ratio, window._replace(x=window.x - ratio * near.x, z=window.z - ratio * near.z))

    def field(self, index: int, window: Window) -> Array:
        """One of the environment's `FIELDS`, over a window of its grid. The tiles hold their shares of it."""
        total = np.zeros(window.shape, np.float32)
        for tile, rows in self._maps("environment", window.grown(CROSS_FADE).scaled(MIN_PITCH)):
            part = (cells := environment_window(tile, self._whole)).clipped(window)
            total[part.within(window)] += unflatten_map(rows, (len(FIELDS), *cells.shape))[index][part.within(cells)]
        return total

    def stream_files(self, window: Window) -> Iterator[StoredFile]:
        """The files of the streams that can affect a window: the world's own, where it has them."""
        kept = self._plan.land.streams if self._plan.land else {}
        for tile in self.tier.tiles([window.grown(self.tier.reach)], self._whole):
            if (name := tile_name(self.tier, tile)) in kept:
                yield from filter(None, [kept[name]])
            elif (record := self._record(tile)).facts["has_streams"]:
                yield record.files["tile"]


class RiverSegments:
    """The trunks, any streams that another release made, and those of some tiers."""

    def __init__(self, plan: Plan, tiers: Sequence[Tier]) -> None:
        self._plan, self._trunks = plan, load_trunks(plan).segments
        self._tiers = [RefinedTiles(plan, tier) for tier in tiers]

    def stream_files(self, window: Window) -> list[StoredFile]:
        earlier = self._plan.land.earlier_streams if self._plan.land else ()
        files: list[StoredFile] = [stored for stored in earlier if window.overlaps(Window(*stored.window))]
        return files + [stored for tiles in self._tiers for stored in tiles.stream_files(window)]

    def near(self, window: Window) -> Array:
        folder, size = self._plan.folder, self._plan.recipe.cell_size
        streams = (_index_streams(folder, stored, size).near(window) for stored in self.stream_files(window))
        return np.concatenate([self._trunks.near(window), *streams])


class RefinedHeights:
    """Like `BaseHeights`, with the side valleys. It holds no grid of the whole world."""

    def __init__(self, plan: Plan) -> None:
        facts, self._tiles = plan.record("landscape").facts, RefinedTiles(plan, plan.tiers[-1])
        self._range = np.array([facts["low"], facts["high"]], np.float32)
        self.step: int = facts["step"]
        self.spacing: int = plan.tiers[-1].end
        self.has_sea: bool = facts["has_sea"]
        self.grid_shape: tuple[int, ...] = tuple(max(side, 2) for side in plan.window.reduced(self.step).shape)

    def __call__(self, window: Window) -> Array:
        heights = self._tiles.heights(window, 1)
        return np.clip(heights, *self._range, out=heights)


class _TiledField:
    """A field of the environment that is sliced like an array."""

    def __init__(self, tiles: RefinedTiles, index: int, grid: Window) -> None:
        self._tiles, self._index, self.shape = tiles, index, grid.shape

    def __getitem__(self, part: tuple[slice, slice]) -> Array:
        rows, columns = (range(*along.indices(side)) for along, side in zip(part, self.shape, strict=True))
        return self._tiles.field(self._index, Window(columns.start, rows.start, len(columns), len(rows)))


def tiled_environment(plan: Plan) -> Environment:
    tiles, grid = RefinedTiles(plan, plan.tiers[-1]), plan.window.reduced(MIN_PITCH)
    fields: list[Any] = [_TiledField(tiles, index, grid) for index in range(len(FIELDS))]
    return Environment(MIN_PITCH, tallest_dune(plan.recipe), *fields)


def load_ground(plan: Plan) -> GroundReader:
    return RefinedHeights(plan) if plan.tiers else BaseHeights(plan)


def load_waterways(plan: Plan) -> Waterways:
    return load_trunks(plan)._replace(segments=RiverSegments(plan, plan.tiers))
