import json
import os
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest

from tests.export.scenes import resized
from tests.support import require
from worldbake import InputError, export
from worldbake_pipeline.pictures.ground import ground_colours

VALIDATE = """
const bytes = new Uint8Array(require("fs").readFileSync(process.argv[1]));
require("gltf-validator").validateBytes(bytes).then(report => console.log(JSON.stringify(report.issues)));
"""


def meshes(path):
    """The document, and each mesh as a list of its primitives' arrays."""
    data = path.read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    document = json.loads(data[20 : 20 + length])

    def array(index):
        accessor = document["accessors"][index]
        view, kind = document["bufferViews"][accessor["bufferView"]], {5123: "<u2", 5126: "<f4"}
        raw = data[28 + length + view["byteOffset"] :][: view["byteLength"]]
        return np.frombuffer(raw, kind[accessor["componentType"]]).reshape(accessor["count"], -1)

    return document, {
        mesh["name"]: [
            {name: array(index) for name, index in (part["attributes"] | {"indices": part["indices"]}).items()}
            for part in mesh["primitives"]
        ]
        for mesh in document["meshes"]
    }


def faces(parts):
    return np.concatenate([part["POSITION"][part["indices"].reshape(-1, 3)] for part in parts])


@pytest.fixture(scope="module")
def whole(island, tmp_path_factory):
    return export(island, "gltf", tmp_path_factory.mktemp("gltf") / "out") / "world.glb"


def test_the_khronos_validator_finds_nothing(island, whole, tmp_path):
    environment = os.environ | {"NODE_PATH": f"{sys.prefix}/node_modules"}
    probe = ["node", "-e", "require('gltf-validator')"]
    require(
        shutil.which("node") and not subprocess.run(probe, env=environment, capture_output=True).returncode,
        "needs Node and gltf-validator; see .ci/setup/exports.sh",
    )
    coarse = export(island, "gltf", tmp_path / "out", window=(101, 53, 500, 399), step=4) / "world.glb"
    for path in (whole, coarse):
        result = subprocess.run(["node", "-e", VALIDATE, path], env=environment, capture_output=True, check=True)
        assert json.loads(result.stdout)["messages"] == []


def test_the_terrain_is_the_heights_facing_up_without_gaps(island, whole):
    terrain, heights = meshes(whole)[1]["terrain"], island.read("height")
    corners = faces(terrain)
    assert np.array_equal(corners[..., 1], heights[corners[..., 2].astype(int), corners[..., 0].astype(int)])
    upward = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 1]
    assert (upward == 1).all() and len(corners) == 2 * 700 * 466
    x, _, z = np.concatenate([part["POSITION"] for part in terrain]).astype(int).T
    colours = np.concatenate([part["COLOR_0"] for part in terrain])
    shown = 255 * (1.055 * (colours[:, :3] / 65535) ** (1 / 2.4) - 0.055)  # in sRGB
    assert np.abs(shown - ground_colours(island, island.manifest.window)[z, x]).max() < 1


def test_water_is_a_translucent_mesh_that_never_floats(island, whole):
    document, found = meshes(whole)
    material = document["materials"][document["meshes"][1]["primitives"][0]["material"]]
    assert material["alphaMode"] == "BLEND" and material["pbrMetallicRoughness"]["baseColorFactor"][3] < 1
    x, y, z = np.concatenate([part["POSITION"] for part in found["water"]]).T
    cells, surface = (z.astype(int), x.astype(int)), island.read("water_surface")
    wet = ~np.isnan(surface[cells])
    assert np.array_equal(y[wet], surface[cells][wet]) and (y[~wet] <= island.read("height")[cells][~wet]).all()
    surface[cells] = np.nan
    assert np.isnan(surface).all(), "every wet cell has a vertex"


def test_a_mesh_too_large_for_the_format_is_refused(island, tmp_path):
    with pytest.raises(InputError, match="4 GiB"):
        export(resized(island, size=(16_384, 16_384)), "gltf", tmp_path / "out", step=1)
