"""Where a world lies in Luanti's map, and which of the game's mapchunks it takes up."""

from worldbake_pipeline.export.luanti.mapblocks import SIDE
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.store.reading.world import World, regions_of

WATER_LEVEL = 1  # the y of the top of Luanti's seas
# The map ends some 31,000 nodes from the origin. This leaves room for the wall and for centring on a mapblock.
WIDEST = 61_800
# The game generates cubes of mapblocks, one of which starts at CHUNK_START on each axis. If one mapblock is missing it
# generates the cube again, over the others, so only whole ones are written.
CHUNK_SIZE, CHUNK_START = 5, -32
MAPCHUNK = CHUNK_SIZE * SIDE

Position = tuple[int, int, int]


def chunk_start(y: int) -> int:
    """The lowest coordinate of the mapchunk that holds `y`, on any axis."""
    return y - (y - CHUNK_START) % MAPCHUNK


def default_origin(world: World, window: Window) -> Position:
    """Centre the world, so that no window moves it. Only a world that Luanti cannot hold is centred on the window."""
    whole = world.manifest.window
    middle = whole if max(whole.shape) <= WIDEST else window
    x, z = (SIDE * ((low + high) // (2 * SIDE)) for low, high in ((middle.x, middle.east), (middle.z, middle.south)))
    return -x, WATER_LEVEL - world.sea_level, z - 1


class Layout:
    """The land is the baked part of `window`, and the host's z runs north.

    The mapchunks that are written reach `border` cells past the land, and `depth` nodes under it, or further.
    """

    def __init__(self, world: World, window: Window, origin: Position, border: int, depth: int) -> None:
        self.window, self.origin, self._border = window, origin, border
        self._coverage = regions_of(world).coverage
        self.floor = origin[1]  # the host's y of the world's y = 0
        self.bottom = chunk_start(self.floor - depth)  # all under this is the game's
        self._corner = CHUNK_START - origin[0], origin[2] + 1 - CHUNK_START  # a cell that starts a mapchunk

    def place(self, x: int, y: int, z: int) -> Position:
        """A voxel's position in the host."""
        return self.origin[0] + x, self.origin[1] + y, self.origin[2] - z

    def cells(self, low: Position, high: Position) -> Window:
        """The columns of a box of the host, given by its first and last node."""
        return Window(low[0] - self.origin[0], self.origin[2] - high[2], high[0] - low[0] + 1, high[2] - low[2] + 1)

    def parts(self, area: Window) -> list[Window]:
        """The land in an area, as few rectangles as is quick to find."""
        inside = area.clipped(self.window)
        return [inside] if min(inside.shape) and self._coverage.covers(inside) else self._coverage.parts(inside)

    def snapped(self, area: Window) -> Window:
        """The smallest window of whole mapchunks around an area."""
        return area.snapped(MAPCHUNK, *self._corner)

    def chunk_columns(self, area: Window) -> list[Window]:
        """The cells of each column of mapchunks that an area touches, in row order."""
        area = self.snapped(area)
        rows, columns = range(area.z, area.south, MAPCHUNK), range(area.x, area.east, MAPCHUNK)
        return [Window(x, z, MAPCHUNK, MAPCHUNK) for z in rows for x in columns]

    def is_written(self, column: Window) -> bool:
        return bool(self.parts(column.grown(self._border)))

    def columns(self) -> list[Window]:
        """The columns of mapchunks that an export writes."""
        parts = self.parts(self.window)
        return sorted({column for part in parts for column in self.chunk_columns(part.grown(self._border))})

    def tiles(self, side: int) -> dict[tuple[int, int], Window]:
        """Windows around the written columns in each square of `side`, a multiple of MAPCHUNK, by its (x, z)."""
        first = self.snapped(self.window.grown(self._border))
        squares: dict[tuple[int, int], list[Window]] = {}
        for column in self.columns():
            squares.setdefault(((column.x - first.x) // side, (column.z - first.z) // side), []).append(column)
        return {place: enclosing(squares[place]) for place in sorted(squares, key=lambda place: place[::-1])}
