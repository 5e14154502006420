"""Local features, applied to a window. None of them moves any water.

Earth is moved before the ground is fitted to its water, so that streams keep their banks. Sites and roads are paved
after that, at levels that the survey has set above all the water near them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy
import shapely

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.elevation.gdal_formats import PICTURES
from worldbake_pipeline.elevation.masks import open_mask, read_mask
from worldbake_pipeline.elevation.regrid import resampler
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import smoothstep, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features import KINDS, MATERIALS, DrawnFeature, Mound, Peak, Road, Site, Zone
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT, CLEARED, FORD, PAINT, ROAD, SITE, VERGE
from worldbake_pipeline.terrain.sketch.geometry import Shape, bounding_box, centres, covered, filled, shape_of

# Cells beyond a site or a road in which earth is moved, and the slope at which its cuttings and embankments start.
SHOULDER, BATTER = 48, 0.4
# Cells by which a biome's edge strays from its zone's outline, and within which its warmth fades.
RAGGED, FEATHER = 24.0, 14.0
REACHES: dict[type[DrawnFeature], float] = {Mound: 0, Peak: 20, Zone: RAGGED + FEATHER}  # cells beyond their shapes
# For draped roads: the cells beside them in which earth is moved and no tree stands, and the most metres moved.
DRAPED_SHOULDER, DRAPED_VERGE, DRAPED_DEPTH = 10, 3, 10.0
MASK_SIDE = 2048  # the most samples across a zone's mask


@dataclass(frozen=True)
class Earthwork:
    """A local feature with its survey. Peaks are listed too, since their summits are spared fine erosion."""

    feature: DrawnFeature
    # A road's [stations, 4]: x, z, height, and 1 where there is room for a bridge. A site's height.
    # A draped road that is too narrow to be given a bed has only x and z.
    survey: Any = None
    key: str = ""  # a hash of all that decides its effect

    @property
    def half_width(self) -> float:
        return self.feature.width / 2 if isinstance(self.feature, Road) else 0.0

    @property
    def is_draped(self) -> bool:
        return isinstance(self.feature, Road) and self.feature.draped

    def shape(self) -> Shape:
        return shapely.LineString(self.survey[:, :2]) if isinstance(self.feature, Road) else shape_of(self.feature)

    def box(self, whole: Window) -> Window:
        """All the cells that it sets."""
        if (shape := self.shape()).is_empty:
            return whole
        if isinstance(self.feature, Zone) and self.feature.exact:
            return bounding_box(shape, 0)
        shoulder = DRAPED_SHOULDER if self.is_draped else SHOULDER
        return bounding_box(shape, REACHES.get(type(self.feature), shoulder + self.half_width))


class Earthworks:
    """A world's local features, each in the order of the recipe."""

    def __init__(self, whole: Window) -> None:
        self.whole, self.all, self._boxes = whole, list[Earthwork](), list[Window]()
        self._corners = np.empty((0, 4), np.int64)

    @classmethod
    def from_record(cls, whole: Window, features: Sequence[Any], listed: Sequence[Sequence[Any]]) -> "Earthworks":
        """Each one listed is an index into `features`, or the keys of a feature of a map; its survey; and its key."""
        earthworks = cls(whole)
        for entry, survey, key in listed:
            feature = features[entry] if isinstance(entry, int) else KINDS[entry["kind"]].model_construct(**entry)
            earthworks.add(Earthwork(feature, np.array(survey) if isinstance(feature, Road) else survey, key))
        return earthworks

    def add(self, earthwork: Earthwork) -> None:
        self.all.append(earthwork)
        self._boxes.append(earthwork.box(self.whole))

    def near(
        self, window: Window, kind: type[DrawnFeature] = DrawnFeature, stride: int = 1
    ) -> Iterator[tuple[Earthwork, Window]]:
        """The earthworks that touch a window, each with the part of the window that it touches."""
        if added := [(box.x, box.z, box.east, box.south) for box in self._boxes[len(self._corners) :]]:
            self._corners = np.vstack([self._corners, added])
        cells, corners = window.scaled(stride), self._corners
        touch = (corners[:, :2] < (cells.east, cells.south)) & (corners[:, 2:] > (cells.x, cells.z))
        for number in np.flatnonzero(touch.all(axis=1)).tolist():
            earthwork, box = self.all[number], self._boxes[number]
            if isinstance(earthwork.feature, kind) and min((part := box.reduced(stride).clipped(window)).shape):
                yield earthwork, part

    def graded(self, window: Window, kind: type[DrawnFeature], stride: int = 1) -> list[tuple[Earthwork, Window]]:
        """Those that are built one by one: all but the draped roads."""
        return [pair for pair in self.near(window, kind, stride) if not pair[0].is_draped]

    def draped(self, window: Window, stride: int, bedded: bool) -> list[Earthwork]:
        """The draped roads that have a bed, or those that do not."""
        near = (earthwork for earthwork, _ in self.near(window, Road, stride) if earthwork.is_draped)
        return [earthwork for earthwork in near if (earthwork.survey.shape[1] > 2) == bedded]


class Corridor(NamedTuple):
    """Float64 [z, x] maps of the cells near a line that has heights."""

    apart: Array  # cells beyond its edge, up to the margin; 0 or less within its width
    level: Array  # its height at the nearest spot
    floor: Array  # the lowest and the highest ground that the cut and fill slopes allow
    ceiling: Array
    station: Array  # the point before the nearest spot


@kernel
def _corridor(
    line: Array, first: int, half: float, margin: float, batter: float, xs: Array, zs: Array, out: Array
) -> None:
    """Merge each segment of the line into `out`, the stacked `Corridor`. `xs` and `zs` are world positions.

    Its stations are numbered from `first`.
    """
    for index in range(len(line) - 1):
        x, z, run_x, run_z = line[index, 0], line[index, 1], line[index + 1, 0], line[index + 1, 1]
        west, east = np.searchsorted(xs, np.array([min(x, run_x) - half - margin, max(x, run_x) + half + margin]))
        north, south = np.searchsorted(zs, np.array([min(z, run_z) - half - margin, max(z, run_z) + half + margin]))
        run_x, run_z, rise = run_x - x, run_z - z, line[index + 1, 2] - line[index, 2]
        per_run = 1 / max(run_x * run_x + run_z * run_z, 1e-12)
        for row in range(north, south):
            for column in range(west, east):
                across, down = xs[column] - x, zs[row] - z
                t = min(max((across * run_x + down * run_z) * per_run, 0.0), 1.0)
                apart = np.sqrt((across - t * run_x) ** 2 + (down - t * run_z) ** 2) - half
                if apart < margin:
                    level, beyond = line[index, 2] + t * rise, max(apart - 1, 0.0)
                    slack = batter * beyond * (1 + beyond / 16)  # steeper further out, so that it meets any hillside
                    out[2, row, column] = max(out[2, row, column], level - slack)
                    out[3, row, column] = min(out[3, row, column], level + slack)
                    if apart < out[0, row, column]:
                        out[0, row, column], out[1, row, column], out[4, row, column] = apart, level, first + index


def _empty_corridor(window: Window, margin: float) -> Array:
    return np.tile(np.array([margin, 0, -np.inf, np.inf, 0], np.float64)[:, None, None], (1, *window.shape))


def road_corridor(
    roads: Sequence[Earthwork], window: Window, stride: int, margin: float, cell_size: float = 1.0
) -> Corridor:
    """One corridor for some roads, whose stations are numbered on from one to the next."""
    out, (xs, zs), first = _empty_corridor(window, margin), centres(window, stride), 0
    for road in roads:
        line, half_width = (
            np.pad(road.survey, ((0, 0), (0, 4 - road.survey.shape[1]))),
            max(road.half_width, 0.6 * stride),
        )
        _corridor(line, first, half_width, float(margin), BATTER * cell_size, xs[0], zs[:, 0], out)
        first += len(line)
    return Corridor(*out)


def corridor(earthwork: Earthwork, window: Window, stride: int, margin: float, cell_size: float = 1.0) -> Corridor:
    """The corridor of a road or an area. Inside an area, `apart` is minus the distance to its edge."""
    if isinstance(earthwork.feature, Road):
        return road_corridor([earthwork], window, stride, margin, cell_size)
    out, (xs, zs), shape = _empty_corridor(window, margin), centres(window, stride), earthwork.shape()
    for ring in shapely.get_rings(shape):
        line = np.insert(shapely.get_coordinates(ring), 2, earthwork.survey or 0, axis=1)
        _corridor(line, 0, 0.0, float(margin), BATTER * cell_size, xs[0], zs[:, 0], out)
    inside = covered(shape, window, stride)
    out[0, inside] *= -1
    out[1:4, inside] = earthwork.survey or 0
    return Corridor(*out)


def _stamp(mound: Mound, east: Array, south: Array) -> Array:
    """The mound's file, from 0 to 1, at positions from −1 to 1. It fades at the square's edge."""
    assert mound.file
    with open_mask(mound.file) as file:
        grid = Window(0, 0, *(min(side, int(2 * mound.radius) + 1) for side in file.grid.shape[::-1]))
        values = np.nan_to_num(resampler(file, grid)(grid))
    if mound.file.suffix.lower() not in PICTURES:
        values = (values - values.min()) / max(float(np.ptp(values)), 1e-9)
    places = np.broadcast_arrays((south + 1) / 2 * grid.depth - 0.5, (east + 1) / 2 * grid.width - 0.5)
    edge = smoothstep(1, 0.9, np.abs(east)) * smoothstep(1, 0.9, np.abs(south))
    return scipy.ndimage.map_coordinates(values.clip(0, 1), places, order=1, mode="nearest") * edge


def _mound(mound: Mound, window: Window, stride: int, seed: int) -> Array:
    """The metres that it adds: a dome with spurs and gullies on its flanks."""
    east, south = ((along - at) / mound.radius for along, at in zip(centres(window, stride), mound.at, strict=True))
    if mound.file:
        return mound.height * _stamp(mound, east, south)
    spurs = fractal(subkey(seed, "mounds"), window, max(0.7 * mound.radius / stride, 2), 4, 0.45, ridged=True)
    out = np.sqrt(east * east + south * south) * (1.14 - 0.2 * spurs.clip(-1.3, 0.7))
    return mound.height * np.square(np.maximum(1 - out * out, 0))


def spare_summits(heights: Array, base: Array, earthworks: Earthworks, window: Window, stride: int) -> Array:
    """The heights, with each peak's top as `base`, the landscape, has it."""
    near = list(earthworks.near(window, Peak, stride))
    heights = heights.copy() if near else heights
    for earthwork, part in near:
        (east, south), ((x, z),), cells = centres(part, stride), earthwork.feature.points, part.within(window)
        heights[cells] += (base[cells] - heights[cells]) * smoothstep(REACHES[Peak], 6, np.hypot(east - x, south - z))
    return heights


def _cut_and_fill(ground: Array, found: Corridor, shoulder: float) -> Array:
    """The metres that the ground rises by."""
    apart, level, floor, ceiling, _ = found
    # Between the legs of a hairpin both slopes cannot hold, and the ground takes the middle.
    held = (np.minimum(np.maximum(ground, floor), ceiling) + np.maximum(np.minimum(ground, ceiling), floor)) / 2
    return (np.where(apart <= 1, level, held) - ground) * smoothstep(shoulder, shoulder / 2, apart)


def move_earth(
    heights: Array, earthworks: Earthworks, window: Window, stride: int, seed: int, cell_size: float
) -> Array:
    """The heights with mounds on them, and with the cuttings and embankments of sites and roads."""
    near = [pair for kind in (Mound, Site, Road) for pair in earthworks.graded(window, kind, stride)]
    draped = earthworks.draped(window, stride, bedded=True)
    heights = heights.copy() if near or draped else heights
    for earthwork, part in near:
        ground = heights[part.within(window)]
        if isinstance(earthwork.feature, Mound):
            ground += _mound(earthwork.feature, part, stride, seed)
        else:
            ground += _cut_and_fill(ground, corridor(earthwork, part, stride, SHOULDER, cell_size), SHOULDER)
    if draped:
        found = road_corridor(draped, window, stride, DRAPED_SHOULDER, cell_size)
        cells = found.apart < DRAPED_SHOULDER
        moved = _cut_and_fill(heights[cells], Corridor(*(values[cells] for values in found)), DRAPED_SHOULDER)
        heights[cells] += moved.clip(-DRAPED_DEPTH, DRAPED_DEPTH)
    return heights


def _surface_roads(roads: Sequence[Earthwork], found: Corridor, dry: Array, drawn: Array) -> None:
    """In place, mark the roads, and their bridges and fords, in the layer `drawn`."""
    on = found.apart <= 0
    station = found.station[on].astype(np.intp)
    rooms = np.concatenate([road.survey[:, 3:].sum(axis=1) for road in roads])
    materials = [1 + MATERIALS.index(vars(road.feature)["material"]) for road in roads]
    drawn[on, BUILT] = np.where(dry[on], ROAD, np.where(rooms[station] * rooms[station + 1] > 0, BRIDGE, FORD))
    drawn[on & dry, PAINT] = np.repeat(materials, [len(road.survey) for road in roads])[station[dry[on]]]
    drawn[on & dry, CLEARED] = 255


def pave(heights: Array, wet: Array, earthworks: Earthworks, window: Window, stride: int) -> tuple[Array, Array]:
    """The heights with sites and roads at their levels, and the layer `drawn`."""
    drawn = np.zeros((*window.shape, 3), np.uint8)
    for bedded in (False, True):
        if roads := earthworks.draped(window, stride, bedded):
            found = road_corridor(roads, window, stride, DRAPED_VERGE)
            drawn[(found.apart < DRAPED_VERGE) & (drawn[..., BUILT] == 0), BUILT] = VERGE
            _surface_roads(roads, found, ~wet, drawn)
            if bedded:  # it is only raised, since a bank that the water needs may stand above it
                raised = found.level.astype(np.float32).clip(heights, heights + np.float32(DRAPED_DEPTH))
                heights = np.where((found.apart <= 0) & ~wet, raised, heights)
    # Where two meet, a site keeps its level, and otherwise the earlier road.
    near = [*reversed(earthworks.graded(window, Road, stride)), *earthworks.near(window, Site, stride)]
    heights = heights.copy() if near else heights
    for earthwork, part in near:
        cells, found = part.within(window), corridor(earthwork, part, stride, WIDEST_CROWN + 2)
        on, dry, built = found.apart <= 0, ~wet[cells], drawn[cells][..., BUILT]
        np.copyto(heights[cells], found.level, "same_kind", on & dry)
        verge = VERGE * (found.apart < WIDEST_CROWN + 2)
        np.maximum(built, np.where(on & dry, SITE, verge).astype(np.uint8), out=built)
        drawn[cells][on & dry, CLEARED] = 255
        if isinstance(earthwork.feature, Road):
            _surface_roads([earthwork], found, dry, drawn[cells])
    return heights, drawn


def bridge_decks(built: Array, earthworks: Earthworks, window: Window) -> Array:
    """Float32 [z, x]: the height of each bridge's deck, and NaN elsewhere."""
    heights, draped = np.full(window.shape, np.nan, np.float32), earthworks.draped(window, 1, bedded=True)
    groups = [([earthwork], part) for earthwork, part in reversed(earthworks.graded(window, Road))]
    for roads, part in [(draped, window), *groups] if draped else groups:
        cells, found = part.within(window), road_corridor(roads, part, 1, 1)
        np.copyto(heights[cells], found.level, "same_kind", (found.apart <= 0) & (built[cells] == BRIDGE))
    return heights


def _zone_share(earthwork: Earthwork, whole: Window, window: Window, stride: int, seed: int) -> Array:
    """0.5 at a zone's edge, and 1 well inside it."""
    assert isinstance(earthwork.feature, Zone)
    if (is_exact := earthwork.feature.exact) and (outline := earthwork.feature.outline):
        return filled([np.array([*ring, ring[0]]) for ring in (outline, *earthwork.feature.holes)], window, stride)
    ragged = 0 if is_exact else fractal(subkey(seed, "zones"), window, max(90 / stride, 2), 6, 0.72).clip(-1, 1)
    if mask := earthwork.feature.mask:
        step = max(1 << ((max(whole.shape) - 1) // MASK_SIDE).bit_length(), stride)
        share = upsample(read_mask(mask.file, whole.reduced(step).shape, mask.legend), step // stride, window).clip(
            0, 1
        )
        share = 1 - share if mask.invert else share
        return share + 0.9 * ragged * share * (1 - share)
    shape = earthwork.shape()
    # Limited by the zone's size, so that a small one keeps its shape.
    stray = min(RAGGED, 0.2 * shape.area / shape.length) if earthwork.feature.biome else 0
    apart = corridor(earthwork, window, stride, RAGGED + FEATHER).apart + stray * ragged
    return (0.5 - apart / (2 * FEATHER)).clip(0, 1)


def paint_zones(
    maps: Mapping[str, Array],
    earthworks: Earthworks,
    window: Window,
    stride: int,
    seed: int,
    warmth: Mapping[str, Array],
) -> dict[str, Array]:
    """The layers `temperature`, `biome` and `drawn`, with the zones on their dry cells. Later ones lie over earlier.

    `warmth` has, for every biome in order, the lowest and the highest `temperature` that a zone of it may have.
    """
    near = list(earthworks.near(window, Zone, stride))
    layers = {name: maps[name].copy() if near else maps[name] for name in ("temperature", "biome", "drawn")}
    for earthwork, part in near:
        zone, cells = earthwork.feature, part.within(window)
        assert isinstance(zone, Zone)
        temperature, biome, drawn = (values[cells] for values in layers.values())
        share = _zone_share(earthwork, earthworks.whole, part, stride, seed)
        inside = (share > 0.5) & (maps["water_kind"][cells] == 0)
        if zone.over:
            inside &= np.isin(biome, [list(warmth).index(name) for name in zone.over])
        if zone.biomes:
            usual = np.array([warmth[name].mean() for name in zone.biomes])
            suited = np.abs(np.arange(256)[:, None] - usual).argmin(axis=1)  # by the value of `temperature`
            biome[inside] = np.array([list(warmth).index(name) for name in zone.biomes])[suited][temperature[inside]]
        if isinstance(zone.biome, str) and not zone.exact:
            change = temperature.clip(*warmth[zone.biome]).astype(np.float32) - temperature
            temperature[:] = np.rint(temperature + change * smoothstep(0, 0.55, share))
        if zone.material:
            drawn[inside & (drawn[..., BUILT] < ROAD), PAINT] = 1 + MATERIALS.index(zone.material)
        if zone.plants is not None:
            drawn[inside & (drawn[..., BUILT] < SITE), CLEARED] = round(255 * (1 - zone.plants))
    return layers
