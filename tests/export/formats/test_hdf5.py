import json

import h5py
import numpy as np
import pytest

from worldbake import bake, export


@pytest.mark.parametrize("window", [(0, 0, 701, 467), (230, 241, 290, 45), (256, 224, 70, 64)])
def test_one_file_holds_every_layer_and_table(island, tmp_path, window):
    path = (export(island, "hdf5", tmp_path / "out", window=window) / "world.h5").rename(tmp_path / "alone.h5")
    with h5py.File(path) as file:
        for name in island.layers:
            assert not file[name].is_virtual and file[name].file == file
            assert np.array_equal(file[name][()], island.read(name, *window), equal_nan=file[name].dtype.kind == "f")
        for group, table in (("rivers", island.rivers), ("lakes", island.lakes)):
            assert file[group]["name"].asstr()[()].tolist() == table.pop("name").tolist()
            assert table and all(np.array_equal(file[group][name][()], values) for name, values in table.items())
        assert tuple(file.attrs["palette"]) == island.palette and (file.attrs["x"], file.attrs["z"]) == window[:2]
        assert (tuple(file.attrs["biomes"]), tuple(file.attrs["species"])) == (island.biomes, island.species)
        assert dict(zip(island.palette, file.attrs["block_kinds"], strict=True)) == island.block_kinds
        manifest = json.loads(file["manifest"][()])
        atlas = manifest["fluids"]["atlas"]["file"]
        assert manifest["recipe"] == island.recipe
        assert file["files"][atlas][()].tobytes() == (island.path / atlas).read_bytes()


@pytest.mark.parametrize("names", ["N44W072.hgt", ["N44W072.hgt", "N44W071.hgt"]])
def test_it_names_no_folder_of_the_machine_that_baked_it(tmp_path, names):
    for name in ("N44W072.hgt", "N44W071.hgt"):
        (tmp_path / name).write_bytes((np.indices((40, 40)).sum(axis=0) * 9 + 9).astype(">i2").tobytes())
    paths = tmp_path / names if isinstance(names, str) else [tmp_path / name for name in names]
    with bake({"landscape": {"file": paths}}, tmp_path / "world") as world:
        out = export(world, "hdf5", tmp_path / "out")
    with h5py.File(out / "world.h5") as file:
        text = file["manifest"][()].decode()
    assert tmp_path.name not in text and json.loads(text)["recipe"]["landscape"]["file"] == names
