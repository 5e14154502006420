"""The Python importer, run on a stand-in for the `unreal` module. The editor itself is not run."""

import runpy
import sys
from collections import namedtuple
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from tests.export.reading import picture
from worldbake import export
from worldbake_pipeline.export.common.destination import read_sidecar
from worldbake_pipeline.grids.window import Window

pytestmark = pytest.mark.slow

WINDOW = Window(80, 100, 200, 120)
Vector = namedtuple("Vector", "x y z")


class Thing(MagicMock):
    """An asset or an actor, which keeps its properties."""

    def _get_child_mock(self, **keys):
        return MagicMock(**keys)

    def set_editor_property(self, name, value):
        setattr(self, name, value)

    def get_editor_property(self, name):
        return getattr(self, name)

    def actor_has_tag(self, tag):
        return tag in list(self.tags)


class Asset(Thing):
    pass


class Landscape(Thing):
    pass


class Task(Thing):
    def get_objects(self):
        assert Path(self.filename).is_file() and self.automated
        return [Asset(file=self.filename)]


@pytest.fixture
def unreal(monkeypatch):
    module = MagicMock(Vector=Vector, Rotator=SimpleNamespace, AssetImportTask=Task, StaticMesh=Asset, Texture2D=Asset)
    module.Landscape = module.LandscapeProxy = Landscape
    module.Transform = namedtuple("Transform", "location rotation scale", defaults=[None] * 3)
    module.EditorAssetLibrary.does_asset_exist.return_value = False
    module.level, actors = [], module.get_editor_subsystem.return_value

    def spawn(source, _):
        module.level.append(Thing(source=source))
        return module.level[-1]

    actors.spawn_actor_from_object = actors.spawn_actor_from_class = spawn
    actors.get_all_level_actors, actors.destroy_actor = lambda: list(module.level), module.level.remove
    actors.get_selected_level_actors = lambda: [actor for actor in module.level if isinstance(actor, Landscape)]
    module.AssetToolsHelpers.get_asset_tools().create_asset = lambda name, *_: Thing(title=name)
    module.MaterialEditingLibrary.create_material_expression = lambda *_: Thing()
    monkeypatch.setitem(sys.modules, "unreal", module)
    return module


@pytest.fixture(scope="module")
def exported(town, tmp_path_factory):
    return export(town, "unreal", tmp_path_factory.mktemp("unreal") / "out", window=WINDOW, fit=True)


def meshes_in(level):
    return [Path(actor.source.file).parent.name for actor in level if isinstance(vars(actor).get("source"), Asset)]


def add_landscape(unreal, width, depth):
    half = Vector(50 * (width - 1), 50 * (depth - 1), 0)
    landscape = Landscape(landscape_material=None, get_actor_scale3d=lambda: Vector(100, 100, 100))
    landscape.get_landscape_actor, landscape.get_actor_bounds = lambda: landscape, lambda _: (half, half)
    unreal.level.append(landscape)
    return landscape


def test_an_empty_level_gets_ground_water_plants_and_splines_once(town, exported, unreal):
    for _ in range(2):
        unreal.InstancedFoliageActor.reset_mock()
        runpy.run_path(exported / "import_world.py")
    assert meshes_in(unreal.level) == ["ground", "water"]
    placed = {
        (*np.round(transform.location[:2]).tolist(), round(transform.location.z, -1), foliage.title)
        for (_, foliage, transforms), _ in unreal.InstancedFoliageActor.add_instances.call_args_list
        for transform in transforms
    }
    plants = town.instances(*WINDOW)
    assert len(placed) == len(plants["x"]) > 0
    heights = town.read("height", *WINDOW)
    for x, y, z, title in placed:
        assert abs(heights[int(y / 250), int(x / 250)] * 100 - z) < 6 and title.removesuffix("_foliage") in town.species
    (road,) = (actor for actor in unreal.level if actor.set_actor_label.call_args[0] == ('High "Road"/<b>',))
    spline = road.get_component_by_class()
    assert spline.set_spline_points.call_args[0][0][0][:2] == (250 * (90 - WINDOW.x), 250 * (120 - WINDOW.z))
    assert spline.set_scale_at_spline_point.call_args[0][1] == (1, 12.5, 1)


def test_a_selected_landscape_is_placed_and_filled(town, exported, unreal):
    values = picture(exported / "height" / "height_x0_y0.png")
    landscape = add_landscape(unreal, *read_sidecar(exported)["samples"])
    unreal.RenderingLibrary.read_render_target_pixel = lambda _, target, x, y: SimpleNamespace(
        r=int(values[y, x]) >> 8, g=int(values[y, x]) & 255
    )
    runpy.run_path(exported / "import_world.py")
    (_, (location, _, scale)), _ = unreal.get_editor_subsystem().set_actor_transform.call_args
    centimetres = location.z + scale.z * (values[:120, :200] - 32768.0) / 128
    assert np.abs(centimetres - 100 * town.read("height", *WINDOW)).max() < 1 and scale[:2] == (250, 250)
    assert landscape.landscape_import_heightmap_from_render_target.called and landscape.landscape_material
    assert meshes_in(unreal.level) == ["water"]


@pytest.mark.parametrize(("size", "problem"), [((505, 505), "needs 1 landscapes of"), ((253, 127), "was not imported")])
def test_a_landscape_is_left_alone_if_its_size_or_the_heights_are_wrong(exported, unreal, size, problem):
    landscape = add_landscape(unreal, *size)
    unreal.RenderingLibrary.read_render_target_pixel.return_value = SimpleNamespace(r=0, g=0)
    with pytest.raises(RuntimeError, match=problem):
        runpy.run_path(exported / "import_world.py")
    assert unreal.level == [landscape] and not landscape.landscape_import_heightmap_from_render_target.called
