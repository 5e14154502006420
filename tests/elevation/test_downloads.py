"""Files as people download them: archives, tiles, web maps, pictures and other rasters."""

import gzip
import re
import tarfile
import zipfile

import h5py
import numpy as np
import OpenEXR
import pytest
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from tests.elevation.samples import ascii_grid, hills, raster, read
from worldbake import HeightMap, InputError
from worldbake._remote import _as_one_file
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.loading.untrusted_files import check_untrusted_file
from worldbake_pipeline.elevation.archives import unpack_archives

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
GROUND, SQUARE = hills(), hills(48, 48)
SHADES = (SQUARE // 6).astype(np.uint8)


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.fixture
def tiles(tmp_path):
    """Two tiles that share a column, alone in a folder."""
    (tmp_path / "tiles").mkdir()
    west = raster(tmp_path / "tiles/west.tif", GROUND[:, :30])
    return [raster(tmp_path / "tiles/east.tif", GROUND[:, 29:], corner=(500_870, 5_000_000), dtype="int16"), west]


def test_zipped_and_gzipped_tiles(tmp_path):
    tile = SQUARE.astype(">i2").tobytes()
    (tmp_path / "N11E010.hgt.gz").write_bytes(gzip.compress(tile))
    clutter = {"readme.txt": "SRTM", "__MACOSX/._N11E010.hgt": "?", "browse.jpg": "?", "N11E010_num.tif": "?"}
    for path in (tmp_path / "N11E010.hgt.gz", zipped(tmp_path / "a.ZIP", {"B32/N11E010.hgt": tile} | clutter)):
        heights, file = read(path)
        assert_array_equal(heights, SQUARE)
        assert file.georeference.bounds[1] == pytest.approx(11, abs=0.02)
        assert HeightMap.read(path).scale == pytest.approx(2321, abs=1)


def test_tiles_are_one_file_as_a_list_a_folder_or_an_archive(tmp_path, tiles):
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "tiles", "tiles")
    (tmp_path / "r.toml").write_text('[landscape]\nfile = ["tiles/east.tif", "tiles/west.tif"]')
    for source in (tiles, tmp_path / "tiles", tmp_path / "all.tar.gz"):
        assert_array_equal(HeightMap.read(source).data, GROUND)
        assert (load_recipe(source).size, load_recipe(source).cell_size) == ((56, 40), 30)
    assert load_recipe(tmp_path / "r.toml") == load_recipe(tmp_path / "tiles")
    assert load_recipe(tmp_path / "tiles").landscape.file == tuple(tiles)


def test_a_coarser_tile_is_resampled_and_a_missing_one_is_a_void(tmp_path):
    ramp = np.tile(100.0 + np.arange(40), (20, 1))
    coarse = raster(tmp_path / "b.tif", ramp[:10:2, 20::2] + 0.5, 60, (500_600, 5_000_000))
    heights, _ = read([raster(tmp_path / "a.tif", ramp[:, :20]), coarse])
    assert_allclose(heights[:10], ramp[:10], atol=0.5)
    assert np.isnan(heights[10:, 20:]).all()


@pytest.mark.parametrize(
    ("other", "cause"), [({"crs": "EPSG:32632"}, "another CRS"), ({"corner": (600_000, 5_100_000)}, "too far apart")]
)
def test_tiles_that_do_not_fit_together(tmp_path, tiles, other, cause):
    with pytest.raises(InputError, match=cause):
        read([*tiles, raster(tmp_path / "other.tif", GROUND, **other)])


def test_a_box_in_the_files_units_in_degrees_or_in_samples(tmp_path, tiles):
    box = (500_600, 4_999_100, 501_200, 4_999_700)
    heights, file = read(tiles, box=box)
    assert_array_equal(heights, GROUND[10:30, 20:40])
    assert file.georeference.bounds == box
    degrees = rasterio.warp.transform_bounds("EPSG:32631", "EPSG:4326", *np.add(box, (5, 5, -5, -5)))
    assert_array_equal(read(tiles, box=",".join(map(str, degrees)))[0], heights)
    np.save(tmp_path / "a.npy", GROUND[::-1])
    assert_array_equal(read(tmp_path / "a.npy", box=(20, 5, 40, 30), south_up=True)[0], GROUND[5:30, 20:40])
    globe = raster(tmp_path / "globe.tif", GROUND, 1, (300, 20), "EPSG:4326")
    assert_array_equal(read(globe, box=(-50, 0, -40, 10))[0], GROUND[10:20, 10:20])
    with pytest.raises(InputError, match=r"box: lies outside the file, which covers \[500000, 4998800, 501680, "):
        read(tiles, box=(10, 10, 11, 11))
    with pytest.raises(InputError, match="box: must be four numbers"):
        HeightMap.read(tiles, box="7,5 46,0 8,0 46,5")


@pytest.mark.parametrize(
    ("encoding", "black", "step"), [("Terrain_RGB", -10_000, 0.1), ("terrarium", -32_768, 1 / 256)]
)
def test_web_map_tiles(tmp_path, encoding, black, step):
    whole = hills(32, 64) - 1000.5
    codes = np.rint((whole - black) / step).astype(">u4").view(np.uint8).reshape(32, 64, 4)[..., 1:]
    for x in range(2):
        (tmp_path / f"10/{511 + x}").mkdir(parents=True)
        Image.fromarray(codes[:, 32 * x : 32 * x + 32]).save(tmp_path / f"10/{511 + x}/511.png")
    heights, file = read(tmp_path, encoding=encoding)
    assert_allclose(heights, whole, atol=1e-3)
    assert_allclose(file.spacing, 40_075_017 / 1024 / 32, rtol=0.01)
    with pytest.raises(InputError, match="set encoding to terrain-rgb or terrarium"):
        read(tmp_path / "10/511/511.png")


@pytest.mark.parametrize("name", ["a.jpg", "a.bmp", "a.tga", "nearly grey.png", "16 bits.png"])
def test_pictures_are_read_as_an_8_bit_png_is(tmp_path, name):
    Image.fromarray(SHADES).save(tmp_path / "plain.png")
    tinted = np.dstack([SHADES] * 3)
    tinted[5, 5, 0] += 1
    pixels = {"nearly grey.png": tinted, "16 bits.png": SHADES * np.uint16(257)}.get(name, SHADES)
    Image.fromarray(pixels).save(tmp_path / name, quality=98)
    heights, file = read(tmp_path / name)
    assert_allclose(heights, read(tmp_path / "plain.png")[0], atol=2 / 255 if name == "a.jpg" else 1e-6)
    assert file.terraced


@pytest.mark.parametrize(
    ("suffix", "driver"),
    [
        *((".bil", "EHdr"), (".xyz", "XYZ"), (".nc", "netCDF"), (".img", "HFA"), (".dem", "USGSDEM")),
        *((".txt", "AAIGrid"), (".grd", "GS7BG"), (".bt", "BT")),
    ],
)
def test_other_rasters(tmp_path, suffix, driver):
    source = raster(tmp_path / "source.tif", GROUND, corner=(499_995, 5_000_025))
    rasterio.shutil.copy(source, tmp_path / f"a{suffix}", driver=driver)
    heights, file = read(tmp_path / f"a{suffix}")
    assert_array_equal(heights[np.isfinite(heights).any(axis=1)], GROUND)
    assert file.spacing == (30, 30)
    with _as_one_file(tmp_path / f"a{suffix}") as upload:
        check_untrusted_file(upload, 10_000, 1 << 20)
        (alone := tmp_path / "uploads" / upload.name).parent.mkdir()
        alone.write_bytes(upload.read_bytes())
    assert_array_equal(read(alone)[0], heights)
    assert read(alone)[1].spacing == file.spacing


def test_terragen(tmp_path):
    head = b"TERRAGENTERRAIN SIZE/\0\0\0SCAL" + np.full(3, 30, "<f4").tobytes() + b"ALTW\0\x04\0\0"
    (tmp_path / "a.ter").write_bytes(head + (SQUARE[::-1] * 8).astype("<i2").tobytes() + b"EOF ")
    heights, file = read(tmp_path / "a.ter")
    assert_allclose(heights, SQUARE * 8 * 1024 / 65_536 * 30)
    assert file.spacing == (30, 30)


def test_the_heights_among_a_netcdf_files_variables(tmp_path):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file["count"], file["elevation"] = GROUND * 0, GROUND
    assert_array_equal(np.sort(read(tmp_path / "a.nc")[0], axis=0), np.sort(GROUND, axis=0))


@pytest.mark.parametrize("name", ["ViewLayer.Combined.R", "height"])
def test_an_exr_is_not_read_from_its_alpha(tmp_path, name):
    alpha = np.ones(SQUARE.shape, np.float32)
    channels = {name: SQUARE.astype(np.float32), re.sub(r"\w+$", "A", name): alpha}
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(str(tmp_path / "a.exr"))
    assert_array_equal(read(tmp_path / "a.exr")[0], SQUARE)


@pytest.mark.parametrize(
    "samples",
    [SHADES, (SHADES / 255).astype("<f4"), np.dstack([SHADES] * 3), np.dstack([SHADES, SHADES * 0 + 255])],
    ids=["8 bits", "floats", "colour", "alpha"],
)
def test_advice_on_a_raw_file_works(tmp_path, samples):
    samples.tofile(tmp_path / "a.raw")
    with pytest.raises(InputError, match="48 × 48") as refusal:
        read(tmp_path / "a.raw")
    advice = dict(re.findall(r"(raw_\w+) to (\w+)", str(refusal.value)))
    assert_allclose(read(tmp_path / "a.raw", **advice)[0], SHADES / 255, atol=0.51 / 255)


def test_an_archive_is_limited_and_stays_in_its_folder(tmp_path):
    (tmp_path / "a.raw.gz").write_bytes(gzip.compress(bytes(3 << 20)) + gzip.compress(b"claims to be short"))
    (tmp_path / "a.tgz").write_bytes(gzip.compress(bytes(3 << 20)))
    zipped(tmp_path / "a.zip", {"a.raw": bytes(1 << 20), "b.raw": bytes(2 << 20)})
    for path in tmp_path.glob("a.*"):
        with pytest.raises(InputError, match="more than the limit of 2 MiB"):
            check_untrusted_file(path, 10_000, 2 << 20)
    members = {"../../a.tif": "?", f"{tmp_path}/b.tif": "?", "../../a.tif.aux.xml": "?", "../../a.tif.ovr": "?"}
    with unpack_archives([zipped(tmp_path / "b.zip", members)], (".tif",)) as files:
        folder = next(file.parent for file in files if file.name == "a.tif")
        assert sorted(path for path in folder.rglob("*") if path.is_file()) == files
    assert len(files) == 2 and not folder.exists() and not (tmp_path / "b.tif").exists()


def test_the_tiles_of_an_upload_share_its_limit_of_cells(tmp_path, tiles):
    path = zipped(tmp_path / "a.zip", {tile.name: tile.read_bytes() for tile in tiles})
    check_untrusted_file(path, 2280, 1 << 20)
    with pytest.raises(InputError, match="2,280 samples, over the limit of 2,000"):
        check_untrusted_file(path, 2000, 1 << 20)


def test_a_bad_archive_gives_its_cause(tmp_path):
    whole = zipped(tmp_path / "a.zip", {"inner/a.tif": "?"}).read_bytes()
    (tmp_path / "short.zip").write_bytes(whole[:50])
    (tmp_path / "short.raw.gz").write_bytes(gzip.compress(GROUND.tobytes())[:200])
    zipped(tmp_path / "notes.zip", {"a.txt": "notes"})
    causes = {"a.zip": "a.zip/inner/a.tif: not a GeoTIFF", "notes.zip": "holds no elevation file"}
    for name, cause in (causes | dict.fromkeys(("short.zip", "short.raw.gz"), "cut short")).items():
        with pytest.raises(InputError, match=cause):
            HeightMap.read(tmp_path / name)


def test_an_upload_that_keeps_its_heights_elsewhere_is_refused(tmp_path):
    (tmp_path / "other.bin").write_bytes(bytes(64))
    with h5py.File(tmp_path / "stored.nc", "w") as file:
        file.create_dataset("z", (4, 4), "f4", external=[(tmp_path / "other.bin", 0, 64)])
    with h5py.File(tmp_path / "linked.nc", "w") as file:
        file["z"] = h5py.ExternalLink(tmp_path / "stored.nc", "z")
    with h5py.File(tmp_path / "virtual.grd", "w") as file:
        layout = h5py.VirtualLayout((4, 4), "f4")
        layout[:] = h5py.VirtualSource(tmp_path / "stored.nc", "z", (4, 4))
        file.create_virtual_dataset("z", layout)
    raster(tmp_path / "spilled.img", GROUND, driver="HFA", use_spill="yes")
    ascii_grid(tmp_path / "a.asc", GROUND, 1, (0, 0)).write_text('<VRTDataset rasterXSize="1" rasterYSize="1"/>')
    for name in ("stored.nc", "linked.nc", "virtual.grd", "spilled.img", "a.asc"):
        for path in (tmp_path / name, zipped(tmp_path / "a.zip", {name: (tmp_path / name).read_bytes()})):
            with pytest.raises(InputError, match=f"{name}: .*other file"):
                check_untrusted_file(path, 10_000, 1 << 20)
