"""ESRI ASCII grids. The numbers are parsed on first use, in pieces, into a temporary file."""

import functools
import math
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from worldbake_pipeline.base.documents import text_decoder
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.projections import read_prj
from worldbake_pipeline.elevation.raster import Raster, check_cells
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.read_options import ReadOptions

KEYWORDS = "ncols|nrows|[xy]llcorner|[xy]llcenter|cellsize|dx|dy|nodata_value|nodata"
HEADER_LINE = re.compile(rf"\s*({KEYWORDS})[\s:=;,]+([^\s;]+?)[ \t;,]*(?:\n|$)", re.IGNORECASE)
PIECE = 1 << 20


def _pieces(path: Path) -> Iterator[str]:
    """The file's text, about `PIECE` bytes at a time, cut between numbers. A CRLF becomes two line ends."""
    with path.open("rb") as file:
        decoder, rest = text_decoder(file.readline(256).partition(b"\r")[0]), ""  # the first line
        file.seek(0)
        while raw := file.read(PIECE):
            piece = rest + decoder.decode(raw).replace("\N{MINUS SIGN}", "-")
            piece = piece.replace("\r", "\n").replace("\x1a", " ").replace("\xa0", " ")
            cut = max(map(piece.rfind, " \t\n;")) + 1 or piece.rfind(",") + 1 or len(piece)
            cut = cut if len(raw) == PIECE else len(piece)
            yield piece[:cut]
            rest = piece[cut:]
    yield rest + decoder.decode(b"", final=True)


def _header(path: Path) -> tuple[dict[str, float], int]:
    """The header's values by keyword, and its length in characters."""
    text, header, end = next(_pieces(path)), dict[str, float](), 0
    while line := HEADER_LINE.match(text, end):
        name, end = line[1].lower().removesuffix("_value"), line.end()
        try:
            header[name] = float(line[2].replace(",", "."))
        except ValueError:
            raise InputError(f"{path}: {line[1]}: {line[2]!r:.40} is not a number") from None
        if name != "nodata" and not math.isfinite(header[name]):
            raise InputError(f"{path}: {line[1]}: must be finite (got {line[2]})")
    if "cellsize" in header:
        header |= {"dx": header["cellsize"], "dy": header["cellsize"]}
    for name, shown in (("ncols", "ncols"), ("nrows", "nrows"), ("dx", "cellsize"), ("dy", "cellsize")):
        if name not in header:
            raise InputError(f"{path}: the header has no {shown}, so this is not an ESRI ASCII grid")
        if header[name] <= 0 or (name == shown and header[name] % 1):
            raise InputError(
                f"{path}: {shown}: must be a {'whole ' * (name == shown)}number above 0 (got {header[name]:g})"
            )
    return header, end


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _parse(path: Path, start: int, grid: Window, nodata: float, out: IO[bytes]) -> Array:
    """Parse the numbers after character `start` into `out`, and memory-map it as float32 [z, x]. `nodata` is NaN."""
    expected, count, comma = grid.width * grid.depth, 0, None
    for piece in _pieces(path):
        piece, start = piece[start:].replace(";", " "), 0
        if comma is None and "," in piece:
            comma = " " if re.search(r"\.|,\s|,[^\s,]*,", piece) else "."  # a separator, or a decimal mark
        words = piece.replace(",", comma or ",").split()
        try:
            numbers = np.array(words, np.float64)
        except ValueError:
            index = next(index for index, word in enumerate(words) if not _is_number(word))
            row, column = divmod(count + index, grid.width)
            raise InputError(
                f"{path}: row {row + 1}, column {column + 1}: {words[index]!r:.40} is not a number"
            ) from None
        count += numbers.size
        if count > expected:
            raise InputError(f"{path}: holds more than the {expected:,} numbers that ncols and nrows promise")
        with np.errstate(over="ignore"):
            out.write(np.where(numbers == nodata, np.nan, numbers).astype(np.float32).tobytes())
    if count < expected:
        raise InputError(f"{path}: holds {count:,} of {expected:,} numbers, so it is cut short")
    out.flush()
    return np.memmap(out, np.float32, "r", shape=grid.shape)


def is_ascii_grid(path: Path) -> bool:
    return bool(HEADER_LINE.match(next(_pieces(path))))


@contextmanager
def open_ascii(path: Path, _: ReadOptions) -> Iterator[Raster]:
    header, start = _header(path)
    grid, dx, dy = Window(0, 0, int(header["ncols"]), int(header["nrows"])), header["dx"], header["dy"]
    check_cells(path, grid.width, grid.depth)
    if path.stat().st_size < 2 * grid.width * grid.depth:
        raise InputError(f"{path}: is too small for its {grid.width:,} × {grid.depth:,} cells, so it is cut short")
    west = header.get("xllcorner", header.get("xllcenter", dx / 2) - dx / 2)
    south = header.get("yllcorner", header.get("yllcenter", dy / 2) - dy / 2)
    crs, unit = read_prj(path)
    place = Georeference(crs=crs, bounds=(west, south, west + dx * grid.width, south + dy * grid.depth))
    with tempfile.TemporaryFile() as scratch:
        nodata = header.get("nodata", math.nan)
        heights = functools.cache(lambda: _parse(path, start, grid, nodata, scratch))
        yield Raster(
            grid, lambda window: heights()[window.within(grid)], 1.0, georeference=place, unit=unit, nodata=nodata
        )
