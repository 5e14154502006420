"""Bridges in blocks: stone arches on piers, or timber decks on trestles, with railings and lamps.

Only a pier goes into the water, and the survey has put each where the water is level.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.corridors import HALF_WIDTH
from worldbake_pipeline.grids.randomness import uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.terrain.roads.laying import runs_of
from worldbake_pipeline.terrain.roads.paving import railing_widths
from worldbake_pipeline.terrain.roads.ways import PIER, SPAN, Way
from worldbake_pipeline.terrain.sketch.geometry import chainage
from worldbake_pipeline.voxels.runs import VoxelRuns, voxel_runs

SHORTEST_ARCH, STONE_SHARE = 15.0, 0.75  # cells of a bridge that may be of stone, and the share of those that are
SHORTEST_LIT = 9.0  # cells of a bridge that has lamps at all its corners, and not at two
LAMP_HEIGHT = 3  # blocks over the deck
HIGHEST_ARCH = 4.5  # blocks from an arch's springing to its crown
TREADS = ("", "slab", *(f"stairs[facing={side}]" for side in ("north", "east", "south", "west")))
SLAB, STAIRS = 1, 2  # where each starts


class Roadway(NamedTuple):
    """Some cells of a road. Each is [cells]."""

    x: Array
    z: Array
    y: Array  # of the road's top block
    ground: Array
    water: Array  # the highest nearby, or −1
    tread: Array  # an index into `TREADS`

    def where(self, chosen: Array) -> "Roadway":
        return Roadway(*(values[chosen] for values in self))


class Bricklayer:
    """Collects blocks in a window. Later ones replace earlier."""

    def __init__(self, window: Window, palette: BlockIds) -> None:
        self._window, self._palette, self._laid = window, palette, list[Array]()

    def lay(self, block: str, cells: Roadway, bottom: Any = 0, top: Any = None) -> None:
        """`bottom` and `top` are blocks above the road's own."""
        heights = cells.y + bottom, cells.y + (bottom if top is None else top)
        self._laid.append(
            np.array(np.broadcast_arrays(cells.x, cells.z, *heights, *self._palette.find(block)), np.int64)
        )

    def lay_treads(self, material: str, cells: Roadway) -> None:
        for tread in np.unique(cells.tread[cells.tread > 0]).tolist():
            self.lay(f"{material}_{TREADS[tread]}", cells.where(cells.tread == tread))

    def runs(self) -> VoxelRuns:
        x, z, bottom, top, blocks, states = np.hstack(self._laid)
        return voxel_runs(self._window, x, bottom, z, blocks, states, top)


class Bridge(NamedTuple):
    way: Way
    first: int  # stations of the way
    last: int
    along: Array  # cells from its first station to each
    piers: Array  # the same to each pier
    is_stone: bool

    @property
    def stations(self) -> Array:
        return self.way.stations[self.first : self.last + 1]


def bridges_of(way: Way) -> Iterator[Bridge]:
    for run in runs_of(way.stations[:, 3] >= SPAN):
        along, (x, z) = chainage(stations := way.stations[run]), np.rint(stations[:1, :2]).T
        is_stone = bool(along[-1] >= SHORTEST_ARCH and uniform(0, x, z)[0] < STONE_SHARE)
        yield Bridge(way, run.start, run.stop - 1, along, along[stations[:, 3] == PIER], is_stone)


def _beside(bridge: Bridge, along: Array, sides: Array, cells: Roadway) -> Array:
    """Bool [cells]: those of the railings at some distances along a bridge, each on the side that is 1 or −1."""
    segments = bridge.way.segments[bridge.first : bridge.last]
    at = np.searchsorted(bridge.along, along).clip(1, len(segments)) - 1
    line = bridge.stations[:, 0] + 1j * bridge.stations[:, 1]
    aside = 1j * (heading := np.diff(line)[at]) / np.abs(heading)
    aside *= sides * (segments[at, HALF_WIDTH] + railing_widths(segments[at]) / 2 + 1e-3)
    return np.isin(cells.x + 1j * cells.z, np.round(np.interp(along, bridge.along, line) + aside))


def _lamps(bridge: Bridge, railing: Roadway) -> Roadway:
    """At its corners, and over every other pier."""
    places = np.array([1.0, *bridge.piers[1:-1:2], bridge.along[-1] - 1])
    if bridge.along[-1] < SHORTEST_LIT:
        return railing.where(_beside(bridge, places, np.array([1, -1]), railing))
    return railing.where(_beside(bridge, np.repeat(places, 2), np.tile([1, -1], len(places)), railing))


def _arches(bricks: Bricklayer, bridge: Bridge, cells: Roadway, along: Array) -> None:
    supports = np.array([0, *bridge.piers, bridge.along[-1]])
    bay = np.searchsorted(supports, along).clip(1, len(supports) - 1)
    half, middle = np.maximum(np.diff(supports)[bay - 1] / 2 - 1, 1), (supports[bay] + supports[bay - 1]) / 2
    rise = np.minimum(np.minimum(half, HIGHEST_ARCH), cells.y - cells.water - 0.5)
    drop = np.rint(2 * rise * (1 - np.sqrt(1 - np.minimum(np.abs(along - middle) / half, 1) ** 2))).astype(int)
    room = cells.y - 1 - np.maximum(cells.ground, cells.water)  # free blocks under the deck
    bricks.lay("stone_bricks", cells, -np.minimum(drop // 2, room).clip(0), 0)
    halves = (drop % 2 == 1) & (drop // 2 < room)
    bricks.lay("stone_brick_slab[type=top]", cells.where(halves), -1 - drop[halves] // 2)
    piers = cells.where(np.abs(along[:, None] - bridge.piers).min(axis=1, initial=np.inf) <= 1)
    bricks.lay("stone_bricks", piers, piers.ground + 1 - piers.y, 0)
    bricks.lay("mossy_stone_bricks", piers, piers.ground + 1 - piers.y, np.minimum(piers.water - piers.y, -1))


def _trestles(bricks: Bricklayer, bridge: Bridge, cells: Roadway, along: Array) -> None:
    bricks.lay("pine_planks", cells)
    is_over = np.abs(along[:, None] - bridge.piers).min(axis=1, initial=np.inf) <= 0.71
    bricks.lay("pine_planks", cells.where(is_over & (cells.y - 1 > np.maximum(cells.ground, cells.water))), -1)
    posts = cells.where(_beside(bridge, np.repeat(bridge.piers, 2), np.tile([1, -1], len(bridge.piers)), cells))
    bricks.lay("pine_log", posts, posts.ground + 1 - posts.y, -1)


def build_bridge(bricks: Bricklayer, bridge: Bridge, cells: Roadway, along: Array, is_railing: Array) -> None:
    """`along` is the cells from the bridge's start to each of its own."""
    (_arches if bridge.is_stone else _trestles)(bricks, bridge, cells, along)
    deck, railing = cells.where(~is_railing), cells.where(is_railing)
    floor, steps, rail = (
        ("cobblestone", "cobblestone", "cobblestone_wall") if bridge.is_stone else ("oak_planks", "oak", "pine_fence")
    )
    bricks.lay(floor, deck)
    bricks.lay_treads(steps, deck)
    bricks.lay(rail, railing, 1)
    lamps = _lamps(bridge, railing)
    bricks.lay("pine_fence", lamps, 2, LAMP_HEIGHT - 1)
    bricks.lay("lantern", lamps, LAMP_HEIGHT)
