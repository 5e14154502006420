"""The nodes that passages join: where they lie, which are great halls, and the character of each."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.environment import Environment
from worldbake_pipeline.terrain.geology.rock_model import RockModel
from worldbake_pipeline.voxels.rock import DEEPSLATE
from worldbake_pipeline.voxels.scale import Scale

# In blocks: between columns of nodes, between the nodes of one, the lowest floor, and from a floor to the surface.
PITCH, LEVELS_APART, LOWEST_FLOOR, COVER = 44, 20, 3, 12
# A box of this many nodes a side has one place for a great hall, and this chance of having one.
HALL_SPACING, HALL = 4, 0.75
HALL_RADIUS, HALL_HEIGHT, HALL_ROOF = (27, 38), (18, 36), 9  # blocks
# Where two meet, the later one furnishes the cave.
CHARACTERS = ("plain", "rift", "lava", "crystal", "dripstone", "lush")
PLAIN, RIFT, LAVA, CRYSTAL, DRIPSTONE, LUSH = range(len(CHARACTERS))
LUSH_DEPTH, LUSH_RAINFALL = 44, 0.7  # the most blocks under the surface, and the least `Environment.rainfall`
ROCK_SPACING = 16  # cells between the samples of the beds
COMPASS = np.array([(1, 0), (0.7, 0.7), (0, 1), (-0.7, 0.7), (-1, 0), (-0.7, -0.7), (0, -1), (0.7, -0.7)])


class CaveSetting(NamedTuple):
    """All that a world's caves depend on, before they meet the real ground."""

    seed: int
    whole: Window
    environment: Environment
    scale: Scale
    cell_size: float
    rocks: RockModel
    amount: float  # the recipe's `life.caves`

    def y_at(self, field: Array, x: Array, z: Array) -> Array:
        """A field of heights of the environment, in blocks."""
        metres = self.environment.at(field, x, z).astype(np.float64)
        return self.scale.sea_level + (metres - self.scale.datum) / self.scale.block_height


class CaveLattice:
    """The nodes in a window's columns, as flat arrays. Those within two columns of its sides may be wrong.

    Each column's levels are shifted by its own share of `LEVELS_APART`, so no height has more caves than another.
    """

    def __init__(self, setting: CaveSetting, window: Window) -> None:
        self.setting, self._area = setting, (area := window.reduced(PITCH))
        levels = setting.scale.voxel_height // LEVELS_APART
        places = np.indices((levels, *area.shape)).reshape(3, -1)
        self.level, self.row, self.column = places[0], places[1] + area.z, places[2] + area.x
        self.x = (self.column + 0.25 + 0.5 * self.chance("x")) * PITCH
        self.z = (self.row + 0.25 + 0.5 * self.chance("z")) * PITCH
        self.y = np.rint(LOWEST_FLOOR + LEVELS_APART * (self.level + self._phase(self.column, self.row)))
        self.surface = setting.y_at(setting.environment.lowest, self.x, self.z)
        self._keep(setting.whole.grown(-COVER).holds(self.x, self.z) & (self.y + COVER <= self.surface))
        self.hall_radius, self.hall_height = self._halls()
        kept = self._keep(~self._inside_halls())
        self.hall_radius, self.hall_height = self.hall_radius[kept], self.hall_height[kept]
        self.is_hall = self.hall_radius > 0
        self._numbers = np.full((levels + 2, area.depth + 2, area.width + 2), -1)
        self._numbers[self.level + 1, self.row - area.z + 1, self.column - area.x + 1] = np.arange(len(self.x))
        self.character = self._characters(area.scaled(PITCH)) if len(self.x) else self.level

    def _keep(self, kept: Array) -> Array:
        for name in ("level", "row", "column", "x", "z", "y", "surface"):
            setattr(self, name, getattr(self, name)[kept])
        return kept

    def _phase(self, column: Array, row: Array) -> Array:
        return uniform(subkey(self.setting.seed, "cave levels"), column, row).astype(np.float64)

    def chance(self, name: str, shared_by: int = 1) -> Array:
        """A number in [0, 1) for each node, which is the same in a box of `shared_by` nodes a side."""
        key, place = subkey(self.setting.seed, f"cave {name}"), self.row // shared_by + (self.level // shared_by << 24)
        return uniform(key, self.column // shared_by, place).astype(np.float64)

    def neighbour(self, east: Array | int, south: Array | int, at_most: float) -> Array:
        """For each node, the highest in a column beside it that is `at_most` blocks higher, or −1 if that is absent."""
        row, column, area = self.row + south, self.column + east, self._area
        level = np.floor((self.y + at_most - LOWEST_FLOOR) / LEVELS_APART - self._phase(column, row)).astype(np.intp)
        return self._numbers[(level + 1).clip(0, len(self._numbers) - 1), row - area.z + 1, column - area.x + 1]

    def _halls(self) -> tuple[Array, Array]:
        """Each node's radius and height as a great hall, or 0. Halls lie in the middle columns of their boxes."""
        chosen = self.chance("hall", HALL_SPACING) < HALL * self.setting.amount
        for name, place, first, count in (("x", self.column, 1, 2), ("z", self.row, 1, 2), ("y", self.level, 0, 4)):
            chosen &= place % HALL_SPACING == first + np.floor(count * self.chance(f"hall {name}", HALL_SPACING))
        size = self.chance("hall size")
        radius, height = (least + size * (most - least) for least, most in (HALL_RADIUS, HALL_HEIGHT))
        x, z = (at[chosen, None] + radius[chosen, None] * COMPASS[:, axis] for axis, at in enumerate((self.x, self.z)))
        around = self.setting.y_at(self.setting.environment.lowest, x, z)
        room = np.minimum(np.median(around, axis=1), self.surface[chosen]) - self.y[chosen] - HALL_ROOF
        room[around.min(axis=1) < self.y[chosen] + HALL_HEIGHT[0]] = 0
        height[chosen] = np.minimum(height[chosen], room)
        chosen &= height >= HALL_HEIGHT[0]
        return radius * chosen, height * chosen

    def _inside_halls(self) -> Array:
        """The nodes that would hang in a hall's air."""
        inside = np.zeros(len(self.x), np.bool_)
        for hall in np.flatnonzero(self.hall_radius):
            rise, reach = self.y - self.y[hall], self.hall_radius[hall]
            near = np.square(self.x - self.x[hall]) + np.square(self.z - self.z[hall]) < reach * reach
            inside |= near & (rise > -8) & (rise < self.hall_height[hall])
        return inside & (self.hall_radius == 0)

    def _characters(self, window: Window) -> Array:
        """By the rock at each node, its depth and the rain above it, and by chance in zones of a few nodes."""
        setting, scale, grid = self.setting, self.setting.scale, window.reduced(ROCK_SPACING)
        cells = self.z.astype(np.intp) // ROCK_SPACING - grid.z, self.x.astype(np.intp) // ROCK_SPACING - grid.x
        structure = setting.rocks.structure(grid, ROCK_SPACING)
        structure = structure._replace(offset=structure.offset[cells], suite=structure.suite[cells])

        def lies_in(rise: int, *blocks: str) -> Array:
            heights = (scale.datum + (self.y + rise - scale.sea_level) * scale.block_height) / setting.cell_size
            return np.isin(setting.rocks.blocks, blocks)[
                setting.rocks.rocks[structure.suite, structure.positions(heights)]
            ]

        zone, is_deep = self.chance("zone", 2), self.y <= scale.sea_level * DEEPSLATE
        is_damp = setting.environment.at(setting.environment.rainfall, self.x, self.z) > LUSH_RAINFALL
        rules = {
            LAVA: (is_deep & (zone < 0.5)) | lies_in(2, "basalt"),
            CRYSTAL: (is_deep | lies_in(2, "granite", "andesite", "slate")) & (zone > 0.7),
            LUSH: ~is_deep & is_damp & (self.surface - self.y < LUSH_DEPTH) & (zone < 0.36),
            # Dripstone is lime that water brings down from the beds above.
            DRIPSTONE: ~is_deep & (lies_in(2, "limestone") | lies_in(12, "limestone") | (zone > 0.88)),
            RIFT: (zone > 0.5) & (zone < 0.68),
        }
        return np.select(list(rules.values()), list(rules), PLAIN)
