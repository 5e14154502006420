"""The inside of a building: stairs, furniture, light and the people who live there.

Everything stands against a wall or has room all around it, so the middle of each room leads to all of it.
"""

import itertools
from collections.abc import Mapping, Sequence
from random import Random

import numpy as np

from worldbake_pipeline.life.structures.blueprint import Blueprint
from worldbake_pipeline.life.towns.materials import Materials
from worldbake_pipeline.life.towns.roofs import STOREY, Wing
from worldbake_pipeline.recipe.town_definitions import Building, Furniture

Cell = tuple[int, int]  # x and z
STEPS = {"north": (0, -1), "east": (1, 0), "south": (0, 1), "west": (-1, 0)}
OPPOSITE = {"north": "south", "east": "west", "south": "north", "west": "east"}
CLOCKWISE = {"north": "east", "east": "south", "south": "west", "west": "north"}
TORCHLIGHT = [(x, z) for x in range(-3, 4) for z in range(abs(x) - 3, 4 - abs(x))]  # the cells that one torch serves
MAX_VILLAGERS = 2


class Rooms:
    """`volumes` ends with the main one, which is the tallest and has the door."""

    def __init__(
        self, blueprint: Blueprint, volumes: Sequence[Wing], door: Cell, materials: Materials, random: Random
    ) -> None:
        self._blueprint, self._volumes, self._materials, self._random = blueprint, volumes, materials, random
        self._door, self._pane = door, blueprint.index("glass_pane")
        self._shafts = set[Cell]()  # cells that a ladder or a chimney takes on every floor
        self._beds = 0

    def _floor(self, storey: int) -> tuple[dict[Cell, list[str]], set[Cell]]:
        """A storey's cells along the walls, each with the ways that it faces from them; and its other cells."""
        boxes = (one for one in self._volumes if one.storeys > storey)
        room = {
            cell
            for one in boxes
            for cell in itertools.product(range(one.west + 1, one.east), range(one.north + 1, one.south))
        }
        walls = dict[Cell, list[str]]()
        for facing, (east, south) in STEPS.items():
            for cell in sorted(room - {(x + east, z + south) for x, z in room}):
                walls.setdefault(cell, []).append(facing)
        return walls, room - walls.keys()

    def _has_window(self, cell: Cell, facing: str, y: int) -> bool:
        east, south = STEPS[facing]
        return bool(self._blueprint.cells[y, cell[1] - south, cell[0] - east] == self._pane)

    def _join_floors(self, walls: Mapping[Cell, list[str]]) -> set[Cell]:
        """Build stairs along the back wall, or else a ladder. Returns the cells that they need."""
        main, blueprint, wood = self._volumes[-1], self._blueprint, self._materials["wood"]
        flight = [(main.west + 1 + number, main.north + 1) for number in range(STOREY + 2)]
        if main.storeys == 2 and all("south" in walls.get(cell, ()) for cell in flight):
            facing = self._random.choice(("east", "west"))
            for y, (x, z) in enumerate(flight[1:-1] if facing == "east" else flight[-2:0:-1], 1):
                blueprint[x, STOREY, z] = "air"
                blueprint[x, 1:y, z] = f"{wood}_planks"
                blueprint[x, y, z] = f"stairs[material={wood},facing={facing}]"
            blueprint[x + STEPS[facing][0], 1:STOREY, z] = f"{wood}_planks"  # the nook behind them would be dark
            return set(flight)
        x, z = main.west + 1, main.south - 1 - (main.south - main.north > 4)
        x, facing = (x, "east") if "east" in walls.get((x, z), ()) else (main.east - 1, "west")
        behind, top = x - STEPS[facing][0], main.eaves - STOREY + 1
        top += STOREY * (main.roof is None and not blueprint.cells[main.eaves + 1, z, x])  # to a lookout
        column = blueprint.cells[1:top, z, behind]
        column[column == self._pane] = blueprint.index(self._materials["wall"])
        blueprint[x, 1:top, z] = f"ladder[facing={facing}]"
        self._shafts.add((x, z))
        return {(x, z + 1), (x, z - 1)} if main.south - main.north <= 4 else set()

    def _build_chimney(self, x: int, y: int, z: int) -> None:
        blueprint = self._blueprint
        top = int(np.nonzero(blueprint.cells[:, z - 1 : z + 2, x - 1 : x + 2])[0][-1]) + 2
        blueprint[x, y:top, z] = self._materials["stone_block"]
        self._shafts.add((x, z))

    def _stand(self, piece: Furniture, row: Sequence[Cell], floor: int, words: Materials, kind: Building) -> None:
        for (x, z), column in zip(row, piece.row, strict=True):
            for y, text in enumerate(column, floor + 1):
                self._blueprint[x, y, z] = block = text.format_map(words)
                if block.startswith("chest"):
                    self._blueprint.mark("loot", x, y, z, kind.loot)
                elif block.startswith("bed") and "head" in block:
                    self._blueprint.mark("bed", x, y, z)
                    self._beds += 1
        if piece.chimney:
            self._build_chimney(row[0][0], floor + 1 + len(piece.row[0]), row[0][1])

    def _place(
        self, piece: Furniture, free: dict[Cell, list[str]], middle: set[Cell], floor: int, kind: Building
    ) -> None:
        """Stand a piece against the first stretch of wall that has room, if it can be reached there."""
        for (x, z), facings in free.items():
            out = facings[0]
            (east, south), (ahead_x, ahead_z) = STEPS[along := CLOCKWISE[out]], STEPS[out]
            row = [(x + number * east, z + number * south) for number in range(len(piece.row))]
            if (
                all(out in free.get(cell, ()) for cell in row)
                and any((cell[0] + ahead_x, cell[1] + ahead_z) in middle for cell in row)
                and not ((piece.chimney or len(piece.row[0]) > 1) and self._has_window(row[0], out, floor + 2))
            ):
                self._stand(
                    piece, row, floor, {**self._materials, "out": out, "along": along, "back": OPPOSITE[along]}, kind
                )
                for cell in row:
                    del free[cell]
                return

    def _place_in_middle(self, piece: Furniture, middle: set[Cell], floor: int, kind: Building) -> None:
        for (x, z), along in itertools.product(sorted(middle), ("east", "south")):
            east, south = STEPS[along]
            row = [(x + number * east, z + number * south) for number in range(len(piece.row))]
            if middle.issuperset(itertools.product(range(x - 1, row[-1][0] + 2), range(z - 1, row[-1][1] + 2))):
                words = {**self._materials, "out": CLOCKWISE[along], "along": along, "back": OPPOSITE[along]}
                self._stand(piece, row, floor, words, kind)
                middle.difference_update(row)
                return

    def _lay_rug(self, floor: int) -> None:
        """A carpet; or on the ground floor wool between the boards, which shows in a game that has no carpets."""
        xs, zs = self._volumes[-1].box(2 if floor else 3)
        block = f"{'carpet' if floor else 'wool'}[colour={self._materials['colour']}]"
        self._blueprint[xs, floor + bool(floor), zs] = block

    def _light(self, walls: Mapping[Cell, list[str]], y: int) -> None:
        """Torches along the walls, in the corners last."""
        lit, air = set[Cell](), self._blueprint.index("air")
        for (x, z), (facing, *_) in sorted(walls.items(), key=lambda pair: len(pair[1])):
            if (x, z) not in lit and self._blueprint.cells[y, z, x] == air and not self._has_window((x, z), facing, y):
                self._blueprint[x, y, z] = f"torch[facing={facing}]"
                lit.update([(x + east, z + south) for east, south in TORCHLIGHT])

    def furnish(self, kind: Building, furniture: Mapping[str, Furniture]) -> None:
        main, kept = self._volumes[-1], set[Cell]()
        floors = [*map(self._floor, range(main.storeys))]
        for storey, (walls, middle) in enumerate(floors):
            floor = STOREY * storey
            if main.storeys > 1 and not storey:
                kept = self._join_floors(walls)
            taken = kept | self._shafts | ({(self._door[0], self._door[1] - 1)} if not storey else set())
            cells = [cell for cell in walls if cell not in taken]
            self._random.shuffle(cells)
            free = {cell: walls[cell] for cell in cells}
            names = (
                kind.upstairs if storey else kind.furniture if main.storeys > 1 else kind.upstairs[:2] + kind.furniture
            )
            if len(middle) >= 6 and self._random.random() < 0.7:
                self._lay_rug(floor)
            for piece in (furniture[name] for name in names):
                if piece.in_middle:
                    self._place_in_middle(piece, middle, floor, kind)
                else:
                    self._place(piece, free, middle, floor, kind)
            self._light(walls, floor + 3)
        if kind.villager:
            for x, z in sorted(floors[0][1])[: min(self._beds, MAX_VILLAGERS)]:
                self._blueprint.mark("villager", x, 1, z, kind.villager)
