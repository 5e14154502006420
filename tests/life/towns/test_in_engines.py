"""A town as meshes and instances: in glTF, the real Godot, and the stand-ins for Unity and Unreal."""

import importlib
import json
import runpy
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.export.formats.test_gltf import VALIDATE
from tests.export.godot.test_godot import probed
from tests.export.reading import Glb, faces, run_node
from tests.export.unity.test_unity import run_importer, xyz
from tests.export.unreal import stand_in
from tests.life.towns.conftest import SITE
from worldbake import export
from worldbake_pipeline.export.common.engines.structures import LIFT
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT

pytestmark = pytest.mark.slow
WINDOW = Window(*SITE["at"], 1, 1).grown(32)


def listed_in(folder):
    listed = json.loads((folder / "structures.json").read_text())
    assert len({row["rotation"] for row in listed["structures"]}) > 1 and listed["towns"][0]["name"] == SITE["name"]
    return listed["structures"]


def test_the_models_in_their_places_are_the_built_voxels_each_once(settled, tmp_path):
    folder = export(settled, "gltf", tmp_path / "out", window=WINDOW)
    glb, rows, owners = (
        Glb(folder / "world.glb"),
        listed_in(folder),
        np.zeros((settled.voxel_height, *WINDOW.shape), int),
    )
    for node, row in zip((node for node in glb.scene if "translation" in node), rows, strict=True):
        corners = faces(parts := glb.parts([node]))
        assert np.array_equal(corners, faces((model := Glb(folder / row["model"])).parts(model.scene)))
        normals = np.vstack([part["NORMAL"][part["indices"][::3, 0]] for part in parts])
        assert (
            np.sum(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) * normals, axis=1) > 0
        ).all()
        # Points just inside each face, less than a block apart.
        counts = np.ceil(2.5 * np.ptp(corners, axis=1).max(axis=1)).astype(int)
        shares = {n: np.array([(a, b, n - 1 - a - b) for a in range(n) for b in range(n - a)]) for n in set(counts)}
        inner = [
            (shares[n] + 0.3) / (n - 0.1) @ face - 0.01 * out
            for face, out, n in zip(corners, normals, counts, strict=True)
        ]
        placed = Rotation.from_quat(node["rotation"]).apply(np.vstack(inner)) + node["translation"]
        x, y, z = np.floor(placed + np.array([0.5, settled.sea_level + 1 - LIFT, 0.5])).astype(int).T
        owners[y, z, x] += 1  # once for each voxel, however often it is listed
    blocks, table = settled.read("blocks", *WINDOW), block_table(settled.manifest)
    is_air, is_built = (table.kinds == "air")[blocks], (table.kinds == "built")[blocks]
    above = np.arange(len(blocks))[:, None, None] > settled.sea_level + np.rint(settled.read("height", *WINDOW))
    shows = is_built & above & np.any([np.roll(is_air, step, axis) for axis in range(3) for step in (1, -1)], axis=0)
    assert shows.sum() > 1000 and (owners[:, 1:-1, 1:-1][shows[:, 1:-1, 1:-1]] == 1).all()
    assert not owners[is_air].any()
    files = folder / "world.glb", *folder.glob("structures/*")
    assert all(issues["messages"] == [] for issues in run_node("gltf-validator", VALIDATE, *files))


@pytest.mark.hosts
def test_in_godot_rays_hit_the_roofs(settled, tmp_path):
    table, blocks = block_table(settled.manifest), settled.read("blocks", *WINDOW)
    is_cube = np.array([block.kind == "built" and block.shape == "cube" for block in table.blocks.values()])
    tops = len(blocks) - 1 - (blocks[::-1] > 0).argmax(axis=0)
    metres = tops - settled.sea_level + LIFT
    is_roof = is_cube[np.take_along_axis(blocks, tops[None], 0)[0]] & (metres > settled.read("height", *WINDOW) + 1)
    z, x = np.nonzero(is_roof & (settled.read("drawn", *WINDOW)[..., BUILT] != BRIDGE))
    report = probed(
        export(settled, "godot", tmp_path / "town", window=WINDOW), views=[{"points": np.c_[x, z].tolist()}]
    )
    assert len(x) >= 4 and report["hits"][0] == pytest.approx(metres[z, x], abs=0.01)


@pytest.mark.hosts
def test_unity_gets_a_prefab_in_each_place(settled, tmp_path):
    folder = export(settled, "unity", tmp_path / "Assets" / "town", window=WINDOW, tile_size=257)
    rows, scene = listed_in(folder), run_importer(tmp_path, folder)
    placed = {
        (one["name"], one["model"], *xyz([one["localPosition"]])[0].round(2), one["turn"]) for one in scene["places"]
    }
    assert placed == {
        (row["name"], row["model"][11:-4], *np.round([row["x"], row["y"], 256 - row["z"]], 2), -row["rotation"] % 360)
        for row in rows
    }
    assert scene["towns"] == [SITE["name"]]


def test_unreal_gets_an_actor_in_each_place(settled, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "unreal", importlib.reload(stand_in))
    folder = export(settled, "unreal", tmp_path / "out", window=WINDOW, fit=True)
    for _ in range(2):
        runpy.run_path(folder / "import_world.py")
    actors = [actor for actor in stand_in._actors if actor._mesh and actor._mesh._file.parent.name == "structures"]
    for actor, row in zip(actors, listed_in(folder), strict=True):
        assert (actor._label, actor._mesh._file, actor._rotation.yaw) == (
            row["name"],
            folder / row["model"],
            -row["rotation"],
        )
        assert actor._location == pytest.approx((100 * row["x"], 100 * row["z"], 100 * row["y"]))
    assert [actor._label for actor in stand_in._actors if isinstance(actor, stand_in.TargetPoint)] == [SITE["name"]]
