"""Memory-mapped formats: SRTM .hgt tiles, headerless RAW, and NumPy .npy."""

import math
import re
import tokenize
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.bands import band_index
from worldbake_pipeline.elevation.raster import RELATIVE, Raster, array_raster, check_cells
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.recipe.read_options import ReadOptions

TYPE_BY_SUFFIX = {".r16": "uint16", ".r32": "float32"}
TYPE_BY_BYTES = {1: "uint8", 2: "uint16", 4: "float32"}
# A guessed layout must give ground this many times smoother than the alternative.
DECISIVE = 2.0
PROBES = 20_000


@contextmanager
def open_hgt(path: Path, _: ReadOptions) -> Iterator[Raster]:
    """An SRTM tile: one square degree of big-endian int16, georeferenced by its file name."""
    length = path.stat().st_size
    side = math.isqrt(length // 2)
    if side < 2 or 2 * side * side != length:
        raise InputError(
            f"{path}: {length:,} bytes is not a square of 16-bit heights, so the file may be cut short. "
            "An SRTM tile has 2,884,802 or 25,934,402 bytes."
        )
    corner = re.search(r"([NS])([0-8]\d)([EW])(\d{3})", path.name.upper())
    if not corner:
        raise InputError(f"{path}: the name must hold the tile's corner, as N44W072.hgt does; it gives the cells' size")
    south, west = int(corner[2]) * (1 if corner[1] == "N" else -1), int(corner[4]) * (1 if corner[3] == "E" else -1)
    half = 0.5 / (side - 1)
    georeference = Georeference(crs="EPSG:4326", bounds=(west - half, south - half, west + 1 + half, south + 1 + half))
    heights = np.memmap(path, ">i2", "r", shape=(side, side))
    yield array_raster(heights, False, georeference=georeference, unit="m", above_sea=True)


@contextmanager
def open_npy(path: Path, options: ReadOptions) -> Iterator[Raster]:
    try:
        heights: Array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OverflowError, SyntaxError, tokenize.TokenError):
        raise InputError(f"{path}: not a NumPy array of numbers, or it is cut short") from None
    problem = f"{path}: holds {heights.dtype} of shape {heights.shape}; heights are numbers in [z, x]"
    if heights.ndim not in (2, 3) or heights.dtype.kind not in "iuf" or not heights.size:
        raise InputError(problem)
    bands = np.atleast_3d(heights)
    bands = bands if heights.ndim == 3 and bands.shape[0] < bands.shape[2] else np.moveaxis(bands, 2, 0)
    if len(bands) > 1 and options.band is None:
        raise InputError(f"{problem}. Set band to one of 1 to {len(bands)}.")
    heights = bands[band_index(path, [None] * len(bands), options.band or 1)]
    yield array_raster(heights, None if heights.dtype.kind == "f" else False)


def _roughness(samples: Array, lag: int) -> float:
    """The mean difference at a lag of `lag` samples, over the mean absolute deviation. About 1 for noise."""
    places = np.linspace(0, samples.size - 1 - lag, min(PROBES, samples.size - lag)).astype(np.int64)
    with np.errstate(invalid="ignore"):
        here, there = (np.nan_to_num(samples[at].astype(np.float64)).clip(-1e5, 1e5) for at in (places, places + lag))
    return float(np.abs(here - there).mean() / (np.abs(here - here.mean()).mean() + 1e-300))


def _count_implausible(floats: Array) -> float:
    """Count the values too large or too small to be heights, as most byte-swapped floats are."""
    with np.errstate(invalid="ignore"):
        return float(np.count_nonzero(~((np.abs(floats) < 1e5) & ((np.abs(floats) > 1e-12) | (floats == 0)))))


def _byte_order(path: Path, samples: Array) -> str:
    """The order, "little" or "big", in which the samples are smoother. The wrong one turns ground into noise."""
    if samples.itemsize == 1 or samples.size < 2:
        return "little"
    swapped, stride = samples.view(samples.dtype.newbyteorder()), samples.size // PROBES + 1
    if samples.dtype.kind == "f":
        little, big = _count_implausible(samples[::stride]), _count_implausible(swapped[::stride])
        if little != big:
            return "little" if little < big else "big"
    little, big = _roughness(samples, 1), _roughness(swapped, 1)
    if little * DECISIVE <= big or np.array_equal(samples[::stride], swapped[::stride]):
        return "little"
    if big * DECISIVE <= little:
        return "big"
    raise InputError(f"{path}: either byte order could be right; set byte_order to little or big")


def _suggest_layout(path: Path) -> str | None:
    """Advice on the options that read the file as a smooth square of other than 16-bit samples, or None."""
    content: Array = np.memmap(path, np.uint8, "r")
    for kind, channels in (("uint8", 1), ("float32", 1), ("uint8", 2), ("uint8", 3), ("uint8", 4), ("uint16", 3)):
        width = np.dtype(kind).itemsize * channels
        side = math.isqrt(content.size // width)
        if side < 4 or side * side * width != content.size:
            continue
        for ordered in (np.dtype(kind), np.dtype(kind).newbyteorder()):
            pixels = content.view(ordered).reshape(-1, channels)
            some = pixels[:: len(pixels) // PROBES + 1]
            is_grey = (some[:, 1] == 255).all() if channels == 2 else (some[:, :3] == some[:, :1]).all()
            is_ground = kind != "float32" or _count_implausible(some) < 0.01 * len(some)
            if is_grey and is_ground and max(_roughness(pixels[:, 0], lag) for lag in (1, side)) < 1 / DECISIVE:
                options = f"raw_type to {kind}" + f" and raw_channels to {channels}" * (channels > 1)
                return f"It looks like {side} × {side} samples of another kind: set {options}."
    return None


def _square_side(path: Path, samples: Array) -> int:
    """The side of the square map that the flat samples form, or an error that suggests a size.

    No other shape is assumed, since a file that is cut short can look like any rectangle.
    """
    count, side = samples.size, math.isqrt(samples.size)
    widths = [width for width in range(max(side // 4, 2), min(4 * side, count // 2) + 1) if count % width == 0]
    rough = {width: _roughness(samples, width) for width in widths}
    best = min(rough, key=rough.__getitem__, default=None)
    if side * side == count and (best is None or rough[side] <= 2 * DECISIVE * rough[best]):
        return side
    likely = best and rough[best] < 2 * DECISIVE * _roughness(samples, 1)
    hint = f", probably to [{best}, {count // best}]" if best and likely else " to [x, z]"
    raise InputError(
        f"{path}: {count:,} samples of {samples.dtype.name} are not a square map. "
        f"Unless the file is cut short, set raw_size{hint}, or set raw_type."
    )


def _raw_samples(path: Path, options: ReadOptions) -> Array:
    """The first channel, as [z, x]."""
    length, size, channels = path.stat().st_size, options.raw_size, options.raw_channels
    implied = TYPE_BY_BYTES.get(length // (size[0] * size[1] * channels)) if size else None
    kind = np.dtype(options.raw_type or TYPE_BY_SUFFIX.get(path.suffix.lower()) or implied or "uint16")
    if size and size[0] * size[1] * channels * kind.itemsize != length:
        raise InputError(
            f"{path}: has {length:,} bytes, but a raw_size of {size[0]} × {size[1]} in {kind} needs "
            f"{size[0] * size[1] * channels * kind.itemsize:,}. "
            "The file is cut short, or raw_size, raw_type or raw_channels is wrong."
        )
    if length % (kind.itemsize * channels):
        raise InputError(
            f"{path}: {length:,} bytes is not a whole number of {kind} samples. "
            "Unless the file is cut short, set raw_size or raw_type."
        )
    check_cells(path, length // kind.itemsize, 1)
    samples: Array = np.memmap(path, kind.newbyteorder("<"), "r")[::channels]
    try:
        order = options.byte_order or _byte_order(path, samples)
    except InputError:
        if not size:
            _square_side(path, samples)  # a wrong size or type is the likelier cause
        raise
    samples = samples.view(kind.newbyteorder("<" if order == "little" else ">"))
    return samples.reshape(-1, size[0] if size else _square_side(path, samples))


@contextmanager
def open_raw(path: Path, options: ReadOptions) -> Iterator[Raster]:
    """Samples in row order with no header, as Unity, Unreal and World Machine write them."""
    try:
        samples = _raw_samples(path, options)
    except InputError:
        is_unset = options.raw_type is None and options.raw_channels == 1
        if advice := is_unset and _suggest_layout(path):
            raise InputError(f"{path}: is not a map of 16-bit samples. {advice}") from None
        raise
    yield array_raster(samples, RELATIVE[samples.dtype.kind])
