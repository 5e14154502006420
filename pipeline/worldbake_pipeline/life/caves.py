"""Caves: chambers on a lattice of levels, tunnels between them, ramps up to the surface, and sealed pools.

They are planned on the coarse environment grid. Carving then keeps a roof under the real ground, and avoids water.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.focal import focal_min
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey, uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.environment import Environment
from worldbake_pipeline.voxels.blocks import SOURCE
from worldbake_pipeline.voxels.rock import DEEPSLATE
from worldbake_pipeline.voxels.runs import VoxelRuns, pack_run
from worldbake_pipeline.voxels.scale import Scale

# In blocks: between nodes, from the floor to the first level, between levels, and from a node's floor to the surface.
PITCH, FIRST_LEVEL, LEVELS_APART, COVER = 44, 7, 15, 12
# Chances of a tunnel to each neighbour, of a ramp to the next level, of a chamber, of a pool in it, and of an entrance.
TUNNEL, RAMP, CHAMBER, POOL, ENTRANCE = 0.38, 0.3, 0.3, 0.55, 0.3
# An entrance climbs at this slope for at most this many cells, plus an overrun in case the ground is higher.
CLIMB, LONGEST_ENTRANCE, OVERRUN = 0.45, 72, 12
# Blocks of roof, which is thicker under a shore since sand falls in a game; and the cells between a cave and water.
ROOF, SANDY_ROOF, FROM_WATER = 6, 10, 3
CAVE_REACH = FROM_WATER + 1
WIDEST_POOL, DEEPEST_POOL = 7, 3
MOLTEN_DEPTH = 0.3  # pools below this share of the sea's level are molten
PIECES = 8  # straight pieces in a tunnel
COMPASS = np.array([(1, 0), (0.7, 0.7), (0, 1), (-0.7, 0.7), (-1, 0), (-0.7, -0.7), (0, -1), (0.7, -0.7)])


class CavePlan(NamedTuple):
    pieces: Array  # [piece, 11]: x, z, floor, radius and height at both ends, and 1 if it may break the surface
    pools: Array  # [pool, 4]: x, z, the y of its surface, and its radius


class _Lattice:
    """The nodes that can affect a window, as arrays [level, row, column]."""

    def __init__(self, seed: int, window: Window, whole: Window, environment: Environment, scale: Scale) -> None:
        self._seed, self.environment, self._scale = seed, environment, scale
        area = window.grown(LONGEST_ENTRANCE + OVERRUN + PITCH).reduced(PITCH)
        levels = max((scale.voxel_height - FIRST_LEVEL - COVER) // LEVELS_APART + 1, 1)
        self.level, self._row, self._column = np.ogrid[:levels, area.z : area.south, area.x : area.east]
        self.x = (self._column + 0.25 + 0.5 * self.chance("x")) * PITCH
        self.z = (self._row + 0.25 + 0.5 * self.chance("z")) * PITCH
        self.y = np.rint(FIRST_LEVEL + LEVELS_APART * self.level + 5 * (self.chance("y") - 0.5))
        inside = (np.minimum(self.x, self.z) > COVER) & (self.x < whole.width - COVER) & (self.z < whole.depth - COVER)
        self.exists = inside & (self.y + COVER <= self.top(environment.at(environment.lowest, self.x, self.z)))

    def chance(self, name: str) -> Array:
        key = subkey(self._seed, f"cave {name}")
        return uniform(key, self._column, self._row + (self.level << 24)).astype(np.float64)

    def top(self, metres: Array) -> Array:
        return self._scale.sea_level + (metres - self._scale.datum) / self._scale.block_height


def _neighbour_values(values: Array, up: int, south: int, east: int) -> Array:
    """Each node's neighbour's value, which is 0 past the lattice."""
    return np.roll(np.pad(values, 1), (-up, -south, -east), (0, 1, 2))[1:-1, 1:-1, 1:-1]


def _tunnels(nodes: _Lattice, name: str, chosen: Array, end: list[Array], opens: bool = False) -> Array:
    """The pieces of a winding tunnel from each chosen node to its `end`, which is x, z and y."""
    x, z, y, to_x, to_z, to_y = (values[chosen][:, None] for values in (nodes.x, nodes.z, nodes.y, *end))
    bend, twist, size, swell = (nodes.chance(f"{name} {n}")[chosen][:, None] - 0.5 for n in range(4))
    t = np.linspace(0, 1, PIECES + 1)
    arch = 4 * t * (1 - t)
    wave = arch * (1 - 2 * t) * 2.6
    aside = (arch * bend + 0.6 * wave * twist) * (0.12 if opens else 0.42)
    radius = 2.5 + arch * size + 1.2 * wave * swell
    across, along = to_x - x, to_z - z
    centre = [x + t * across - aside * along, z + t * along + aside * across, y + t * (to_y - y)]
    points = np.stack([*centre, radius, 1.25 * radius + 1.6], axis=-1)
    flags = np.full((len(points), PIECES, 1), opens)
    return np.concatenate([points[:, :-1], points[:, 1:], flags], axis=-1).reshape(-1, 11)


def _entrances(nodes: _Lattice, amount: float) -> Array:
    """Ramps from some of the highest nodes, each in the direction that reaches dry ground soonest."""
    highest = nodes.exists & ~_neighbour_values(nodes.exists, 1, 0, 0) & (nodes.chance("entrance") < ENTRANCE * amount)
    run, environment = np.arange(8, LONGEST_ENTRANCE + 1, 4), nodes.environment
    x, z, y = (values[highest][:, None, None] for values in (nodes.x, nodes.z, nodes.y))
    xs, zs = x + COMPASS[:, :1] * run, z + COMPASS[:, 1:] * run
    heights = environment.at(environment.smooth, xs, zs) + environment.at(environment.lift, xs, zs)
    rock = nodes.top(heights) - (y + CLIMB * run)
    drowned = np.cumsum((environment.at(environment.ashore, xs, zs) < 10) & (rock < 2 * SANDY_ROOF), axis=-1) > 0
    lengths = np.where((rock <= 0) & ~drowned, run, np.inf).min(axis=-1)
    direction, length = COMPASS[lengths.argmin(axis=-1)], lengths.min(axis=-1) + OVERRUN
    found, end = np.isfinite(length), [nodes.x.copy(), nodes.z.copy(), nodes.y.copy()]
    highest[highest] = found
    for values, change in zip(end, (direction[found, 0], direction[found, 1], CLIMB), strict=True):
        values[highest] += change * length[found]
    return _tunnels(nodes, "entrance", highest, end, opens=True)


def plan_caves(
    seed: int, window: Window, whole: Window, environment: Environment, scale: Scale, amount: float
) -> CavePlan:
    nodes, pieces = _Lattice(seed, window, whole, environment, scale), []
    has_ramp_down = np.zeros(nodes.exists.shape, np.bool_)
    for name, direction, chance in (
        ("east", (0, 0, 1), TUNNEL),
        ("south", (0, 1, 0), TUNNEL),
        ("south-east", (0, 1, 1), 0.6 * TUNNEL),
        ("south-west", (0, 1, -1), 0.6 * TUNNEL),
        ("up east", (1, 0, 1), RAMP / 2),
        ("up south", (1, 1, 0), RAMP / 2),
    ):
        end = [_neighbour_values(values, *direction) for values in (nodes.x, nodes.z, nodes.y)]
        walkable = np.abs(end[2] - nodes.y) < 0.6 * np.hypot(end[0] - nodes.x, end[1] - nodes.z)
        possible = nodes.exists & _neighbour_values(nodes.exists, *direction) & walkable
        chosen = possible & (nodes.chance(name) < chance * amount)
        pieces.append(_tunnels(nodes, name, chosen, end))
        has_ramp_down |= np.roll(chosen, direction, (0, 1, 2)) & bool(direction[0])
    chambers = nodes.exists & (nodes.chance("chamber") < CHAMBER * amount)
    radius, height = 6 + 7 * nodes.chance("radius") ** 1.5, 6 + 5 * nodes.chance("height")
    ends = np.stack([nodes.x, nodes.z, nodes.y, radius, height], axis=-1)[chambers]
    pieces += [np.column_stack([ends, ends, np.zeros(len(ends))]), _entrances(nodes, amount)]
    # At most one pool per lattice square, so that no two touch. A pool would bury a ramp down from its chamber.
    draw = np.where(chambers & ~has_ramp_down, nodes.chance("pool"), 1)
    pools = (draw < POOL) & (nodes.level == draw.argmin(axis=0))
    basins = np.stack([nodes.x, nodes.z, nodes.y - 1, np.minimum(radius - 3, WIDEST_POOL)], axis=-1)[pools]
    every = np.concatenate(pieces)
    nearby = np.argsort(every[:, 1] // PITCH * 2**24 + every[:, 0], kind="stable")  # carving then stays in the cache
    return CavePlan(every[nearby], basins)


@kernel
def _carve(
    pieces: Array, ground: Array, ceilings: Array, rough: Array, x0: int, z0: int, key: int, mouths: Array
) -> Array:
    """Runs of air, and 1 in `mouths` where they break the surface. `ceilings` is [2, z, x]: with a roof, without."""
    (depth, width), capacity = ground.shape, 0
    for piece in pieces:
        reach = 2.6 * max(piece[3], piece[8]) + 3
        capacity += int((abs(piece[5] - piece[0]) + reach) * (abs(piece[6] - piece[1]) + reach))
    out, count = np.empty(capacity, np.int64), 0
    for index in range(len(pieces)):
        x1, z1, y1, r1, h1, x2, z2, y2, r2, h2, opens = pieces[index]
        reach, run_x, run_z, ceiling = 1.3 * max(r1, r2), x2 - x1, z2 - z1, ceilings[int(opens)]
        per_run = 1 / max(run_x * run_x + run_z * run_z, 1e-9)
        for z in range(max(int(min(z1, z2) - reach) - z0, 0), min(int(max(z1, z2) + reach) + 1 - z0, depth)):
            for x in range(max(int(min(x1, x2) - reach) - x0, 0), min(int(max(x1, x2) + reach) + 1 - x0, width)):
                along = ((x + x0 - x1) * run_x + (z + z0 - z1) * run_z) * per_run
                t, noise = min(max(along, 0.0), 1.0), min(max(rough[z, x], -1.0), 1.0)
                radius = (r1 + t * (r2 - r1)) * (1.04 + 0.24 * noise)
                dist2 = (x + x0 - x1 - t * run_x) ** 2 + (z + z0 - z1 - t * run_z) ** 2
                if dist2 >= radius * radius:
                    continue
                dist2 /= radius * radius
                # The floor keeps its slope past a piece's end, or each joint would be a step.
                floor, height = y1 + along * (y2 - y1), (h1 + t * (h2 - h1)) * np.sqrt(1 - 0.8 * dist2) + 0.7 * noise
                if height > 6.5 and fraction(scramble(key, x + x0, z + z0), 0) < 0.05:
                    height -= 3  # a stalactite
                bottom = max(int(floor + 0.5 + dist2 * dist2), 2)
                top = min(int(floor + height - 0.5), ceiling[z, x])
                if bottom <= top:
                    out[count], count = pack_run(x, z, bottom, top, 0, 0), count + 1
                    mouths[z, x] |= top >= ground[z, x]
    return out[:count]


@kernel
def _fill_pools(pools: Array, blocks: Array, ground: Array, deep: Array, rough: Array, x0: int, z0: int) -> Array:
    """Runs for each pool: a slab of rock with a bowl of fluid in it, so that no tunnel can drain it.

    `blocks` has each pool's rock and fluid. `deep` is the highest y that is roofed in a column and its neighbours.
    """
    reach = int(WIDEST_POOL / 0.8) + 3
    out, count = np.empty(2 * len(pools) * (2 * reach + 1) ** 2, np.int64), 0
    for index in range(len(pools)):
        east, south, radius, top = pools[index, 0], pools[index, 1], pools[index, 3], int(pools[index, 2])
        bottom = max(top - DEEPEST_POOL, 1)
        for z in range(max(int(south) - reach - z0, 0), min(int(south) + reach + 1 - z0, ground.shape[0])):
            for x in range(max(int(east) - reach - x0, 0), min(int(east) + reach + 1 - x0, ground.shape[1])):
                distance = np.sqrt((x + x0 - east) ** 2 + (z + z0 - south) ** 2)
                depth = DEEPEST_POOL * (1 - (distance * (1 + 0.2 * min(max(rough[z, x], -1.0), 1.0)) / radius) ** 2)
                if distance < radius / 0.8 + 1.5 and ground[z, x] > top:
                    out[count], count = pack_run(x, z, bottom, top, blocks[index, 0], 0), count + 1
                if depth > 0 and deep[z, x] > top:
                    bed = max(top - int(depth), bottom + 1)
                    out[count], count = pack_run(x, z, bed, top, blocks[index, 1], SOURCE), count + 1
    return out[:count]


def carve_caves(
    plan: CavePlan, maps: Mapping[str, Array], window: Window, seed: int, scale: Scale, block_ids: Mapping[str, int]
) -> tuple[VoxelRuns, Array]:
    """The caves' voxels, and the layer `cave_mouth`. `maps` holds `ground_top` and `water_top`."""
    ground, rough = maps["ground_top"], fractal(subkey(seed, "cave walls"), window, 7, 1)
    roofed = ground - np.where(ground <= scale.sea_level + 2, np.int16(SANDY_ROOF), np.int16(ROOF))
    dry = focal_min(np.where(maps["water_top"] >= 0, roofed, np.int16(scale.voxel_height)), FROM_WATER)
    ceilings, mouths = np.stack([np.minimum(roofed, dry), np.minimum(ground, dry)]), np.zeros(window.shape, np.uint8)
    parts = [_carve(plan.pieces, ground, ceilings, rough, window.x, window.z, subkey(seed, "stalactites"), mouths)]
    rock = np.where(plan.pools[:, 2] <= scale.sea_level * DEEPSLATE, block_ids["deepslate"], block_ids["stone"])
    fluid = np.where(plan.pools[:, 2] < scale.sea_level * MOLTEN_DEPTH, block_ids["molten"], block_ids["water"])
    deep = focal_min(ceilings[0], 1)
    parts.append(_fill_pools(plan.pools, np.column_stack([rock, fluid]), ground, deep, rough, window.x, window.z))
    return VoxelRuns(window, np.concatenate(parts)), mouths
