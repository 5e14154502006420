"""Small elevation files to read."""

import numpy as np
import rasterio
from rasterio.transform import Affine
from scipy import ndimage

from worldbake import bake
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.elevation.readers import open_elevation
from worldbake_pipeline.recipe.read_options import ReadOptions


def hills(depth=40, width=56):
    z, x = np.indices((depth, width))
    return np.rint(900 + 300 * np.sin(x / 9) * np.cos(z / 13) + 4 * x - 3 * z)


def raster(path, heights, cell=30, corner=(500_000, 5_000_000), crs="EPSG:32631", dtype="float32", **options):
    """`heights` is [z, x] or [band, z, x]. `declared` are attributes of the dataset, such as `units`."""
    bands, declared = np.reshape(heights, (-1, *np.shape(heights)[-2:])), options.pop("declared", {})
    transform, driver = Affine(cell, 0, corner[0], 0, -cell, corner[1]), options.pop("driver", "GTiff")
    with rasterio.open(path, "w", driver, *bands.shape[::-1], crs, transform, dtype, **options) as file:
        for name, value in declared.items():
            setattr(file, name, value)
        file.write(bands.astype(dtype))
    return path


def ascii_grid(path, heights, cell, corner, prj=None):
    header = f"ncols {heights.shape[1]}\nnrows {heights.shape[0]}\n"
    header += f"xllcorner {corner[0]}\nyllcorner {corner[1]}\ncellsize {cell!r}"
    np.savetxt(path, heights, "%g", header=header, comments="")
    if prj:
        path.with_suffix(".prj").write_text(prj)
    return path


def read(source, **options):
    """The heights with NaN for voids, and the file, which is closed."""
    with open_elevation(source, ReadOptions(**options)) as file:
        return file.read(file.grid), file


def baked(source, folder, **keys):
    """A checked world without plants. Keys of sections are written as landscape__sea."""
    overrides = {"voxels.bare": True} | {name.replace("__", "."): value for name, value in keys.items()}
    world = bake(source, folder / "world", overrides=overrides, workers=1)
    assert check_world(world.path) == []
    return world


def noise(seed, shape, wavelength):
    """Smooth noise with a standard deviation of 1."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), wavelength / 4)
    return (field - field.mean()) / field.std()
