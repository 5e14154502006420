"""Pieces: things that cross regions' borders, such as a town or a stretch of road, each made whole on first use.

A piece depends only on the plan, so every region gets the same. One that reaches from baked into unbaked land is kept
with the world, so that a later release finishes the piece that an earlier one began.
"""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Protocol

from cachetools import LRUCache, cached

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.format.hdf5 import file_image, read_all
from worldbake_pipeline.store.format.land import LAND

Arrays = Mapping[str, Array]
CACHED_BYTES = 32 << 20


class Piece(NamedTuple):
    source: str  # the source that it belongs to, whose key covers all that `make` reads
    name: str  # the same in every release, and unique among that source's
    window: Window  # holds every cell that it can affect
    make: Callable[[], Arrays]

    @property
    def path(self) -> str:
        """Its key in `KeptLand.pieces`."""
        return f"{self.source}/{self.name}"


class PieceSource(Protocol):
    def pieces_near(self, window: Window) -> Iterable[Piece]:
        """The pieces that a window needs, none of them made yet."""


def _kept_file(plan: Plan, piece: Piece) -> StoredFile | None:
    land = plan.land
    return (land.earlier_pieces.get(piece.path) or land.pieces.get(piece.path)) if land else None


def _size(arrays: Arrays) -> int:
    return 1024 + sum(values.nbytes for values in arrays.values())


@cached(
    LRUCache(CACHED_BYTES, getsizeof=_size),
    key=lambda plan, piece: (plan.keys.sources[piece.source], piece.name),
    condition=threading.Condition(),
)
def load_piece(plan: Plan, piece: Piece) -> Arrays:
    """A piece's arrays. They are shared: do not change them."""
    return read_all(plan.folder, stored)[0] if (stored := _kept_file(plan, piece)) else piece.make()


def keep_pieces(plan: Plan, pieces: Iterable[Piece], is_baked: Callable[[Window], bool]) -> dict[str, StoredFile]:
    """Write those that reach into unbaked land, unless the world has them."""
    open_ended = {piece.path: piece for piece in pieces if not is_baked(piece.window.clipped(plan.window))}
    return {
        path: put(plan.folder, f"{LAND}/piece", file_image(dict(load_piece(plan, piece))))
        for path, piece in open_ended.items()
        if not _kept_file(plan, piece)
    }
