"""What each engine's export holds beside its heights."""

import csv
import json

import numpy as np
import pytest
import shapely
from scipy import ndimage

from tests.export.reading import Glb, areas, draped, faces, picture
from worldbake import InputError, bake, export
from worldbake_pipeline.export.common.engines.plants import plants_in
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import ground_colours
from worldbake_pipeline.recipe.exports import ENGINES
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, RIVER

pytestmark = pytest.mark.slow

WINDOW = Window(20, 11, 340, 270)


@pytest.fixture(scope="module")
def exports(town, tmp_path_factory):
    folder = tmp_path_factory.mktemp("engines")
    return {host: export(town, host, folder / host, window=WINDOW, layers=["Drift", "current"]) for host in ENGINES}


def found(folder, name):
    (path,) = (path for end in (".png", "_0_0.png", "_x0_y0.png") for path in folder.rglob(name + end))
    return picture(path)[: WINDOW.depth, : WINDOW.width]


@pytest.mark.parametrize("host", ENGINES)
def test_an_engine_gets_colours_masks_and_the_layers_that_are_named(town, exports, host):
    out, sidecar = exports[host], read_sidecar(exports[host])
    assert np.array_equal(found(out, "colour"), ground_colours(town, WINDOW))
    for name in ("biome", "vegetation", "sediment"):
        assert np.array_equal(found(out, name), town.read(name, *WINDOW))
    assert np.array_equal(found(out, "wetness"), town.read("splat2", *WINDOW)[..., 3])
    assert sidecar["biomes"] == list(town.biomes)
    for number in np.unique(biomes := town.read("biome", *WINDOW)):
        assert np.array_equal(found(out, f"mask_{town.biomes[number]}"), 255 * (biomes == number))
    assert np.array_equal(found(out, "layer_current")[..., :2], town.read("current", *WINDOW))
    low, high = sidecar["named_layers"]["drift"]["png_range"]
    drift = low + found(out, "layer_drift") / 65535 * (high - low)
    assert np.abs(drift - town.read("drift", *WINDOW)).max() <= (high - low) / 65535


@pytest.mark.parametrize("host", ENGINES)
def test_an_engine_gets_the_plants_and_a_model_of_each(town, exports, host):
    out, sidecar, plants = exports[host], read_sidecar(exports[host]), plants_in(town, WINDOW, WINDOW)
    rows = list(csv.DictReader((out / "instances.csv").read_text().splitlines()))
    assert [row["species"] for row in rows] == [town.species[index] for index in plants["species"]] != []
    places = [plants[axis] for axis in "xyz"]
    assert np.allclose([[float(row[axis]) for row in rows] for axis in "xyz"], places, atol=1e-3)
    assert {row["species"] for row in rows} <= {model["species"] for model in sidecar["models"]}
    for model in sidecar["models"]:
        corners = faces((glb := Glb(out / model["file"])).parts(glb.scene))
        assert corners[..., 1].max() == pytest.approx(sidecar["instances"]["species"][model["species"]]["height"])
        assert np.linalg.det(corners).sum() > 0, "its faces look outward"
    for name in ("splines.json", "lakes.json"):
        assert (out / name).read_bytes() == (exports["gltf"] / name).read_bytes()


def cells_of(line):
    return (
        np.rint(np.array(line[axis]) / 2.5).astype(int).clip(0, end - 1)
        for axis, end in zip("zx", WINDOW.shape, strict=True)
    )


def test_rivers_run_downhill_on_the_water_and_a_road_lies_on_the_ground(town, exports):
    splines, (ground, water) = (
        json.loads((exports["unity"] / "splines.json").read_text()),
        (town.read(name, *WINDOW) for name in ("height", "water_surface")),
    )
    assert len(splines["rivers"]) > 3
    assert all(np.diff(line["y"]).max() <= 1e-3 and min(line["width"]) > 0 for line in splines["rivers"])
    off = np.concatenate([water[*cells_of(line)] - line["y"] for line in splines["rivers"]])
    assert np.mean(np.abs(off) < 2.5) > 0.9
    banks = shapely.MultiLineString([np.column_stack([line["x"], line["z"]]) for line in splines["rivers"]])
    z, x = np.nonzero(town.read("water_kind", *WINDOW) == RIVER)
    assert np.mean(shapely.dwithin(banks, shapely.points(2.5 * x, 2.5 * z), 10)) > 0.95
    (road,) = splines["roads"]
    assert (road["name"], set(road["width"]), road["x"][0]) == ('High "Road"/<b>', {12.5}, 2.5 * (90 - WINDOW.x))
    assert np.median(np.abs(ground[*cells_of(road)] - road["y"])) < 0.3


def test_two_windows_cut_each_line_where_they_meet(town, tmp_path):
    def length(*window):
        splines = json.loads(
            (export(town, "gltf", tmp_path / "out", window=window, step=8) / "splines.json").read_text()
        )
        lines = splines["rivers"] + splines["roads"]
        assert splines["roads"] and all(-1.25 <= x <= 2.5 * window[2] - 1.25 for line in lines for x in line["x"])
        return sum(np.hypot(np.diff(line["x"]), np.diff(line["z"])).sum() for line in lines)

    assert length(0, 0, 170, 300) + length(170, 0, 210, 300) == pytest.approx(length(0, 0, 380, 300), abs=0.05)


def test_a_lakes_outline_holds_its_cells_at_its_level(town, tmp_path, monkeypatch):
    monkeypatch.setattr("worldbake_pipeline.export.common.engines.lakes.TILE", 256)
    lakes = json.loads((export(town, "gltf", tmp_path / "out", window=WINDOW, step=8) / "lakes.json").read_text())
    wet, levels = town.read("water_kind", *WINDOW) == LAKE, town.read("water_surface", *WINDOW)
    z, x = 2.5 * np.indices(WINDOW.shape)
    for lake in lakes["lakes"]:
        outline, *islands = (np.column_stack([ring["x"], ring["z"]]) for ring in (lake["outline"], *lake["islands"]))
        inside = shapely.contains_xy(shore := shapely.Polygon(outline, islands), x, z)
        assert shore.is_valid and (levels[inside & wet] == lake["level"]).all()
        if lake is lakes["lakes"][0]:
            assert shore.contains(shapely.Point(2.5 * (250 - WINDOW.x), 2.5 * (150 - WINDOW.z)))
            pieces = ndimage.label(wet & (levels == lake["level"]))[0]
            assert np.sum(inside != (pieces == pieces[150 - WINDOW.z, 250 - WINDOW.x])) < 0.04 * inside.sum(), (
                "it is in one piece"
            )
    assert sum(lake["area"] for lake in lakes["lakes"]) == 2.5**2 * wet.sum()


def test_the_water_mesh_has_few_faces_covers_all_water_and_never_floats(town, exports):
    (file,) = read_sidecar(exports["godot"])["water"]
    corners = faces((glb := Glb(exports["godot"] / file)).parts(glb.scene))
    ground, water = (town.read(name, *WINDOW) for name in ("height", "water_surface"))
    meshed, wet = draped(corners, WINDOW.shape, 2.5), ~np.isnan(water)
    assert np.abs(meshed - water)[wet].max() <= 0.025 + 1e-4 and not (meshed > ground + 1e-6)[~wet].any()
    assert areas(corners).min() > 0 and len(corners) < wet.sum() / 2


def test_unreals_ground_meshes_are_within_half_a_cell(town, exports):
    ground = read_sidecar(exports["unreal"])["ground"]
    corners = faces((glb := Glb(exports["unreal"] / ground["files"][0])).parts(glb.scene))
    assert (
        np.abs(draped(corners, WINDOW.shape, 2.5) - town.read("height", *WINDOW)).max() <= ground["max_error"] == 1.25
    )


def test_a_wide_window_has_its_meshes_in_several_files_and_a_dry_one_no_water(town, tmp_path, monkeypatch):
    monkeypatch.setattr("worldbake_pipeline.export.common.engines.scenery.MESH_FILE_CELLS", 252)
    sidecar = read_sidecar(export(town, "unreal", tmp_path / "out", window=(0, 0, 300, 8), fit=True))
    assert sidecar["water"] == ["water/water_0_0.glb", "water/water_1_0.glb"]
    z, x = np.unravel_index(town.read("height").argmax(), (300, 380))
    sidecar = read_sidecar(export(town, "unity", tmp_path / "out", window=(x, z, 2, 2)))
    assert sidecar["water"] == [] and not any(name.startswith("water/") for name in sidecar["files"])


@pytest.mark.parametrize(("layer", "problem"), [("drfit", "layers: .* Did you mean drift"), ("blocks", "holds voxels")])
def test_a_layer_that_is_no_map_is_refused(town, tmp_path, layer, problem):
    with pytest.raises(InputError, match=problem):
        export(town, "unity", tmp_path / "out", layers=[layer])


def test_a_desert_is_not_green(tmp_path):
    with bake("canyon", tmp_path / "world", overrides={"size": 128}) as world:
        out = export(world, "unreal", tmp_path / "out", window=(0, 0, 127, 127))
        desert = world.read("biome", 0, 0, 127, 127) == world.biomes.index("desert")
    red, green, _ = found(out, "colour")[desert].T
    assert desert.sum() > 1000 and np.mean(red > green) > 0.95 and found(out, "grass")[desert].mean() < 25
