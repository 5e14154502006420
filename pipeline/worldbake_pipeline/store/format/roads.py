"""The file of the roads between a world's towns, as planned. Each is built within about 50 cells of its line."""

from pathlib import Path

from worldbake_pipeline.base.memory import cache_last
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.format.hdf5 import file_image, read_all
from worldbake_pipeline.terrain.roads.network_plan import RoadPlan


def write_roads(folder: Path, roads: RoadPlan) -> StoredFile:
    return put(folder, "roads", file_image(roads._asdict()))


@cache_last
def read_roads(folder: Path, stored: StoredFile) -> RoadPlan:
    return RoadPlan(**read_all(folder, stored)[0])
