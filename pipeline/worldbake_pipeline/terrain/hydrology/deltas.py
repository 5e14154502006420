"""Deltas: new land at a river's mouth, in proportion to its sediment, crossed by distributaries.

The channels come first, as a tree that fans out over the open water. Land then grows along them,
nearest to the apex and to a channel first, until the sediment is spent. Each channel ends where
it leaves that land. Where there are no waves the land keeps close to the channels, as a bird's
foot. Waves spread it along the shore, into lobes and then into one arc with bars before it.
"""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to, nearest_true
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import at_points, blur, smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.graph import reachable

NODE_SPACING = 2.0  # cells
RAYS = 72
CROSSINGS = 14  # tries at a channel that rejoins
# In radians: the least open water that a delta needs, and the most that it fans over.
NARROWEST_FAN, WIDEST_FAN = 1.0, 2.8
# Land grows this much more slowly away from a channel than along it: in still water, and under the most waves.
LEVEE = (9.0, 0.5)
# In grains above the water: the levees and beach ridges, and the marsh between them.
TOP, MARSH = 1.45, 0.4
# The radii, in cells, between which a delta comes to have room for its channels to meander.
GREAT = (300.0, 600.0)
BEND_WIDTHS, BEND_SWING = 10.0, 0.17  # a meander's wavelength in river widths, and its amplitude in wavelengths


class DeltaSite(NamedTuple):
    x: float  # the river's last node on land, in cells
    z: float
    area: float  # cells of land to build
    width: float  # of its larger channels, in cells
    level: float  # of the water that the river enters, in metres
    waves: float  # from 0, where the river alone shapes the delta, to 1
    key: int
    clearance: float = 1.0  # the share of its radius that must be open water; it grows around obstacles further out

    @property
    def radius(self) -> float:
        """About how far the land will reach, in cells. Fingers go further than a fan."""
        return float(np.sqrt(1.1 * self.area)) * (1 + 0.7 * (1 - self.waves) ** 2)


class Distributaries(NamedTuple):
    """A delta's channels. Every array is [nodes], each node after its parent. The first is the site's own node."""

    x: Array  # float64, in world cells
    z: Array
    parents: Array  # the next node upstream; the first node is its own
    shares: Array  # of the river's discharge
    distance: Array  # cells along the channels from the first

    def edges(self) -> Array:
        """[nodes − 1, 2]: the parent, and then the node, for every node but the first."""
        return np.column_stack([self.parents[1:], np.arange(1, self.parents.size)])


def chance(key: int, name: str) -> float:
    return (subkey(key, name) & 0xFFFF) / 0x10000


@functools.lru_cache(maxsize=1)
def _rays(step: int, extent: float) -> tuple[Array, Array, Array]:
    """The angles of the rays, and how far east and south their samples lie, as [ray, sample]."""
    angles, along = np.arange(RAYS) * (2 * np.pi / RAYS), np.linspace(min(0.2 * extent, 3.0 * step), extent, 24)
    return angles, np.cos(angles)[:, None] * along, np.sin(angles)[:, None] * along


def _open_fan(water: Array, step: int, x: float, z: float, extent: float) -> tuple[float, float, float]:
    """Look for open water within `extent` world cells of a point. Returns three angles, in radians.

    They are the direction and the width of the widest arc of open water, and the direction in which the water goes on
    farthest.
    """
    angles, east, south = _rays(step, extent)
    rows, columns = (np.floor(places / step).astype(np.int64) for places in (z + south, x + east))
    inside = (rows.view(np.uint64) < water.shape[0]) & (columns.view(np.uint64) < water.shape[1])
    wet = inside & water.take(rows * water.shape[1] + columns, mode="clip")
    is_open = wet.all(axis=1)
    free = np.where(is_open, wet.shape[1], wet.argmin(axis=1))
    onward = angles[np.argmax(scipy.ndimage.uniform_filter1d(free.astype(float), 7, mode="wrap"))]
    if not is_open.any():
        return onward, 0.0, onward
    runs, _ = scipy.ndimage.label(np.tile(is_open, 2))
    rays = np.flatnonzero(runs == 1 + np.argmax(np.bincount(runs)[1:]))[:RAYS]
    return rays.mean() * 2 * np.pi / RAYS, rays.size * 2 * np.pi / RAYS, onward


def _meander(site: DeltaSite, x: Array, z: Array, water: Array, step: int) -> tuple[Array, Array]:
    """Swing a great delta's nodes from side to side, less so near the old coast.

    Each node turns about the site by a smooth function of its position, so channels that did not cross still do not.
    """
    if site.radius <= GREAT[0]:
        return x, z
    points, wavelength = x - site.x + 1j * (z - site.z), max(BEND_WIDTHS * site.width, 0.2 * site.radius)
    away, swing = np.abs(points) + 1e-9, BEND_SWING * wavelength * np.interp(site.radius, GREAT, (0, 1))
    box = Window(int(site.x // step), int(site.z // step), 1, 1).grown(int(away.max() / step) + 2)
    box = box.clipped(grid := Window.from_shape(water.shape))

    def at_nodes(field: Array) -> Array:
        return at_points(field.astype(np.float32), (x + 0.5) / step - 0.5 - box.x, (z + 0.5) / step - 0.5 - box.z)

    phase, size = (
        at_nodes(fractal(subkey(site.key, name), box, 1.3 * wavelength / step, 1)) for name in ("bends", "bend sizes")
    )
    room = at_nodes(blur(distance_to(~water[box.within(grid)]).clip(0, box.width).astype(np.float32), 2)) * step
    aside = np.minimum(swing * (0.85 + 0.3 * size), 0.7 * room) * smoothstep(0, 0.5 * wavelength, away)
    wave = np.sin(2 * np.pi * away / wavelength + 2.2 * phase)
    points *= np.exp(1j * aside * (1.2 - 0.2 * wave * wave) * wave / away)  # a bend is rounder than a sine's crest
    return site.x + points.real, site.z + points.imag


def grow_distributaries(site: DeltaSite, water: Array, step: int) -> Distributaries | None:
    """Channels that fan out over the open water, or None where there is too little of it.

    `water` is bool [z, x] on the global grid. Each channel owns a sector of the fan and forks within it,
    so no two cross.
    """
    radius, drift = site.radius, 1.2 * (chance(site.key, "drift") - 0.5)
    nodes = [(site.x, site.z, 0, 1.0, 0.0)]
    extent = 1.15 * site.clearance * np.sqrt(site.area)
    while (fan := _open_fan(water, step, nodes[-1][0], nodes[-1][1], extent))[1] < NARROWEST_FAN:
        if nodes[-1][4] > 0.8 * radius:  # the main channel has filled its bay without finding open water
            return None
        for _ in range(max(step // 4, 2)):
            x, z, _, _, distance = nodes[-1]
            step_x, step_z = NODE_SPACING * np.cos(fan[2]), NODE_SPACING * np.sin(fan[2])
            nodes.append((x + step_x, z + step_z, len(nodes) - 1, 1.0, distance + NODE_SPACING))
    apex_x, apex_z, _, _, trunk = nodes[-1]
    half, parts = min(fan[1], WIDEST_FAN) / 2, [[np.array(column) for column in zip(*nodes, strict=True)]]

    def branch(name: str, parent: int, start: float, angle: float, low: float, high: float, share: float) -> None:
        length = chance(site.key, f"{name} length")
        end = start + radius * (0.14 + 0.3 * length if start else 0.06 + 0.3 * length * (1 - site.waves))
        # Two channels need room between them for land.
        forks = not start or (
            len(name) < 6
            and share > (0.13 + 0.4 * site.waves**2) * min(3 / np.sqrt(site.width), 1)
            and (high - low) * (end + 0.3 * radius) > 4 * site.width + 12
        )
        along = np.arange(start + NODE_SPACING, (end if forks else 2.2 * radius) + NODE_SPACING, NODE_SPACING)
        turned = smoothstep(start - 0.25 * radius, start + 0.4 * radius, along)
        turned = (turned - turned[0]) / max(1 - turned[0], 1e-6) if start else np.ones(along.size)
        wavelength = 7 + 2.4 * site.width * np.sqrt(share) + 0.04 * radius
        sway = fractal(subkey(site.key, name), Window(0, 0, along.size, 1), wavelength, 2)[0] * 1.0 * wavelength
        sway = sway * smoothstep(start, start + 1.5 * wavelength, along) / (along + 0.2 * radius)
        angles = angle + ((low + high) / 2 - angle) * turned + np.clip(sway, (low - high) / 3, (high - low) / 3)
        bearing = angles + drift * np.minimum(along / radius, 1.3)  # a current along the shore turns them all
        x, z = apex_x + along * np.cos(bearing), apex_z + along * np.sin(bearing)
        own = sum(part[0].size for part in parts) + np.arange(along.size)
        parts.append([x, z, np.append(parent, own[:-1]), np.full(along.size, share), trunk + along])
        parent = int(own[-1])
        if forks:
            part = 0.28 + 0.44 * chance(site.key, f"{name} share")
            split = low + part * (high - low)
            branch(name + "l", parent, along[-1], angles[-1], low, split, share * part)
            branch(name + "r", parent, along[-1], angles[-1], split, high, share * (1 - part))

    branch("t", len(nodes) - 1, 0.0, fan[0], fan[0] - half, fan[0] + half, 1.0)
    east, south, parents, shares, distances = map(np.concatenate, zip(*parts, strict=True))
    east, south = (along.astype(np.float32).astype(np.float64) for along in _meander(site, east, south, water, step))
    return Distributaries(east, south, parents, shares, distances)


def _from_apex(site: DeltaSite, box: Window, step: int) -> Array:
    south, east = np.ogrid[box.z : box.south, box.x : box.east]
    return np.sqrt((east - site.x / step) ** 2 + (south - site.z / step) ** 2).astype(np.float32)


def _delta_plain(site: DeltaSite, box: Window, step: int, age: Array, levee: Array, water: Array) -> Array:
    """The plain's height above the water, in grains. Cells become land in order of `age`, up to the site's area.

    `levee` is the cells from a channel's bank. Levees follow the channels, and ridges the wave-built shore; between
    them lies marsh. Bars stand off the shore: long ones where there are waves, and short ones elsewhere.
    """
    radius, ages = float(np.sqrt(site.area)), np.sort(age[water])
    belt = np.float32(max((0.2 - 0.11 * site.waves) * radius, 2.0 * step))
    grain = fractal(subkey(site.key, "plain"), box, max(0.15 * radius / step, 4), 3).clip(-1, 1)
    broken = fractal(subkey(site.key, "bars"), box, max((0.12 + 0.5 * site.waves) * radius / step, 4), 2)
    banks, cells = smoothstep(0.07 * radius + 2 * step, 0, levee), site.area / step**2
    wanted, crowded = cells, 3 * smoothstep(0.5, 0.8, np.hypot(*np.gradient(age / belt)))  # no room for a bar there
    for _ in range(3):  # the bars take some of the sediment
        ahead = (ages[int(np.clip(wanted, 0, ages.size - 1))] - age) / belt
        phase = ahead * np.float32(0.9)
        ridges = site.waves * smoothstep(3.5, 1.5, ahead) * (1 - 2 * np.abs(phase - np.floor(phase) - 0.5))
        top = MARSH * (1 + 0.6 * grain) + (TOP - MARSH) * np.maximum(banks, ridges)
        shore = np.where(ahead > 0, top * ahead / (0.15 + np.abs(ahead)), ahead * (0.7 - 0.25 * ahead))
        bars = 0.9 - 7 * (ahead + 1.25) ** 2 - 2.2 * smoothstep(0.35, -0.25, broken - 0.5 * (1 - site.waves))
        shore = np.maximum(shore, bars - crowded)
        wanted += cells - np.count_nonzero((shore >= 0) & water)
    return shore.astype(np.float32)


def build_land(
    site: DeltaSite, tree: Distributaries, bed: Array, water: Array, allowed: Array, step: int, unit: float
) -> tuple[Window, Array]:
    """A window of the global grid, and the metres to add there, float32 [z, x]: the plain and its underwater slope.

    The arguments cover the whole global grid. `bed` is the ground in metres. The bool `water` marks the open water, and
    `allowed` the cells that may be raised.
    """
    grid, extent = Window.from_shape(water.shape), int(tree.distance.max() / step * 1.1) + 8
    box = Window(int(site.x // step), int(site.z // step), 1, 1).grown(extent).clipped(grid)
    rows, columns = (tree.z // step).astype(np.int64) - box.z, (tree.x // step).astype(np.int64) - box.x
    inside = (rows >= 0) & (rows < box.depth) & (columns >= 0) & (columns < box.width)
    old_land = ~water[box.within(grid)]
    stranded = old_land[rows.clip(0, box.depth - 1), columns.clip(0, box.width - 1)] & (tree.distance > 8 * step)
    inside &= ~reachable(tree.edges(), stranded)
    inside[0] = True
    lag = np.full(box.shape, np.inf, np.float32)  # a small channel builds out more slowly
    np.minimum.at(lag, (rows[inside], columns[inside]), (tree.distance * (1.25 - 0.6 * np.sqrt(tree.shares)))[inside])
    aside, nearest = nearest_true(np.isfinite(lag))
    radius, aside = float(np.sqrt(site.area)), aside.astype(np.float32)
    levee = np.maximum(aside * step - max(0.8 * site.width, 1.5 * step), 0)
    age = blur(lag.take(nearest), 6) + np.float32(LEVEE[0] * (LEVEE[1] / LEVEE[0]) ** site.waves) * levee
    age += np.float32(np.interp(site.waves, (0.45, 0.95), (0, 0.85))) * (step * _from_apex(site, box, step) - age)
    # Sediment neither crosses a headland nor reaches the map's edge.
    (south, east), (to_south, to_east) = np.ogrid[: box.depth, : box.width], np.divmod(nearest, box.width)
    delay, southward, eastward = np.minimum(aside * step, 0.5 * radius) * ~old_land, to_south - south, to_east - east
    for t in (0.2, 0.4, 0.6, 0.8):
        between = (south + t * southward).astype(np.int32) * box.width + (east + t * eastward).astype(np.int32)
        age += old_land.take(between) * delay
    column, row = east + box.x, south + box.z
    to_edge = np.minimum(np.minimum(column, grid.width - 1 - column), np.minimum(row, grid.depth - 1 - row))
    age += (np.maximum(1 - to_edge * step / (0.9 * radius), 0) ** 4 * 5 * radius).astype(np.float32)
    # Waves round the tips, and noise makes some lobes older than others.
    age = blur(age, int(np.clip(2 * ((0.012 + 0.09 * site.waves) * radius / step) ** 2, 1, 40)))
    age *= 1 + (0.22 - 0.19 * site.waves) * fractal(subkey(site.key, "lobes"), box, 0.6 * radius / step, 5, 0.55)
    shore = _delta_plain(site, box, step, age, levee, water[box.within(grid)])
    # The underwater slope follows the shore, so that no channel shows in it.
    offshore = distance_to(shore >= -1) * (step / max(0.13 * radius, 2 * step))
    plain = np.where(shore < -1, -1 - offshore * (0.9 + 0.5 * offshore), shore).astype(np.float32)
    plain += (blur(plain.clip(-60), 8) - plain) * smoothstep(0.6, 2.5, -plain)
    # Scree at the foot of the old coast. Without it, upsampling would dip the plain under water there.
    scree = 0.5 * blur(np.maximum(bed[box.within(grid)] - site.level, 0).astype(np.float32), 1) / unit
    plain += scree * water[box.within(grid)] * smoothstep(0, 0.3, plain)
    fade = 1 - smoothstep(0.6 * extent, extent, _from_apex(site, box, step))
    added = np.maximum(site.level + unit * plain - bed[box.within(grid)], 0) * fade * allowed[box.within(grid)]
    return box, added.astype(np.float32)


def trim(
    tree: Distributaries, world: Window, above_water: Callable[[Array, Array], Array], unit: float
) -> tuple[Array, Array]:
    """Two bool [nodes] arrays: the nodes that stay as channels, and those of them that are mouths.

    `above_water` takes the columns and rows of world cells, and gives their ground's metres above the water. A branch
    ends at its first node under water. One that runs into old land, or out of the world, is dropped.
    """
    column, row = np.rint(tree.x).astype(np.int64), np.rint(tree.z).astype(np.int64)
    outside = (tree.x < 0) | (tree.x > world.width - 1) | (tree.z < 0) | (tree.z > world.depth - 1)
    heights = above_water(column.clip(0, world.width - 1), row.clip(0, world.depth - 1))
    # The first cells are the river's own, whatever their ground.
    ashore = tree.distance <= 2 * NODE_SPACING
    wet, blocked = (heights < 0) & ~ashore, outside | ((heights > 2.5 * unit) & ~ashore)
    cut_off = reachable(tree.edges(), blocked | (wet[tree.parents] & (np.arange(wet.size) > 0)))
    mouths = wet & ~cut_off
    return reachable(np.ascontiguousarray(tree.edges()[::-1, ::-1]), mouths), mouths


def anabranches(site: DeltaSite, tree: Distributaries, inland: Array) -> Iterator[tuple[int, Array, int]]:
    """Curved channels that leave one `inland` node and rejoin another downstream, enclosing an island.

    Each is the first node, its own nodes as complex x + iz, and the node that it joins.
    """
    points, nodes = tree.x + 1j * tree.z, np.flatnonzero(inland)
    heading = points - points[tree.parents[tree.parents]]
    heading /= np.abs(heading) + 1e-9
    length, used = max(0.27 * site.radius, 6 * site.width, 20), np.zeros(points.size, np.bool_)
    for attempt in range(CROSSINGS if nodes.size else 0):
        start = nodes[int(chance(site.key, f"crossing {attempt}") * nodes.size)]
        ahead = (points[nodes] - points[start]) * heading[start].conj() / length
        # A neighbouring channel, if one is near enough. Else the same one, by a bow to the side.
        fits = np.abs(ahead.real - 1) + np.abs(np.abs(ahead.imag) - 0.45)
        fits[tree.distance[nodes] < tree.distance[start] + 0.6 * length] = np.inf
        end = nodes[best := np.argmin(fits)]
        if fits[best] > 0.6 or used[start] or used[end] or np.count_nonzero(tree.parents == start) > 1:
            continue
        swing = np.exp(1j * np.copysign(0.9, ahead[best].imag))
        bow = 1 if abs(ahead[best].imag) > 0.25 else swing.conj()
        first, last = points[start], points[end]  # of a cubic Bézier curve
        controls = first + 0.45 * length * heading[start] * swing, last - 0.4 * length * heading[end] * bow
        t = np.linspace(0, 1, int(1.2 * abs(last - first) / NODE_SPACING) + 2)[1:-1]
        curve = (1 - t) ** 3 * first + 3 * t * (1 - t) * ((1 - t) * controls[0] + t * controls[1]) + t**3 * last
        middle = curve[t.size // 3 : -(t.size // 3), None]
        if site.radius > GREAT[0] and np.abs(middle - points[nodes]).min() < site.width:  # it would cut across a bend
            continue
        used |= np.abs(points - curve[t.size // 2]) < 0.55 * length
        yield int(start), curve.astype(np.complex64), int(end)
