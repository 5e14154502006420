"""What a world keeps in `land/`, as its manifest records it: its landscape, and what it needs in order to grow.

Regions and tiles are named "X_Z", by their first cell.
"""

from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict, Field

from worldbake_pipeline.store.files import StoredFile

LAND = "land"


def corner_name(x: int, z: int) -> str:
    return f"{x}_{z}"


def corner_of(name: str) -> tuple[int, int]:
    x, z = map(int, name.split("_"))
    return x, z


class KeptStage(BaseModel):
    """A finished stage that covers the whole world. Growth never runs it again, whichever release made it."""

    model_config = ConfigDict(frozen=True, extra="allow")

    key: str
    files: dict[str, StoredFile]


class StreamFile(StoredFile):
    """A tile's streams: a table under `streams/`, with the columns of the rivers' table and `junction`."""

    window: tuple[int, int, int, int]  # the cells that they can affect


class KeptStages(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    stages: dict[str, KeptStage]
    facts: StoredFile  # holds `json`: the bytes of each kept stage's facts, by its name

    @property
    def files(self) -> Iterator[StoredFile]:
        yield self.facts
        for stage in self.stages.values():
            yield from stage.files.values()


class StoredLandscape(KeptStages):
    """The landscape and the trunk rivers, on which a later release can bake the world again."""

    kept: bool  # whether they were taken from an earlier bake. Later ones then take them too.
    stock_key: str  # a hash of the defaults and presets of the release that baked the world


class KeptLand(KeptStages):
    """What a partly baked world needs in order to grow."""

    streams_key: str  # of the code that made `streams`
    streams: dict[str, StreamFile | None] = {}  # by "SPACING/X_Z", for each tile that the baked regions depend on
    earlier_streams: tuple[StreamFile, ...] = ()  # those that other code made
    closed_regions: tuple[str, ...] = ()  # were baked with `earlier_streams` alone, so no new stream may enter them

    ground_key: str  # of the code that made `edges`
    edges: dict[str, StoredFile] = {}  # by region, for each that borders on unbaked land
    earlier_edges: dict[str, StoredFile] = {}  # those that other code made

    # The towns and roads that reach from baked into unbaked land. See `bake/stages/settlements/pieces.py`.
    pieces_key: str = Field("", exclude_if=lambda value: not value)  # of the code that made `pieces`
    pieces: dict[str, StoredFile] = Field({}, exclude_if=lambda value: not value)
    earlier_pieces: dict[str, StoredFile] = Field({}, exclude_if=lambda value: not value)

    @property
    def stream_files(self) -> list[StreamFile]:
        """All streams, in the order in which they were made or could have been: coarsest tier first, then in rows."""

        def place(name: str) -> tuple[int, ...]:
            spacing, corner = name.split("/")
            return -int(spacing), *corner_of(corner)[::-1]

        return [*self.earlier_streams, *filter(None, map(self.streams.get, sorted(self.streams, key=place)))]

    @property
    def files(self) -> Iterator[StoredFile]:
        yield from (*super().files, *self.stream_files, *self.edges.values(), *self.earlier_edges.values())
        yield from (*self.pieces.values(), *self.earlier_pieces.values())
