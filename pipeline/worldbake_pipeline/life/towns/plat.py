"""A plat: the map of a town while it is laid out. Its positions count from its window's corner.

`feet` is where a walker stands, in half blocks: twice the y above the top block, and one more on a slab.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from random import Random
from typing import Any, NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.blueprint import Blueprint, Marker
from worldbake_pipeline.life.structures.placed import Placed
from worldbake_pipeline.life.towns.materials import Materials, build_prop, choose_materials
from worldbake_pipeline.recipe.town_definitions import PropPlace
from worldbake_pipeline.recipe.towns import TownSettings

# What a cell is used for. Nothing is built on CLOSED, and all from HIGHWAY on is a street.
FREE, CLOSED, WET, PLOT, FIELD, FIXTURE, HIGHWAY, SQUARE, LANE, PATH, QUAY = range(11)
# From a street to a building that has been turned by each number of quarters, as (x, z).
AWAY = ((0, -1), (1, 0), (0, 1), (-1, 0))
EASING = 5  # cells over which a cutting or an embankment runs out


class TownGround(NamedTuple):
    """The land before the town, as [z, x] maps over `window`. Heights are in blocks."""

    window: Window
    level: Array  # float32: it rounds to the y of the top block
    water: Array  # int16: the y of the top source, or −1
    bank: Array  # int16: the y of the highest water nearby, or −1. Ground may not be cut below it.
    standing: Array  # bool: sea or lake
    road: Array  # bool, with bridges
    road_feet: Array  # int16
    closed: Array  # bool: taken by something else
    ceiling: int  # the world's height


def feet_on(top: Any) -> Any:
    return 2 * top + 2


def top_under(feet: Any) -> Any:
    return feet // 2 - 1


def near_mask(mask: Array, cells: int) -> Array:
    """The cells within a square of `cells` on each side of any of a mask's."""
    for _ in range(cells):
        before, mask = mask, mask.copy()
        mask[1:] |= before[:-1]
        mask[:-1] |= before[1:]
        before = mask.copy()
        mask[:, 1:] |= before[:, :-1]
        mask[:, :-1] |= before[:, 1:]
    return mask


class Plat:
    def __init__(
        self, ground: TownGround, centre: tuple[int, int], radius: int, settings: TownSettings, style: str, key: int
    ) -> None:
        self.ground, self.centre, self.radius, self.settings = ground, centre, radius, settings
        self.style_name, self.style, self.random = style, settings.styles[style], Random(key)
        self.noise = np.random.Generator(np.random.PCG64(key)).random(ground.window.shape, np.float32)
        self.materials = self.new_materials()  # of the streets, and of all else that is public
        self.whole, self.placed = Window.from_shape(ground.window.shape), list[Placed]()
        rows, columns = np.ogrid[: self.whole.depth, : self.whole.width]
        self.apart = np.hypot(columns - centre[0], rows - centre[1])  # cells from the square
        self.wet, self.level = ground.water >= 0, ground.level.copy()
        self.top = np.rint(ground.level).astype(np.int16)
        self.feet = np.where(ground.road, ground.road_feet, feet_on(self.top))
        self.least_feet = feet_on(ground.bank + self.wet)  # a deck lies over the water
        self.use = np.where(self.wet, WET, FREE).astype(np.uint8)
        self.use[ground.closed | (self.apart > radius)] = CLOSED
        self.use[ground.road] = HIGHWAY
        self.use[:2] = self.use[-2:] = self.use[:, :2] = self.use[:, -2:] = CLOSED
        self.quay: tuple[int, int] | None = None
        self.standing = list[tuple[Blueprint, int, int, int]]()  # props, each with its corner
        self.stairs = list[tuple[int, int, str]]()  # of the paths: x, z, and the way up
        self.moored = Counter[str]()  # boats, by name
        self._props = dict[tuple[str, int], Blueprint]()

    def new_materials(self) -> Materials:
        return choose_materials(self.style, self.random)

    def props(self, place: PropPlace) -> list[str]:
        """The names of those that this town may put in a place, each as many times as its weight."""
        props = (
            pair for pair in self.settings.props.items() if self.style_name in (pair[1].styles or [self.style_name])
        )
        return [name for name, prop in props if prop.place == place for _ in range(prop.weight)]

    def prop(self, name: str, quarters: int = 0) -> tuple[Blueprint, int]:
        """A prop in the town's stone, and how far it is sunk. The blueprint is shared."""
        prop = self.settings.props[name]
        if (key := (name, quarters)) not in self._props:
            materials = {**self.new_materials(), **{role: self.materials[role] for role in ("stone", "stone_block")}}
            self._props[key] = build_prop(prop, materials).turned(90 * quarters)
        return self._props[key], prop.sunk

    def cells(self, box: Window) -> tuple[slice, slice] | None:
        """The index of a box, if all of it is on the plat."""
        is_inside = min(box.x, box.z) >= 0 and box.east <= self.whole.width and box.south <= self.whole.depth
        return box.within(self.whole) if is_inside else None

    def pave(self, cells: Any, feet: Any, use: int) -> None:
        self.use[cells], self.feet[cells] = use, feet
        self.top[cells] = np.where(self.wet[cells], self.top[cells], top_under(feet))

    def joined_streets(self) -> Array:
        """Bool [z, x]: the streets that can be reached from the square by steps of half a block."""
        street, road, feet = self.use >= HIGHWAY, self.use == HIGHWAY, self.feet
        joins = np.zeros((2 * self.whole.depth - 1, 2 * self.whole.width - 1), np.bool_)
        joins[::2, ::2] = street
        for first, second, between in (
            (np.s_[:-1, :], np.s_[1:, :], np.s_[1::2, ::2]),
            (
                np.s_[:, :-1],
                np.s_[:, 1:],
                np.s_[::2, 1::2],
            ),
        ):
            is_step = (np.abs(feet[first] - feet[second]) <= 1) | (
                road[first] & road[second] & self.ground.closed[first]
            )
            joins[between] = street[first] & street[second] & is_step
        parts = scipy.ndimage.label(joins)[0][::2, ::2]
        return street & (parts == np.bincount(parts[street & (self.apart < 8)], minlength=1).argmax())

    def ease_ground(self) -> None:
        """Run each cutting and embankment out into the free ground beside it."""
        fixed = (self.use >= PLOT) & ~self.wet
        moved = np.where(self.top == np.rint(self.level), 0, self.top - self.level).astype(np.float32)
        cells, nearest = nearest_true(fixed)
        near = (cells < EASING) & ~fixed & ~self.wet & ~self.ground.closed
        change = moved.ravel()[nearest[near]] * smoothstep(EASING, -0.5, cells[near])
        self.level[near] = np.maximum(self.level[near] + change, np.minimum(self.level[near], self.ground.bank[near]))
        self.level += moved * fixed
        self.top[near] = np.rint(self.level[near])

    def add(self, name: str, corner: tuple[Any, Any, Any], blueprint: Blueprint, **keys: Any) -> None:
        """Place a blueprint by its lowest north-west corner. The town prepares its ground itself."""
        self.placed.append(Placed(name, int(corner[0]), int(corner[1]), int(corner[2]), blueprint, sunk=None, **keys))

    def in_world(self, facts: Mapping[str, Any]) -> list[Placed]:
        x, z = self.ground.window[:2]
        return [replace(one, x=one.x + x, z=one.z + z, facts={**facts, **one.facts}) for one in self.placed]


class FreeLand:
    """Tests many boxes at once. Boxes are [4, n]: west, north, and the first column and row past them."""

    def __init__(self, plat: Plat) -> None:
        self._plat, self._claimed = plat, np.empty((4, 0), np.intp)
        self._sums = np.pad((plat.use == FREE).cumsum(axis=0, dtype=np.int32).cumsum(axis=1), ((1, 0), (1, 0)))

    def claim(self, box: Window) -> None:
        self._claimed = np.column_stack([self._claimed, (box.x, box.z, box.east, box.south)])

    def fitting(self, boxes: Array) -> Array:
        """The numbers of the boxes in which every cell is free."""
        west, north, east, south = boxes
        sums, width = self._sums, self._sums.shape[1]
        corners = sums.take(
            [south * width + east, north * width + west, north * width + east, south * width + west], mode="clip"
        )
        is_free = corners[0] + corners[1] - corners[2] - corners[3] == (east - west) * (south - north)
        numbers = np.flatnonzero(is_free & (west >= 0) & (north >= 0) & (east < width) & (south < len(sums)))
        (west, north, east, south), other = boxes[:, numbers], self._claimed[..., None]
        return numbers[~((west < other[2]) & (east > other[0]) & (north < other[3]) & (south > other[1])).any(axis=0)]

    def corner_tops(self, boxes: Array) -> Array:
        """[4, n]: the ground at the corners of some boxes."""
        return np.asarray(
            self._plat.top[boxes[[1, 1, 3, 3]] - [[0], [0], [1], [1]], boxes[[0, 2, 0, 2]] - [[0], [1], [0], [1]]]
        )


def window_of(box: Array) -> Window:
    west, north, east, south = box.tolist()
    return Window(west, north, east - west, south - north)


class Scatter:
    """Voxels that follow the ground, gathered into a blueprint that just holds them."""

    def __init__(self) -> None:
        self._parts: list[tuple[Array, str]] = []
        self._marks: list[Marker] = []
        self._pasted: list[tuple[Blueprint, int, int, int]] = []

    def add(self, x: Any, y: Any, z: Any, block: str) -> None:
        """Each of x, y and z is a number or an array."""
        if size := np.broadcast(x, y, z).size:
            places = np.empty((3, size), np.int64)
            places[0], places[1], places[2] = x, y, z
            self._parts.append((places, block))

    def add_columns(self, x: Array, bottom: Array, top: Any, z: Array, block: str) -> None:
        """From `bottom` to `top` inclusive."""
        lengths = np.maximum(top - bottom + 1, 0).astype(np.intp)
        column = np.repeat(np.arange(lengths.size), lengths)
        self.add(x[column], (bottom - lengths.cumsum() + lengths)[column] + np.arange(column.size), z[column], block)

    def paste(self, blueprint: Blueprint, x: int, y: int, z: int) -> None:
        self._pasted.append((blueprint, x, y, z))

    def mark(self, kind: str, x: int, y: int, z: int, value: str = "") -> None:
        self._marks.append(Marker(kind, x, y, z, value))

    def _corners(self) -> Iterable[Array]:
        yield from (places for places, _ in self._parts)
        yield from (np.array([corner, np.add(corner, one.size) - 1]).T for one, *corner in self._pasted)

    def place(self, plat: Plat, name: str) -> None:
        if not (self._parts or self._pasted):
            return
        places = np.hstack(list(self._corners()))
        west, low, north = corner = places.min(axis=1)
        blueprint = Blueprint(*(places.max(axis=1) - corner + 1).tolist())
        for (x, y, z), block in self._parts:
            blueprint.cells[y - low, z - north, x - west] = blueprint.index(block)
        for other, *at in self._pasted:
            blueprint.paste(other, *(at - corner).tolist())
        blueprint.markers += [marker.moved(*(-corner).tolist()) for marker in self._marks]
        plat.add(name, (west, low, north), blueprint)
