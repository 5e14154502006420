"""The exported project in the real Godot 4."""

import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import OpenEXR
import pytest

from tests.export.conftest import LAKE
from tests.export.reading import Glb, between, faces, picture
from tests.support import in_hosts
from worldbake import export
from worldbake_pipeline.export.common.engines.plants import plants_in
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import ground_colours

pytestmark = pytest.mark.hosts
WINDOW = Window(20, 11, 340, 270)


def godot(project, *options, script=None, screen=False):
    if script:
        options = (*options, "--script", shutil.copy(Path(__file__).with_name(script), project))
    program = ("xvfb-run", "-a", "godot", "--audio-driver", "Dummy") if screen else ("godot", "--headless")
    folders = {f"XDG_{kind}_HOME": str(project.parent / kind) for kind in ("CONFIG", "DATA", "CACHE")}
    command = in_hosts("timeout", "200", *program, "--path", project, *options)
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | folders)
    assert result.returncode == 0 and "ERROR" not in result.stderr, result.stderr


def probed(project, **task):
    (project / "probe.json").write_text(json.dumps(task))
    godot(project, script="probe.gd")
    return json.loads((project / "report.json").read_text())


@pytest.fixture
def project(town, tmp_path):
    return export(town, "godot", tmp_path / "project", window=WINDOW, tile_size=256)


@pytest.mark.parametrize(("physics", "metres"), [("GodotPhysics3D", 0.001), ("Jolt Physics", 0.1)])  # Jolt rounds
def test_rays_hit_the_ground_at_our_heights_across_borders(town, project, physics, metres):
    with (project / "project.godot").open("a") as settings:
        settings.write(f'\n[physics]\n3d/physics_engine="{physics}"\n')
    random, heights = np.random.default_rng(1), town.read("height", *WINDOW)
    anywhere = random.random((1000, 2)) * (339, 269)
    borders = np.tile(random.random((40, 2)) * (339, 269), (12, 1)).reshape(2, 6, 40, 2)
    for axis in (0, 1):  # patches meet at 252, and tiles between 255 and 256
        borders[axis, :, :, axis] = np.array([251.9, 252, 252.1, 255, 255.5, 256])[:, None]
    points = np.vstack([anywhere, anywhere[:300].round().clip(1, (338, 268)), borders.reshape(-1, 2), [(252, 252)]])
    (hits,) = probed(project, without_structures=True, views=[{"points": (2.5 * points).tolist()}])["hits"]
    misses = np.abs(np.array(hits, float) - between(heights, *points.T))
    assert misses.max() < metres, points[~(misses < metres)]


def test_the_editor_opens_it_and_it_has_water_plants_and_paths(town, project):
    godot(project, "--import")
    godot(project, "--editor", "res://world.tscn", "--quit-after", "30")
    assert not any((project / ".godot" / "imported").iterdir()), "nothing is imported"
    export(town, "godot", project, window=WINDOW, tile_size=256)
    report, splines = probed(project, views=[{"points": []}]), json.loads((project / "splines.json").read_text())
    assert report["plants"] == Counter(town.species[index] for index in plants_in(town, WINDOW, WINDOW)["species"])
    assert report["water"] == len(faces((glb := Glb(project / "water" / "water_0_0.glb")).parts(glb.scene)))
    for kind, lines in splines.items():
        for (*start, widths, name), line in zip(report["paths"][kind.title()], lines, strict=True):
            assert start == pytest.approx([line[axis][0] for axis in "xyz"], abs=1e-3) and widths == line["width"]
            assert name == line["name"]
    assert report["paths"]["Lakes"][0][-1] == LAKE
    assert len(report["paths"]["Lakes"]) == len(json.loads((project / "lakes.json").read_text())["lakes"])
    x, _, z = town.spawn
    ground = town.read("height", x, z, 1, 1).item()
    assert report["spawn"] == pytest.approx([2.5 * (x - WINDOW.x), ground, 2.5 * (z - WINDOW.z)], abs=1e-3)


def test_a_world_with_a_reach_loads_around_the_camera(island, tmp_path):
    project, ends = export(island, "godot", tmp_path / "project"), [[10.2, 10.1], [690.2, 400.1]]
    views = [{"camera": end, "points": ends} for end in ends]
    (west, beyond), (_, east) = probed(project, reach=1, views=views)["hits"]
    assert beyond is None and [west, east] == pytest.approx(
        between(island.read("height"), *np.transpose(ends)), abs=0.01
    )


def test_it_draws_the_ground_the_water_and_the_plants_where_they_are(town, project):
    godot(project, script="look.gd", screen=True)
    planted, bare = (picture(project / f"{name}.png")[..., :3].astype(int) for name in ("planted", "bare"))
    depth = town.read("water_surface", *WINDOW) - town.read("height", *WINDOW)
    blue, dry = bare[..., 2] > bare[..., 0] + 25, np.isnan(depth)
    assert blue[depth > 2].mean() > 0.97 and blue[dry].mean() < 0.05
    ours = ground_colours(town, WINDOW).astype(int)
    hues = [colours[dry][:, 1] - colours[dry][:, 0] for colours in (ours, bare)]
    assert np.corrcoef(*hues)[0, 1] > 0.85
    plants, covered = plants_in(town, WINDOW, WINDOW), (planted != bare).any(axis=2)
    rows, columns = np.minimum(np.rint([plants["z"] / 2.5, plants["x"] / 2.5]).astype(int), [[269], [339]])
    assert covered[rows, columns].mean() > 0.95 and covered.mean() < 0.6
    shallow, deep = (bare[(depth > low) & (depth < high)].mean() for low, high in ((0.2, 1), (5, np.inf)))
    assert deep < 0.8 * shallow


def test_terrain3d_is_given_each_tile_in_cells_and_its_plants_in_metres(town, project):
    godot(project, script="terrain3d_stand_in.gd")
    report, facts = json.loads((project / "report.json").read_text()), read_sidecar(project)
    assert [tile[:2] for tile in report["tiles"]] == [[-256, -256], [0, -256], [-256, 0], [0, 0]]
    assert all(tile[2:] == [256, 256, 1, 0, 1] for tile in report["tiles"]), "the spacing is 1 during the import"
    assert report["saved"] == ["res://terrain3d/data", 256, 2.5] and report["textures"] == facts["texture_ids"]
    for number, tile in enumerate(facts["tiles"]):
        for place, name in enumerate(("height", "control")):
            written = OpenEXR.File(str(project / tile[name])).channels()["RGB"].pixels[..., 0]
            assert (project / f"map_{number}_{place}.bin").read_bytes() == written.tobytes()
    x, y, z = np.vstack(list(report["plants"].values())).T
    ground = between(town.read("height"), x / 2.5 + 256 + WINDOW.x, z / 2.5 + 256 + WINDOW.z)
    assert len(x) == len(plants_in(town, WINDOW, WINDOW)["x"]) and np.allclose(ground, y, atol=5e-3)
    assert report["assets"] == "res://terrain3d/assets.tres" and min(report["in_sight"]) >= 1000
    colours = np.fromfile(project / "map_0_2.bin", np.uint8).reshape(256, 256, 4)
    assert (colours[..., 3] == 128).all() and np.array_equal(colours[..., :3], picture(project / "colour_0_0.png"))
    assert report["water"] == [-640, -640, ["Water", "Rivers", "Roads", "Lakes", "Towns", "Structures", "Spawn"]]
