"""Painted pictures, read by Pillow as their painter saw them: upright, and with palettes and transparency applied."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.raster import check_cells, check_readable
from worldbake_pipeline.recipe.legends import TRANSPARENT, parse_colour

TIFFS = (".tif", ".tiff")
FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "TGA")  # others, such as EPS, would start a program
MAX_PIXELS = 16_385**2
PHOTOMETRIC, GEOTIFF_TAGS = 262, (33550, 33922, 34264)
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
# Out of 255: channels that differ by no more than this are the same shade, as JPEG and dithering leave them.
SAME_SHADE = 24
CLASSIFIED_SIDE = 4096  # a larger picture is sampled
# A colour that covers this share of a picture is meant, and it is not a legend's if a channel differs by this much.
MEANT_SHARE, OTHER_COLOUR = 0.01, 48

_pixel_limit = threading.Lock()


@contextmanager
def _open_image(path: Path) -> Iterator[Any]:
    """The picture, not yet decoded. Pillow's limit of pixels is global, so ours stands in for it meanwhile."""
    from PIL import Image

    check_readable(path)
    with _pixel_limit, warnings.catch_warnings(action="ignore"):
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            # Given a name, Pillow maps the file into memory, and then garbles a TIFF that is turned.
            with path.open("rb") as file, Image.open(file, formats=FORMATS) as image:
                check_cells(path, *image.size, MAX_PIXELS)
                yield image
        except InputError:
            raise
        except (OSError, ValueError, SyntaxError, EOFError):
            raise InputError(f"{path}: not a picture, or it is cut short or damaged") from None
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def is_painted_tiff(path: Path) -> bool:
    """Whether a TIFF holds shades or colours, and not numbers or a place."""
    try:
        with _open_image(path) as image:
            return image.mode not in ("F", "I") and not any(tag in getattr(image, "tag_v2", ()) for tag in GEOTIFF_TAGS)
    except InputError:
        return False


def pixel_count(path: Path) -> int:
    with _open_image(path) as image:
        return int(image.width * image.height)


def read_pixels(path: Path) -> Array:
    """Uint8 or uint16 [z, x, channel]. The channels are grey, or red, green and blue, or those and opacity."""
    from PIL import ImageOps

    with _open_image(path) as image:
        is_inverted = getattr(image, "tag_v2", {}).get(PHOTOMETRIC) == 0  # Pillow undoes that only up to 8 bits
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):
            shades = np.asarray(image).astype(np.uint16)[..., None]
            return ~shades if is_inverted else shades
        mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
        return np.atleast_3d(np.asarray(image.convert(mode)))


def is_silhouette(pixels: Array) -> bool:
    """Whether it is one colour, or black, on a clear ground. Then the paint counts as white. A grey is meant as one."""
    if pixels.shape[2] < 4 or pixels[..., 3].min() > 0:
        return False
    paint = pixels[pixels[..., 3] > pixels[..., 3].max() // 8][:, :3]
    if not paint.size or np.ptp(paint, axis=0).max() > SAME_SHADE:
        return False
    return bool(np.ptp(paint[0]) > SAME_SHADE or paint[0].max() <= 3 * SAME_SHADE)


def brightness(pixels: Array) -> Array:
    """Float64 [z, x], from 0 to 1. Transparent is black."""
    white, colours = np.iinfo(pixels.dtype).max, pixels[..., :3].astype(np.float64)
    shades = colours[..., 0] if pixels.shape[2] == 1 else colours @ LUMINANCE
    return shades * (pixels[..., 3] / white if pixels.shape[2] == 4 else 1.0) / white


def sampled_colours(pixels: Array, side: int) -> tuple[Array, Array]:
    """Int16 [z, x, 3] out of 255, at most `side` across; and bool [z, x], true where it is transparent."""
    step = -(-max(pixels.shape[:2]) // side)
    pixels = pixels[step // 2 :: step, step // 2 :: step] if min(pixels.shape[:2]) >= step else pixels[::step, ::step]
    colours = np.broadcast_to(pixels[..., :3] >> 8 * (pixels.itemsize - 1), (*pixels.shape[:2], 3)).astype(np.int16)
    return colours, pixels[..., 3] < 128 if pixels.shape[2] == 4 else np.zeros(pixels.shape[:2], np.bool_)


def main_colours(colours: Array) -> list[Array]:
    """The colours that each cover `MEANT_SHARE` of some [pixels, 3], commonest first. Near shades count as one."""
    found, least = list[Array](), MEANT_SHARE * len(colours)
    while len(colours) > least:
        bins = (colours >> 4) @ (256, 16, 1)
        colour = np.median(colours[bins == np.bincount(bins).argmax()], axis=0).astype(np.int16)
        if (same := np.abs(colours - colour).max(axis=1) <= SAME_SHADE).sum() <= least:
            break
        found.append(colour)
        colours = colours[~same]
    return found


def hex_colour(colour: Array) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour.tolist())


def _nearest(colours: Array, palette: Array) -> Array:
    """The index of the nearest of a palette, [entries, 3], for each of [..., 3] colours."""
    packed = colours.astype(np.int32) @ np.array([65536, 256, 1], np.int32)
    used = np.flatnonzero(np.bincount(packed.ravel()))
    table = np.zeros(used[-1] + 1, np.uint8)
    table[used] = scipy.spatial.KDTree(palette).query(np.column_stack([used >> 16, used >> 8 & 255, used & 255]))[1]
    return table[packed]


def _painted_palette(path: Path, palette: Array, colours: Array) -> Array:
    """The legend's colours as they were really painted. Raises if a main colour is left with no entry of its own."""
    painted, taken = palette.copy(), set[int]()
    for colour in sorted(main_colours(colours), key=lambda colour: np.square(palette - colour).sum(axis=1).min()):
        entry = int(np.square(palette - colour).sum(axis=1).argmin())
        if entry not in taken:
            painted[entry] = colour
            taken.add(entry)
        elif np.abs(painted[entry] - colour).max() > OTHER_COLOUR and not _is_blend(colour, painted):
            raise InputError(f'{path}: legend: lacks the colour "{hex_colour(colour)}", which the picture has')
    return painted


def _is_blend(colour: Array, palette: Array) -> bool:
    """Whether a soft brush could have mixed the colour from two of the palette's."""
    shares = np.linspace(0, 1, 17)[:, None, None, None]
    return bool(
        np.abs(shares * palette[:, None] + (1 - shares) * palette - colour).max(axis=-1).min() <= SAME_SHADE / 2
    )


def classify_colours(path: Path, pixels: Array, legend: Sequence[str]) -> Array:
    """Uint8 [z, x]: each pixel's nearest colour, as an index into `legend`. Transparent, unless listed, is its length.

    A pixel of no listed colour, as on a soft edge or in an outline, takes that of the nearest pixel that has one.
    """
    colours, clear = sampled_colours(pixels, CLASSIFIED_SIDE)
    numbers = np.array([number for number, name in enumerate(legend) if name != TRANSPARENT], np.uint8)
    palette = np.array([parse_colour(legend[number]) for number in numbers], np.int32)
    sample, hidden = sampled_colours(pixels, 256)
    is_flat = scipy.ndimage.morphological_gradient(sample, (3, 3, 1)).max(axis=2) <= SAME_SHADE
    palette = _painted_palette(path, palette, sample[is_flat & ~hidden])
    nearest = _nearest(colours, palette)
    labels = np.where(clear, np.uint8([*legend, TRANSPARENT].index(TRANSPARENT)), numbers[nearest])
    exact = np.abs(colours - palette.astype(np.int16)[nearest]).max(axis=2) <= SAME_SHADE
    # A blend of two colours may be a third, but it is never wider than the edge.
    solid = scipy.ndimage.minimum_filter(labels, 3) == scipy.ndimage.maximum_filter(labels, 3)
    sure = clear | (colours == palette.astype(np.int16)[nearest]).all(axis=2) | (exact & solid)
    if sure.all() or sure.mean() < 0.25:  # a textured painting has no pixel to be sure of
        return labels
    return labels[tuple(scipy.ndimage.distance_transform_edt(~sure, return_distances=False, return_indices=True))]
