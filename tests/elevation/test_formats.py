"""Every format gives the same ground, however it was saved, and a bad file gives its cause."""

import struct
import tracemalloc
import zlib

import numpy as np
import OpenEXR
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.transform import Affine

from tests.elevation.samples import hills
from worldbake import HeightMap, InputError
from worldbake_pipeline.elevation.formats import ascii_grid
from worldbake_pipeline.elevation.readers import open_elevation
from worldbake_pipeline.grids.window import Window

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


GROUND, SQUARE = hills(40, 56), hills(48, 48)
NORTH_UP = Affine(10, 0, 500_000, 0, -10, 4_000_000)


def geotiff(path, heights, dtype="float32", transform=NORTH_UP, crs="EPSG:32618", **options):
    depth, width = heights.shape
    with rasterio.open(path, "w", "GTiff", width, depth, 1, crs, transform, dtype, **options) as file:
        file.write(heights.astype(dtype), 1)
    return path


def ascii_text(heights=GROUND + 0.25, nodata=-9999):
    header = f"ncols {heights.shape[1]}\nnrows {heights.shape[0]}\nxllcorner 5.5\nyllcorner 0\ncellsize 2.5\n"
    return f"{header}NODATA_value {nodata}\n" + "".join(" ".join(map(str, row)) + "\n" for row in heights)


def exr(path, channels):
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(str(path))


WRITERS = {
    "a.tif": lambda path: geotiff(path, SQUARE),
    "a.png": lambda path: Image.fromarray(SQUARE.astype(np.uint16)).save(path),
    "a.r16": lambda path: SQUARE.astype("<u2").tofile(path),
    "a.exr": lambda path: exr(path, {"Y": SQUARE.astype(np.float32)}),
    "a.npy": lambda path: np.save(path, SQUARE),
    "a.asc": lambda path: path.write_text(ascii_text(SQUARE)),
    "N44W072.hgt": lambda path: SQUARE.astype(">i2").tofile(path),
}


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "int16", "compress": "deflate", "predictor": 2},
        {"dtype": "uint16", "compress": "lzw", "tiled": True, "blockxsize": 16, "blockysize": 16},
        {"dtype": "float32", "compress": "zstd", "bigtiff": "yes"},
        {"dtype": "float64", "endianness": "big"},
    ],
)
def test_geotiff_encodings(tmp_path, options):
    ground = HeightMap.read(geotiff(tmp_path / "Höhen karte.TIF", GROUND, **options))
    assert_array_equal(ground.data, GROUND)
    assert ground.scale == 10


def test_south_up_and_mirrored_files_are_flipped(tmp_path):
    path = geotiff(tmp_path / "a.tif", GROUND[::-1, ::-1], transform=Affine(-10, 0, 0, 0, 10, 0))
    with open_elevation(path) as file:
        assert_array_equal(file.read(Window(3, 5, 20, 11)), GROUND[5:16, 3:23])
    np.save(tmp_path / "a.npy", GROUND[::-1])
    assert_array_equal(HeightMap.read(tmp_path / "a.npy", south_up=True).data, GROUND)


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:32618", Affine(30, 0, 0, 0, -10, 0), (30, 10)),
        ("EPSG:4326", Affine(1 / 3600, 0, 7, 0, -1 / 3600, 60.005), (15.50, 30.95)),
        ("EPSG:2263", Affine(10, 0, 0, 0, -20, 0), (3.048, 6.096)),
        ("EPSG:3857", Affine(10, 0, 0, 0, -10, 8_399_938), (5, 5)),
    ],
)
def test_slopes_are_true_whatever_the_cells(tmp_path, crs, transform, metres):
    z, x = np.indices((40, 56))
    plane = 0.3 * x * metres[0] + 0.1 * z * metres[1]
    ground = HeightMap.read(geotiff(tmp_path / "a.tif", plane, crs=crs, transform=transform), height_unit="m")
    down, across = (slope[8:-8, 8:-8] for slope in np.gradient(ground.data, ground.scale))
    assert_allclose(across, 0.3, rtol=0.01)
    assert_allclose(down, 0.1, rtol=0.01)


@pytest.mark.parametrize(
    ("sentinel", "declared", "options"),
    [
        (0, 0, {}),
        (0, None, {"nodata": 0}),
        (-9999, None, {}),
        (-32768, None, {}),
        (np.nan, None, {}),
        (np.finfo(np.float32).min, None, {}),
    ],
)
def test_voids_are_filled_before_resampling(tmp_path, sentinel, declared, options):
    holed, oblong = GROUND.copy(), Affine(10, 0, 0, 0, -25, 0)
    holed[10:14, 20:25] = holed[0, :3] = holed[30, 30] = sentinel
    clean = HeightMap.read(geotiff(tmp_path / "clean.tif", GROUND, transform=oblong))
    filled = HeightMap.read(geotiff(tmp_path / "a.tif", holed, transform=oblong, nodata=declared), **options)
    assert np.abs(filled.data - clean.data).max() < 50


def test_an_srtm_tile_takes_its_scale_from_its_name(tmp_path):
    SQUARE.astype(">i2").tofile(tmp_path / "s61e007.HGT")
    with open_elevation(tmp_path / "s61e007.HGT") as file:
        assert_array_equal(file.read(file.grid), SQUARE)
        assert_allclose(np.multiply(file.spacing, 47), (54_954, 111_421), rtol=1e-4)


SAVED = {
    "clean": str.encode,
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "big-endian UTF-16 and CRLF": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-be"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "upper case and tabs": lambda text: text.upper().replace(" ", "\t").encode(),
    "decimal commas": lambda text: text.replace(".", ",").encode(),
    "semicolons and decimal commas": lambda text: text.replace(".", ",").replace(" ", ";").encode(),
    "commas between": lambda text: text.replace(" ", ",").encode(),
    "blank lines, no last line end": lambda text: ("\n" + text.replace("\n", " \n\n ")).rstrip().encode(),
    "a number a line": lambda text: text.replace(".25 ", ".25\n").encode(),
    "dx and dy": lambda text: text.replace("cellsize 2.5", "dx 2.5\ndy 2.5").replace("corner", "center").encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_ascii_grids_as_people_save_them(tmp_path, monkeypatch, way):
    monkeypatch.setattr(ascii_grid, "PIECE", 301)
    (tmp_path / "relevé 1.ASC").write_bytes(SAVED[way](ascii_text()))
    ground = HeightMap.read(tmp_path / "relevé 1.ASC")
    assert_array_equal(ground.data, GROUND + 0.25)
    assert ground.scale == 2.5


def test_an_ascii_grid_in_degrees_or_feet(tmp_path):
    (tmp_path / "a.asc").write_text(ascii_text().replace("cellsize 2.5", "cellsize 0.001"))
    with pytest.warns(UserWarning, match="coordinates are taken for degrees"):
        assert HeightMap.read(tmp_path / "a.asc").scale == pytest.approx(110.57, abs=0.01)
    (tmp_path / "a.asc").write_text(ascii_text())
    (tmp_path / "a.prj").write_text(rasterio.crs.CRS.from_epsg(2263).to_wkt(version="WKT1_ESRI"))
    assert HeightMap.read(tmp_path / "a.asc", height_unit="ft").scale == pytest.approx(0.762, abs=0.001)


@pytest.mark.filterwarnings("error")
def test_images_run_from_0_to_1_or_over_the_given_range(tmp_path):
    shades = (SQUARE * 40).astype(np.uint16)
    Image.fromarray(shades).save(tmp_path / "a.png")
    Image.fromarray(shades).save(tmp_path / "a.tif")
    exr(tmp_path / "a.exr", {"RGB": np.stack([shades / 65535] * 3, axis=-1).astype(np.float32)})
    (shades / 65535).astype("<f4").tofile(tmp_path / "a.r32")
    for name in ("a.png", "a.tif", "a.exr", "a.r32"):
        assert_allclose(HeightMap.read(tmp_path / name).data, shades / 65535, atol=1e-6)
        assert_allclose(HeightMap.read(tmp_path / name, height_range=(-50, 950)).data, shades / 65.535 - 50, atol=1e-3)


@pytest.mark.parametrize("name", ["a.exr", "a.npy"])
def test_floats_beyond_1_are_metres(tmp_path, name):
    WRITERS[name](tmp_path / name)
    with open_elevation(tmp_path / name, white=500) as file:
        assert_array_equal(file.read(file.grid), SQUARE)


@pytest.mark.parametrize("mode", ["L", "RGB", "P"])
def test_an_8_bit_image_gets_a_warning_and_loses_its_terraces(tmp_path, mode):
    z, x = np.indices((120, 120))
    ramp = 40 + x / 9 + z / 31
    Image.fromarray(np.rint(ramp).astype(np.uint8)).convert(mode).save(tmp_path / "a.png")
    with pytest.warns(UserWarning, match=r"a\.png: an 8-bit image"):
        heights = HeightMap.read(tmp_path / "a.png", height_range=(0, 255)).data
    assert_allclose(np.diff(heights)[12:-12, 12:-12], 1 / 9, rtol=0.25)
    assert np.abs(heights - np.rint(ramp)).max() <= 0.5001
    with open_elevation(tmp_path / "a.png", white=255) as file:
        assert_array_equal(file.read(Window(50, 40, 20, 30)), heights[40:70, 50:70])


@pytest.mark.parametrize(
    ("name", "heights", "dtype", "options"),
    [
        ("a.raw", SQUARE, "<u2", {}),
        ("a.R16", SQUARE, ">u2", {}),
        ("a.r32", SQUARE, ">f4", {}),
        ("a.raw", np.full((9, 9), 300), "<u2", {}),
        ("a.raw", GROUND, ">u2", {"raw_size": (56, 40)}),
        ("a.raw", GROUND, "<f4", {"raw_size": "56x40"}),
        ("a.raw", SQUARE - 900, ">i2", {"raw_type": "INT16"}),
        ("a.raw", SQUARE // 8 * 256, ">u2", {"byte_order": "big"}),
    ],
)
def test_raw_files(tmp_path, name, heights, dtype, options):
    heights.astype(dtype).tofile(tmp_path / name)
    assert_allclose(
        HeightMap.read(tmp_path / name, **options).data * (65535 if "u" in dtype else 1), heights, rtol=1e-6
    )


@pytest.mark.parametrize(
    ("heights", "options", "cause"),
    [
        (GROUND, {}, r"set raw_size, probably to \[56, 40\]"),
        (hills(24, 96), {}, r"set raw_size, probably to \[96, 24\]"),
        (SQUARE // 8 * 256, {}, "set byte_order"),
        (SQUARE, {"raw_size": 49}, "raw_size of 49 × 49"),
    ],
)
def test_an_ambiguous_raw_file_names_the_option_to_set(tmp_path, heights, options, cause):
    heights.astype("<u2").tofile(tmp_path / "a.raw")
    with pytest.raises(InputError, match=cause):
        HeightMap.read(tmp_path / "a.raw", **options)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
def test_empty_and_truncated_files_are_refused(tmp_path, name, kept):
    WRITERS[name](tmp_path / name)
    assert HeightMap.read(tmp_path / name).data.std() > 0
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=f"{name}: .*" + ("(cut short|damaged)" if kept else "empty")):
        HeightMap.read(tmp_path / name)


def huge_png(path):
    WRITERS["a.png"](path)
    whole = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 90_000, 90_000) + whole[24:29]
    path.write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])


def huge_tiff(path):
    options = {"tiled": True, "blockxsize": 8192, "blockysize": 8192, "sparse_ok": True, "bigtiff": "yes"}
    rasterio.open(path, "w", "GTiff", 400_000, 400_000, 1, dtype="int16", **options).close()


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.png", huge_png, "too small for its 90,000"),
        ("a.tif", huge_tiff, "400,000 × 400,000 cells"),
        ("a.asc", lambda path: path.write_text("ncols 1e9\nnrows 1e9\ncellsize 1\n1 2"), "may have from 1 to"),
        ("a.asc", lambda path: path.write_text(ascii_text() + "7"), "more than the 2,240"),
        ("a.asc", lambda path: path.write_text(ascii_text().replace("900.25", "n/a")), "row 1, column 1: 'n/a'"),
        ("a.asc", lambda path: path.write_text(ascii_text().replace("2.5", "0", 1)), "cellsize: must be"),
        ("a.asc", lambda path: path.write_text(ascii_text(GROUND * 0, nodata=0)), "every cell is nodata"),
        ("a.png", lambda path: Image.new("RGB", (20, 20), "red").save(path), "in colour"),
        ("a.npy", lambda path: np.save(path, np.zeros((4, 4, 3))), r"shape \(4, 4, 3\)"),
        ("a.npy", lambda path: np.save(path, np.array([[None]])), "not a NumPy array of numbers"),
        ("a.tif", lambda path: path.mkdir(), "not a file"),
        ("a.jpg", lambda path: path.write_text("?"), "not a JPEG"),
        ("a.ecw", lambda path: path.write_text("?"), "must end in one of .* gdal_translate"),
    ],
)
def test_unusable_files_give_their_cause(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        HeightMap.read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.r16", "a.npy"])
def test_a_window_of_a_large_file_needs_little_memory(tmp_path, name):
    large = np.tile(SQUARE.astype(np.uint16), (43, 43))
    path, options = tmp_path / name, {"compress_level": 1} if name == "a.png" else {}
    {".r16": large.tofile, ".npy": lambda path: np.save(path, large)}.get(
        path.suffix, lambda path: Image.fromarray(large).save(path, **options)
    )(path)
    tracemalloc.start()
    with open_elevation(path, white=65535) as file:
        heights = file.read(Window(48 * 30, 48 * 20, 48, 48))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(heights, SQUARE)
    assert peak < large.nbytes / 4
