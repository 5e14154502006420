"""Opening elevation files: one or several, of any known format, whole or a box of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation import placing
from worldbake_pipeline.elevation.archives import ARCHIVES, unpacked
from worldbake_pipeline.elevation.ascii_grid import open_ascii
from worldbake_pipeline.elevation.assumptions import Account
from worldbake_pipeline.elevation.binary import open_hgt, open_npy, open_raw
from worldbake_pipeline.elevation.datasets import FORMATS, open_gdal
from worldbake_pipeline.elevation.exr import open_exr
from worldbake_pipeline.elevation.heights import are_shades, in_metres
from worldbake_pipeline.elevation.merging import joined
from worldbake_pipeline.elevation.projections import DEGREES, cell_metres
from worldbake_pipeline.elevation.raster import Elevation, Raster, check_cells, check_readable
from worldbake_pipeline.elevation.sidecars import beside
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.recipe.reading import Reading

Opener = Callable[[Path, Reading], AbstractContextManager[Raster]]
OPENERS: dict[str, Opener] = {
    **dict.fromkeys(FORMATS, open_gdal),
    ".hgt": open_hgt,
    ".asc": open_ascii,
    ".txt": open_ascii,
    ".raw": open_raw,
    ".r16": open_raw,
    ".r32": open_raw,
    ".exr": open_exr,
    ".npy": open_npy,
}
SUFFIXES = (*OPENERS, *ARCHIVES)


def _raster(path: Path, options: Reading, account: Account, stack: ExitStack) -> Raster:
    """A file's samples, north up, with what it leaves unsaid settled."""
    if path.suffix.lower() not in OPENERS:
        raise InputError(
            f"{path}: not an elevation file; the name must end in one of {', '.join(SUFFIXES)}. "
            "gdal_translate turns most other rasters into a GeoTIFF."
        )
    check_readable(path)
    if options.encoding and path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: encoding: is for pictures in colour")
    raster = placing.north_up(stack.enter_context(OPENERS[path.suffix.lower()](path, options)), options)
    check_cells(path, raster.grid.width, raster.grid.depth)
    if raster.relative is None and not are_shades(raster, options):
        raster = replace(raster, relative=False)  # judged by the whole file, whatever a box holds
    if not (place := raster.georeference) or place.crs:
        return raster
    if placing.looks_like_degrees(raster):
        raster = replace(raster, georeference=Georeference(crs=DEGREES, bounds=place.bounds))
    if not options.spacing:
        lacks = "The .prj file cannot be understood" if beside(path, ".prj") else "The file has no CRS"
        is_metres = raster.georeference is place
        account.add(
            f"{lacks}, so its coordinates are taken for {'metres' if is_metres else 'degrees'}. If not, set spacing.",
            warning=not is_metres or bool(beside(path, ".prj")),
        )
    return raster


def _spacing(path: Path, file: Raster | Elevation, options: Reading) -> tuple[float, float] | None:
    place = file.georeference
    spacing = options.spacing or (cell_metres(path, place, file.grid) if place else file.spacing)
    if spacing and not all(1e-6 < metres < 1e7 for metres in spacing):
        raise InputError(f"{path}: its cells measure {spacing[0]:g} × {spacing[1]:g} m; set spacing")
    return spacing


@contextmanager
def open_elevation(
    source: Path | Sequence[Path], options: Reading | None = None, white: float = 1.0
) -> Iterator[Elevation]:
    """Open a file, an archive, a folder, or a list of them, as one grid.

    `white` is the metres of white in an image that has no unit. A `height_range` in the options overrides it.
    """
    options, account, named = options or Reading(), Account(), [source] if isinstance(source, Path) else source
    with unpacked(named, tuple(OPENERS)) as paths, ExitStack() as stack:
        rasters = {path: _raster(path, options, account, stack) for path in paths}
        if options.box:
            box = placing.box_in_own_units(named[0], list(rasters.values()), options)
            rasters = {path: part for path, raster in rasters.items() if (part := placing.cropped(raster, box))}
            if not rasters:
                raise InputError(f"{named[0]}: box: holds no sample of the file")
        tiles = [
            in_metres(path, raster, options, white, _spacing(path, raster, options), account)
            for path, raster in rasters.items()
        ]
        whole = joined(tiles)
        yield replace(
            whole, path=named[0], spacing=whole.spacing if whole is tiles[0] else _spacing(named[0], whole, options)
        )
