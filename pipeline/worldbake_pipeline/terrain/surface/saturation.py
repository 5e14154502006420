"""The saturation model: rain soaks the ground, what it cannot hold runs off with some soil, and sun dries it.

Each cell holds water up to a capacity that grows with its soil. Water above that stands on the
surface, and passes to the lowest of the four neighbours by ground plus standing water. All cells
move at once, and by at most half the difference in level, or the water would rock to and fro.
Water and soil are conserved: only rain, sun and drains change their totals. The reach is two
cells a step. Soil that moves does not change the ground's height.
"""

from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.randomness import subkey

ROCK, SOIL, SAND, MUD, WET_ROCK, WET_SAND, UNDER_WATER = range(7)
# A state is float32 [MAPS, z, x], and these index it. GROUND is the height and LOOSE the depth of soil,
# in metres. DRAINS is 1 where water leaves, RAIN multiplies the rain, and WATER is in `UNIT`s.
# GRASS and TREES are cover from 0 to 1. The map after each holds the cover that it grows back to.
GROUND, DRAINS, RAIN, WATER, LOOSE, GRASS, TREES, MAPS = 0, 1, 2, 3, 4, 5, 7, 9
ZERO, ONE = np.float32(0), np.float32(1)
# Metres of water in one unit, which is about what a metre of soil holds.
UNIT = np.float32(0.1)
ROCK_CAPACITY, SOIL_CAPACITY = np.float32(0.12), np.float32(0.9)
# Metres of loose ground: under the first it is bare rock, and over the second it is sand.
THIN, DEEP = np.float32(0.15), np.float32(1.5)
# Metres of soil that a unit of running water takes along.
CARRIED = np.float32(0.015)
# Units of standing water that make mud, and harm plants.
FLOODED = np.float32(0.12)
# Each step, a flooded plant loses the first share of its cover,
# and any other regains the second share of what it lacks.
GRASS_DECLINE, GRASS_RECOVERY = np.float32(0.3), np.float32(0.15)
TREE_DECLINE, TREE_RECOVERY = np.float32(0.06), np.float32(0.04)
STEPS_AT_ONCE = 8


@inlined
def capacity(soil: Any) -> Any:
    """The units of water that ground with `soil` metres of soil can hold."""
    return ROCK_CAPACITY + SOIL_CAPACITY * soil


@kernel
def _soak(state: Array, z: int, amount: np.float32, levels: Array, excess: Array) -> None:
    """Apply rain, or sun if `amount` is negative, to row `z` of the state, and let its plants grow or decline.

    Fills `excess`, [x], with the units of standing water, and `levels`, [x + 2], with the height of its surface. The
    first and last of `levels` stay infinite, as walls.
    """
    ground, drains, rain, inner = state[GROUND, z], state[DRAINS, z], state[RAIN, z], levels[1:]
    water, soil = state[WATER, z], state[LOOSE, z]
    for x in range(ground.size):
        water[x] = max(water[x] + (amount * rain[x] if amount > ZERO else amount), ZERO) * (ONE - drains[x])
        excess[x] = max(water[x] - capacity(soil[x]), ZERO)
        inner[x] = ground[x] + UNIT * excess[x]
    for plant, decline, recovery in ((GRASS, GRASS_DECLINE, GRASS_RECOVERY), (TREES, TREE_DECLINE, TREE_RECOVERY)):
        cover, full = state[plant, z], state[plant + 1, z]
        for x in range(ground.size):
            grown = cover[x] + recovery * (full[x] - cover[x])
            cover[x] = cover[x] - decline * cover[x] if excess[x] > FLOODED else grown


@kernel
def _spill(north: Array, levels: Array, south: Array, excess: Array, soil: Array, out: Array) -> None:
    """Fill `out`, [3, x + 2], with what each cell of a row passes on: the direction, the water and the soil.

    Directions are 1 west, 2 east, 3 north and 4 south. The first three arguments are rows of `_soak`'s levels.
    """
    directions, water, carried = out[0, 1:], out[1, 1:], out[2, 1:]
    for x in range(excess.size):
        across, down = min(levels[x], levels[x + 2]), min(north[x + 1], south[x + 1])
        sideways = np.float32(1 if levels[x] <= levels[x + 2] else 2)
        lengthways = np.float32(3 if north[x + 1] <= south[x + 1] else 4)
        directions[x] = sideways if across <= down else lengthways
        moved = min(excess[x], max(levels[x + 1] - min(across, down), ZERO) * (np.float32(0.5) / UNIT))
        water[x], carried[x] = moved, min(soil[x], CARRIED * moved)


@kernel
def _gather(north: Array, row: Array, south: Array, part: int, total: Array) -> None:
    """Update a row's `total` of water (`part` 1) or soil (2) in place, from three rows of `_spill`'s moves."""
    directions, from_north, from_south = row[0], north[0], south[0]
    moved, down, up = row[part], north[part], south[part]
    for x in range(total.size):
        west, east, above, below = moved[x], moved[x + 2], down[x + 1], up[x + 1]
        across = (west if directions[x] == 2 else ZERO) + (east if directions[x + 2] == 1 else ZERO)
        along = (above if from_north[x + 1] == 4 else ZERO) + (below if from_south[x + 1] == 3 else ZERO)
        total[x] = total[x] - moved[x + 1] + (across + along)


@kernel
def _sweep_row(state: Array, z: int, amount: np.float32, levels: Array, excess: Array, moves: Array) -> None:
    """Soak row `z`, spill the row before it, and gather the row before that.

    The scratch arrays hold the last four rows, each at its number modulo 4.
    """
    depth, row = state.shape[1], z - 1
    if z < depth:
        _soak(state, z, amount, levels[z & 3], excess[z & 3])
    else:
        levels[z & 3] = np.inf
    if 0 <= row < depth:
        _spill(levels[(z - 2) & 3], levels[row & 3], levels[z & 3], excess[row & 3], state[LOOSE, row], moves[row & 3])
    else:
        moves[row & 3] = 0
    if z >= 2:
        for part in (1, 2):
            _gather(moves[(z - 3) & 3], moves[(z - 2) & 3], moves[row & 3], part, state[WATER - 1 + part, z - 2])


@kernel
def advance(state: Array, amounts: Array) -> None:
    """Change a state in place, by one step for each of the float32 `amounts`: rain if positive, sun if negative.

    Steps follow each other down the map two rows apart, so that a row is fetched from memory once for several.
    """
    depth, width = state.shape[1:]
    for first in range(0, amounts.size, STEPS_AT_ONCE):
        steps = min(STEPS_AT_ONCE, amounts.size - first)
        levels, excess = np.full((steps, 4, width + 2), np.inf, np.float32), np.empty((steps, 4, width), np.float32)
        moves = np.zeros((steps, 4, 3, width + 2), np.float32)
        for front in range(depth + 2 * steps):
            for step in range(steps):
                z = front - 2 * step
                if 0 <= z < depth + 2:
                    _sweep_row(state, z, amounts[first + step], levels[step], excess[step], moves[step])


@kernel
def state_maps(state: Array) -> tuple[Array, Array, Array]:
    """Three [z, x] maps: float32 saturation from 0 to 1, float32 metres of standing water, and uint8 ground type."""
    shape = state.shape[1], state.shape[2]
    saturation, standing, types = np.empty(shape, np.float32), np.empty(shape, np.float32), np.empty(shape, np.uint8)
    for z in range(shape[0]):
        drains, water, soil = state[DRAINS, z], state[WATER, z], state[LOOSE, z]
        for x in range(shape[1]):
            held, limit, drain = water[x] * (ONE - drains[x]), capacity(soil[x]), drains[x]
            saturation[z, x], standing[z, x] = max(min(held / limit, ONE), drain), max(held - limit, ZERO) * UNIT
            dry = ROCK if soil[x] < THIN else SOIL if soil[x] < DEEP else SAND
            wet = WET_ROCK if soil[x] < THIN else MUD if soil[x] < DEEP else WET_SAND
            types[z, x] = UNDER_WATER if drain else wet if held - limit > FLOODED else dry
    return saturation, standing, types


def spell_amounts(seed: int, first: int, spells: int, steps: int, rain: float, sun: float) -> Array:
    """Float32 [spells · steps]: the water that each step adds or takes, starting with spell number `first`.

    Even spells are rainy and odd ones sunny. Each has a seeded strength from 0.6 to 1.4.
    """
    strengths = [0.6 + 0.8 * (subkey(seed, f"spell {n}") & 0xFFFF) / 0x10000 for n in range(first, first + spells)]
    amounts = [strength * (-sun if n % 2 else rain) for n, strength in enumerate(strengths, first)]
    return np.repeat(np.array(amounts, np.float32), steps)


class WeatherMap:
    """Ground under weather. Each argument but `heights` (metres, [z, x]) is a number or a map of its shape.

    `soil` is metres of loose ground, and `saturation` how full it starts. `rainfall` multiplies
    the rain. `grass` and `trees` are the cover, from 0 to 1, that they start at and grow back to.
    Cells where `drains` is true, such as rivers, take away the water that reaches them.

    The properties are [z, x] maps, all float32 but for the uint8 `ground_type`. `water`, `soil`, `grass`
    and `trees` are views, which change with each step.
    """

    def __init__(
        self,
        heights: Any,
        *,
        soil: Any = 1.0,
        saturation: Any = 0.5,
        rainfall: Any = 1.0,
        grass: Any = 1.0,
        trees: Any = 0.5,
        drains: Any = False,
    ) -> None:
        if np.ndim(heights) != 2 or not np.size(heights):
            raise InputError(f"heights: must be a two-dimensional array with cells (got the shape {np.shape(heights)})")
        self._state = np.empty((MAPS, *np.shape(heights)), np.float32)
        given = {"heights": heights, "drains": drains, "rainfall": rainfall, "saturation": saturation, "soil": soil}
        for index, (name, values) in enumerate([*given.items(), *[("grass", grass)] * 2, *[("trees", trees)] * 2]):
            try:
                self._state[index] = values
            except (ValueError, TypeError):
                raise InputError(f"{name}: must be a number, or a map of the shape {np.shape(heights)}") from None
            low, high = self._state[index].min(), self._state[index].max()
            if not (np.isfinite(low) and np.isfinite(high) and (low >= 0 or name == "heights")):
                raise InputError(f"{name}: must be finite" + (", and not negative" if index else ""))
        self._state[DRAINS] = self._state[DRAINS] > 0
        self._state[WATER] *= self.capacity

    def _advance(self, amounts: Array) -> None:
        advance(self._state, amounts)
        self._state[WATER] *= 1 - self._state[DRAINS]

    def rain(self, steps: int = 1, amount: float = 0.1) -> None:
        """Steps that each add `amount` of water. A metre of soil holds about 1."""
        self._advance(self._steady(steps, amount))

    def sun(self, steps: int = 1, amount: float = 0.1) -> None:
        """Steps that each take up to `amount` of water."""
        self._advance(-self._steady(steps, amount))

    @staticmethod
    def _steady(steps: int, amount: float) -> Array:
        if not (isinstance(steps, int | np.integer) and 0 <= steps <= 1_000_000):
            raise InputError(f"steps: must be a whole number from 0 to 1,000,000 (got {steps!r})")
        if not 0 <= amount <= 1000:
            raise InputError(f"amount: must be from 0 to 1000 (got {amount!r})")
        return np.full(steps, amount, np.float32)

    @property
    def water(self) -> Array:
        """All the water of each cell, in the ground and on it."""
        return self._state[WATER]

    @property
    def soil(self) -> Array:
        return self._state[LOOSE]

    @property
    def grass(self) -> Array:
        return self._state[GRASS]

    @property
    def trees(self) -> Array:
        return self._state[TREES]

    @property
    def capacity(self) -> Array:
        return capacity(self.soil)

    @property
    def saturation(self) -> Array:
        """From 0, dry, to 1, full."""
        return state_maps(self._state)[0]

    @property
    def standing_water(self) -> Array:
        """Its depth in metres."""
        return state_maps(self._state)[1]

    @property
    def ground_type(self) -> Array:
        """0 rock, 1 soil, 2 sand, 3 mud, 4 wet rock, 5 wet sand, 6 a drain."""
        return state_maps(self._state)[2]
