"""The Python importer, run on a stand-in for the `unreal` module. The editor itself is not run."""

import importlib
import runpy
import sys

import numpy as np
import pytest

from tests.export.conftest import LAKE
from tests.export.reading import between, picture
from tests.export.unreal import stand_in
from worldbake import export
from worldbake_pipeline.export.common.engines.plants import plants_in
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.spawn import find_spawn

pytestmark = pytest.mark.slow

WINDOW = Window(80, 100, 200, 120)


@pytest.fixture
def unreal(monkeypatch):
    """The stand-in, with an empty level."""
    monkeypatch.setitem(sys.modules, "unreal", importlib.reload(stand_in))
    return stand_in


@pytest.fixture(scope="module")
def exported(town, tmp_path_factory):
    return export(town, "unreal", tmp_path_factory.mktemp("unreal") / "out", window=WINDOW, fit=True)


def meshes_in(unreal):
    """The folder of each mesh in the level but a structure's, and whether it collides."""
    meshes = [(actor._mesh._file.parent.name, actor._collides) for actor in unreal._actors if actor._mesh]
    return [mesh for mesh in meshes if mesh[0] != "structures"]


def add_landscape(unreal, width, depth):
    landscape = unreal.Landscape()
    landscape._quads, landscape._components = (width - 1, depth - 1, 0), [unreal.LandscapeComponent()]
    return landscape


def test_an_empty_level_gets_ground_water_plants_and_splines_once(town, exported, unreal):
    for _ in range(2):
        runpy.run_path(exported / "import_world.py")
    assert meshes_in(unreal) == [("ground", True), ("water", False)]
    placed = [(*one.location, foliage.get_name()) for foliage, some in unreal._foliage.items() for one in some]
    assert len(placed) == len(set(placed)) == len(plants_in(town, WINDOW, WINDOW)["x"]) > 0
    heights = town.read("height", *WINDOW._replace(width=201, depth=121))
    for x, y, z, name in placed:
        assert abs(between(heights, x / 250, y / 250) * 100 - z) < 1
        assert name.removesuffix("_foliage") in town.species
    splines = {actor._label: actor._components[0] for actor in unreal._actors if actor._components}
    road = splines['High "Road"/<b>']
    assert road._points[0][:2] == (250 * (90 - WINDOW.x), 250 * (120 - WINDOW.z))
    assert set(road._scales) == {(1, 12.5, 1)} and not road._closed and splines[LAKE]._closed


def test_the_player_starts_just_above_the_worlds_spawn(town, exported, unreal):
    for _ in range(2):
        runpy.run_path(exported / "import_world.py")
    (start,) = (actor for actor in unreal._actors if isinstance(actor, unreal.PlayerStart))
    x, _, z = find_spawn(town, WINDOW)
    above = 100 * town.read("height", x, z, 1, 1).item() + 100
    assert start._location == pytest.approx((250 * (x - WINDOW.x), 250 * (z - WINDOW.z), above), abs=0.1)


def test_a_selected_landscape_is_placed_and_filled(town, exported, unreal):
    landscape = add_landscape(unreal, *read_sidecar(exported)["samples"])
    for _ in range(2):
        runpy.run_path(exported / "import_world.py")
    location, _, scale = landscape._transform
    centimetres = location.z + scale.z * (landscape._heights[:120, :200] - 32768.0) / 128
    assert np.abs(centimetres - 100 * town.read("height", *WINDOW)).max() < 1 and scale[:2] == (250, 250)
    assert landscape.get_editor_property("landscape_material").get_name() == "colour_x0_y0_material"
    assert meshes_in(unreal) == [("water", False)]


def test_a_landscape_with_its_own_material_gets_the_layers_that_it_has(exported, unreal):
    landscape = add_landscape(unreal, *read_sidecar(exported)["samples"])
    landscape.set_editor_property("landscape_material", material := unreal.Material())
    landscape._weights = dict.fromkeys(("grass", "sand"))
    runpy.run_path(exported / "import_world.py")
    for layer, weights in landscape._weights.items():
        assert np.array_equal(weights, picture(exported / layer / f"{layer}_x0_y0.png"))
    assert len(unreal._warnings) == 5 and landscape.get_editor_property("landscape_material") is material


@pytest.mark.parametrize(("size", "problem"), [((505, 505), "needs 1 landscapes of"), ((253, 127), "was not imported")])
def test_a_landscape_is_left_alone_if_its_size_or_the_heights_are_wrong(exported, unreal, size, problem):
    landscape = add_landscape(unreal, *size)
    unreal.RenderingLibrary.read_render_target_pixel = lambda *_: unreal.Color()
    with pytest.raises(RuntimeError, match=problem):
        runpy.run_path(exported / "import_world.py")
    assert landscape._heights is None and meshes_in(unreal) == [("water", False)] and any(unreal._foliage.values())


def test_5_4_has_the_edit_layers_of_a_new_landscape_turned_off_but_never_an_artists(exported, unreal):
    landscape = add_landscape(unreal, *read_sidecar(exported)["samples"])
    landscape._refuses_layers = True
    landscape.set_editor_property("can_have_layers_content", True)
    runpy.run_path(exported / "import_world.py")
    assert landscape._heights is not None
    landscape.set_editor_property("can_have_layers_content", True)
    with pytest.raises(RuntimeError, match=r"except for the ground: .* edit layers"):
        runpy.run_path(exported / "import_world.py")
    assert landscape.get_editor_property("can_have_layers_content") and meshes_in(unreal) == [("water", False)]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("MaterialFactoryNew", "MaterialFactory"),
        ("set_actor_label", "set_actor_lable"),
        ("release_render_target2d", "release_render_target_2d"),
        ("never_stream", "never_streams"),
        ("body_setup", "bodysetup"),
        ("TC_GRAYSCALE", "TC_GREYSCALE"),
        ("parent_handle", "parent"),
    ],
)
def test_a_misspelt_class_method_property_or_member_fails(exported, unreal, right, wrong):
    add_landscape(unreal, *read_sidecar(exported)["samples"])
    script = exported / "import_world.py"
    with pytest.raises(RuntimeError, match=rf"\b{wrong}\b"):
        exec(script.read_text("utf-8").replace(right, wrong), {"__file__": script})
