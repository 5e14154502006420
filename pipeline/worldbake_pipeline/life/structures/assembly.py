"""Building a design: a start, and rooms that are joined at their doorways, each character rolled from the legend.

Rooms are tried at the open doorways in turn, so a structure branches until it has enough, or no more fit.
"""

import bisect
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.life.structures.blueprint import Blueprint, Marker
from worldbake_pipeline.life.structures.turning import turn_text
from worldbake_pipeline.recipe.structures import (
    ANCHOR,
    DOORWAY,
    JOINT,
    Choice,
    DesignPiece,
    StructureRule,
    parse_layers,
)

Point = tuple[int, int, int]  # x, y and z
# By side, clockwise from north: the cells of that face in a [y, z, x] box, and the step out of it.
FACES: tuple[Any, ...] = (np.s_[:, 0, :], np.s_[:, :, -1], np.s_[:, -1, :], np.s_[:, :, 0])
OUTWARD = ((0, 0, -1), (1, 0, 0), (0, 0, 1), (-1, 0, 0))
SLOTS = 240  # into which a character's weights are divided
TRIES = 4  # of rooms, at each doorway


class Drawing(NamedTuple):
    """A piece that has been turned."""

    characters: Array  # uint8 [y, z, x]
    quarters: int
    joints: dict[int, Point]  # by side


class Room(NamedTuple):
    drawing: Drawing
    low: Point
    high: Point  # past its last voxel
    steps: int  # rooms from the start
    opened: list[int]  # the sides that are joined


class Assembled(NamedTuple):
    blueprint: Blueprint
    anchor: Point  # the voxel that stands on the site
    sunk: int


Fits = Callable[[Point, Point, bool], bool]  # a room's `low` and `high` from the anchor, and whether it is the last


@functools.lru_cache(maxsize=256)
def _characters(layers: str) -> Array:
    return np.array([[list(row.encode()) for row in layer] for layer in parse_layers(layers)], np.uint8)


@functools.lru_cache(maxsize=1024)
def _draw(layers: str, quarters: int, stretch: int = 0, times: int = 0) -> Drawing:
    flat = _characters(layers)
    characters = np.rot90(flat.repeat(1 + times * (np.arange(len(flat)) == stretch), axis=0), -quarters, (1, 2))
    (_, depth, width), found = characters.shape, np.argwhere(characters == ord(JOINT)).tolist()
    faces = (1, 0), (2, width - 1), (1, depth - 1), (2, 0)  # as in `FACES`
    joints = {side: (at[2], at[0], at[1]) for side, (axis, end) in enumerate(faces) for at in found if at[axis] == end}
    return Drawing(characters, quarters, joints)


@functools.lru_cache(maxsize=64)
def _dice(legend: tuple[tuple[str, tuple[Choice, ...]], ...]) -> tuple[list[Choice], Array, list[str]]:
    """Every choice, each character's [128, SLOTS] numbers of them, and their blocks in each of the four turns."""
    choices, slots = list[Choice](), np.zeros((128, SLOTS), np.uint16)
    for character, own in legend:
        ends = np.cumsum([choice.weight or 1 for choice in own])
        slots[ord(character)] = len(choices) + np.searchsorted(ends, (np.arange(SLOTS) + 0.5) * ends[-1] / SLOTS)
        choices += own
    texts = [turn_text(one.block, quarters) * (one.block != "leave") for quarters in range(4) for one in choices]
    return choices, slots, texts


def _room_at(drawing: Drawing, x: int, y: int, z: int, steps: int) -> Room:
    height, depth, width = drawing.characters.shape
    return Room(drawing, (x, y, z), (x + width, y + height, z + depth), steps, [])


def _overlap(one: Room, other: Room) -> bool:
    (west, bottom, north), (east, top, south), low, high = one.low, one.high, other.low, other.high
    return west < high[0] and low[0] < east and north < high[2] and low[2] < south and bottom < high[1] and low[1] < top


def choose_piece(pieces: Sequence[DesignPiece], random: np.random.Generator) -> DesignPiece:
    ends = list(itertools.accumulate(piece.weight for piece in pieces))
    return pieces[bisect.bisect_left(ends, random.random() * ends[-1])]


class Assembly:
    """One structure as it is put together. Positions count from the start's anchor, which is `@` or else its middle."""

    def __init__(
        self, rule: StructureRule, start: DesignPiece, turn: int, times: int, random: np.random.Generator
    ) -> None:
        self._rule, self._start, self._random = rule, start, random
        times *= start.stretch is not None
        drawing, sunk = _draw(start.layers, turn // 90, start.stretch or 0, times), sunk_of(rule, start)
        self._sunk, (_, depth, width) = sunk + times * ((start.stretch or 0) < sunk), drawing.characters.shape
        y, z, x = [*np.argwhere(drawing.characters == ord(ANCHOR)).tolist(), (0, depth // 2, width // 2)][0]
        self._rooms = [_room_at(drawing, -x, -y, -z, 0)]
        self.floor = self._sunk - 1 - y  # the ground's level, from the anchor

    def _join(self, room: Room, side: int, piece: DesignPiece, fits: Fits) -> Room | None:
        facing, first = (side + 2) % 4, int(self._random.integers(4))
        doorway = [sum(parts) for parts in zip(room.low, room.drawing.joints[side], OUTWARD[side], strict=True)]
        for quarters in range(first, first + 4):
            if joint := (drawing := _draw(piece.layers, quarters % 4)).joints.get(facing):
                new = _room_at(
                    drawing, doorway[0] - joint[0], doorway[1] - joint[1], doorway[2] - joint[2], room.steps + 1
                )
                is_near = max(-new.low[0], -new.low[2], new.high[0], new.high[2]) <= self._rule.reach
                is_free = is_near and not any(_overlap(new, other) for other in self._rooms)
                if is_free and fits(new.low, new.high, piece.role == "last"):
                    room.opened.append(side)
                    new.opened.append(facing)
                    self._rooms.append(new)
                    return new
        return None

    def grow(self, count: int, fits: Fits) -> int | None:
        """Join up to `count` rooms, and then the last. Returns how many, or None if the last one fits nowhere."""
        waiting, used = [(self._rooms[0], side) for side in self._rooms[0].drawing.joints], Counter[str]()
        pieces = [piece for piece in self._rule.pieces if piece.role == "room" and piece.most > 0]
        for _ in range(TRIES * (count + 4)):
            if not (waiting and pieces) or used.total() >= count:
                break
            room, side = waiting.pop(0)
            if new := self._join(room, side, piece := choose_piece(pieces, self._random), fits):
                used[piece.name] += 1
                pieces = [one for one in pieces if used[one.name] < one.most]
                waiting += [(new, other) for other in new.drawing.joints if other not in new.opened]
            else:
                waiting.append((room, side))
        if not (lasts := [piece for piece in self._rule.pieces if piece.role == "last"]):
            return used.total()
        last = choose_piece(lasts, self._random)
        furthest = sorted(waiting, key=lambda doorway: -doorway[0].steps)
        return used.total() if any(self._join(room, side, last, fits) for room, side in furthest) else None

    def _roll(self, room: Room, slots: Array, count: int) -> Array:
        """Each cell's choice, plus `count` for each quarter that it is turned."""
        characters = room.drawing.characters.copy()
        quarters = np.full(characters.shape, room.drawing.quarters, np.uint16)
        for side in room.drawing.joints:
            face = characters[FACES[side]]
            if side in room.opened:
                quarters[FACES[side]][face == ord(JOINT)] = side
                face[face == ord(DOORWAY)] = ord(".")
            else:
                face[face == ord(JOINT)] = ord(DOORWAY)
        return np.asarray(slots[characters, self._random.integers(0, SLOTS, characters.shape)] + count * quarters)

    def _decay(self, cells: Array, is_solid: Array, air: int) -> None:
        """In place, lower the start's walls along a broken line, and remove what then hangs in the air."""
        above = cells[max(self._sunk - 1, 0) :]
        if decay := self._start.decay:
            waves = scipy.ndimage.gaussian_filter(self._random.standard_normal(above.shape[1:]), 1.8, mode="wrap")
            fallen = (waves - waves.min()) / (np.ptp(waves) + 1e-9) * decay * len(above)
            tops = np.maximum(len(above) - fallen - 1.6 * self._random.random(fallen.shape), 1)
            above[(np.arange(len(above))[:, None, None] > tops) & is_solid[above]] = air
        parts, _ = scipy.ndimage.label(is_solid[above], None if decay else np.ones((3, 3, 3)))
        above[(parts > 0) & ~np.isin(parts, parts[: 2 if self._sunk else 1])] = air

    def finish(self, on_ground: bool) -> Assembled:
        variants = self._rule.variants or ("",)
        legend = self._rule.legend_of(variants[self._random.integers(len(variants))])
        choices, slots, texts = _dice(tuple((character, tuple(own)) for character, own in legend.items()))
        low, high = np.min([room.low for room in self._rooms], 0), np.max([room.high for room in self._rooms], 0)
        blueprint, markers = Blueprint(*(high - low).tolist()), list[Marker]()
        numbers, is_marked = np.zeros(len(texts), np.uint16), np.tile([bool(one.marker) for one in choices], 4)
        for room in self._rooms:
            cells, (x, y, z) = self._roll(room, slots, len(choices)), (room.low - low).tolist()
            if on_ground and not room.steps:
                self._decay(cells, np.array([text not in ("", "air") for text in texts]), slots[ord("."), 0])
            for used in np.flatnonzero(np.bincount(cells.ravel())).tolist():
                numbers[used] = blueprint.index(texts[used])
            height, depth, width = cells.shape
            blueprint.cells[y : y + height, z : z + depth, x : x + width] = numbers[cells]
            for up, south, east in np.argwhere(is_marked[cells]).tolist():
                choice = choices[cells[up, south, east] % len(choices)]
                markers.append(Marker(choice.marker, x + east, y + up, z + south, choice.value))
        blueprint.markers, (x, y, z) = markers, (-low).tolist()
        return Assembled(blueprint, (x, y, z), self._sunk + y + self._rooms[0].low[1])


def sunk_of(rule: StructureRule, start: DesignPiece) -> int:
    return rule.sunk if start.sunk is None else start.sunk


def design_radius(rule: StructureRule, with_rooms: bool) -> int:
    """Cells from its site that no structure of a design passes."""
    radius = rule.reach * (with_rooms and any(piece.role != "start" for piece in rule.pieces))
    for piece in rule.pieces:
        if piece.role == "start":
            side = max(_draw(piece.layers, 0).characters.shape[1:])
            radius = max(radius, side if ANCHOR in piece.layers else side // 2 + 1)
    return radius
