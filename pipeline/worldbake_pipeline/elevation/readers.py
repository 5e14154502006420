"""Opening elevation files: one or several, of any known format, whole or a box of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation import placement
from worldbake_pipeline.elevation.archives import ARCHIVES, unpack_archives
from worldbake_pipeline.elevation.assumptions import Assumptions
from worldbake_pipeline.elevation.editor_tiles import join_editor_tiles
from worldbake_pipeline.elevation.formats.ascii_grid import open_ascii
from worldbake_pipeline.elevation.formats.binary import open_hgt, open_npy, open_raw
from worldbake_pipeline.elevation.formats.exr import open_exr
from worldbake_pipeline.elevation.formats.gdal_formats import FORMATS, open_gdal
from worldbake_pipeline.elevation.formats.sidecars import find_sidecar
from worldbake_pipeline.elevation.height_scaling import is_relative, to_metres
from worldbake_pipeline.elevation.merging import merge_tiles
from worldbake_pipeline.elevation.projections import DEGREES, cell_metres
from worldbake_pipeline.elevation.raster import Elevation, Raster, check_cells, check_readable
from worldbake_pipeline.elevation.reprojection import reprojected
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.recipe.read_options import ReadOptions

Opener = Callable[[Path, ReadOptions], AbstractContextManager[Raster]]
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


def _open_raster(path: Path, options: ReadOptions, assumed: Assumptions, stack: ExitStack) -> Raster:
    """Open one file as a north-up raster. A missing CRS is inferred."""
    if path.suffix.lower() not in OPENERS:
        raise InputError(
            f"{path}: not an elevation file; the name must end in one of {', '.join(SUFFIXES)}. "
            "gdal_translate turns most other rasters into a GeoTIFF."
        )
    check_readable(path)
    if options.encoding and path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: encoding: is for pictures in colour")
    if options.band not in (None, 1) and OPENERS[path.suffix.lower()] not in (open_gdal, open_exr, open_npy):
        raise InputError(f"{path}: band: the file has only one")
    raster = placement.north_up(stack.enter_context(OPENERS[path.suffix.lower()](path, options)), options)
    check_cells(path, raster.grid.width, raster.grid.depth)
    if not (georeference := raster.georeference) or georeference.crs:
        return raster
    if placement.looks_like_degrees(raster):
        raster = replace(raster, georeference=Georeference(crs=DEGREES, bounds=georeference.bounds))
    if not options.spacing:
        lacks = "The .prj file cannot be understood" if find_sidecar(path, ".prj") else "The file has no CRS"
        is_metres = raster.georeference is georeference
        line = f"{lacks}, so its coordinates are taken for {'metres' if is_metres else 'degrees'}. If not, set spacing."
        assumed.add(line, warning=not is_metres)
        if is_metres and find_sidecar(path, ".prj"):
            doubt = f"{path}: its .prj file cannot be understood, so its cells have no unit. Set spacing, in metres."
            raster = replace(raster, doubts=(doubt,))
    return raster


def _arranged(rasters: dict[Path, Raster], options: ReadOptions, assumed: Assumptions) -> list[tuple[Path, Raster]]:
    """The parts to read, each where it lies on the map."""
    first = next(iter(rasters))
    # Decided on all the tiles, and before any crop.
    if not all(is_relative(raster, options) for raster in rasters.values() if raster.relative is None):
        rasters = {path: replace(raster, relative=bool(raster.relative)) for path, raster in rasters.items()}
    if len(rasters) > 1 and not any(raster.georeference for raster in rasters.values()):
        rasters = {first: join_editor_tiles(rasters, assumed)}
    tiles = placement.gather_across_antimeridian(list(rasters.values()))
    if not options.box:
        return list(zip(rasters, tiles, strict=True))
    box = placement.box_in_file_crs(first, tiles, options)
    parts = [
        (path, part) for path, tile in zip(rasters, tiles, strict=True) for part in placement.parts_in_box(tile, box)
    ]
    if not parts:
        raise InputError(f"{first}: box: holds no sample of the file")
    return parts


def _spacing(path: Path, file: Raster | Elevation, options: ReadOptions) -> tuple[float, float] | None:
    georeference = file.georeference
    spacing = options.spacing or (cell_metres(path, georeference, file.grid) if georeference else file.spacing)
    if spacing and not all(1e-6 < metres < 1e7 for metres in spacing):
        raise InputError(f"{path}: its cells measure {spacing[0]:g} × {spacing[1]:g} m; set spacing")
    return spacing


@contextmanager
def open_elevation(
    source: Path | Sequence[Path], options: ReadOptions | None = None, white: float = 1.0, smooth: bool = True
) -> Iterator[Elevation]:
    """Open a file, an archive, a folder, or a list of them, as one grid.

    `white` is the metres of white in an image that has no unit. A `height_range` in the options overrides it.
    Without `smooth`, an 8-bit image keeps its terraces.
    """
    options, assumed, named = options or ReadOptions(), Assumptions(), [source] if isinstance(source, Path) else source
    with unpack_archives(named, tuple(OPENERS)) as paths, ExitStack() as stack:
        rasters = {path: _open_raster(path, options, assumed, stack) for path in paths}
        tiles = [
            to_metres(path, raster, options, white, _spacing(path, raster, options), assumed, smooth)
            for path, raster in _arranged(rasters, options, assumed)
        ]
        whole = merge_tiles(tiles)
        spacing = whole.spacing if whole is tiles[0] else _spacing(named[0], whole, options)
        crs = whole.georeference.crs if whole.georeference else None
        whole = replace(whole, path=named[0], spacing=spacing, file_crs=crs)
        yield whole if options.spacing else reprojected(whole, options.reproject is not False)
