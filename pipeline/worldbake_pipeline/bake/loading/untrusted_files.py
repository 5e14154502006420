"""Checking an untrusted file before it is read: it must refer to no other file, and stay within size limits."""

import bz2
import gzip
import mmap
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation.archives import ARCHIVES, CORRUPTION_ERRORS, MAX_UNPACKED, unpack_archives
from worldbake_pipeline.elevation.formats.gdal_formats import FORMATS, open_dataset
from worldbake_pipeline.elevation.readers import OPENERS
from worldbake_pipeline.elevation.vectors.pbf import unpacked_size
from worldbake_pipeline.elevation.vectors.readers import is_extract
from worldbake_pipeline.elevation.vectors.shapefiles import zipped_shapefiles
from worldbake_pipeline.life.structures.schematics.readers import read_schematic
from worldbake_pipeline.recipe.structures import SCHEMATIC_SUFFIXES
from worldbake_pipeline.store.format.external_links import is_self_contained

SNIFFED_BYTES = 4096
MAX_EXTRACT = 64 << 20  # bytes, unpacked. libosmium indexes every node, and a packed one takes almost no room.


def _file_contains(path: Path, pattern: bytes) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return re.search(pattern, content, re.IGNORECASE) is not None


def _find_problems(path: Path) -> Iterator[str]:
    """Yield the problems that can be found without GDAL, which must not open a file that has any."""
    with path.open("rb") as file:
        head = file.read(SNIFFED_BYTES)
    if not head:
        yield "the file is empty"
    if b"<vrtdataset" in head.lower():
        yield "is a VRT, which names other files. Upload the heights themselves."
    if path.suffix.lower() == ".img" and _file_contains(path, b"ExternalRasterDMS"):
        yield "keeps its heights in another file. Turn the two into a GeoTIFF with gdal_translate."
    if path.suffix.lower() in (".nc", ".grd") and not is_self_contained(path):
        yield "is damaged, or keeps data in other files. Turn it into a GeoTIFF with gdal_translate."


def _declared_cells(path: Path, most_cells: int) -> int:
    """The cell count in a file's header, or 0 if its size in bytes limits it. Raises at the first problem."""
    if problem := next(_find_problems(path), None):
        raise InputError(f"{path}: {problem}")
    if path.suffix.lower() not in FORMATS or path.suffix.lower() == ".png":  # a PNG's own size limits its cells
        return 0
    with open_dataset(path) as dataset:
        if dataset.tags(ns="OVERVIEWS"):
            raise InputError(f"{path}: its metadata names another file for its overviews")
        if dataset.width * dataset.height > most_cells:
            raise InputError(
                f"{path}: has {dataset.width} × {dataset.height} samples, over the limit of {most_cells:,}"
            )
        return dataset.width * dataset.height


def _check_extract(path: Path, most_bytes: int) -> None:
    try:
        if path.suffix.lower() == ".pbf":
            size = unpacked_size(path, most_bytes)
        else:
            opener: Any = {".gz": gzip.open, ".bz2": bz2.open}.get(path.suffix.lower(), open)
            with opener(path, "rb") as file:
                size = len(file.read(most_bytes + 1))
    except (OSError, IndexError, *CORRUPTION_ERRORS):
        raise InputError(f"{path}: not an OpenStreetMap extract, or it is cut short or damaged") from None
    if size > most_bytes:
        raise InputError(
            f"{path}: unpacks to more than the limit of {most_bytes / 2**20:,.4g} MiB. "
            "Cut out the part that you need, as `osmium extract` does."
        )


def check_untrusted_file(path: Path, most_cells: int, most_bytes: int) -> None:
    """Raise an `InputError` for a file, or a member of an archive, that fails. `most_bytes` limits what is unpacked."""
    _declared_cells(path, most_cells)
    if path.suffix.lower() in SCHEMATIC_SUFFIXES:
        read_schematic(path)
    elif is_extract(path):
        _check_extract(path, min(most_bytes, MAX_EXTRACT))
    elif path.suffix.lower() in ARCHIVES and not zipped_shapefiles(path):  # their reader has limits of its own
        with unpack_archives([path], tuple(OPENERS), min(most_bytes, MAX_UNPACKED)) as members:
            cells = sum(_declared_cells(member, most_cells) for member in members)
        if cells > most_cells:
            raise InputError(f"{path}: its tiles have {cells:,} samples, over the limit of {most_cells:,}")
