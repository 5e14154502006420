"""The plan of the caves: tunnels, streams, shafts, entrances, chambers, halls and pools, as straight pieces."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.caves.lattice import (
    CHARACTERS,
    COMPASS,
    LAVA,
    LEVELS_APART,
    PITCH,
    PLAIN,
    RIFT,
    CaveLattice,
    CaveSetting,
)

# A piece is a row: the x, z, floor, radius and height at each end, then its form and its character.
# For a fluid, the floor is the y of its surface, and the height is its depth.
X, Z, FLOOR, RADIUS, HEIGHT = range(5)
END, FORM, CHARACTER, COLUMNS = 5, 10, 11, 12
# The forms. An OPENING may break the surface, and a VAULT has pillars. A STREAM is cut off square at its lower end.
TUBE, OPENING, VAULT, STREAM, POOL, MOLTEN_POOL = range(6)

# Each node's chances.
TUNNEL, RAMP, SHAFT, SPRING, CHAMBER, HAS_POOL, ENTRANCE, SINKHOLE = 0.38, 0.1, 0.13, 0.085, 0.2, 0.45, 0.36, 0.05
STEEPEST = 0.58  # slope of a tunnel, so that it can be walked
# An entrance climbs at this slope for at most this many cells, plus an overrun in case the ground is higher.
CLIMB, LONGEST_ENTRANCE, OVERRUN = 0.45, 72, 12
STREAM_LENGTH = 3  # tunnels from the last spring to the sump
# Cells from a window to the furthest node that decides what is in it: up a stream, and on to a hall beside its spring.
NETWORK_REACH = (STREAM_LENGTH + 3) * PITCH
MOLTEN_DEPTH = 0.3  # pools below this share of the sea's level are molten
ABOVE_MOLTEN = 7  # blocks from there to the lowest water
DEEPEST_POOL, THICKEST_SKYLIGHT = 3, 46  # blocks
PIECES = 8  # straight pieces in a tunnel
# By character: a tunnel's radius and height, and how much it winds.
SECTIONS = {
    "plain": (2.5, 4.8, 0.42),
    "rift": (1.8, 12.5, 0.12),
    "lava": (3.2, 5.6, 0.5),
    "crystal": (2.4, 4.8, 0.36),
    "dripstone": (2.9, 6.0, 0.42),
    "lush": (3.0, 5.8, 0.42),
}
SECTION = np.array([SECTIONS[name] for name in CHARACTERS])
ALONG = np.linspace(0, 1, PIECES + 1)


class CavePlan(NamedTuple):
    nodes: CaveLattice
    pieces: Array  # [piece, COLUMNS]
    room: Array  # for each node, the radius of open cave around it, or 0 if no tunnel leads there


def _joined(starts: Array, ends: Array, form: Array | int, character: Array | int) -> Array:
    """Pieces from the arrays [..., END] of their two ends."""
    pieces = np.empty((*starts.shape[:-1], COLUMNS))
    pieces[..., :END], pieces[..., END:FORM], pieces[..., FORM], pieces[..., CHARACTER] = starts, ends, form, character
    return pieces.reshape(-1, COLUMNS)


def _domes(nodes: CaveLattice, chosen: Array, form: Array | int, *values: Array | float) -> Array:
    """A piece of no length for each chosen node. `values` are those of one end."""
    *end, forms = (np.broadcast_to(one, chosen.shape)[chosen] for one in (*values, form))
    return _joined(np.column_stack(end), np.column_stack(end), forms, nodes.character[chosen])


def _aside(nodes: CaveLattice, name: str, distance: Array | float, turn: int = 0) -> tuple[Array, Array]:
    """A point at some distance from each node. `turn` is in eighths, from the direction that `name` draws."""
    east, south = COMPASS[((8 * nodes.chance(name)).astype(np.intp) + turn) % 8].T
    return nodes.x + east * distance, nodes.z + south * distance


def _course(nodes: CaveLattice, name: str, starts: Array, end: Array, characters: Array, winding: float = 1) -> Array:
    """[tunnel, PIECES + 1, END]: points of a winding tunnel from each of `starts` to its `end`, [3, tunnel].

    `characters` is [2, tunnel], for the two ends.
    """
    x, z, y = (values[starts, None] for values in (nodes.x, nodes.z, nodes.y))
    bend, twist, size, swell = (nodes.chance(f"{name} {n}")[starts, None] - 0.5 for n in range(4))
    first, last = SECTION[characters].transpose(0, 2, 1)[..., None]
    radius, height, winds = first + ALONG * (last - first)
    arch = 4 * ALONG * (1 - ALONG)
    wave = arch * (1 - 2 * ALONG) * 2.6
    aside, girth = (arch * bend + 0.6 * wave * twist) * winds * winding, 1 + 0.4 * arch * size + 0.48 * wave * swell
    across, along, rise = end[..., None] - (x, z, y)
    centre = x + ALONG * across - aside * along, z + ALONG * along + aside * across, y + ALONG * rise
    return np.stack([*centre, np.maximum(radius * girth, 1.6), height * (0.35 + 0.65 * girth)], axis=-1)


def _between(nodes: CaveLattice, name: str, starts: Array, ends: Array) -> tuple[Array, Array]:
    """The course from each of some nodes to another, and the character of each of its pieces."""
    characters, end = nodes.character[np.stack([starts, ends])], np.stack([nodes.x, nodes.z, nodes.y])[:, ends]
    return _course(nodes, name, starts, end, characters), characters.T.repeat(PIECES // 2, axis=1)


def _distances(nodes: CaveLattice, starts: Array, ends: Array) -> Array:
    return np.asarray(np.sqrt(np.square(nodes.x[ends] - nodes.x[starts]) + np.square(nodes.z[ends] - nodes.z[starts])))


def _lowest_water(nodes: CaveLattice) -> float:
    return nodes.setting.scale.sea_level * MOLTEN_DEPTH + ABOVE_MOLTEN


def _drain(nodes: CaveLattice) -> Array:
    """The node to which each one's stream runs, or −1. A district's streams all head roughly one way, so they join."""
    heading = (8 * nodes.chance("drainage", 6)).astype(np.intp) + (3 * nodes.chance("veer")).astype(np.intp)
    east, south = np.rint(COMPASS[heading % 8]).astype(np.intp).T
    receivers = nodes.neighbour(east, south, -3)
    drains = (receivers >= 0) & (nodes.y[receivers] >= _lowest_water(nodes))
    wet = drains & (nodes.chance("spring") < SPRING * nodes.setting.amount)
    for _ in range(STREAM_LENGTH - 1):
        wet[receivers[wet]] = True
        wet &= drains
    return np.where(wet, receivers, -1)


def _streams(nodes: CaveLattice, receivers: Array) -> list[Array]:
    """A stream runs down the middle of its tunnel in steps. Most steep ones drop in one fall, into a plunge pool."""
    starts = np.flatnonzero(receivers >= 0)
    course, characters = _between(nodes, "stream", starts, ends := receivers[starts])
    course[..., RADIUS], course[..., HEIGHT] = course[..., RADIUS].clip(2.6) + 1, course[..., HEIGHT].clip(5.5)
    drop, into_hall = nodes.y[starts] - nodes.y[ends], nodes.is_hall[ends]
    fall = np.where((drop > 9) & (nodes.chance("fall")[starts] < 0.6) | into_hall, drop - 3, 0).clip(0)[:, None]
    at_wall = PIECES * (1 - 0.9 * nodes.hall_radius[ends] / _distances(nodes, starts, ends))
    lip = np.where(into_hall, at_wall, 2 + 5 * nodes.chance("lip")[starts]).clip(1, PIECES - 1).astype(np.intp)[:, None]
    course[..., FLOOR] += fall * ALONG
    tunnel, number = np.stack([course[:, :-1], course[:, 1:]]), np.arange(PIECES)
    tunnel[..., FLOOR] -= fall * (number >= lip)
    water, plunges = tunnel.copy(), (number == lip) & (fall > 0)
    water[..., FLOOR], water[..., RADIUS], water[..., HEIGHT] = tunnel[..., FLOOR] - 1, 0.4 * tunnel[..., RADIUS], 1.4
    tunnel[0, ..., HEIGHT] += plunges * (fall + 1)
    tunnel[0, ..., RADIUS] += plunges * 1.5
    basins = water[0][plunges]
    basins[:, RADIUS], basins[:, HEIGHT] = 3.2, DEEPEST_POOL
    fed = np.isin(np.arange(len(receivers)), ends)
    is_source_or_sump = fed != (receivers >= 0)
    return [
        _joined(tunnel[0], tunnel[1], TUBE, characters),
        _joined(water[0], water[1], STREAM, characters),
        _joined(basins, basins, POOL, PLAIN),
        _domes(nodes, is_source_or_sump, TUBE, nodes.x, nodes.z, nodes.y, 5 + 2 * fed, 7),
        _domes(nodes, is_source_or_sump, POOL, nodes.x, nodes.z, nodes.y - 1, 2.5 + 1.5 * fed, DEEPEST_POOL),
    ]


def _tunnels(nodes: CaveLattice, receivers: Array) -> tuple[list[Array], Array]:
    """The dry tunnels, and which nodes they reach. A ramp goes to the next level up."""
    pieces, reached, own = [], np.zeros(len(receivers), np.bool_), np.arange(len(receivers))
    for name, east, south, levels, chance in (
        ("east", 1, 0, 0.5, TUNNEL),
        ("south", 0, 1, 0.5, TUNNEL),
        ("south-east", 1, 1, 0.5, 0.6 * TUNNEL),
        ("south-west", -1, 1, 0.5, 0.6 * TUNNEL),
        ("up east", 1, 0, 1.5, RAMP),
        ("up north-west", -1, -1, 1.5, RAMP),
    ):
        ends = nodes.neighbour(east, south, levels * LEVELS_APART)
        chances = chance * nodes.setting.amount * (1 + (nodes.is_hall | nodes.is_hall[ends]))
        chosen = (ends >= 0) & (nodes.chance(name) < chances) & (receivers != ends) & (receivers[ends] != own)
        starts = own[chosen & (np.abs(nodes.y[ends] - nodes.y) < STEEPEST * _distances(nodes, own, ends))]
        course, characters = _between(nodes, name, starts, ends[starts])
        pieces.append(_joined(course[:, :-1], course[:, 1:], TUBE, characters))
        reached[starts] = reached[ends[starts]] = True
    return pieces, reached


def _spurs(nodes: CaveLattice, chosen: Array, x: Array, z: Array) -> Array:
    """A level tunnel from each chosen node to a point."""
    starts = np.column_stack(np.broadcast_arrays(nodes.x, nodes.z, nodes.y, 2.2, 4.5))[chosen]
    return _joined(starts, np.column_stack([x, z, starts[:, FLOOR:]]), TUBE, nodes.character[chosen])


def _shafts(nodes: CaveLattice, above: Array, reached: Array) -> list[Array]:
    """Pits from one level to the next, which stand aside so that they cut no path. One under another is deeper."""
    setting, chosen = nodes.setting, (above >= 0) & reached & reached[above] & ~nodes.is_hall[above]
    chosen &= nodes.chance("shaft", 2) + 0.3 * nodes.chance("shaft") < 0.15 + SHAFT * setting.amount
    x, z = (nodes.column + 0.5) * PITCH + 13, (nodes.row + 0.5) * PITCH - 13
    chosen &= (nodes.column + nodes.row) % 2 == 0
    upper = np.isin(np.arange(len(above)), above[chosen])
    radius, sky = 2.8 + 2.2 * nodes.chance("shaft radius"), 3 * setting.scale.voxel_height
    is_inland = setting.environment.at(setting.environment.ashore, nodes.x, nodes.z) > 28
    cover = nodes.surface - nodes.y - nodes.hall_height
    is_sinkhole = (above < 0) & reached & (nodes.chance("sinkhole") < SINKHOLE * setting.amount) & ~nodes.is_hall
    opens = is_inland & (cover < THICKEST_SKYLIGHT) & (is_sinkhole | nodes.is_hall)
    sky_x, sky_z = _aside(nodes, "lobes", 6 + 0.15 * nodes.hall_radius, 1)
    return [
        _domes(nodes, chosen, TUBE, x, z, nodes.y, radius, LEVELS_APART + 9),
        _spurs(nodes, either := chosen | upper, x[either], z[either]),
        _domes(nodes, opens, OPENING, sky_x, sky_z, nodes.y, radius + 0.1 * nodes.hall_radius, sky),
        _spurs(nodes, opens, sky_x[opens], sky_z[opens]),
    ]


def _entrances(nodes: CaveLattice, highest: Array) -> Array:
    """Ramps from some of the highest nodes, each in the direction that reaches dry ground soonest."""
    setting, environment, run = nodes.setting, nodes.setting.environment, np.arange(8, LONGEST_ENTRANCE + 1, 4)
    starts = np.flatnonzero(highest & (nodes.chance("entrance") < ENTRANCE * setting.amount))
    x, z, y = (values[starts, None, None] for values in (nodes.x, nodes.z, nodes.y))
    xs, zs = x + COMPASS[:, :1] * run, z + COMPASS[:, 1:] * run
    rock = setting.y_at(environment.smooth, xs, zs) - (y + CLIMB * run)
    drowned = np.cumsum((environment.at(environment.ashore, xs, zs) < 10) & (rock < 20), axis=-1) > 0
    lengths = np.where((rock <= 0) & ~drowned, run, np.inf).min(axis=-1)
    found = np.isfinite(length := lengths.min(axis=-1) + OVERRUN)
    starts, (east, south), length = starts[found], COMPASS[lengths.argmin(axis=-1)[found]].T, length[found]
    end = np.stack(
        [nodes.x[starts] + east * length, nodes.z[starts] + south * length, nodes.y[starts] + CLIMB * length]
    )
    course = _course(nodes, "entrance", starts, end, np.full((2, len(starts)), PLAIN), winding=0.3)
    return _joined(course[:, :-1], course[:, 1:], OPENING, PLAIN)


def _rooms(nodes: CaveLattice, reached: Array) -> tuple[list[Array], Array]:
    """Chambers and halls, and the radius of each. Both are domes that overlap, with any pool off to one side."""
    hall, x, z, y = nodes.is_hall, nodes.x, nodes.z, nodes.y
    chamber = reached & ~hall & (nodes.character != RIFT) & (nodes.chance("chamber") < CHAMBER * nodes.setting.amount)
    radius = np.where(hall, nodes.hall_radius, 6 + 6 * np.square(nodes.chance("radius")))
    height, room = np.where(hall, nodes.hall_height, 7 + 6 * nodes.chance("height")), hall | chamber
    bay, form = _aside(nodes, "lobes", np.where(hall, 0.48, 0.7) * radius), np.where(hall, VAULT, TUBE)
    pieces = [
        _domes(nodes, room, form, x, z, y, np.where(hall, 0.8, 1) * radius, height),
        _domes(nodes, room, TUBE, *bay, y, np.where(hall, 0.55, 0.8) * radius, 0.75 * height),
        *(
            _domes(nodes, hall, VAULT, *_aside(nodes, "lobes", radius / 2, turn), y, radius / 2, 0.7 * height)
            for turn in (3, 5)
        ),
    ]
    is_molten = y - 1 < nodes.setting.scale.sea_level * MOLTEN_DEPTH
    has_pool = hall | (chamber & (nodes.chance("pool") < HAS_POOL + 0.3 * (nodes.character == LAVA)))
    has_pool &= is_molten | (y >= _lowest_water(nodes))
    size = np.where(hall, 0.42, 0.56) * radius
    pieces.append(_domes(nodes, has_pool, np.where(is_molten, MOLTEN_POOL, POOL), *bay, y - 1, size, DEEPEST_POOL))
    return pieces, np.where(room, radius, 3) * reached


def piece_bounds(pieces: Array) -> tuple[Array, Array]:
    """The least and the greatest x and z, [piece, 2], that the pieces may touch."""
    reach = 1.3 * np.maximum(pieces[:, RADIUS], pieces[:, END + RADIUS])[:, None] + 1
    ends = pieces[:, X : Z + 1], pieces[:, END + X : END + Z + 1]
    return np.minimum(*ends) - reach, np.maximum(*ends) + reach


def plan_caves(setting: CaveSetting, window: Window) -> CavePlan:
    """The pieces that touch a window, in an order that does not depend on it."""
    nodes = CaveLattice(setting, window.grown(NETWORK_REACH))
    if not len(nodes.x):
        return CavePlan(nodes, np.empty((0, COLUMNS)), nodes.x)
    receivers, above = _drain(nodes), nodes.neighbour(0, 0, 1.5 * LEVELS_APART)
    tunnels, reached = _tunnels(nodes, receivers)
    rooms, room = _rooms(nodes, reached)
    others = *_streams(nodes, receivers), *_shafts(nodes, above, reached), _entrances(nodes, (above < 0) & reached)
    pieces = np.concatenate([*tunnels, *rooms, *others])
    low, high = piece_bounds(pieces)
    pieces = pieces[((high >= window[:2]) & (low < (window.east, window.south))).all(axis=1)]
    nearby = np.argsort(pieces[:, Z] // PITCH * 2**24 + pieces[:, X], kind="stable")  # carving then stays in the cache
    return CavePlan(nodes, pieces[nearby], room)
