import json

import h5py
import numpy as np
import pytest
import rasterio

from worldbake import export
from worldbake_pipeline.base.errors import NotBakedError
from worldbake_pipeline.export.common.sidecar import files_in, read_sidecar
from worldbake_pipeline.export.formats.columns import encode_column

pytestmark = pytest.mark.slow

RECTANGLES = ("godot", "unity", "unreal", "gltf", "geotiff", "hdf5")
CORNER = (256, 200, 60, 56)  # it has unbaked land along its west side


@pytest.mark.parametrize("format", RECTANGLES)
def test_an_export_holds_only_baked_land(partial_island, tmp_path, format):
    assert read_sidecar(export(partial_island, format, tmp_path / "out", window=CORNER))["window"]["x"] == 256
    with pytest.raises(NotBakedError, match=r"x=250, z=200 is not baked yet.*--area 250,200,60,100"):
        export(partial_island, format, tmp_path / "refused", window=(250, 200, 60, 100))
    assert not (tmp_path / "refused").exists()


def test_the_default_window_is_the_largest_baked_rectangle(island, partial_island, tmp_path, caplog):
    out = export(partial_island, "geotiff", tmp_path / "out")
    assert "256,0,256,467, and leaves out 1 of its 3 regions" in caplog.text
    with rasterio.open(out / "height.tif") as file:
        assert np.array_equal(file.read(1), island.read("height", 256, 0, 256, 467))


def test_an_hdf5_file_leaves_out_what_only_growth_needs(island, partial_island, tmp_path):
    with h5py.File(export(partial_island, "hdf5", tmp_path / "out", window=CORNER) / "world.h5") as file:
        assert np.array_equal(file["blocks"], island.read("blocks", *CORNER))
        assert "land" not in file["files"] and file.attrs["format_version"] == 1
        assert not {"land", "backdrop", "growths"} & json.loads(file["manifest"][()]).keys()


def test_static_tiles_cover_every_baked_region_and_the_landscape_from_afar(partial_island, tmp_path):
    out = export(partial_island, "tiles", tmp_path / "cdn")
    deepest = {"2/0/1.png", "2/1/0.png", "2/1/1.png"}
    assert set(files_in(out / "tiles" / "relief")) == {"0/0/0.png", "1/0/0.png", "1/1/0.png", *deepest}
    assert set(files_in(out / "tiles" / "plants")) == {"0/0/0.png", "1/0/0.png", *deepest}
    columns = {tuple(map(int, name.split("/")[:2])) for name in files_in(out / "chunks" / "blocks")}
    assert columns == {(x, z) for x in range(22) for z in range(15) if partial_island.is_baked(32 * x, 32 * z)}
    assert json.loads((out / "index.json").read_text())["baked"] == [one._asdict() for one in partial_island.baked]
    with pytest.raises(NotBakedError):
        export(partial_island, "tiles", tmp_path / "refused", window=(0, 0, 100, 100))


def test_a_column_beside_unbaked_land_has_its_blocks(island, partial_island):
    blocks = slice(16 * 512 * 16)
    for cx, cz in (16, 15), (16, 16), (15, 16):
        assert encode_column(partial_island, cx, cz, None)[blocks] == encode_column(island, cx, cz, None)[blocks]
    with pytest.raises(NotBakedError, match="--area 240,240,16,16"):
        encode_column(partial_island, 15, 15, None)
