"""A world, or a window of it, as one HDF5 file that refers to no other."""

import json
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

import h5py
import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import on_disk, verify
from worldbake_pipeline.store.format.compression import LEVEL, compress, pack_map
from worldbake_pipeline.store.format.layers import CHUNK, TILE
from worldbake_pipeline.store.format.manifest import COMPACTED_VERSION, named_files
from worldbake_pipeline.store.reading.chunks import AIR
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.network import read_network
from worldbake_pipeline.store.reading.water_names import with_names
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE

LEFT_OUT = ("land", "backdrop", "ground_limits", "erosion", "landscape")  # only worldbake itself reads their files
# Compressed chunks by dataset and offset.
Chunks = dict[str, dict[tuple[int, ...], bytes]]


def _voxel_chunks(world: World, layer: str, part: Window) -> dict[tuple[int, ...], bytes]:
    """Compressed chunks, by their offset in `part`. An aligned column of chunks is copied without recompressing."""
    chunks: dict[tuple[int, ...], bytes] = {}
    manifest, reader = world.manifest, regions_of(world).voxels
    voxels: Array | None = None
    for local in Window(0, 0, part.width, part.depth).tiles(CHUNK):
        column = local._replace(x=part.x + local.x, z=part.z + local.z)
        if column == column.snapped(CHUNK).clipped(manifest.window):
            for y in range(0, world.voxel_height, CHUNK):
                if (stream := reader.stream(layer, column.x // CHUNK, y // CHUNK, column.z // CHUNK)[1]) is not AIR:
                    chunks[y, local.z, local.x] = stream
            continue
        voxels = world.read(layer, *part) if voxels is None else voxels
        padded = np.zeros((world.voxel_height, CHUNK, CHUNK), BLOCK_TYPE)
        padded[:, : local.depth, : local.width] = voxels[(slice(None), *column.within(part))]
        for y in range(0, world.voxel_height, CHUNK):
            if padded[y : y + CHUNK].any():
                chunks[y, local.z, local.x] = compress(padded[y : y + CHUNK])
    return chunks


def pack_tile(world: World, window: Window, tile: Window) -> Chunks:
    """Compress every layer of one tile. `tile` is relative to the window's corner."""
    part, packed = tile._replace(x=window.x + tile.x, z=window.z + tile.z), Chunks()
    for name, layer in world.manifest.stored_layers.items():
        if layer.voxels:
            chunks = _voxel_chunks(world, name, part).items()
            packed[name] = {(y, tile.z + z, tile.x + x): stream for (y, z, x), stream in chunks}
        else:
            chunks = pack_map(world.read(name, *part))[0].chunks.items()
            packed[name] = {(tile.z, tile.x, *offset[2:]): stream for offset, stream in chunks}
    return packed


def _without_folders(table: dict[str, Any]) -> dict[str, Any]:
    """A table with only the name of each absolute path in its `file`, since an export is handed to others."""

    def name(path: Any) -> Any:  # a Windows path splits at either slash
        return PureWindowsPath(path).name if isinstance(path, str) and PureWindowsPath(path).anchor else path

    if (paths := table.get("file")) is None:
        return table
    return table | {"file": list(map(name, paths)) if isinstance(paths, list) else name(paths)}


def write_hdf5(path: Path, world: World, window: Window, tiles: Iterable[Chunks]) -> None:
    manifest = world.manifest.copy_with(None, format_version=COMPACTED_VERSION, growths=(), **dict.fromkeys(LEFT_OUT))
    # Through a Python file, so that a full disk is an ordinary OSError.
    with path.open("wb+") as handle, h5py.File(handle, "w") as file:
        facts = ("format_version", "revision", "cell_size", "sea_level", "datum", "block_height", "palette")
        file.attrs.update(manifest.model_dump(mode="json", include=set(facts)))
        file.attrs.update(x=window.x, z=window.z, size=(window.width, window.depth))
        kinds = [block.kind for block in block_table(manifest).blocks.values()]
        lists = {"block_kinds": kinds, "biomes": manifest.biomes, "species": manifest.species}
        file.attrs.update({name: np.array(values, h5py.string_dtype()) for name, values in lists.items()})
        text = manifest.model_dump_json(exclude={"network", "regions"})
        file["manifest"] = json.dumps(json.loads(text, object_hook=_without_folders))
        network = with_names(read_network(world.path, manifest), manifest.recipe.get("features", ()))
        for name, values in network.items():
            if "/" in name:  # the tables; the rest is internal to the bake
                file[name] = values.astype(h5py.string_dtype()) if values.dtype.kind == "U" else values
        unpacked = {stored.file for stored in (manifest.network, *manifest.regions)}
        for stored in {stored.file: stored for stored in named_files(manifest)}.values():
            if stored.file not in unpacked:  # the fluids' textures and journal
                verify(world.path, stored)
                file[f"files/{stored.file}"] = np.fromfile(on_disk(world.path / stored.file), np.uint8)
        for name, layer in manifest.stored_layers.items():
            shape = (world.voxel_height, *window.shape) if layer.voxels else (*window.shape, *layer.channel_shape)
            chunk = (CHUNK,) * 3 if layer.voxels else (TILE, TILE, *layer.channel_shape)
            file.create_dataset(
                name,
                shape,
                layer.dtype,
                chunks=chunk,
                maxshape=tuple(map(max, shape, chunk)),
                compression="gzip",
                compression_opts=LEVEL,
                shuffle=np.dtype(layer.dtype).itemsize > 1,
            ).attrs["meaning"] = layer.meaning
        for tile in tiles:
            for name, chunks in tile.items():
                write = file[name].id.write_direct_chunk
                for offset, stream in chunks.items():
                    write(offset, stream)
