"""Opening a vector file of any known format."""

from collections.abc import Callable
from pathlib import Path

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation.vectors.geojson import read_geojson
from worldbake_pipeline.elevation.vectors.geopackage import read_geopackage
from worldbake_pipeline.elevation.vectors.osm import OSM_FORMATS, read_osm
from worldbake_pipeline.elevation.vectors.records import Budget, Record
from worldbake_pipeline.elevation.vectors.shapefiles import read_shapefile, read_zip, zipped_shapefiles
from worldbake_pipeline.recipe.features.drawn import GEOJSON

# By the end of a file's name.
READERS: dict[str, Callable[[Path, Budget], list[Record]]] = {
    **dict.fromkeys(GEOJSON, read_geojson),
    ".gpkg": read_geopackage,
    ".shp": read_shapefile,
    ".zip": read_zip,
    **dict.fromkeys(OSM_FORMATS, read_osm),
}


def is_extract(path: Path) -> bool:
    return path.name.lower().endswith(tuple(OSM_FORMATS))


def is_vector_file(path: Path) -> bool:
    return (
        bool(zipped_shapefiles(path)) if path.suffix.lower() == ".zip" else path.name.lower().endswith(tuple(READERS))
    )


def read_vectors(path: Path, budget: Budget | None = None) -> list[Record]:
    """A file's features. Without a budget, it has that of a whole map."""
    budget = budget or Budget(
        256 << 20, 500_000, 10_000_000, "Cut out the part that you need, as `osmium extract` does."
    )
    for suffix, read in READERS.items():
        if path.name.lower().endswith(suffix):
            return read(path, budget)
    raise InputError(f"{path}: a file of features must end in {', '.join(READERS)}. A stamp needs kind = mound.")
