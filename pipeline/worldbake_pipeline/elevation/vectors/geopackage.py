"""Reading the vector layers of a GeoPackage, which is what QGIS saves unless told otherwise."""

import io
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.documents import read_start
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation.vectors.records import Budget, Record, clean_properties, geometry_records
from worldbake_pipeline.recipe.coordinates import crs_code

ENVELOPE_BYTES = (0, 32, 48, 48, 64)  # by the flags in a geometry's header
WKB_TYPES = dict(enumerate(("Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon"), 1))
LAYER_FEATURES = 500  # what finding a layer and its CRS counts as


def _geometry(wkb: io.BytesIO, is_part: bool = False) -> dict[str, Any]:
    """Well-known binary in GeoJSON's form. GEOS would follow nested parts until its stack overflowed."""
    order = "<" if wkb.read(1)[0] else ">"

    def number() -> int:
        return int(struct.unpack(f"{order}I", wkb.read(4))[0])

    extra, code = divmod(number(), 1000)
    if code not in WKB_TYPES or (is_part and code > 3):
        raise NotImplementedError
    axes = (2, 3, 3, 4)[extra]

    def points(count: int) -> Any:
        return np.frombuffer(wkb.read(8 * axes * count), f"{order}f8").reshape(count, axes)[:, :2].tolist()

    if code == 1:
        coordinates = [] if np.isnan(point := points(1)[0]).all() else point
    elif code <= 3:
        coordinates = points(number()) if code == 2 else [points(number()) for _ in range(number())]
    else:
        coordinates = [_geometry(wkb, True)["coordinates"] for _ in range(number())]
    return {"type": WKB_TYPES[code], "coordinates": coordinates}


def _rows(database: sqlite3.Connection, table: str) -> Iterator[dict[str, Any]]:
    """A plain table's stored columns. A view, a virtual table or a computed column could run for ever."""
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = ? AND rootpage > 0", [table]).fetchone():
        return
    names = [row[0] for row in database.execute("SELECT name FROM pragma_table_info(?)", [table])]
    *columns, source = ('"' + name.replace('"', '""') + '"' for name in (*names, table))
    for row in database.execute(f"SELECT {', '.join(columns)} FROM {source}"):
        yield dict(zip(names, row, strict=True))


def _crs(system: dict[str, Any]) -> str | None:
    from rasterio import Env
    from rasterio.crs import CRS

    if system["srs_id"] <= 0 or system["definition"] == "undefined":
        return None
    with Env():
        code = crs_code(f"{system['organization']}:{system['organization_coordsys_id']}")
        crs = None if code else CRS.from_wkt(system["definition"])
        return code or (crs.to_wkt() if crs and (crs.is_geographic or crs.is_projected) else None)


def read_geopackage(path: Path, budget: Budget) -> list[Record]:
    raw, records = bytearray(read_start(path, budget.left("size") + 1)), list[Record]()
    budget.spend(path, size=len(raw))
    raw[18:20] = b"\1\1"  # a database in memory cannot be in WAL mode
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(raw)
            database.execute("PRAGMA trusted_schema = OFF")
            systems = {row["srs_id"]: row for row in _rows(database, "gpkg_spatial_ref_sys")}
            for layer in _rows(database, "gpkg_geometry_columns"):
                budget.spend(path, features=LAYER_FEATURES)
                crs = _crs(systems[layer["srs_id"]])
                for number, row in enumerate(_rows(database, layer["table_name"]), 1):
                    origin, blob = f"{path}: {layer['table_name']:.60}: feature {number}", row.pop(layer["column_name"])
                    geometry = blob and _geometry(io.BytesIO(blob[8 + ENVELOPE_BYTES[blob[3] >> 1 & 7] :]))
                    records += geometry_records(geometry, clean_properties(row, origin), path, origin, crs, budget)
    except InputError:
        raise
    except NotImplementedError:
        raise InputError(f"{path}: has curves or collections. Save it as plain points, lines and polygons.") from None
    except (sqlite3.Error, struct.error, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path}: not a GeoPackage, or it is cut short or damaged") from None
    return records
