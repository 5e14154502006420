"""What a partly baked world keeps in `land/` in order to grow, as its manifest records it."""

from pydantic import BaseModel, ConfigDict

from worldbake_pipeline.store.files import StoredFile

LAND = "land"


class KeptStage(BaseModel):
    """A finished stage that covers the whole world. Growth never runs it again, whichever release made it."""

    model_config = ConfigDict(frozen=True, extra="allow")

    key: str
    files: dict[str, StoredFile]


class Land(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    stages: dict[str, KeptStage]
    facts: StoredFile  # holds `json`: the bytes of each kept stage's facts, by its name
    # By "spacing/X_Z", coarsest first and then in rows: the streams of each tile that the baked regions depend on.
    streams: dict[str, StoredFile | None]
    # The keys of the code that made the latest streams and regions, and the names of those that other code made.
    streams_key: str
    regions_key: str
    earlier_streams: tuple[str, ...]
    earlier_regions: tuple[str, ...]
