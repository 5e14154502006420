"""Deciding what a file's coordinates are, and turning them into a world's cells.

Here, as in a recipe, a whole number is the middle of a cell.
"""

import functools
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.coordinates import from_cells, to_cells, transform, wrap_longitudes
from worldbake_pipeline.elevation.projections import DEGREES, parse_crs
from worldbake_pipeline.elevation.vectors.records import Record
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.recipe.coordinates import CELLS, crs_code

OWN = "own"  # the coordinates of an elevation file that names no CRS
FIT_MARGIN = 0.08  # of the map, on each side of what is fitted to it
# Shapes that would be smaller than this many cells are in degrees: a coast, and any others.
SMALLEST_COAST, SMALLEST_SKETCH = 32, 2
MAX_SYSTEMS = 8  # in one file
WIDE_MAP = 5  # degrees; on such a map, round numbers of cells may well be a place on it too


def _points(records: Sequence[Record]) -> Array:
    return np.vstack([np.empty((0, 2)), *(points for record in records for points in record.arrays)])


def _has_decimals(points: Array, count: int) -> bool:
    """Whether any number has at least that many."""
    return bool((np.abs(points - points.round(count - 1)) > 1e-9).any())


@functools.lru_cache(64)
def _is_geographic(crs: str | None) -> bool:
    return crs not in (None, CELLS, OWN) and parse_crs(str(crs)).is_geographic


def _check_known(crs: str, origin: str) -> None:
    """It is a code, or WKT that GDAL wrote; or else words for the message."""
    try:
        is_known = (crs_code(crs) == crs or re.match(r"[A-Z_]+\[", crs)) and parse_crs(crs)
    except ValueError:
        is_known = False
    if not is_known:
        raise InputError(f"{origin}: its CRS, {crs:.80}, is not known. Set crs to a code such as EPSG:3857.")


@dataclass(frozen=True)
class MapFrame:
    """A world's grid, and where it lies if it is a real place."""

    size: tuple[int, int]
    place: Georeference | None
    file_crs: str | None = None  # the elevation file's, if the world was reprojected from it
    _footprints: dict[str, Array | None] = field(default_factory=dict)

    def footprint(self, crs: str) -> Array | None:
        """The least and the greatest coordinates of the map, as [2, 2]. None if that CRS cannot show it."""
        if crs not in self._footprints:
            self._footprints[crs] = self._measure(crs)
        return self._footprints[crs]

    def _measure(self, crs: str) -> Array | None:
        assert self.place
        x, z = np.meshgrid(*(np.linspace(0, side, 17) for side in self.size))
        try:
            xs, ys = from_cells(self.place, self.size, x, z, None if crs == OWN else crs)
        except ValueError:
            return None
        xs = wrap_longitudes(xs, xs[8, 8]) if _is_geographic(crs) else xs
        return np.array([[xs.min(), ys.min()], [xs.max(), ys.max()]])

    def touched(self, lines: Sequence[Array], crs: str, margin: float = 0.0) -> Array:
        """Bool [lines]: whether each one's bounds meet the map's, grown by `margin` of its size."""
        if not lines or (box := self.footprint(crs)) is None:
            return np.zeros(len(lines), np.bool_)
        starts, points = np.cumsum([0, *map(len, lines[:-1])]), np.vstack(lines)
        low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
        box = box + np.ptp(box, axis=0) * [[-margin], [margin]]
        turns = ((0, 0), (360, 0), (-360, 0)) if _is_geographic(crs) else ((0, 0),)
        return np.any([((low + turn <= box[1]) & (high + turn >= box[0])).all(axis=1) for turn in turns], axis=0)

    def holds(self, points: Array) -> bool:
        """Whether the points, as cells, all lie on the map."""
        return bool(((points >= -0.5) & (points <= self.size)).all())

    def to_cells(self, points: Array, crs: str) -> Array:
        assert self.place
        cells = to_cells(self.place, self.size, points[:, 0], points[:, 1], None if crs == OWN else crs)
        return np.column_stack(cells) - 0.5

    def to_lonlat(self, points: Array) -> Array:
        """[..., 2] cells as longitudes and latitudes, to about a centimetre."""
        if not (self.place and self.place.crs):
            raise InputError("coordinates: lonlat needs a real place, from an elevation file that has a CRS")
        try:
            return np.stack(from_cells(self.place, self.size, *np.moveaxis(points + 0.5, -1, 0)), axis=-1).round(7)
        except ValueError:
            raise InputError("coordinates: the world's CRS has no longitude and latitude on the Earth") from None


def _on_real_place(records: Sequence[Record], frame: MapFrame, origin: str, sketched: MapFrame) -> str:
    assert frame.place
    named, points = records[0].crs, _points(records)
    lines, could_be_cells = [line for record in records for line in record.arrays], sketched.holds(points)
    in_degrees = bool((np.abs(points) <= (360, 90)).all())
    if named and (in_degrees or not _is_geographic(named)):
        # A GIS labels a sketch in cells with whatever CRS its project has.
        return (
            CELLS
            if could_be_cells
            and not _is_geographic(named)
            and not (frame.place.crs and frame.touched(lines, named).any())
            else named
        )
    if in_degrees and frame.place.crs and (box := frame.footprint(DEGREES)) is not None:
        is_round = not _has_decimals(points, 3 if np.ptp(box, axis=0).max() > WIDE_MAP else 1)
        if frame.touched(lines, DEGREES).any() and not (could_be_cells and is_round):
            return DEGREES
        if _has_decimals(points, 3) and frame.touched([line[:, ::-1] for line in lines], DEGREES).any():
            raise InputError(
                f"{origin}: has latitude before longitude. Swap them, or if they are cells, set crs = cells."
            )
    own = frame.file_crs or frame.place.crs or OWN
    if not could_be_cells and frame.touched(lines, own).any():
        return own
    is_near = in_degrees and frame.place.crs and frame.touched(lines, DEGREES, margin=2).any()
    return DEGREES if is_near and _has_decimals(points, 4) else _unplaced(records, sketched, origin)


def _unplaced(records: Sequence[Record], frame: MapFrame, origin: str) -> str:
    """Without a place to compare them with, coordinates are cells unless they make no sense as that."""
    named, points = records[0].crs, _points(records)
    if named and not _is_geographic(named):
        return CELLS if frame.holds(points) else named
    if not (np.abs(points) <= (360, 90)).all():
        return CELLS
    has_coast = any(str(record.properties.get("kind")).strip().lower() == "land" for record in records)
    is_tiny = 0 < np.ptp(points, axis=0).max() < (SMALLEST_COAST if has_coast else SMALLEST_SKETCH)
    if named or (_has_decimals(points, 2) and (is_tiny or (points < -0.5).any())):
        return named or DEGREES
    if _has_decimals(points, 5):
        warnings.warn(
            f"{origin}: its coordinates are taken for cells. If they are degrees, set crs = lonlat.", stacklevel=2
        )
    return CELLS


def with_crs(
    records: Sequence[Record],
    given: str | None,
    frame: MapFrame,
    origin: str,
    drawn_size: tuple[int, int] | None = None,
) -> list[Record]:
    """The records, each with the CRS that it is really in, which may be `CELLS`. `given` is the recipe's word."""
    found, sketched = dict[str | None, str](), MapFrame(drawn_size or frame.size, None)
    if len(names := dict.fromkeys(record.crs for record in records)) > MAX_SYSTEMS:
        raise InputError(f"{origin}: has more than the limit of {MAX_SYSTEMS} CRSs")
    for named in names:
        if (crs := given or named) and crs != CELLS:
            _check_known(crs, origin)
        if given or not (layer := [record for record in records if record.crs == named and record.parts]):
            found[named] = given or CELLS
        else:
            found[named] = (
                _on_real_place(layer, frame, origin, sketched) if frame.place else _unplaced(layer, sketched, origin)
            )
        if frame.place and not frame.place.crs and _is_geographic(found[named]):
            raise InputError(
                f"{origin}: is in longitude and latitude, but the elevation file has no CRS to place it by. "
                "Give that file one, or if these are cells, set crs = cells."
            )
    return [record._replace(crs=found[record.crs]) for record in records]


def fitted_frame(records: Sequence[Record], size: tuple[int, int], origin: str) -> MapFrame:
    """A frame that has the records in its middle, north up and true to shape, as large as they fit."""
    try:
        lon, lat = np.hstack(
            [
                transform(str(crs), DEGREES, *_points([record for record in records if record.crs == crs]).T)
                for crs in dict.fromkeys(record.crs for record in records)
            ]
        )
        lon = min(wrap_longitudes(lon, 0), wrap_longitudes(lon, 180), key=np.ptp)
        middle = f"+lon_0={(lon.min() + lon.max()) / 2:.6f} +lat_0={(lat.min() + lat.max()) / 2:.6f}"
        crs = f"+proj={'aeqd' if np.ptp(lon) < 180 else 'eqc'} {middle} +datum=WGS84"
        points = np.column_stack(transform(DEGREES, crs, lon, lat))
    except ValueError:
        raise InputError(f"{origin}: some coordinates lie outside their CRS. Set crs to the right one.") from None
    half = max((np.ptp(points, axis=0) / size).max() / (1 - 2 * FIT_MARGIN), 1e-3) * np.array(size) / 2
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    return MapFrame(size, Georeference(crs=crs, bounds=(*(centre - half).tolist(), *(centre + half).tolist())))


def in_cells(records: Sequence[Record], frame: MapFrame, origin: str) -> list[Record]:
    """Records from `with_crs`, in the world's cells. A part that lies far from the map is dropped."""
    placed = list(records)
    for crs in {str(record.crs) for record in records} - {CELLS}:
        numbers = [number for number, record in enumerate(records) if record.crs == crs]
        near = iter(frame.touched([part[0] for number in numbers for part in records[number].parts], crs, 0.1))
        kept = [[part for part in records[number].parts if next(near)] for number in numbers]
        lines = [line for parts in kept for part in parts for line in part]
        try:
            points = frame.to_cells(np.vstack([np.empty((0, 2)), *lines]), crs)
        except ValueError:
            raise InputError(f"{origin}: its coordinates cannot be turned into those of the map") from None
        moved = iter(np.split(points, np.cumsum(list(map(len, lines)), dtype=np.intp)))
        for number, parts in zip(numbers, kept, strict=True):
            placed[number] = records[number]._replace(parts=[[next(moved) for _ in part] for part in parts])
    return placed


def off_the_map(records: Sequence[Record], frame: MapFrame, origin: str) -> InputError:
    """The error for records from `with_crs` of which none lies on a real place."""
    crs, points = next((str(record.crs) for record in records if record.parts), CELLS), _points(records)
    box = np.array([(0, 0), frame.size]) if crs == CELLS else frame.footprint(crs)

    def span(low: Array, high: Array) -> str:
        return f"[{low[0]:.7g}, {low[1]:.7g}] to [{high[0]:.7g}, {high[1]:.7g}]"

    where = (
        f" It spans {span(points.min(axis=0), points.max(axis=0))}, and the map {span(*box)}."
        if box is not None and points.size
        else ""
    )
    return InputError(f"{origin}: nothing in it lies on the map.{where} If its CRS is wrong, set crs.")
