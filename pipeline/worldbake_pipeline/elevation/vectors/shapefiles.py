"""Reading ESRI shapefiles, with their sidecars beside them or together in a zip."""

import codecs
import io
import struct
import tempfile
import warnings
import zipfile
from pathlib import Path, PurePosixPath

from worldbake_pipeline.base.documents import decode, read_start
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation.archives import CORRUPTION_ERRORS
from worldbake_pipeline.elevation.formats.sidecars import SHAPEFILE_SIDECARS, find_sidecar
from worldbake_pipeline.elevation.projections import read_prj
from worldbake_pipeline.elevation.vectors.records import Budget, Record, clean_properties, geometry_records

PARTS = (".shp", *SHAPEFILE_SIDECARS)
MAX_ZIPPED = 64  # shapefiles
LEAST_BYTES = 64 << 10  # what its .prj and .cpg count as, since finding a CRS takes time


def _encoding(path: Path) -> str:
    """What the .cpg names, as `UTF-8` or `1252`. Without one, UTF-8."""
    name = decode(read_start(cpg, 64)).strip() if (cpg := find_sidecar(path, ".cpg")) else "utf-8"
    try:
        return codecs.lookup(name.removeprefix("ANSI ")).name
    except (LookupError, ValueError):
        return "utf-8"


def read_shapefile(path: Path, budget: Budget, shown: Path | None = None) -> list[Record]:
    """`shown` is its name in messages. The library gets bytes, since it would fetch a name that is a URL."""
    import shapefile

    shown, records, content = shown or path, list[Record](), {}
    budget.spend(shown, size=LEAST_BYTES)
    for name, file in (("shp", path), ("dbf", find_sidecar(path, ".dbf"))):
        if file:
            content[name] = io.BytesIO(raw := read_start(file, budget.left("size") + 1))
            budget.spend(shown, size=len(raw))
    if (crs := read_prj(path)[0]) is None and find_sidecar(path, ".prj"):
        crs = "the one in its .prj"
    try:
        with warnings.catch_warnings(action="ignore"):
            reader = shapefile.Reader(**content, encoding=_encoding(path), encodingErrors="replace")
            rows = reader.iterRecords(deleted_as_None=True) if "dbf" in content else None
            for number, shape in enumerate(reader.iterShapes(), 1):
                origin, row = f"{shown}: feature {number}", next(rows) if rows else {}
                if row is not None:
                    properties = clean_properties(row if isinstance(row, dict) else row.as_dict(), origin)
                    geometry = shape.__geo_interface__ if shape.points else None
                    records += geometry_records(geometry, properties, shown, origin, crs, budget)
    except InputError:
        raise
    except (
        shapefile.ShapefileException,
        shapefile.GeoJSON_Error,
        struct.error,
        ValueError,
        LookupError,
        StopIteration,
        OverflowError,
    ):
        raise InputError(f"{shown}: not a shapefile, or it is cut short or damaged") from None
    return records


def zipped_shapefiles(path: Path) -> list[str]:
    """The names of the .shp files in a zip. There are none in any other file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return [name for name in archive.namelist() if name.lower().endswith(".shp") and "__MACOSX" not in name]
    except (OSError, *CORRUPTION_ERRORS):
        return []


def read_zip(path: Path, budget: Budget) -> list[Record]:
    read_start(path, 1)
    if not 0 < len(names := zipped_shapefiles(path)) <= MAX_ZIPPED:
        raise InputError(f"{path}: must be a zip of 1 to {MAX_ZIPPED} shapefiles")
    records = []
    for name in sorted(names):
        with tempfile.TemporaryDirectory() as folder:
            try:
                with zipfile.ZipFile(path) as archive:
                    members = {member.lower(): member for member in archive.namelist()}
                    for suffix in (suffix for suffix in PARTS if name[:-4].lower() + suffix in members):
                        most = budget.left("size") + 1 if suffix in (".shp", ".dbf") else LEAST_BYTES
                        with archive.open(members[name[:-4].lower() + suffix]) as member:
                            Path(folder, f"a{suffix}").write_bytes(member.read(most))
            except (OSError, RuntimeError, *CORRUPTION_ERRORS):
                raise InputError(f"{path}: cannot be unpacked; it is damaged, or has a password") from None
            records += read_shapefile(Path(folder, "a.shp"), budget, path / PurePosixPath(name).name)
    return records
