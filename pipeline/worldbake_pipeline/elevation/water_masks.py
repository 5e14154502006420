"""Reading the user's water mask (`landscape.water`), from a vector file's polygons or a raster."""

from pathlib import Path

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.coordinates import from_cells, to_cells
from worldbake_pipeline.elevation.formats.gdal_formats import PICTURES, open_dataset
from worldbake_pipeline.elevation.formats.sidecars import WORLD_FILES, find_sidecar
from worldbake_pipeline.elevation.masks import Shades, is_picture, open_mask
from worldbake_pipeline.elevation.projections import DEGREES, read_prj
from worldbake_pipeline.elevation.raster import SCAN_SIDE, Elevation, check_readable
from worldbake_pipeline.elevation.vectors.placing import OWN, MapFrame, fitted_frame, in_cells, with_crs
from worldbake_pipeline.elevation.vectors.readers import READERS, is_vector_file, read_vectors
from worldbake_pipeline.elevation.vectors.records import Budget, Record
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.coordinates import CELLS
from worldbake_pipeline.recipe.map_classes import classify, is_tagged

OUTLINES = tuple(READERS)
MAX_OUTLINE_BYTES = 64 << 20


def _outlines(path: Path) -> list[Record]:
    """The polygons. Of those with OpenStreetMap's tags, only the lakes."""
    check_readable(path)
    areas = read_vectors(path, Budget(MAX_OUTLINE_BYTES, 500_000, 10_000_000))
    if not (areas := [record for record in areas if record.key == "outline"]):
        raise InputError(f"{path}: holds no polygon")
    rows = [classify(record.properties, record.key) for record in areas]
    if not any(rows):
        return areas
    return [
        record
        for record, row in zip(areas, rows, strict=True)
        if (row.layer == "lakes" if row else not is_tagged(record.properties))
    ]


def _rasterize(path: Path, frame: MapFrame, step: int, crs: str | None) -> Array:
    from rasterio import Affine, features

    records = with_crs(_outlines(path), crs, frame, str(path))
    if frame.place and not crs:  # a real place's outlines are never in cells unless they are said to be
        own = frame.file_crs or frame.place.crs or OWN
        in_degrees = frame.place.crs and all(
            (np.abs(ring) <= (360, 90)).all() for one in records for ring in one.arrays
        )
        records = [one._replace(crs=DEGREES if in_degrees else own) if one.crs == CELLS else one for one in records]
    if not frame.place and (real := [record for record in records if record.crs != CELLS]):
        frame = fitted_frame(real, frame.size, str(path))
    shapes = [
        {"type": "Polygon", "coordinates": [((ring + 0.5 * (record.crs != CELLS)) / step).tolist() for ring in rings]}
        for record in in_cells(records, frame, str(path))
        for rings in record.parts
        if min(map(len, rings)) > 3
    ]
    shape = Window(0, 0, *frame.size).reduced(step).shape
    if not shapes:
        return np.zeros(shape, np.bool_)
    return features.rasterize(shapes, shape, transform=Affine.identity(), dtype="uint8") > 0


def _sample_nearest(mask: Elevation, columns: Array, rows: Array) -> Array:
    """The mask's nearest samples at [z, x] positions that run from 0 to 1 across it, and 0 beyond it."""
    x, z = np.floor(columns * mask.grid.width), np.floor(rows * mask.grid.depth)
    values = np.zeros(x.shape, np.float32)
    for tile in mask.grid.tiles(SCAN_SIDE):
        if (inside := (x >= tile.x) & (x < tile.east) & (z >= tile.z) & (z < tile.south)).any():
            values[inside] = mask.read(tile)[z[inside].astype(np.intp) - tile.z, x[inside].astype(np.intp) - tile.x]
    return np.nan_to_num(values)


def _picture_place(path: Path) -> Georeference | None:
    """Where a picture lies, by its world file or, in a TIFF, its tags."""
    if path.suffix.lower() in PICTURES and not any(find_sidecar(path, suffix) for suffix in WORLD_FILES):
        return None
    with open_dataset(path) as dataset:
        crs = dataset.crs.to_wkt() if dataset.crs else read_prj(path)[0]
        return None if dataset.transform.is_identity else Georeference(crs=crs, bounds=tuple(dataset.bounds))


def read_water_mask(
    path: Path,
    world: Window,
    step: int,
    georeference: Georeference | None,
    file_crs: str | None = None,
    crs: str | None = None,
    legend: Shades | None = None,
) -> Array:
    """Bool [z, x]: the water mask, on blocks of `step`² world cells.

    Polygons are placed as features are. A georeferenced raster is reprojected, and any other is stretched over the
    world. `file_crs` is the elevation file's, and `crs` and `legend` are the keys of `landscape.water`.
    """
    if is_vector_file(path):
        return _rasterize(path, MapFrame((world.width, world.depth), georeference, file_crs), step, crs)
    shares = (
        np.minimum((np.arange(count) + 0.5) * step, cells - 0.5) / cells
        for count, cells in zip(world.reduced(step).shape, world.shape, strict=True)
    )
    rows, columns = np.meshgrid(*shares, indexing="ij")
    with open_mask(path, legend=legend) as mask:
        is_painted = bool(legend) or is_picture(path)
        if georeference and (own := _picture_place(path) if is_painted else mask.georeference):
            try:
                places = from_cells(georeference, (1, 1), columns, rows, own.crs or file_crs)
                columns, rows = to_cells(own, (1, 1), *places, None)
            except ValueError:
                raise InputError(f"{path}: its coordinates cannot be turned into those of the elevation file") from None
        values = _sample_nearest(mask, columns, rows)
    # A raster may mark its water with 1, with 255, or with a number for each kind.
    return values > (values.max() / 2 if not legend and (is_painted or values.max() <= 1) else 0.5)
