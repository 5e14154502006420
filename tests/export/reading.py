"""Reading an export's files back, with nothing of the code that wrote them."""

import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from tests.support import require


def picture(path):
    return np.array(Image.open(path))


def node_module(name):
    folder = Path(sys.prefix) / "node_modules" / name
    require(shutil.which("node") and folder.is_dir(), f"needs Node and {name}; see .ci/setup/exports.sh")
    return folder


def run_node(module, script, *arguments):
    """The JSON that a script prints."""
    environment = os.environ | {"NODE_PATH": str(node_module(module).parent)}
    result = subprocess.run(
        ["node", "-e", script, *map(str, arguments)], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


class Glb:
    def __init__(self, path):
        data = path.read_bytes()
        (length,) = struct.unpack_from("<I", data, 12)
        self.document, self._binary = json.loads(data[20 : 20 + length]), memoryview(data)[28 + length :]
        self.scene = [self.document["nodes"][index] for index in self.document["scenes"][0]["nodes"]]

    def view(self, index):
        view = self.document["bufferViews"][index]
        return self._binary[view["byteOffset"] :][: view["byteLength"]]

    def array(self, index):
        accessor = self.document["accessors"][index]
        kind = {5123: "<u2", 5126: "<f4"}[accessor["componentType"]]
        return np.frombuffer(self.view(accessor["bufferView"]), kind).reshape(accessor["count"], -1)

    def parts(self, nodes):
        """The arrays of each primitive of some nodes."""
        return [
            {name: self.array(index) for name, index in (part["attributes"] | {"indices": part["indices"]}).items()}
            for node in nodes
            for part in self.document["meshes"][node["mesh"]]["primitives"]
        ]

    def named(self, start):
        return [node for node in self.scene if node["name"].startswith(start)]


def faces(parts):
    """[faces, 3, xyz]"""
    return np.concatenate([part["POSITION"][part["indices"].reshape(-1, 3)] for part in parts]).astype(np.float64)


def areas(corners):
    """Of faces, seen from above. One that faces down has a negative area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 1] / 2


def draped(corners, shape, cell_size=1):
    """The [z, x] heights of some faces at each cell, or NaN. Faces that meet at a cell must agree on it."""
    z, x = np.indices(shape).reshape(2, -1)
    flat = np.rint(corners[..., ::2] / cell_size)
    face, point = shapely.STRtree(shapely.points(x, z)).query(shapely.polygons(flat), "intersects")
    a, b = (np.roll(flat[face], -turn, axis=1) - np.column_stack([x, z])[point, None] for turn in (1, 2))
    weights = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    values, heights = (weights * corners[face, :, 1]).sum(axis=1) / weights.sum(axis=1), np.full(len(x), np.nan)
    heights[point] = values
    assert np.abs(heights[point] - values).max() < 1e-6, "there is a crack"
    return heights.reshape(shape)


def between(heights, x, z):
    """The height on the two faces of a cell, whose shared edge runs from north-east to south-west."""
    column, row = np.minimum(x, heights.shape[1] - 2).astype(int), np.minimum(z, len(heights) - 2).astype(int)
    u, v = x - column, z - row
    a, b, c, d = (heights[row + down, column + across] for down in (0, 1) for across in (0, 1))
    return np.where(u + v <= 1, a + (b - a) * u + (c - a) * v, d + (c - d) * (1 - u) + (b - d) * (1 - v))
