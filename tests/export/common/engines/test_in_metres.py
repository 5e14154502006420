"""Plants and bridges have their true size, whatever a cell's."""

import json

import numpy as np
import pytest
import shapely
from scipy.spatial import KDTree

from tests.export.godot.test_godot import probed
from tests.export.reading import Glb, between, faces
from tests.export.scenes import resized
from worldbake import export
from worldbake_pipeline.export.common.engines import plants
from worldbake_pipeline.export.common.engines.plants import ground_at, plants_in, square_side
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT, SITE

pytestmark = pytest.mark.slow


def rows_of(found):
    return sorted(zip(*(found[name].tolist() for name in sorted(found)), strict=True))


@pytest.fixture(scope="module")
def exported(valley, tmp_path_factory):
    return export(valley, "gltf", tmp_path_factory.mktemp("valley") / "out", step=8)


@pytest.mark.parametrize("cell_size", [0.5, 2.5, 4, 10])
def test_a_hectare_has_as_many_plants_of_each_kind_as_at_one_metre(island, cell_size, monkeypatch):
    world, stored, whole = resized(island, cell_size=cell_size), island.instances(), island.manifest.window
    monkeypatch.setattr(plants, "ground_at", lambda _, x, z: ground_at(island, x, z))  # the slopes stay as they were
    found = plants_in(world, whole, whole)
    assert len(found["x"]) / cell_size**2 == pytest.approx(len(stored["x"]), rel=0.15)
    shares = (np.bincount(one["species"], minlength=256) / len(one["x"]) for one in (found, stored))
    assert np.abs(np.subtract(*shares)).max() < 0.06
    places = np.column_stack([found["x"], found["z"]])
    assert KDTree(places).query(places, 2)[0][:, 1].min() > 1.1, "metres between trunks"


def test_plants_stand_on_dry_unbuilt_ground_whatever_the_window(valley):
    whole = valley.manifest.window
    found = plants_in(valley, whole, whole)
    x, z = found["x"] / valley.cell_size, found["z"] / valley.cell_size
    cells = np.rint([z, x]).astype(int)
    assert len(x) > 100 and np.allclose(between(valley.read("height"), x, z), found["y"], atol=1e-3)
    assert np.isnan(valley.read("water_surface")[*cells]).all() and (valley.read("drawn")[*cells, BUILT] < SITE).all()
    parts = [row for tile in whole.tiles(77) for row in rows_of(plants_in(valley, tile, whole))]
    assert sorted(parts) == rows_of(found)


def test_an_oak_is_nine_metres_tall(exported):
    assert faces((glb := Glb(exported / "models" / "oak.glb")).parts(glb.scene))[..., 1].max() == pytest.approx(9)
    assert read_sidecar(exported)["instances"]["density"] == 1


@pytest.mark.parametrize(("size", "cell_size", "side"), [(61_440, 4, 4), (1024, 8, 4), (1024, 30, 15), (8192, 30, 30)])
def test_only_a_vast_world_of_large_cells_is_thinned(island, size, cell_size, side):
    assert square_side(resized(island, size=(size, size), cell_size=cell_size)) == side


def walk(folder):
    """Points 10 cm apart along the road."""
    (road,) = json.loads((folder / "splines.json").read_text())["roads"]
    line = shapely.LineString(np.column_stack([road["x"], road["z"]]))
    return shapely.get_coordinates(shapely.line_interpolate_point(line, np.arange(0.03, line.length, 0.1)))


def assert_walkable(world, points, underfoot):
    cells = np.rint(points[:, ::-1].T / world.cell_size).astype(int)
    assert (world.read("drawn")[*cells, BUILT] == BRIDGE).sum() > 30
    assert np.abs(np.diff(underfoot)).max() < 0.1, "metres in a step"
    assert not (underfoot < world.read("water_surface")[*cells])[world.read("drawn")[*cells, BUILT] == BRIDGE].any()


def bridge_faces(folder, corner=(0, 0, 0)):
    rows = [row for row in json.loads((folder / "structures.json").read_text())["structures"] if "length" in row]
    models = (Glb(folder / row["model"]) for row in rows)
    return np.vstack(
        [
            faces(glb.parts(glb.scene)) + np.add([row[axis] for axis in "xyz"], corner)
            for glb, row in zip(models, rows, strict=True)
        ]
    )


def test_a_road_meets_its_bridges_deck(valley, exported):
    points, corners = walk(exported), bridge_faces(exported)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    corners, normals = corners[normals[:, 1] > 1e-4], normals[normals[:, 1] > 1e-4]
    at, face = shapely.STRtree(shapely.polygons(corners[..., ::2])).query(shapely.points(points), "intersects")
    decks = corners[face, 0, 1] - ((points[at] - corners[face, 0, ::2]) * normals[face, ::2]).sum(1) / normals[face, 1]
    underfoot = between(valley.read("height"), *points.T / valley.cell_size).astype(float)
    np.maximum.at(underfoot, at, decks)
    assert_walkable(valley, points, underfoot)
    assert 0.9 < corners[..., 1].max() - decks.max() < 1.4, "metres of railing"


def test_a_bridge_has_the_colours_of_its_blocks(valley, exported):
    colours = {}
    for file in exported.glob("structures/bridge_*.glb"):
        colours |= {
            one["name"]: one["pbrMetallicRoughness"]["baseColorFactor"] for one in Glb(file).document["materials"]
        }
    assert colours and all((red > 1.5 * blue) == ("planks" in name) for name, (red, _, blue, _) in colours.items())


def test_two_windows_share_out_a_bridge(valley, exported, tmp_path):
    whole = bridge_faces(exported)
    x = round(np.median(whole[..., 0]) / valley.cell_size)
    halves = [
        bridge_faces(
            export(valley, "gltf", tmp_path / str(part.x), window=part, step=8), (part.x * valley.cell_size, 0, 0)
        )
        for part in (Window(0, 0, x, 320), Window(x, 0, 320 - x, 320))
    ]
    assert sum(map(len, halves)) == len(whole)
    assert KDTree(whole.mean(axis=1)).query(np.vstack(halves).mean(axis=1))[0].max() < 0.002


@pytest.mark.hosts
def test_in_godot_a_road_meets_its_bridges_deck(valley, tmp_path):
    points = walk(project := export(valley, "godot", tmp_path / "project"))
    assert_walkable(valley, points, np.array(probed(project, views=[{"points": points.tolist()}])["hits"][0], float))


def test_a_house_has_blocks_of_a_metre_and_its_door_stays_in_its_place(valley, exported):
    rows = [row for row in json.loads((exported / "structures.json").read_text())["structures"] if "town" in row]
    doors = {(one["x"], one["z"]): row for row in rows for one in row["markers"] if one["kind"] == "door"}
    houses = [(entry, one) for entry in valley.structures() for one in entry["markers"][:1] if one["kind"] == "door"]
    assert len(houses) >= 2
    for entry, door in houses:
        row = doors[door["x"] * valley.cell_size, door["z"] * valley.cell_size]
        corners = faces((glb := Glb(exported / row["model"])).parts(glb.scene))
        assert row["size"] == entry["size"] and corners[..., 1].max() == pytest.approx(entry["size"][1], abs=1)
        ground = valley.read("height", door["x"], door["z"], 1, 1).item()
        assert row["y"] + corners[..., 1].min() < ground + 0.05 < row["markers"][0]["y"] + 0.6
