"""One binary glTF file: the terrain with the ground's colours as vertex colours, and the water as a translucent mesh.

glTF's axes are ours: x east, y up and z south, in metres. Both meshes are cut into tiles that share
their edge vertices, so that indices fit 16 bits and a viewer can cull.
"""

import json
import shutil
import struct
import tempfile
from typing import IO, Any

import numpy as np
import scipy

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.context import Export, Facts
from worldbake_pipeline.export.instances import write_instances
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import ground_colours

QUADS = 252  # along a tile
DEFAULT_VERTICES = 1024  # along the window
LARGEST_FILE = 2**32 - 1
MOST_BYTES_A_VERTEX = 58  # 32 of terrain and 24 of water, with the tiles' shared edges
COMPONENT_TYPES = {"uint16": 5123, "float32": 5126}
VERTICES, INDICES = 34962, 34963
SHALLOWEST = 0.05  # of the vertices' spacing

# Vertex colours are linear, and the preview's are sRGB.
LINEAR = ((np.arange(256) / 255 + 0.055) / 1.055) ** 2.4
SURFACES: dict[str, dict[str, Any]] = {
    "terrain": {"pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 1}},
    "water": {
        "pbrMetallicRoughness": {
            "baseColorFactor": [0.02, 0.16, 0.36, 0.7],
            "metallicFactor": 0,
            "roughnessFactor": 0.1,
        },
        "alphaMode": "BLEND",
        "doubleSided": True,
    },
}

Primitive = dict[str, Array]  # attributes, and "indices"


def _triangles(quads: Array) -> Array:
    """Two upward faces for each true quad of a [z, x] mask, as flat uint16 indices into its grid of vertices."""
    rows, columns = np.nonzero(quads)
    width = quads.shape[1] + 1
    return ((rows * width + columns)[:, None] + [0, width, 1, 1, width, width + 1]).astype(np.uint16).reshape(-1)


def _tile(export: Export, step: int, tile: Window) -> dict[str, Primitive]:
    """A tile's "terrain" mesh, and its "water" mesh if it has any.

    `tile` counts vertices, each of which stands for a world-aligned block of `step`² cells.
    """
    world, window = export.world, export.window

    def cells(part: Window) -> Window:
        return Window(*(value * step for value in part)).clipped(window)

    def read(layer: str, part: Window = tile) -> Array:
        return world.read(layer, *cells(part), step=step)

    around = tile.grown(1).clipped(window.reduced(step))
    levels = read("water_surface", around)
    surface, ground = levels[tile.within(around)], read("height")
    wet = ~np.isnan(surface)
    if step > 1:  # the mean of a block may stand above the narrow river that crosses it
        ground = np.fmin(ground, surface - np.float32(SHALLOWEST * step * world.cell_size))

    positions = np.empty((*tile.shape, 3), np.float32)
    x, z = ((np.arange(first, last) + 0.5) * step - 0.5 for first, last in ((tile.x, tile.east), (tile.z, tile.south)))
    positions[..., 0], positions[..., 1] = (x - window.x) * world.cell_size, ground
    positions[..., 2] = ((z - window.z) * world.cell_size)[:, None]
    normals = read("normal").reshape(-1, 3) / np.float32(127.5) - 1
    colours = np.full((len(normals), 4), 65_535, np.uint16)
    colours[:, :3] = (65_535 * LINEAR)[ground_colours(world, cells(tile), step).reshape(-1, 3)]
    meshes = {
        "terrain": {
            "POSITION": positions.reshape(-1, 3).copy(),
            "NORMAL": normals / np.linalg.norm(normals, axis=1, keepdims=True),
            "COLOR_0": colours,
            "indices": _triangles(np.ones_like(wet[1:, 1:])),
        }
    }
    if wet.any():
        # The water's last quad runs on into the bank, or down to the ground, and so never hangs in the air.
        beside = scipy.ndimage.maximum_filter(np.nan_to_num(levels, nan=-np.inf), 3)[tile.within(around)]
        positions[..., 1] = np.where(wet, surface, np.minimum(beside, ground))
        corners = _triangles(wet[1:, 1:] | wet[1:, :-1] | wet[:-1, 1:] | wet[:-1, :-1])
        used = np.bincount(corners, minlength=wet.size) > 0
        indices = (np.cumsum(used) - 1).astype(np.uint16)[corners]
        meshes["water"] = {"POSITION": positions.reshape(-1, 3)[used], "indices": indices}
    return meshes


class _Buffer:
    """The binary chunk, gathered in a file, and its accessors."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._shared = file, dict[int, int]()
        self.views: list[dict[str, Any]] = []
        self.accessors: list[dict[str, Any]] = []

    def add(self, name: str, values: Array) -> int:
        data = values.astype(values.dtype.newbyteorder("<")).tobytes()
        if name == "indices":  # most tiles have the same ones
            if (key := hash(data)) in self._shared:
                return self._shared[key]
            self._shared[key] = len(self.accessors)
        target = INDICES if name == "indices" else VERTICES
        self.views.append({"buffer": 0, "byteOffset": self._file.tell(), "byteLength": len(data), "target": target})
        self._file.write(data)
        accessor = {
            "bufferView": len(self.accessors),
            "componentType": COMPONENT_TYPES[values.dtype.name],
            "count": len(values),
            "type": f"VEC{values.shape[1]}" if values.ndim > 1 else "SCALAR",
        }
        if name == "POSITION":
            accessor |= {
                "min": [float(axis.min()) for axis in values.T],
                "max": [float(axis.max()) for axis in values.T],
            }
        self.accessors.append(accessor | ({"normalized": True} if name == "COLOR_0" else {}))
        return len(self.accessors) - 1


def _step(export: Export) -> int:
    window = export.window
    step = export.settings.step or 1 << ((max(window.shape) - 1) // DEFAULT_VERTICES).bit_length()
    grid = window.reduced(step)
    if min(grid.shape) < 2:
        raise InputError(f"step: {step} leaves less than a quad across {min(window.shape)} cells. Lower it.")
    if grid.width * grid.depth * MOST_BYTES_A_VERTEX > LARGEST_FILE:
        raise InputError(
            f"step: {grid.width} × {grid.depth} vertices may not fit glTF's 4 GiB. Raise step, or export a window."
        )
    return step


def write(export: Export) -> Facts:
    step = _step(export)
    grid = export.window.reduced(step)
    tiles = [
        Window(x, z, QUADS + 1, QUADS + 1).clipped(grid)
        for z in range(grid.z, grid.south - 1, QUADS)
        for x in range(grid.x, grid.east - 1, QUADS)
    ]
    primitives: dict[str, list[dict[str, Any]]] = {}
    with tempfile.TemporaryFile(dir=export.folder) as binary, export.path("world.glb").open("wb") as file:
        buffer = _Buffer(binary)
        for meshes in export.each(lambda tile: _tile(export, step, tile), tiles):
            for name, arrays in meshes.items():
                attributes = {key: buffer.add(key, values) for key, values in arrays.items()}
                indices, material = attributes.pop("indices"), list(SURFACES).index(name)
                primitives.setdefault(name, []).append(
                    {"attributes": attributes, "indices": indices, "material": material}
                )
        length = binary.tell()
        document = {
            "asset": {"version": "2.0", "generator": "worldbake"},
            "scene": 0,
            "scenes": [{"nodes": list(range(len(primitives)))}],
            "nodes": [{"name": name, "mesh": index} for index, name in enumerate(primitives)],
            "meshes": [{"name": name, "primitives": parts} for name, parts in primitives.items()],
            "materials": [{"name": name, **SURFACES[name]} for name in primitives],
            "accessors": buffer.accessors,
            "bufferViews": buffer.views,
            "buffers": [{"byteLength": length}],
        }
        text = json.dumps(document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        file.write(struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + length, len(text), b"JSON") + text)
        file.write(struct.pack("<I4s", length, b"BIN\0"))
        binary.seek(0)
        shutil.copyfileobj(binary, file)
    axes = "x east, y up and z south, in metres from the window's first cell"
    return {"step": step, "axes": axes} | write_instances(export)
