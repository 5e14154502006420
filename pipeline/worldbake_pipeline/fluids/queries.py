"""Point, box and ray queries of fluids. Nothing here changes or wakes a cell.

Positions are in blocks: the voxel (x, y, z) spans x to x + 1, and so on.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.fluids.catalogue import Catalogue, variant_name
from worldbake_pipeline.fluids.rule import pack_keys
from worldbake_pipeline.fluids.stored import StoredVolume, world_catalogue
from worldbake_pipeline.fluids.volume import Volume
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.fluid_definitions import Movement
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology.water_kinds import RIVER
from worldbake_pipeline.voxels.blocks import FALLING, SOURCE, block_of, variant_of

Vector = tuple[float, float, float]
Cell = tuple[int, int, int]

FULL = 9  # the level that would fill a cell
MAX_BODY_CELLS, MAX_DEPTH, MAX_RAY_LENGTH = 64, 64, 1024
STILL: Vector = (0.0, 0.0, 0.0)
DIAGONAL = math.sqrt(0.5)
COMPASS = (1.0, DIAGONAL, 0.0, -DIAGONAL, -1.0, -DIAGONAL, 0.0, DIAGONAL)  # the cosine of each eighth of a turn


@dataclass(frozen=True)
class Surface:
    """The fluid in one cell."""

    fluid: str
    variant: str
    level: int  # 1 to 7, or 8 for a source
    falling: bool
    fill: float  # the share of the cell that it fills
    y: float  # the height of its top in this cell


@dataclass(frozen=True)
class Immersion:
    """One fluid's part of a body."""

    fluid: str
    volume: float  # cubic blocks
    immersion: float  # as a share of the body
    current: Vector  # the mean over that volume


@dataclass(frozen=True)
class Body:
    fluids: tuple[Immersion, ...]  # in name order
    fluid: str | None  # the one with the largest volume
    movement: Movement | None  # that fluid's settings
    current: Vector  # the sum of each one's current × immersion × current_strength
    complete: bool  # false if some of the box is unknown


@dataclass(frozen=True)
class Hit:
    """Where a ray stopped."""

    cell: Cell
    block: str | None  # None where the cell is unknown
    distance: float
    point: Vector
    normal: Cell  # of the face that it entered by; zeros if it started there


def _vector(name: str, values: Sequence[float]) -> Vector:
    try:
        x, y, z = map(float, values)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name}: must be three numbers, x, y and z (got {values!r:.60})") from None
    return x, y, z


def _finite(name: str, values: Sequence[float]) -> Vector:
    if not all(map(math.isfinite, vector := _vector(name, values))):
        raise InputError(f"{name}: must be finite (got {vector})")
    return vector


def _cell(point: Sequence[float]) -> Cell:
    x, y, z = map(math.floor, _finite("position", point))
    return x, y, z


def _weighted_sum(parts: Sequence[tuple[float, Vector]]) -> Vector:
    x, y, z = (math.fsum(weight * vector[axis] for weight, vector in parts) for axis in range(3))
    return x, y, z


def _traverse_ray(origin: Vector, heading: Vector) -> Iterator[tuple[Cell, float, float, Cell]]:
    """Each cell on a ray, the distances at which the ray enters and leaves it, and the face that it enters by."""
    cell, normal, near = list(_cell(origin)), [0, 0, 0], 0.0
    while True:
        exits = [
            (cell[axis] + (heading[axis] > 0) - origin[axis]) / heading[axis] if heading[axis] else math.inf
            for axis in range(3)
        ]
        axis = exits.index(far := min(exits))
        yield (cell[0], cell[1], cell[2]), near, far, (normal[0], normal[1], normal[2])
        normal, near = [0, 0, 0], far + 0.0  # the addition turns −0.0 into 0.0
        normal[axis] = -1 if heading[axis] > 0 else 1
        cell[axis] -= normal[axis]


class Queries:
    """The fluids of one revision of a world. Chunks are read as they are needed. Not thread-safe."""

    _volume: Volume
    _world: World | None
    catalogue: Catalogue

    def __init__(self, world: World) -> None:
        self._world, self._volume, self.catalogue = world, StoredVolume.of(world), world_catalogue(world.manifest)

    def _voxel(self, x: int, y: int, z: int) -> tuple[str | None, int]:
        """A voxel's block name (None if unknown) and its level."""
        window = self._volume.window
        inside = 0 <= x < window.east and 0 <= y < self._volume.voxel_height and 0 <= z < window.south
        if not inside or (pair := self._volume.chunk((y // CHUNK, z // CHUNK, x // CHUNK))) is None:
            return None, 0
        block, level = pair[:2, y % CHUNK, z % CHUNK, x % CHUNK].tolist()
        return self.catalogue.palette[block] if block < len(self.catalogue.palette) else None, level

    def _baked_cell(self, *point: float) -> Cell:
        """The cell at a position that is not in unbaked land. Outside the world it is merely unknown."""
        x, y, z = _cell(point)
        if (coverage := self._volume.coverage) and not coverage.has(x, z):
            coverage.require(Window(x, z, 1, 1).clipped(coverage.whole))
        return x, y, z

    def block(self, x: float, y: float, z: float) -> str | None:
        """The name of the block or fluid at a position, or None where it is unknown."""
        return self._voxel(*self._baked_cell(x, y, z))[0]

    def block_state(self, x: float, y: float, z: float) -> str | None:
        """As `block`, with all of its properties, in the form that an edit takes: `chest[facing=east]`."""
        x, y, z = self._baked_cell(x, y, z)
        if self._voxel(x, y, z)[0] is None:
            return None
        state = self._volume.get(pack_keys(x, y, z).reshape(1)).item()
        return self.catalogue.block_ids.text(block_of(state), variant_of(state))

    def surface(self, x: float, y: float, z: float) -> Surface | None:
        """The fluid in a cell, if any. It is level/9 full, or full under the same fluid."""
        return self._surface(*self._baked_cell(x, y, z))

    def _surface(self, x: int, y: int, z: int) -> Surface | None:
        fluid, level = self._voxel(x, y, z)
        if fluid is None or fluid not in self.catalogue.fluids:
            return None
        covered = self._voxel(x, y + 1, z)[0] == fluid
        falling, fill = covered and level == FALLING, 1.0 if covered else level / FULL
        return Surface(fluid, variant_name(fluid, level, falling), level, falling, fill, y + fill)

    def _river(self, x: int, z: int) -> tuple[float, float] | None:
        world = self._world
        if world is None or "current" not in world.layers or world.read("water_kind", x, z, 1, 1)[0, 0] != RIVER:
            return None
        east, south = world.read("current", x, z, 1, 1)[0, 0].tolist()
        return east - 128, south - 128

    def current(self, x: float, y: float, z: float) -> Vector:
        """The flow as a unit vector: one of eight toward lower levels, down in a fall, or a river's. Zero if still."""
        x, y, z = _cell((x, y, z))
        if (here := self.surface(x, y, z)) is None:
            return STILL
        if here.falling:
            return 0.0, -1.0, 0.0
        if here.fluid == "water" and here.level == SOURCE and (river := self._river(x, z)) and any(river):
            return river[0] / math.hypot(*river), 0.0, river[1] / math.hypot(*river)

        passable = "air", here.fluid, *self.catalogue.plants

        def drop(east: int, south: int) -> int:
            block, level = self._voxel(x + east, y, z + south)
            if block not in passable:
                return 0
            over_an_edge = level != SOURCE and self._voxel(x + east, y - 1, z + south)[0] in passable
            return here.level if over_an_edge else here.level - level

        east, south = drop(1, 0) - drop(-1, 0), drop(0, 1) - drop(0, -1)
        eighth = round(math.atan2(south, east) / (math.pi / 4))
        return (COMPASS[eighth], 0.0, COMPASS[eighth - 2]) if east or south else STILL

    def body(self, low: Sequence[float], high: Sequence[float]) -> Body | None:
        """The fluids in a box between two corners. None if it is empty, not finite or over more than 64 cells."""
        spans = list(zip(_vector("low", low), _vector("high", high), strict=True))
        if not all(-math.inf < start < end < math.inf for start, end in spans):
            return None
        size = math.prod(end - start for start, end in spans)
        if not size or math.prod(math.ceil(end) - math.floor(start) for start, end in spans) > MAX_BODY_CELLS:
            return None
        parts: dict[str, list[tuple[float, Vector]]] = {}
        complete = True
        for x, y, z in itertools.product(*(range(math.floor(start), math.ceil(end)) for start, end in spans)):
            complete &= self._voxel(x, y, z)[0] is not None
            if here := self._surface(x, y, z):
                wet = zip(spans, ((x, x + 1), (y, here.y), (z, z + 1)), strict=True)
                if volume := math.prod(max(min(a[1], b[1]) - max(a[0], b[0]), 0) for a, b in wet):
                    parts.setdefault(here.fluid, []).append((volume, self.current(x, y, z)))
        found = []
        for fluid, cells in sorted(parts.items()):
            volume = math.fsum(part for part, _ in cells)
            found.append(
                Immersion(fluid, volume, volume / size, _weighted_sum([(part / volume, flow) for part, flow in cells]))
            )
        movements = {part.fluid: self.catalogue.fluids[part.fluid].movement for part in found}
        push = _weighted_sum(
            [(part.immersion * movements[part.fluid].current_strength, part.current) for part in found]
        )
        largest = max(found, key=lambda part: round(part.volume, 9)).fluid if found else None
        return Body(tuple(found), largest, movements[largest] if largest else None, push, complete)

    def ray(
        self,
        origin: Sequence[float],
        direction: Sequence[float],
        distance: float = 64,
        *,
        fluids: bool = False,
        plants: bool = False,
    ) -> Hit | None:
        """The first solid or unknown cell within `distance`.

        With `fluids`, a fluid stops it too, at its surface; with `plants`, so does a small plant.
        """
        start, (east, up, south) = _finite("origin", origin), _finite("direction", direction)
        if not 0 < (length := math.hypot(east, up, south)) < math.inf:
            raise InputError("direction: must have a length")
        if not isinstance(distance, Real) or not 0 <= distance <= MAX_RAY_LENGTH:
            raise InputError(f"distance: must be from 0 to {MAX_RAY_LENGTH} (got {distance!r})")
        heading = east / length, up / length, south / length
        for cell, near, far, normal in itertools.takewhile(
            lambda step: step[1] <= distance, _traverse_ray(start, heading)
        ):
            if (block := self._voxel(*cell)[0]) == "air" or (not plants and block in self.catalogue.plants):
                continue
            if here := self._surface(*cell):
                if not fluids:
                    continue
                if start[1] + heading[1] * near > here.y:
                    near, normal = (here.y - start[1]) / heading[1] if heading[1] < 0 else math.inf, (0, 1, 0)
                    if near > min(far, distance):
                        continue
            return Hit(cell, block, near, _weighted_sum([(1, start), (near, heading)]), normal)
        return None

    def depth(self, x: float, y: float, z: float) -> float:
        """How far a position is under its fluid's surface, looking up at most 64 cells. 0 if it is in none."""
        column, level, row = _cell((x, y, z))
        top = float(y)
        for above in range(level, level + MAX_DEPTH):
            if (here := self.surface(column, above, row)) is None:
                break
            top = max(here.y, top)
            if here.fill < 1:
                break
        return top - float(y)
