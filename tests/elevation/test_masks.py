import numpy as np
import pytest
from PIL import Image, ImageFilter

from worldbake import InputError
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.elevation.masks import painted_mask, read_mask
from worldbake_pipeline.elevation.water_masks import read_water_mask
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window

RAMP = np.tile(np.arange(0, 256, 5, dtype=np.uint8), (20, 1))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA", "P", "I;16"])
def test_every_kind_of_png_gives_the_same_shares(tmp_path, mode):
    image = Image.fromarray(RAMP.astype(np.uint16) * 257) if mode == "I;16" else Image.fromarray(RAMP).convert(mode)
    image.save(tmp_path / "mask.png")
    mask = read_mask(tmp_path / "mask.png", RAMP.shape)
    assert mask.dtype == np.float32
    np.testing.assert_allclose(mask, RAMP / 255, atol=1e-6)


def test_a_one_bit_mask_is_stretched_and_stays_within_0_and_1(tmp_path):
    Image.fromarray(RAMP > 127).save(tmp_path / "mask.png")
    mask = read_mask(tmp_path / "mask.png", (70, 130))
    assert mask.shape == (70, 130)
    assert (mask.min(), mask.max()) == (0, 1)
    assert mask[:, :60].max() < 0.01 and mask[:, 70:].min() > 0.99


def test_colour_counts_by_brightness_and_transparency_as_black(tmp_path):
    pixels = np.array([[(0, 255, 0, 255), (255, 255, 255, 0), (255, 255, 255, 51)]], np.uint8)
    Image.fromarray(pixels).save(tmp_path / "mask.png")
    np.testing.assert_allclose(read_mask(tmp_path / "mask.png", (1, 3)), [[0.7152, 0, 0.2]], atol=1e-6)


def test_a_missing_mask_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.png: cannot be read"):
        read_mask(tmp_path / "gone.png", (4, 4))


Z, X = np.indices((96, 128))
ISLAND = np.hypot(X - 40, Z - 36) < 26
GREY = Image.fromarray(ISLAND.astype(np.uint8) * 255)
GREEN, BLUE, SAND, WHITE = (60, 140, 50), (110, 170, 230), (225, 205, 130), (255, 255, 255)


def painted(land, sea):
    return Image.fromarray(np.where(ISLAND[..., None], land, sea).astype(np.uint8))


def turned(path):
    (exif := Image.Exif())[0x0112] = 6
    GREY.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


def with_palette(path, **options):
    image = Image.fromarray((~ISLAND).astype(np.uint8))
    image.putpalette([0, 0, 0, 9, 9, 9] if options else [*WHITE, 0, 0, 0])
    image.save(path, **options)


SAVED = {
    "black on clear.png": painted((0, 0, 0, 255), (0, 0, 0, 0)).save,
    "red on clear.png": painted((200, 0, 0, 255), (*WHITE, 0)).save,
    "white on clear.tif": painted((*WHITE, 255), (*WHITE, 0)).save,
    "clear index.png": lambda path: with_palette(path, transparency=1),
    "white on navy.png": painted(WHITE, (10, 20, 110)).save,
    "1 bit.tif": lambda path: Image.fromarray(ISLAND).save(path, compression="group4"),
    "palette.tif": with_palette,
    "palette.bmp": with_palette,
    "white is zero.tif": lambda path: GREY.save(path, tiffinfo={262: 0}),
    "white is zero in 16 bits.tif": lambda path: Image.fromarray(~ISLAND * np.uint16(65535)).save(
        path, tiffinfo={262: 0}
    ),
    "floats.tif": Image.fromarray(ISLAND.astype(np.float32)).save,
    "cmyk.jpg": GREY.convert("CMYK").save,
    "turned.jpg": turned,
    "turned.png": turned,
    "turned.tif": turned,
}


def land_of(file, **keys):
    recipe = load_recipe({"size": 128, "masks": {"land": {"file": file, **keys}}})
    return painted_mask(recipe.masks.land, ISLAND.shape) > 0.5


@pytest.mark.parametrize("name", SAVED)
def test_a_mask_is_read_as_its_painter_saw_it(tmp_path, name):
    SAVED[name](tmp_path / name)
    assert (land_of(tmp_path / name) == ISLAND).all()
    assert (read_water_mask(tmp_path / name, Window.from_shape(ISLAND.shape), 1, None) == ISLAND).all()


def test_grey_paint_on_a_clear_ground_stays_grey(tmp_path):
    painted((128, 128, 128, 255), (0, 0, 0, 0)).save(tmp_path / "rain.png")
    np.testing.assert_allclose(read_mask(tmp_path / "rain.png", ISLAND.shape), ISLAND * 128 / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("land", "sea"), [(GREEN, BLUE), (GREEN, (10, 20, 110)), (WHITE, BLUE), ((200, 0, 0), (0, 0, 0))]
)
def test_colours_that_brightness_would_misread_ask_for_a_legend(tmp_path, land, sea):
    painted(land, sea).save(file := tmp_path / "map.png")
    names = ["#{:02x}{:02x}{:02x}".format(*colour) for colour in (land, sea)]
    with pytest.raises(InputError, match=rf'map\.png: is in colour.*masks\.land\.legend = .*"{names[0]}" = "land"'):
        land_of(file)
    assert (land_of(file, legend=dict(zip(names, ("Land", "water"), strict=True))) == ISLAND).all()


@pytest.mark.parametrize("name", ["soft.png", "lossy.jpg"])
def test_a_blend_of_two_colours_is_not_taken_for_a_third(tmp_path, name):
    painted(GREEN, BLUE).filter(ImageFilter.GaussianBlur(0.7)).save(tmp_path / name)
    between = read_mask(tmp_path / name, ISLAND.shape, {"#3c8c32": 0, "#6eaae6": 0, "#569a8a": 1})
    assert between.max() == 0
    assert (land_of(tmp_path / name, legend={"green": "land", "blue": "sea"}) != ISLAND).mean() < 0.01


@pytest.mark.parametrize(
    ("legend", "cause"),
    [
        ({"#3c8c32": "forest", "#6eaae6": "sea"}, 'lacks the colour "#e1cd82"'),
        ({"green": "forrest"}, "masks.land.legend: green: there is no forrest. Did you mean forest"),
        ({"3c8c32": 1}, "3c8c32 is not a colour"),
        ({"red": 1, "#f00": 0}, "one colour twice"),
    ],
)
def test_a_wrong_legend_is_told_its_fault(tmp_path, legend, cause):
    painted(np.where((X < 40)[..., None], GREEN, SAND), BLUE).save(tmp_path / "map.png")
    with pytest.raises(InputError, match=cause):
        land_of(tmp_path / "map.png", legend=legend)


def test_a_damaged_or_huge_picture_is_refused(tmp_path):
    GREY.save(file := tmp_path / "mask.png")
    file.write_bytes(file.read_bytes()[:120])
    with pytest.raises(InputError, match=r"mask\.png: not a picture, or it is cut short"):
        read_mask(file, (4, 4))
    GREY.save(file := tmp_path / "mask.bmp")
    file.write_bytes(file.read_bytes()[:18] + (50_000).to_bytes(4, "little") * 2 + file.read_bytes()[26:])
    with pytest.raises(InputError, match="50,000 × 50,000 cells"):
        read_mask(file, (4, 4))


def test_a_picture_with_a_world_file_is_put_where_it_lies(tmp_path):
    GREY.save(tmp_path / "water.png")
    (tmp_path / "water.pgw").write_text("10\n0\n0\n-10\n1205\n4995\n")
    place = Georeference(crs=None, bounds=(1000, 4040, 2280, 5000))
    assert (read_water_mask(tmp_path / "water.png", Window(0, 0, 128, 96), 1, place) == np.roll(ISLAND, 20, 1)).all()
