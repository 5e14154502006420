"""The spawn: a column of dry, open ground near the place that the bake aimed for.

The search reads one tile, which lies in one region at any region size, so land that is baked later cannot move it.
"""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.focal import focal_any, focal_min
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Site
from worldbake_pipeline.recipe.places import requested_spawn
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, ROAD

if TYPE_CHECKING:
    from worldbake_pipeline.store.reading.world import World

FRESH_WATER = (2, 3)  # lakes and rivers, in the layer `water_kind`
PLOT = 17  # cells a side, with the spawn in the middle
MAX_RISE = 2  # blocks from a plot's lowest column to its highest, and from a column to those beside it
NEAR_TREES, NEAR_WATER = 16, 32  # cells
# Penalties. Each block of a plot's excess rise also costs 3, and a lack of trees or water up to 4 and 2.
WET, UNSAFE, OFF_ROAD, DAMP = 100_000, 10_000, 1000, 20
# Without an aim, the nearest tiles with land are ranked by their maps at `STEP`, and the best have their voxels read.
RANKED_TILES, SEARCHED_TILES, STEP = 64, 6, 4

Cell = tuple[int, int]


class Candidate(NamedTuple):
    penalty: float
    position: tuple[int, int, int]


def _rise(tops: Array, side: int) -> Array:
    return -focal_min(-tops, side // 2) - focal_min(tops, side // 2)


def _distance_penalty(wanted: Array, near: float) -> Array:
    """0 within `near` samples of a true one in `wanted`, rising to 2 beyond."""
    return (distance_to(wanted) / near - 1).clip(0, 2) if wanted.any() else np.full(wanted.shape, 2.0)


def _survey(world: "World", tile: Window) -> tuple[Array, Array, Array, Array]:
    """For each column of a tile, the y of its highest block, ground and fluid, or 0; and its count of wood."""
    table, blocks = block_table(world.manifest), world.read("blocks", *tile)
    kinds = np.array([np.arange(len(table.kinds)) > 0, table.terrain, table.kinds == "fluid", table.kinds == "wood"])
    flags, bits = np.packbits(kinds, 0, "little")[0], 1 << np.arange(len(kinds), dtype=np.uint8)[:, None, None]
    tops, wood = np.zeros((3, *tile.shape), np.int16), np.zeros(tile.shape, np.int16)
    for y in np.flatnonzero(blocks.any(axis=(1, 2))).tolist():  # a level at a time, which stays in the cache
        found = flags.take(blocks[y]) & bits > 0
        np.maximum(tops, found[:3] * np.int16(y), out=tops)
        wood += found[3]
    top, ground, fluid = tops.astype(np.int64)
    return top, ground, fluid, wood


def _best_column(world: "World", tile: Window, aim: Cell, is_requested: bool = False) -> Candidate:
    """The best column of a tile, judged by its voxels, since those include edits and cave mouths.

    A requested place gets the nearest safe column. Any other gets a level plot near trees and fresh water, on the road
    to the towns if there is one.
    """
    top, ground, fluid, wood = _survey(world, tile)
    wet = fluid > ground
    mapped = world.sea_level + np.rint((world.read("height", *tile) - world.datum) / world.block_height)
    unsafe = (top > ground) | focal_any(ground < mapped - 1, 2) | (_rise(ground, 3) > MAX_RISE) | focal_any(wet, 1)
    rows, columns = np.ogrid[tile.z : tile.south, tile.x : tile.east]
    apart, penalty = np.hypot(columns - aim[0], rows - aim[1]), float(WET) * wet + UNSAFE * unsafe
    if not is_requested:
        penalty += DAMP * focal_any(np.pad(wet, 1, constant_values=True), PLOT // 2)[1:-1, 1:-1]
        penalty += 3 * (_rise(ground, PLOT) - MAX_RISE).clip(0)
        penalty += 0.5 * focal_any(top > ground + 1, 3)  # a clearing is better than a gap between bushes
        penalty += 2 * _distance_penalty(wood > 2, NEAR_TREES)
        penalty += _distance_penalty(np.isin(world.read("water_kind", *tile), FRESH_WATER), NEAR_WATER)
        if getattr(world.manifest, "roads", None):
            penalty += OFF_ROAD * (world.read("drawn", *tile)[..., BUILT] != ROAD) + apart / PLOT
    z, x = map(int, np.unravel_index(np.where(penalty == penalty.min(), apart, np.inf).argmin(), tile.shape))
    return Candidate(float(penalty[z, x]), (tile.x + x, int(top[z, x]) + 1, tile.z + z))


def _map_penalty(world: "World", tile: Window) -> float:
    """An estimate of a tile's least penalty from its maps, which are much quicker to read than its voxels."""
    kind, height = (world.read(name, *tile, step=STEP) for name in ("water_kind", "height"))
    side = PLOT // STEP | 1
    penalty = WET * (kind > 0) + DAMP * focal_any(kind > 0, side // 2)
    penalty = penalty + 3 * (_rise(height, side) / world.block_height - MAX_RISE).clip(0)
    penalty += _distance_penalty(np.isin(kind, FRESH_WATER), NEAR_WATER / STEP)
    if "vegetation" in world.layers:
        wooded = world.read("vegetation", *tile, step=STEP)[..., 1] >= 64
        penalty += 2 * _distance_penalty(wooded, NEAR_TREES / STEP)
    return float(penalty.min())


def _baked_tiles(manifest: Manifest, window: Window, aim: Cell) -> Iterator[Window]:
    """The baked tiles of a window, region by region from the aim outward."""

    def apart(part: Window) -> int:
        return (
            max(part.x - aim[0], aim[0] + 1 - part.east, 0) ** 2 + max(part.z - aim[1], aim[1] + 1 - part.south, 0) ** 2
        )

    side = manifest.region_size
    regions = (Window(region.x, region.z, side, side).clipped(window) for region in manifest.regions)
    for region in sorted((part for part in regions if min(part.shape)), key=lambda part: (apart(part), part)):
        yield from sorted(region.tiles(TILE), key=apart)


def _search(world: "World", window: Window, aim: Cell) -> Candidate:
    """The best column of the baked land near an aim whose own tile is of no use."""
    tiles = _baked_tiles(world.manifest, window, aim)
    if (nearest := next(tiles, None)) is None:
        raise InputError("spawn: no part of that window is baked yet")
    land = (tile for tile in itertools.chain([nearest], tiles) if not world.read("water_kind", *tile, step=STEP).all())
    ranked = sorted(itertools.islice(land, RANKED_TILES), key=lambda tile: _map_penalty(world, tile))
    found = list[Candidate]()
    for tile in ranked[:SEARCHED_TILES] or [nearest]:
        found.append(_best_column(world, tile, aim))
        if found[-1].penalty == 0:
            break
    return min(found, key=lambda candidate: candidate.penalty)


def _holds(window: Window, x: int, z: int) -> bool:
    return window.x <= x < window.east and window.z <= z < window.south


def _aim(manifest: Manifest) -> tuple[Cell | None, bool]:
    """The cell to search from, and whether the recipe asked for it. Earlier releases stored none."""
    stored, asked = getattr(manifest, "spawn", None), manifest.recipe.get("spawn")
    sites = [Site.model_validate(entry) for entry in manifest.recipe.get("features", ()) if entry.get("kind") == "site"]
    requested = requested_spawn(tuple(asked) if isinstance(asked, list) else asked, sites, manifest.size)
    return (stored[0], stored[1]) if stored else requested, requested is not None


def world_spawn(world: "World") -> tuple[int, int, int]:
    """The (x, y, z) of the air above the spawn's ground. With no land, it is above the water."""
    manifest, (aim, is_requested) = world.manifest, _aim(world.manifest)
    if aim is None:
        return _search(world, manifest.window, (manifest.size[0] // 2, manifest.size[1] // 2)).position
    tile = next(_baked_tiles(manifest, manifest.window, aim))
    if _holds(tile, *aim) and (found := _best_column(world, tile, aim, is_requested)).penalty < UNSAFE:
        return found.position
    return _search(world, manifest.window, aim).position


def find_spawn(world: "World", window: Window) -> tuple[int, int, int]:
    """The spawn of an export: the world's own, or one near the window's middle if that lies outside the window."""
    x, _, z = spawn = world_spawn(world)
    if _holds(window, x, z):
        return spawn
    return _search(world, window, (window.x + window.width // 2, window.z + window.depth // 2)).position
