"""A hash of all that a column is made from, so that an update finds what changed without reading any voxel."""

import functools
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import xxhash

from worldbake_pipeline.export.common.biomes import BIOME_CELLS
from worldbake_pipeline.export.update.host import Host
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.store.format.layers import CHUNK, VOXEL_LAYERS
from worldbake_pipeline.store.reading.chunk_batches import ChunkColumns
from worldbake_pipeline.store.reading.coverage import as_option
from worldbake_pipeline.store.reading.world import World, regions_of

EXPORTER = 1  # raise it when the same revision and mapping give other blocks
MAPS = ("water_kind", "biome")  # which choose the sea's node, tints and the game's biomes
SAMPLES = CHUNK // BIOME_CELLS
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _part_hashes(world: World, part: Window) -> bytes:
    """Uint64 [z, x], for each column of the store's chunks that a part of one region touches."""
    grid = part.reduced(CHUNK)
    cz, cx = np.indices(grid.shape).reshape(2, -1)
    columns = np.column_stack([grid.x + cx, grid.z + cz])
    words = [ChunkColumns(regions_of(world).voxels, layer, columns).hashes for layer in VOXEL_LAYERS]
    for name in filter(world.layers.__contains__, MAPS):
        found = world.read(name, *part.snapped(CHUNK).clipped(world.manifest.window), step=BIOME_CELLS)
        samples = np.zeros(grid.scaled(SAMPLES).shape, np.uint8)
        samples[: found.shape[0], : found.shape[1]] = found
        words.append(samples.view(np.uint64).reshape(grid.depth, SAMPLES, -1).swapaxes(0, 1).reshape(SAMPLES, -1))
    hashes = np.zeros(len(columns), np.uint64)
    for word in np.concatenate(words):
        hashes = (hashes ^ hashes >> np.uint64(29) ^ word) * MULTIPLIER
    return hashes.astype("<u8").tobytes()


def _part_names(world: World, window: Window) -> dict[Window, str]:
    """A window's part in each region, and a name for it that changes with the region's file."""
    regions = regions_of(world)
    parts, files = regions.coverage.parts(window), {(file.x, file.z): file.sha256 for file in regions.files}
    return {part: f"{files[part.snapped(regions.side)[:2]]} {as_option(part)}" for part in parts}


@contextmanager
def hashing_ahead(world: World, window: Window) -> Iterator[Iterator[tuple[str, bytes]]]:
    """Read the regions on a thread, for as long as the block lasts. It yields the items of `land_hashes`' `known`."""
    names, thread = {} if regions_of(world).overlay else _part_names(world, window), ThreadPoolExecutor(1)
    try:
        yield zip(names.values(), thread.map(functools.partial(_part_hashes, world), names), strict=True)
    finally:
        thread.shutdown(cancel_futures=True)


def land_hashes(host: Host, known: dict[str, bytes]) -> tuple[dict[Window, int], dict[str, bytes]]:
    """A positive 63-bit hash for each column that an export writes, and what the next call may take as `known`.

    That is the hashes in each region's file, so that a file which is still the same need not be opened.
    """
    world, window = host.export.world, host.export.window
    parts = _part_names(world, window)
    bounds = enclosing(parts).reduced(CHUNK)
    grid = np.zeros(bounds.shape, np.uint64)
    regions, found = regions_of(world), {}
    for part, name in parts.items():
        squares = part.reduced(CHUNK)
        data = (not regions.overlay and known.get(name)) or _part_hashes(world, part)
        grid[squares.within(bounds)] = np.frombuffer(data, "<u8").reshape(squares.shape)
        if not regions.overlay:  # edits that are in no file yet
            found[name] = data
    shared = [EXPORTER, host.mapping_text, world.palette, world.block_states, world.biomes, world.recipe.get("seed")]
    seed, hashes = xxhash.xxh3_64_intdigest(json.dumps(shared).encode()), {}
    for column in host.columns():
        land = column.grown(host.influence(column)).clipped(window)
        squares = land.reduced(CHUNK).clipped(bounds)
        values = grid[squares.within(bounds)]
        # Unbaked squares are left out, so that growth elsewhere changes nothing.
        z, x = np.nonzero(values)
        text = np.concatenate([land, z + squares.z, x + squares.x]).astype("<i8").tobytes() + values[z, x].tobytes()
        hashes[column] = xxhash.xxh3_64_intdigest(text, seed) >> 1 | 1
    return hashes, found
