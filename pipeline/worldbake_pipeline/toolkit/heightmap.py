"""`HeightMap`: one bounded grid of heights, with the water that droplets have left on it."""

import io
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.ambiguity import refuse_doubts, refuse_impossible_heights
from worldbake_pipeline.elevation.raster import check_readable
from worldbake_pipeline.elevation.readers import open_elevation
from worldbake_pipeline.elevation.regrid import resampler
from worldbake_pipeline.elevation.void_filling import FilledDem
from worldbake_pipeline.grids.normals import unit_normals
from worldbake_pipeline.grids.resample import at_points
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.read_options import ReadOptions
from worldbake_pipeline.store.files import replace
from worldbake_pipeline.terrain.erosion.free_droplets import pool_depths
from worldbake_pipeline.toolkit.arguments import MAX_CELLS, Operator, check_heights, check_integer
from worldbake_pipeline.toolkit.point_queries import Terrain, read_only

FORMAT_VERSION = 1
# `save` refuses these suffixes, because they suggest formats that other programs read.
FOREIGN_SUFFIXES = (".tif", ".tiff", ".hgt", ".asc", ".png", ".raw", ".r16", ".r32", ".exr", ".npy")


@dataclass(frozen=True, slots=True)
class LakeCell:
    index: int  # z·width + x
    depth: float
    area: float


class Puddles(NamedTuple):
    """Water where droplets stopped. Lakes are levelled from it on demand, so they follow changes of the ground."""

    depths: Array  # float32 [z, x]
    water_level: float


class ReadArguments(Operator, ReadOptions):
    """The options of `HeightMap.read`."""


def normalize_in_place(heights: Array) -> tuple[float, float]:
    """Map heights onto 0 to 1 in place. Returns their former minimum and range."""
    low = heights.min()
    span = (heights.max() - low) or np.float32(1)
    heights -= low
    heights /= span
    return float(low), float(span)


def _is_saved_map(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "format_version.npy" in archive.namelist() or path.suffix.lower() == ".npz"
    except (OSError, ValueError, zipfile.BadZipFile):
        return path.suffix.lower() == ".npz"


class HeightMap(Terrain):
    """Heights on a square grid, indexed [z, x]. Beyond the border, the border's heights repeat.

    The array is copied in, and every change makes a new one, so an array once handed out never changes.
    """

    def __init__(self, heights: ArrayLike, scale: float = 1.0) -> None:
        super().__init__(scale)
        self._editing = False
        self._take(check_heights("heights", heights), None)

    def _take(self, heights: Array, puddles: Puddles | None) -> None:
        """Adopt a checked array that nothing else refers to. This is how the operators change a map."""
        self._puddles = puddles
        self._cache: dict[str, Any] = {}
        if self._editing:
            self._heights[:] = heights
        else:
            self._heights: Array = heights

    def _current(self) -> Array:
        """The float32 [z, x] heights for a kernel. During an edit they are checked again, since they may hold NaN."""
        if self._editing:
            self._cache.clear()
            check_heights("heights", self._heights, copy=False)
        return self._heights

    @classmethod
    def zeros(cls, width: int, depth: int | None = None, scale: float = 1.0) -> "HeightMap":
        """A flat map, for a generator to fill. It is square unless `depth` is given."""
        width = check_integer("width", width, 1, MAX_CELLS)
        depth = check_integer("depth", width if depth is None else depth, 1, MAX_CELLS // width)
        return cls(np.zeros((depth, width), np.float32), scale)

    @property
    def data(self) -> Array:
        """Float32 [z, x], read-only outside `edit`."""
        return self._heights if self._editing else read_only(self._heights)

    @property
    def width(self) -> int:
        return self._heights.shape[1]

    @property
    def depth(self) -> int:
        return self._heights.shape[0]

    def __repr__(self) -> str:
        return f"<HeightMap of {self.width} × {self.depth} samples, {self.scale:g} apart>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy)

    @contextmanager
    def edit(self) -> Iterator[Array]:
        """Make `data` writable, and yield it. An error, or a NaN left behind, undoes the whole edit."""
        if self._editing:
            yield self._heights
            return
        result = self._heights, self._puddles
        self._heights, self._editing = self._heights.copy(), True
        try:
            yield self._heights
            # Copied again, so that a slice kept from the edit cannot change the map behind its caches.
            result = check_heights("heights", self._heights), self._puddles
        finally:
            self._heights.flags.writeable = self._editing = False
            self._take(*result)

    def normalize(self) -> None:
        """Map the heights onto 0 to 1, and the lakes with them. A flat map becomes 0."""
        heights, puddles = self._current().copy(), self._puddles
        low, span = normalize_in_place(heights)
        self._take(heights, puddles and Puddles(puddles.depths / np.float32(span), (puddles.water_level - low) / span))

    def _interpolate(self, xs: Array, zs: Array, steps: tuple[tuple[int, int], ...]) -> list[Array]:
        return [
            at_points(self._heights, xs + east if east else xs, zs + south if south else zs) for east, south in steps
        ]

    def normals(self) -> Array:
        """Every sample's unit normal, as read-only float32 [z, x, 3]. It is kept until the map changes."""
        heights = self._current()
        if "normals" not in self._cache:
            self._cache["normals"] = read_only(unit_normals(heights, np.float32(self.scale)))
        return self._cache["normals"]

    def lake_depths(self) -> Array:
        """The depth of pooled water as read-only float32 [z, x], and 0 where it is dry."""
        heights = self._current()
        if "depths" not in self._cache:
            depths = pool_depths(heights, *self._puddles) if self._puddles else np.zeros_like(heights)
            self._cache["depths"] = read_only(depths)
        return self._cache["depths"]

    @property
    def lakes(self) -> tuple[LakeCell, ...]:
        """The cells that hold pooled water, each with its `index` (z·width + x), `depth` and `area`."""
        depths = self.lake_depths().ravel()
        if "lakes" not in self._cache:
            wet = np.flatnonzero(depths)
            cells = zip(wet.tolist(), depths[wet].tolist(), strict=True)
            self._cache["lakes"] = tuple(LakeCell(index, depth, self.scale**2) for index, depth in cells)
        return self._cache["lakes"]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the heights, the scale and the lakes as a NumPy .npz archive, atomically."""
        if Path(path).suffix.lower() in FOREIGN_SUFFIXES:
            raise InputError(f"{path}: a map is saved as a NumPy archive; end the name in .npz")
        parts: dict[str, Any] = {"format_version": FORMAT_VERSION, "heights": self._current(), "scale": self.scale}
        if self._puddles:
            parts |= {"water": self._puddles.depths, "water_level": self._puddles.water_level}
        content = io.BytesIO()
        np.savez_compressed(content, **parts)
        replace(Path(path), content.getvalue())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "HeightMap":
        """A map that `save` wrote."""
        check_readable(Path(path))
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as parts:
                if parts.zip is None or any(part.file_size > 4 * MAX_CELLS + 4096 for part in parts.zip.infolist()):
                    raise InputError(f"has more than {MAX_CELLS:,} cells")
                if parts["format_version"] > FORMAT_VERSION:
                    raise InputError("was saved by a newer version of worldbake")
                ground = cls(parts["heights"], parts["scale"].item())
                if "water" in parts:
                    water = check_heights("water", parts["water"]).reshape(ground.data.shape)
                    ground._puddles = Puddles(water, float(parts["water_level"]))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError, MemoryError):
            raise InputError(f"{path}: not a saved HeightMap, or it is cut short or damaged") from None
        return ground

    @classmethod
    def read(cls, path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], **options: Any) -> "HeightMap":
        """An elevation file, north up, on square cells and with its voids filled, or a map that `save` wrote.

        `path` may also be an archive, a folder or a list of tiles. The options are a recipe's, such as `nodata`,
        `height_unit`, `box` and `spacing`. An image runs from 0 to 1 unless `height_range` is given.
        """
        paths = [Path(path)] if isinstance(path, str | os.PathLike) else list(map(Path, path))
        reading = ReadArguments(**options)
        if not paths:
            raise InputError("path: the list of tiles is empty")
        if len(paths) == 1 and _is_saved_map(paths[0]):
            return cls.load(paths[0])
        with open_elevation(paths, reading) as file:
            refuse_doubts(file)
            scale = min(file.spacing or (1.0,))
            grid = Window(0, 0, *(round(metres / scale) for metres in file.extent))
            if grid.width * grid.depth > MAX_CELLS:
                raise InputError(f"{file.path}: a HeightMap holds up to {MAX_CELLS:,} cells; set box, or bake the file")
            ground = cls(resampler(FilledDem(file), grid)(grid), scale)
            refuse_impossible_heights(file, ground.data)
        file.warn_of_terraces()
        for warning in file.assumed.warnings:
            warnings.warn(f"{file.path}: {warning}", stacklevel=2)
        return ground


def check_height_map(ground: Any) -> HeightMap:
    if not isinstance(ground, HeightMap):
        raise InputError(
            f"ground: must be a HeightMap (got {type(ground).__name__}); wrap an array as HeightMap(array)"
        )
    return ground
