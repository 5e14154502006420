import csv

import numpy as np
import pytest
from PIL import Image

from worldbake import bake, export
from worldbake_pipeline.export.destination import read_sidecar
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import ground_colours

WINDOW = Window(250, 200, 120, 100)


def picture(folder, name):
    return np.array(Image.open(next(folder.rglob(f"{name}_*.png"))))


@pytest.mark.parametrize("host", ["unity", "unreal", "godot"])
def test_an_engine_gets_the_colours_biomes_and_trees(island, tmp_path, host):
    out = export(island, host, tmp_path / "out", window=WINDOW)
    sidecar, cells = read_sidecar(out), np.s_[: WINDOW.depth, : WINDOW.width]
    assert np.array_equal(picture(out, "colour")[cells], ground_colours(island, WINDOW))
    assert np.array_equal(picture(out, "biome")[cells], island.read("biome", *WINDOW))
    assert sidecar["biomes"] == list(island.biomes)
    rows, found = list(csv.DictReader((out / "instances.csv").read_text().splitlines())), island.instances(*WINDOW)
    assert [row["species"] for row in rows] == [island.species[index] for index in found["species"]] != []
    assert {row["species"] for row in rows} <= sidecar["instances"]["species"].keys()
    places = [found["x"] - WINDOW.x, found["y"], found["z"] - WINDOW.z]
    assert np.allclose([[float(row[axis]) for row in rows] for axis in "xyz"], places, atol=1e-3)


def test_a_desert_is_not_green(tmp_path):
    with bake("canyon", tmp_path / "world", overrides={"size": 128}) as world:
        out = export(world, "unreal", tmp_path / "out", window=(0, 0, 127, 127))
        desert = world.read("biome", 0, 0, 127, 127) == world.biomes.index("desert")
    red, green, _ = picture(out, "colour")[desert].T
    assert desert.sum() > 1000 and np.mean(red > green) > 0.95 and picture(out, "grass")[desert].mean() < 25
