"""The editor script, compiled by Mono and run on a stand-in for Unity. The editor itself is not run."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from tests.export.conftest import LAKE
from tests.export.reading import areas
from tests.support import in_hosts
from worldbake import export
from worldbake_pipeline.export.common.engines.plants import plants_in
from worldbake_pipeline.export.common.surface import material_weights
from worldbake_pipeline.grids.window import Window

pytestmark = pytest.mark.hosts
WINDOW = Window(20, 11, 340, 270)
NORTH = 2 * 256 * 2.5  # Unity's z at the window's first row


def xyz(vectors):
    return np.array([[vector[axis] for axis in "xyz"] for vector in vectors])


def cells(points):
    return np.rint((NORTH - points[:, 2]) / 2.5).astype(int), np.rint(points[:, 0] / 2.5).astype(int)


def run_importer(project, folder, *others):
    """Run the script of the export in `folder`, and return the scene. It must also compile beside those of `others`."""
    compiler = "mcs", "-warnaserror", "-r:System.Web.Extensions", Path(__file__).with_name("UnityStandIn.cs")
    scripts = [one / "Editor" / "WorldbakeImporter.cs" for one in (folder, *others)]
    together = [(*compiler, *scripts, "-out:all.exe")] if others else []
    for command in (*together, (*compiler, scripts[0], "-out:one.exe"), ("mono", "one.exe")):
        result = subprocess.run(
            in_hosts("env", "LANG=de_DE.UTF-8", *command), cwd=project, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
    return json.loads((project / "report.json").read_text())


@pytest.fixture(scope="module")
def project(town, tmp_path_factory):
    folder, windows = tmp_path_factory.mktemp("unity"), {"my town": WINDOW, "corner": (0, 0, 9, 9)}
    run_importer(
        folder,
        *(export(town, "unity", folder / "Assets" / name, window=windows[name], tile_size=257) for name in windows),
    )
    return folder


@pytest.fixture(scope="module")
def scene(project):
    return json.loads((project / "report.json").read_text())


def test_the_terrains_have_our_heights_and_weights_and_holes_for_padding(town, project, scene):
    heights, solid = np.full((513, 513), np.nan), np.zeros((512, 512), bool)
    weights = material_weights(town.read("splat", *WINDOW), town.read("splat2", *WINDOW))
    assert len(scene["terrains"]) == 4, "the second import has replaced the first"
    for terrain in scene["terrains"]:
        (position, size), path = xyz([terrain["position"], terrain["size"]]), project / terrain["name"]
        x, z = round(position[0] / 2.5), round((NORTH - position[2] - size[2]) / 2.5)
        shares = np.fromfile(f"{path}.heights", np.float32).reshape(257, 257)[::-1]
        heights[z : z + 257, x : x + 257] = position[1] + size[1] * shares
        holes = np.fromfile(f"{path}.solid", bool)
        solid[z : z + 256, x : x + 256] = holes.reshape(256, 256)[::-1] if holes.size else True
        painted = np.fromfile(f"{path}.weights", np.float32).reshape(256, 256, 7)[::-1]
        ours = np.moveaxis(weights, 0, 2)[z : z + 128, x : x + 128]
        assert np.allclose(255 * painted[: len(ours), : ours.shape[1]], ours, atol=0.01) and terrain["kept"]
    assert np.abs(heights[:270, :340] - town.read("height", *WINDOW)).max() <= size[1] / 65536
    assert solid[:269, :339].all() and solid.sum() == 269 * 339


def test_the_spawn_is_the_worlds(town, scene):
    x, _, z = town.spawn
    expected = 2.5 * (x - WINDOW.x), town.read("height", x, z, 1, 1).item(), NORTH - 2.5 * (z - WINDOW.z)
    assert xyz([scene["spawn"]])[0] == pytest.approx(expected, abs=1e-3)


def test_each_tree_stands_in_its_place(town, scene):
    plants, places, kinds, scales = plants_in(town, WINDOW, WINDOW), [], [], []
    for terrain in scene["terrains"]:
        position, size = xyz([terrain["position"], terrain["size"]])
        shares = xyz([tree["position"] for tree in terrain["trees"]]).reshape(-1, 3)
        assert (shares >= 0).all() and (shares <= 1).all()
        places += list(position + size * shares)
        kinds += [terrain["species"][tree["prototypeIndex"]] for tree in terrain["trees"]]
        scales += [tree["heightScale"] for tree in terrain["trees"]]
    apart, ours = KDTree(np.column_stack([plants["x"], plants["y"], NORTH - plants["z"]])).query(places)
    assert apart.max() < 0.01 and sorted(ours) == list(range(len(plants["x"])))
    assert kinds == [town.species[number] for number in plants["species"][ours]]
    assert scales == pytest.approx(plants["scale"][ours], abs=1e-3)


def test_water_faces_up_and_lines_lie_on_it(town, scene):
    surface = town.read("water_surface", *WINDOW)
    for shown in scene["meshes"]:
        points = xyz(shown["sharedMesh"]["vertices"]) + xyz([shown["localPosition"]])
        wet = ~np.isnan(levels := surface[cells(points)])
        assert wet.any() and np.allclose(points[wet, 1], levels[wet], atol=1e-3) and shown["renderQueue"] == 3000
        assert areas(points[np.reshape(shown["sharedMesh"]["triangles"], (-1, 3))]).min() > 0  # Unity's own rule
    lines = {shown["name"]: shown["line"] for shown in scene["lines"]}
    road = lines['High "Road"/<b>']
    assert len(scene["meshes"]) == 4 and lines[LAKE]["loop"] and "river_0" in lines
    assert xyz(road["Positions"])[0, ::2].tolist() == [2.5 * (90 - WINDOW.x), NORTH - 2.5 * (120 - WINDOW.z)]
    assert {key["value"] for key in road["widthCurve"]["keys"]} == {12.5}
