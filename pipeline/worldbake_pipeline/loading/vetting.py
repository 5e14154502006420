"""Checking a stranger's file before anything reads it: it must lead to no other file, and hold no more than a limit."""

import mmap
import re
from collections.abc import Iterator
from pathlib import Path

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation.archives import ARCHIVES, MOST_UNPACKED, unpacked
from worldbake_pipeline.elevation.datasets import FORMATS, open_dataset
from worldbake_pipeline.elevation.files import OPENERS
from worldbake_pipeline.store.foreign import is_self_contained

SNIFFED_BYTES = 4096


def _holds(path: Path, pattern: bytes) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return re.search(pattern, content, re.IGNORECASE) is not None


def _faults(path: Path, most_cells: int) -> Iterator[str]:
    """In an order that lets GDAL open only what has passed the tests before."""
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        head = file.read(SNIFFED_BYTES)
    if not head:
        yield "the file is empty"
    if b"<vrtdataset" in head.lower():
        yield "is a VRT, which names other files. Upload the heights themselves."
    if suffix == ".img" and _holds(path, b"ExternalRasterDMS"):
        yield "keeps its heights in another file. Turn the two into a GeoTIFF with gdal_translate."
    if suffix in (".nc", ".grd") and not is_self_contained(path):
        yield "is damaged, or keeps data in other files. Turn it into a GeoTIFF with gdal_translate."
    if suffix in FORMATS and suffix != ".png":  # a PNG's own size limits its cells, and it may be a texture
        with open_dataset(path) as dataset:
            if dataset.tags(ns="OVERVIEWS"):
                yield "its metadata names another file for its overviews"
            if dataset.width * dataset.height > most_cells:  # a few bytes can declare billions
                yield f"has {dataset.width} × {dataset.height} samples, over the limit of {most_cells:,}"


def _refuse_faults(path: Path, most_cells: int) -> None:
    if fault := next(_faults(path, most_cells), None):
        raise InputError(f"{path}: {fault}")


def vet(path: Path, most_cells: int, most_bytes: int) -> None:
    """Raise an `InputError` for a file, or a member of an archive, that fails. `most_bytes` limits what is unpacked."""
    _refuse_faults(path, most_cells)
    if path.suffix.lower() in ARCHIVES:
        with unpacked([path], tuple(OPENERS), min(most_bytes, MOST_UNPACKED)) as members:
            for member in members:
                _refuse_faults(member, most_cells)
