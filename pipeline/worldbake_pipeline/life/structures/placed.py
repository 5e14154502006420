"""A structure that has its place in a world."""

import functools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy
import xxhash

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.blueprint import LEAVE, Blueprint

# The value `placed` lists all that come within this many cells of a step's window. No apron or verge is wider.
NEARBY = 24


@dataclass(frozen=True, eq=False)
class Placed:
    """(x, y, z) is the lowest north-west corner of the blueprint, which is already turned."""

    name: str
    x: int
    y: int
    z: int
    blueprint: Blueprint
    turn: int = 0
    sunk: int | None = 0  # its layers at or under the ground's top block. None: it does not stand on the ground.
    foundation: str | None = None  # the block that continues its floor down to the ground
    apron: int | None = None  # cells over which the ground eases to its level. 0 only cuts, and None does nothing.
    facts: Mapping[str, Any] = field(default_factory=dict)  # JSON, added to its entry
    is_tree: bool = False  # a tree keeps the plants around it

    @classmethod
    def listing(
        cls, name: str, x: int, y: int, z: int, size: tuple[int, int, int], facts: Mapping[str, Any] | None = None
    ) -> "Placed":
        """An entry for a box whose voxels another step makes."""
        empty = Blueprint(0, 0, 0)
        empty.cells = np.broadcast_to(np.uint16(LEAVE), (size[1], size[2], size[0]))
        return cls(name, x, y, z, empty, sunk=None, facts=facts or {})

    @property
    def window(self) -> Window:
        width, _, depth = self.blueprint.size
        return Window(self.x, self.z, width, depth)

    @property
    def is_listing(self) -> bool:
        return len(self.blueprint.palette) == 1

    @property
    def floor(self) -> int:
        """The layer that rests on the ground, or replaces its top block."""
        return max((self.sunk or 0) - 1, 0)

    @functools.cached_property
    def footprint(self) -> Array:
        """Bool [z, x]: the columns in which it meets the ground."""
        return np.asarray(self.blueprint.cells[self.floor : (self.sunk or 0) + 1].any(axis=0))

    @functools.cached_property
    def outline(self) -> Array:
        """Bool [z, x]: the columns in which it has anything at or above the ground."""
        return np.asarray(self.blueprint.cells[self.floor :].any(axis=0))

    def _hanging(self) -> int:
        """The blocks above its floor that the design itself does not join to the floor."""
        solid = ~self.blueprint.where("", "air")[self.floor :]
        parts, _ = scipy.ndimage.label(solid, np.ones((3, 3, 3)))
        return int(np.count_nonzero(solid & ~np.isin(parts, parts[: 2 if self.sunk else 1])))

    @functools.cached_property
    def entry(self) -> dict[str, Any]:
        """Its row in the tables of the regions that it touches."""
        markers = [marker.moved(int(self.x), int(self.y), int(self.z))._asdict() for marker in self.blueprint.markers]
        entry = {"name": self.name, "x": int(self.x), "y": int(self.y), "z": int(self.z)}
        entry |= {"size": list(self.blueprint.size), "turn": int(self.turn), "markers": markers}
        if self.is_tree:
            entry["tree"] = True
        elif self.sunk is not None and (hanging := self._hanging()):
            entry["hanging"] = hanging
        return entry | dict(self.facts)

    @functools.cached_property
    def digest(self) -> bytes:
        """A hash of all that it does to a world."""
        keys = [self.entry, self.blueprint.palette, self.sunk, self.foundation, self.apron]
        digest = xxhash.xxh3_64(json.dumps(keys).encode())
        if not self.is_listing:
            digest.update(np.ascontiguousarray(self.blueprint.cells).data)
        return digest.digest()


def near(placed: Iterable[Placed], window: Window, cells: int = NEARBY) -> list[Placed]:
    return [one for one in placed if one.window.grown(cells).overlaps(window)]


def digest_placed(placed: Iterable[Placed]) -> str:
    return xxhash.xxh3_64_hexdigest(b"".join(one.digest for one in placed))
