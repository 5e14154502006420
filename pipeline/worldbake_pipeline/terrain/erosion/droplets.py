"""Droplet erosion that gives the same ground however the world is cut into regions.

A droplet runs downhill, takes up sediment while it carries less than its capacity (in proportion
to its recent fall and its water), and drops it otherwise. Free droplets would affect each other
without limit, so each is confined to a world-aligned patch. Four passes shift the patches by half
their width, and capacity fades toward a patch's edge by weights that add up to 1, so no patch shows.
Every droplet puts down all that it took, so mass is conserved.

Heights are in cells.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.base.sharing import idle_cores, spread
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey
from worldbake_pipeline.grids.resample import blur_whole
from worldbake_pipeline.grids.window import Window

# 16 KiB of heights, which stay in the first-level cache.
PATCH = 64
AREA = PATCH * PATCH
# Each pass's offset of the patches, as (x, z). Every change of offset widens the margin that a region
# needs, and this order has few changes.
PASSES = ((32, 0), (0, 0), (0, 32), (32, 32))
# Droplets that move together, each in one lane of a vector.
LANES = 32
STEPS = 32
# Capacity tapers over the last steps: a load dropped at once would leave a spike.
TAPER = 10
# Passes of blur over a patch's sediment. Left where it fell, it would dam the gullies into pits.
SPREAD = 8

ZERO, ONE = np.float32(0), np.float32(1)
# A droplet's energy is a running mean of its fall. With the last fall alone, each bump would grow.
GRAVITY, DRAG = np.float32(0.25), np.float32(0.75)
EVAPORATION = np.float32(0.015)
MIN_SLOPE = np.float32(0.01)
# A step never takes more than this share of its fall, or it would dig a pit.
MAX_CUT = np.float32(0.5)
# A step of a trailing droplet (see `DropletParams`) fills at most this share of the water's depth,
# or the shore would grow a dike.
SILTING = np.float32(0.03)
# A trailing droplet sheds its load within this many cells of a patch's edge, or deposits would line the edge.
EDGE_MARGIN, SHEDDING = 4, np.float32(0.5)


class DropletParams(NamedTuple):
    """How droplets behave. Shares are from 0 to 1, and apply at each step."""

    capacity: np.float32  # the sediment that a droplet can carry for each unit of fall
    erosion: np.float32  # the share of its spare capacity that it takes up
    deposition: np.float32  # the share of its excess load that it drops
    inertia: np.float32  # the share of its direction that it keeps
    water_level: np.float32  # at or below this height it only drops sediment
    evaporation: np.float32 = EVAPORATION  # the share of its water that it loses
    least_slope: np.float32 = MIN_SLOPE  # the minimum slope used for capacity on flat ground
    steps: np.float32 = np.float32(STEPS)  # how many steps, of one cell each, it takes
    # If set, a droplet erodes the cell that it has just left, and fills the pits that it climbs out of.
    # That cuts softer gullies, but stays stable under any amount of rain. None is a type of its own,
    # so each kind of droplet is compiled apart and pays nothing for the other.
    trailing: np.float32 | None = None


@inlined
def _patch_weight(position: np.float32, trailing: bool) -> np.float32:
    """The weight of a position along one axis of a patch: 1 in the middle, and 0 at the edges."""
    t = ONE - abs(position * np.float32(2 / PATCH) - ONE)
    if trailing:
        t = min(
            max((t - np.float32(2 * EDGE_MARGIN / PATCH)) * np.float32(PATCH / (PATCH - 4 * EDGE_MARGIN)), ZERO), ONE
        )
    return t * t * (np.float32(3) - t - t)


@inlined
def _clamp(position: np.float32, edge: np.float32) -> np.float32:
    """The position, clamped from 0 to `edge`. NaN becomes 0."""
    position = position if position > ZERO else ZERO
    return position if position < edge else edge


@kernel
def run_droplets(
    patch: Array, width: int, start_x: Array, start_z: Array, count: int, params: DropletParams, fading: bool
) -> tuple[Array, Array, Array]:
    """Run `count` droplets, at most `LANES`, from start to end together, changing `patch` in place.

    `patch` is flat float32: rows of `width` heights, and after them a layer of the same size that takes the sediment.
    With `fading`, capacity fades toward the patch's edges. The starts are float32 [LANES], in cells, and so are the
    results: each droplet's last x, z and energy.

    For speed, each step reads the heights under all the droplets, moves them in one vectorised loop, and then writes
    their changes back.
    """
    area = patch.size // 2
    # Scaled, not only shifted, so that float32 keeps the edge short of the last cell on any map.
    edge_x = np.float32(min(width - 1.001, (width - 1) * 0.9999998))
    edge_z = np.float32(min(area // width - 1.001, (area // width - 1) * 0.9999998))
    # Rows of one array: with separate ones, the compiler cannot rule out overlaps, and does not vectorise.
    state = np.zeros((14, LANES), np.float32)
    x, z, heading_x, heading_z = state[0], state[1], state[2], state[3]
    energy, load, last = state[4], state[5], state[6]
    north_west, north_east, south_west, south_east = state[7], state[8], state[9], state[10]
    last_u, last_v, moved = state[11], state[12], state[13]
    cells, last_cells, layers = np.zeros(LANES, np.uint32), np.zeros(LANES, np.uint32), np.zeros(LANES, np.uint32)
    east, south, south_and_east = np.uint32(1), np.uint32(width), np.uint32(width + 1)
    for lane in range(LANES):
        x[lane], z[lane] = _clamp(start_x[lane], edge_x), _clamp(start_z[lane], edge_z)
    steps, water, trailing = int(params.steps), ONE, params.trailing is not None
    for step in range(steps):
        for lane in range(LANES):
            cell = np.uint32(np.int32(z[lane]) * np.int32(width) + np.int32(x[lane]))
            last_cells[lane], cells[lane] = cells[lane], cell
            north_west[lane], north_east[lane] = patch[cell], patch[cell + east]
            south_west[lane], south_east[lane] = patch[cell + south], patch[cell + south_and_east]
        strength = params.capacity * water * min(ONE, np.float32(max(steps - 3 - step, 0) / TAPER))
        settling = params.deposition + (ONE - params.deposition) * np.float32(max(step + 5 - steps, 0) / 4)
        final = step == steps - 1
        spreading = not trailing or step >= steps - TAPER
        for lane in range(LANES):
            u, v = x[lane] - np.floor(x[lane]), z[lane] - np.floor(z[lane])
            along_north, along_south = north_east[lane] - north_west[lane], south_east[lane] - south_west[lane]
            near, far = north_west[lane] + u * along_north, south_west[lane] + u * along_south
            slope_x, slope_z = along_north + v * (along_south - along_north), far - near
            height = near + v * slope_z
            to_x = params.inertia * heading_x[lane] - (ONE - params.inertia) * slope_x
            to_z = params.inertia * heading_z[lane] - (ONE - params.inertia) * slope_z
            scale = ONE / np.sqrt(to_x * to_x + to_z * to_z + np.float32(1e-12))
            heading_x[lane], heading_z[lane] = to_x * scale, to_z * scale
            # The lesser of the fall just made and the fall ahead, so that a hollow's floor is spared.
            ahead = -(slope_x * heading_x[lane] + slope_z * heading_z[lane])
            behind = (last[lane] - height) * moved[lane]
            fall = behind if trailing else min(behind, ahead)
            energy[lane] = max(energy[lane] * DRAG + GRAVITY * fall, ZERO)
            capacity = max(fall if trailing else energy[lane], params.least_slope) * strength
            across, down = _patch_weight(x[lane], trailing), _patch_weight(z[lane], trailing)
            capacity = capacity * across * down if fading else capacity
            dry = height > params.water_level
            spare = (capacity if dry else ZERO) - load[lane]
            taken = min(spare * params.erosion, MAX_CUT * max(fall, ZERO)) if spare > ZERO else spare * settling
            if trailing:
                taken = min(taken, spare * SHEDDING) if fading & (min(across, down) == ZERO) else taken
                taken = max(-load[lane], fall) if fall < ZERO else taken
                taken = taken if dry else max(taken, (height - params.water_level) * SILTING)
            taken = -load[lane] if final else taken
            load[lane] += taken
            last[lane] = height if trailing else height - max(taken, ZERO)
            layers[lane] = np.uint32(area if (taken < ZERO) & (spreading | (not dry)) else 0)
            was_u, was_v = last_u[lane], last_v[lane]
            last_u[lane], last_v[lane] = u, v
            u, v = was_u if trailing else u, was_v if trailing else v
            to_x, to_z = _clamp(x[lane] + heading_x[lane], edge_x), _clamp(z[lane] + heading_z[lane], edge_z)
            # Droplets that are stuck in a corner would each take the others' sediment for a climb.
            moved[lane] = ZERO if trailing & (to_x == x[lane]) & (to_z == z[lane]) else ONE
            x[lane], z[lane] = to_x, to_z
            south_share = taken * v
            north_share = taken - south_share
            north_east[lane], south_east[lane] = north_share * u, south_share * u
            north_west[lane], south_west[lane] = north_share - north_share * u, south_share - south_share * u
        for lane in range(count):
            cell = (last_cells[lane] if trailing else cells[lane]) + layers[lane]
            patch[cell] -= north_west[lane]
            patch[cell + east] -= north_east[lane]
            patch[cell + south] -= south_west[lane]
            patch[cell + south_and_east] -= south_east[lane]
        water *= ONE - params.evaporation
    return x, z, energy


@kernel
def _erode_patches(
    heights: Array, area: Array, corner: Array, counted: Array, key: int, drops: int, params: DropletParams
) -> int:
    """One pass over `area`, changing `heights` in place. Returns how many droplets fell on land in `counted`.

    `area`, `counted` and `corner` are windows as arrays (x, z, width, depth), and `heights` covers `corner`. `drops` is
    for each patch.
    """
    patch, on_land = np.zeros(2 * AREA, np.float32), 0
    start_x, start_z = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    for north in range(area[1], area[1] + area[3], PATCH):
        for west in range(area[0], area[0] + area[2], PATCH):
            dry = 0
            for row in range(PATCH):
                line, into = heights[north - corner[1] + row, west - corner[0] :], patch[row * PATCH :]
                for column in range(PATCH):
                    into[column] = line[column]
                    dry += line[column] > params.water_level
            if not dry:
                continue
            patch_key: Any = np.int64(scramble(key, west, north) >> np.uint64(1))
            for first in range(0, drops, LANES):
                count = min(LANES, drops - first)
                for lane in range(LANES):
                    bits = scramble(patch_key, first + lane, 0)
                    start_x[lane] = fraction(bits, 0) * np.float32(PATCH - 1.001)
                    start_z[lane] = fraction(bits, 1) * np.float32(PATCH - 1.001)
                    column, row = int(start_x[lane]), int(start_z[lane])
                    inside = 0 <= west + column - counted[0] < counted[2] and 0 <= north + row - counted[1] < counted[3]
                    on_land += inside and lane < count and patch[row * PATCH + column] > params.water_level
                run_droplets(patch, PATCH, start_x, start_z, count, params, True)
            sediment = blur_whole(patch[AREA:].reshape(PATCH, PATCH), SPREAD)
            patch[AREA:] = 0
            for row in range(PATCH):
                line, source = heights[north - corner[1] + row, west - corner[0] :], patch[row * PATCH :]
                for column in range(PATCH):
                    line[column] = source[column] + sediment[row, column]
    return on_land


def pass_areas(wanted: Window) -> list[Window]:
    """What each pass must cover for `wanted` to come out right. The first is the largest."""
    areas = []
    for offset in reversed(PASSES):
        wanted = wanted.snapped(PATCH, *offset)
        areas.append(wanted)
    return areas[::-1]


def erode(heights: Array, wanted: Window, counted: Window, seed: int, density: float, params: DropletParams) -> int:
    """Erode, in place, float32 [z, x] heights that cover `pass_areas(wanted)[0]`.

    Only the cells of `wanted` come out exact. `density` is in droplets per cell. Returns how many droplets fell on land
    within `counted`.
    """
    areas, drops = pass_areas(wanted), round(density * PATCH * PATCH / len(PASSES))
    if heights.shape != areas[0].shape:
        raise ValueError(f"heights of {heights.shape} do not cover {areas[0]}")
    corner, tallied = np.array(areas[0]), np.array(counted)

    def rain(key: int, area: Window) -> int:
        return _erode_patches(heights, np.array(area), corner, tallied, key, drops, params)

    fallen = 0
    for number, area in enumerate(areas):  # within a pass, no patch touches another
        rows = [area._replace(z=z, depth=PATCH) for z in range(area.z, area.south, PATCH)] if idle_cores() else [area]
        fallen += sum(spread(functools.partial(rain, subkey(seed, f"droplets {number}")), rows))
    return fallen
