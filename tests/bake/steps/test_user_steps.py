"""Users' own steps and layers."""

import io
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import h5py
import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

from tests.api.running import Service
from tests.support import SMALL, assert_same_world, read_with_h5py, worldbake
from worldbake import InputError, Layer, Step, bake, export, fluids, open_world, run_weather
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.bake.steps.plugins import LAYER_DTYPES
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.pictures.preview import render

pytestmark = pytest.mark.slow

DRIFT = Layer("drift", "uint16", "Snow, in centimetres.")
KINDS = [Layer(f"{kind}_{count}", kind, "A pattern.", count) for kind in LAYER_DTYPES for count in (0, 3)]


def drifts(window, maps):
    return {"drift": (300 * ndimage.maximum_filter(maps["height"], 41, mode="nearest").clip(0, 200)).astype("uint16")}


def patterns(window, maps):
    z, x = np.ogrid[window.z : window.z + window.depth, window.x : window.x + window.width]
    plane = x * 37 + z * 1001 - 5000
    return {
        kind.name: (np.dstack([plane, -plane, x + z]) if kind.channels else plane).astype(kind.dtype) for kind in KINDS
    }


def from_tables(window, maps):
    return {"drift": np.full(window.shape, _tables["depth"] + int(_tables["file"].read_text()), "u2")}


_tables = {}
DRIFTS = Step("drifts", drifts, reads=["height"], writes=[DRIFT], reach=20)
PACKAGE = """
from worldbake import Layer, Step

def drifts(window, maps):
    return {"drift": (300 * maps["height"].clip(0, 200)).astype("uint16")}

step = Step("drifts", drifts, reads=["height"], writes=[Layer("drift", "uint16", "Snow, in centimetres.")])
broken = Step("broken", lambda window, maps: 1 / 0, writes=[Layer("never", "uint8", "")])
"""


@pytest.fixture(scope="module")
def world(island, tmp_path_factory):
    steps = [DRIFTS, Step("patterns", patterns, writes=KINDS)]
    return bake("island", tmp_path_factory.mktemp("own") / "world", overrides=SMALL, steps=steps)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A package with two entry points, as an installer leaves it, on this process's path and its children's."""
    (record := tmp_path / "site" / "snowy-1.0.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: snowy\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[worldbake.steps]\ndrifts = snowy:step\nbroken = snowy:broken\n")
    (record.parent / "snowy.py").write_text(PACKAGE)
    monkeypatch.syspath_prepend(record.parent)
    monkeypatch.setenv("PYTHONPATH", str(record.parent))


def test_layers_of_every_type_are_stored_without_seams_and_stock_h5py_reads_them(world, island):
    whole, plain = world.manifest.window, read_with_h5py(world.path)
    for name, values in (drifts(whole, {"height": island.read("height")}) | patterns(whole, {})).items():
        assert world.read(name).dtype == values.dtype
        assert np.array_equal(world.read(name), values) and np.array_equal(plain[name], values), name
        means = values[:464, :700].reshape(116, 4, 175, 4, *values.shape[2:]).mean(axis=(1, 3))
        assert np.abs(world.read(name, step=4)[:116, :175] - means).max() <= 1, name
    assert all(world.read(name).tobytes() == island.read(name).tobytes() for name in island.layers)
    assert check_world(world.path) == []


def test_they_are_previewed_and_exported(world, tmp_path):
    picture = render(world, "drift")
    assert np.corrcoef(picture[..., 0].ravel(), world.read("drift").ravel())[0, 1] > 0.999 and picture.max() == 255
    with h5py.File(export(world, "hdf5", tmp_path / "out", window=(100, 50, 400, 300)) / "world.h5") as file:
        for layer in (DRIFT, *KINDS):
            assert render(world, layer.name, longest=128).std() > 1
            assert np.array_equal(file[layer.name][()], world.read(layer.name, 100, 50, 400, 300))
            assert file[layer.name].attrs["meaning"] == layer.meaning


def test_a_rebake_runs_a_step_again_only_if_it_has_changed_and_edits_keep_its_layer(island_copy, monkeypatch):
    ran, compute = [], StepEvaluator.compute
    monkeypatch.setattr(StepEvaluator, "compute", lambda self, row: ran.append(row.name) or compute(self, row))

    def rebake(depth, version=""):
        ran.clear()
        step = Step("flat", lambda at, _: {"drift": np.full(at.shape, depth, "u2")}, writes=[DRIFT], version=version)
        return set(np.unique(bake("island", island_copy.path, overrides=SMALL, steps=[step]).read("drift"))), set(ran)

    assert "erode" not in rebake(1)[1]
    assert [rebake(1), rebake(2), rebake(2, "new")] == [({1}, set()), ({2}, {"flat"}), ({2}, {"flat"})]
    fluids.edit(island_copy, [{"x": 5, "y": 200, "z": 5, "block": "stone"}])
    assert (run_weather(island_copy).read("drift") == 2).all()


def test_a_step_after_erosion_shapes_ground_that_still_holds_its_water(island, island_copy):
    def terraces(window, maps):
        return {"height": np.floor(maps["height"] / 6) * 6}

    step = Step("terraces", terraces, reads=["height"], writes=["height"], after="erode")
    world = bake("island", island_copy.path, overrides=SMALL, steps=[step])
    dry = world.read("water_kind") == 0
    assert (np.abs((world.read("height")[dry] + 3) % 6 - 3) < 1e-3).mean() > 0.3
    moved = world.read("water_kind") != island.read("water_kind")
    for one in (world, island):  # only over sea caves, whose floors are level, and whose roofs may now be too thin
        kind, height = one.read("water_kind")[moved], one.read("height")[moved]
        assert ((kind == 0) | ((kind == 1) & np.isin(height, (-one.block_height, -2 * one.block_height)))).all()
    assert check_world(world.path) == []


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda window, maps: 1 / 0, "failed on the window from x=.*ZeroDivisionError"),
        (lambda window, maps: maps["splat"], "KeyError: 'splat' Is it among the step's `reads`"),
        (lambda window, maps: maps["height"].fill(0), "read-only"),
        (lambda window, maps: maps["height"], "must return a dictionary"),
        (lambda window, maps: {}, "returned no drift"),
        (lambda window, maps: {"drift": 3}, "drift: must be a numpy array"),
        (
            lambda window, maps: {"drift": np.zeros((3, 3), "u2")},
            r"drift: must have the window's shape, .* \(got \(3, 3",
        ),
        (lambda window, maps: {"drift": maps["height"]}, r"drift: must be uint16 \(got float32"),
        (lambda window, maps: {"drift": np.zeros(window.shape, "u2"), "other": 1}, "returned other"),
    ],
)
def test_a_step_that_fails_is_named_and_publishes_nothing(island_copy, function, message):
    with pytest.raises(InputError, match=f"^step drifts: .*{message}"):
        bake(
            "island",
            island_copy.path,
            overrides=SMALL,
            steps=[Step("drifts", function, reads=["height"], writes=[DRIFT])],
        )
    assert open_world(island_copy.path).manifest == island_copy.manifest


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"reads": ["hieght"]}, "reads: .*Did you mean height"),
        ({"reads": ["splat"], "after": "erode"}, "reads: no step before it makes a layer called splat"),
        ({"after": "eroded"}, "after: .*Did you mean erode"),
        ({"writes": ["height"]}, 'writes: height: .*after="erode"'),
        ({"writes": ["drift"]}, "writes: drift is a new layer"),
        ({"writes": [Layer("hashes", "uint8", "")]}, "that name is taken"),
        ({"writes": [Layer("../x", "uint8", "")]}, "a layer's name is"),
        ({"writes": [Layer("drift", "float64", "")]}, "dtype: must be one of"),
        ({"writes": []}, "writes: must name"),
        ({"reach": 257}, "reach: must be"),
    ],
)
def test_a_wrong_declaration_is_refused_before_any_work(tmp_path, declared, message):
    with pytest.raises(InputError, match=f"^step drifts: .*{message}"):
        bake("island", tmp_path / "world", steps=[Step("drifts", drifts, **{"writes": [DRIFT]} | declared)])
    assert not (tmp_path / "world").exists()


def test_a_recipe_names_an_installed_step(installed, island, tmp_path):
    world = bake("island", tmp_path / "world", overrides=SMALL | {"steps": "drifts"})
    assert np.array_equal(world.read("drift"), (300 * island.read("height").clip(0, 200)).astype("uint16"))
    result = worldbake("bake", "--set", "steps=drift", "--out", tmp_path / "other")
    assert result.returncode == 2 and "no installed package offers drift. Did you mean drifts?" in result.stderr


SCRIPT = """
import sys
from worldbake import Layer, Step, bake
if __name__ == "__main__":
    twice = Step("twice", lambda _, maps: {"twice": maps["drift"].astype("f4") * 2},
                 reads=["drift"], writes=[Layer("twice", "f4", "")])
    keys = {"size": [300, 90], "region_size": 256, "steps": ["drifts"]}
    bake("island", sys.argv[1], overrides=keys, steps=[twice], runner=sys.argv[2], workers=1)
"""


def test_both_kinds_run_on_a_cluster_under_prefect(installed, tmp_path):
    """The dask runner is the prefect one with its regions in other processes, so this covers both."""
    (tmp_path / "script.py").write_text(SCRIPT)
    for runner in ("local", "dask"):
        command = [sys.executable, "script.py", runner, runner]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PREFECT_HOME": str(tmp_path)}, check=True, timeout=600)
    assert_same_world(world := open_world(tmp_path / "dask"), open_world(tmp_path / "local"))
    assert world.read("twice").max() == 2 * int(world.read("drift").max()) > 0


def test_the_service_runs_installed_steps_and_serves_their_layers(installed, world, tmp_path):
    shutil.copytree(world.path, tmp_path / "worlds" / "own")
    with Service(tmp_path) as service:
        jobs = [service.submit(name, size=256, steps=[name]) for name in ("drifts", "broken")]
        refused = service.http.post("/v1/bakes", json={"world": "w", "set": {"steps": ["os.system"]}})
        assert refused.status_code == 422 and "no installed package offers os.system" in refused.text
        for layer in service.http.get("/v1/worlds/own/layers").json()["layers"][-len(KINDS) :]:
            tile, values = f"/v1/worlds/own/tiles/{layer['name']}/2/1/0", world.read(layer["name"], 256, 0, 256, 256)
            assert service.http.get(f"{tile}.bin").content == values.tobytes()
            if layer["channels"] == 1:
                shades = np.array(PIL.Image.open(io.BytesIO(service.http.get(f"{tile}.png").content)), float)
                low, high = layer["png_range"] or (0, 65535)
                assert np.abs(low + shades * (high - low) / 65535 - values).max() <= (high - low) / 65535
        done, failed = map(service.finished, jobs)
        assert (done["state"], failed["state"]) == ("completed", "failed") and "step broken: " in failed["error"]
        assert service.http.get("/v1/worlds/broken").status_code == 404
        tile = service.http.get("/v1/worlds/drifts/tiles/drift/0/0/0.bin").content
    assert any(tile) and tile == open_world(tmp_path / "worlds" / "drifts").read("drift").tobytes()


def test_a_rebake_sees_a_private_constant_and_a_file_and_reruns_what_it_cannot_hash(tmp_path):
    (file := tmp_path / "depth.txt").write_text("1")
    _tables.update(depth=10, file=file)

    def rebake():
        step = Step("flat", from_tables, writes=[DRIFT])
        with bake("island", tmp_path / "world", overrides={"size": 64}, steps=[step]) as world:
            return world.read("drift").max()

    assert rebake() == 11
    _tables["depth"] = 20
    assert rebake() == 21
    file.write_text("2")
    assert rebake() == 22
    _tables["file"] = SimpleNamespace(read_text=(text for text in "34").__next__)
    assert [rebake(), rebake()] == [23, 24]
