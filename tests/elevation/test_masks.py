import numpy as np
import pytest
from PIL import Image

from worldbake import InputError
from worldbake_pipeline.elevation.masks import read_mask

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
