"""Which chunks and tiles differ between two revisions, from the hashes in their region files and from their edits."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import verify_once
from worldbake_pipeline.store.format.hdf5 import hdf5_errors, open_file
from worldbake_pipeline.store.format.layers import BLOCK_STATE, CHUNK, TILE, VOXEL_LAYERS
from worldbake_pipeline.store.format.manifest import Manifest, RegionFile
from worldbake_pipeline.store.format.patches import PIECE, Patch, piece_position, piece_side
from worldbake_pipeline.store.reading.chunks import EMPTY
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.world import Regions

# If one of these differs, two revisions' bytes cannot be compared.
GEOMETRY = ("size", "cell_size", "region_size", "voxel_height", "sea_level", "datum", "block_height", "stored_layers")
PiecePosition = tuple[int, int, int]  # x, y and z in chunks or tiles


class Changes(NamedTuple):
    chunks: list[list[int]]  # cx, cy, cz
    tiles: dict[str, list[list[int]]]  # for each map layer, x and z at full resolution


def _hashes(folder: Path, region: RegionFile, layers: tuple[str, ...]) -> dict[str, Array]:
    verify_once(folder, region)
    with open_file(folder / region.file) as file, hdf5_errors(folder / region.file):
        found = {layer: file[f"hashes/{layer}"][()] for layer in layers if layer != BLOCK_STATE or layer in file}
    return {BLOCK_STATE: np.full_like(found["blocks"], EMPTY)} | found


def _unequal_pieces(one: Patch | None, other: Patch | None) -> set[PiecePosition]:
    """The pieces in which two patches differ."""
    if one is other:
        return set()
    if not (one and other):
        return {piece for patch in (one, other) if patch for piece, _ in patch.pieces()}
    cells = []
    for patch, rival in ((one, other), (other, one)):
        at = rival.cells.searchsorted(patch.cells).clip(max=len(rival.cells) - 1)
        unequal = (patch.values.view(np.uint8) != rival.values[at].view(np.uint8)).reshape(len(at), -1).any(axis=1)
        cells.append(patch.cells[unequal | (rival.cells[at] != patch.cells)])
    return {piece_position(number * PIECE) for number in np.unique(np.concatenate(cells) // PIECE).tolist()}


def _piece(regions: Regions, layer: str, piece: PiecePosition) -> bytes:
    if layer in VOXEL_LAYERS:
        return regions.voxels.chunk(layer, *piece).tobytes()
    tile = Window(piece[0] * TILE, piece[2] * TILE, TILE, TILE).clipped(regions.whole)
    return regions.read_map(layer, tile).tobytes()


def _tiles(regions: Iterable[Window]) -> set[PiecePosition]:
    return {(tile.x // TILE, 0, tile.z // TILE) for region in regions for tile in region.tiles(TILE)}


def changes_between(
    folder: Path, old: Manifest, new: Manifest, most: int, readers: tuple[Regions, Regions] | None = None
) -> Changes | None:
    """Returns None if a client must reload everything: the geometry or the backdrop differs, a region has gone, or more
    than `most` pieces differ. A region that has been baked since counts with its tiles, but not with its chunks.

    `readers` are those of the two revisions, if they are open already.
    """
    same_geometry = all(getattr(old, key) == getattr(new, key) for key in GEOMETRY)
    if not same_geometry or old.backdrop != new.backdrop or new.palette[: len(old.palette)] != old.palette:
        return None
    earlier = {(region.x, region.z): region for region in old.regions}
    found, coverage = {name: set[PiecePosition]() for name in new.layers}, Coverage.of(new)
    if not earlier.keys() <= coverage.corners:
        return None
    for region in new.regions:
        if earlier.get((region.x, region.z), region).sha256 == region.sha256:
            continue
        before, after = (_hashes(folder, file, new.layers) for file in (earlier[region.x, region.z], region))
        for layer, pieces in found.items():
            side, unequal = piece_side(layer), np.array(before[layer] != after[layer], ndmin=3)
            corner = np.array([region.x, 0, region.z]) // side
            pieces.update(map(tuple, (np.argwhere(unequal)[:, [2, 0, 1]] + corner).tolist()))
        if sum(map(len, found.values())) > 2 * most:  # a chunk may be there twice
            return None
    pair = readers or (Regions.of(folder, old), Regions.of(folder, new))
    for layer, pieces in found.items():
        one, other = (regions.overlay.get(layer) for regions in pair)
        edited = {piece for piece in pieces if any(patch and patch.piece(*piece) for patch in (one, other))}
        edited |= _unequal_pieces(one, other)
        edited = {(x, y, z) for x, y, z in edited if pair[0].coverage.has(x * piece_side(layer), z * piece_side(layer))}
        pieces -= edited
        pieces.update(piece for piece in edited if _piece(pair[0], layer, piece) != _piece(pair[1], layer, piece))
    grown = _tiles(coverage.beyond(pair[0].coverage))
    for layer in found.keys() - VOXEL_LAYERS:
        found[layer] |= grown
    if old.height_range != new.height_range:  # it scales the PNG tiles
        found |= dict.fromkeys(("height", "water_surface"), _tiles(coverage.windows))
    side = new.region_size  # both lists go region by region
    pieces = set[PiecePosition]().union(*(found.pop(layer, ()) for layer in VOXEL_LAYERS))
    chunks = sorted(
        map(list, pieces), key=lambda at: (at[2] * CHUNK // side, at[0] * CHUNK // side, at[1], at[2], at[0])
    )
    tiles = {
        layer: sorted(([x, z] for x, _, z in pieces), key=lambda at: (at[1] * TILE // side, at[0] * TILE // side, at))
        for layer, pieces in found.items()
    }
    return Changes(chunks, tiles) if len(chunks) + sum(map(len, tiles.values())) <= most else None
