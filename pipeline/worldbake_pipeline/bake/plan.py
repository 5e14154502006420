"""A plan: ordered stages, each with any number of tasks. `planning.py` makes a bake's, and `weather.py` a spell's.

A task's key is a hash of everything that determines its result. A task whose key has a stored record is skipped,
which is how resuming and rebaking work.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from worldbake_pipeline.bake.steps.spec import StepTable
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.sharing import spread
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.files.paths import BAKE_CACHE
from worldbake_pipeline.store.format.compression import pack_map
from worldbake_pipeline.store.format.hdf5_layout import numeric_image
from worldbake_pipeline.store.format.land import LAND, KeptLand
from worldbake_pipeline.store.format.layers import Layer
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.task_records import TaskRecord, load_record
from worldbake_pipeline.terrain.hydrology.tiers import Tier


class Task(NamedTuple):
    stage: str
    name: str  # for logs
    key: str
    window: Window  # its region or tile, or else the whole world


def region_key(key: str, region: Window) -> str:
    return f"{key}-{region.x}_{region.z}"


def tile_task(stage: str, key: str, tile: Window) -> Task:
    """The task of a stage, whose key is `key`, for one of its regions or tiles."""
    return Task(stage, f"{stage.removesuffix('s')} {tile.x},{tile.z}", region_key(key, tile), tile)


@dataclass(frozen=True)
class Stage:
    """Tasks that depend only on earlier stages, and so may run in any order."""

    run: Callable[["Plan", Task], TaskRecord]
    key: str  # the prefix of its tasks' keys
    tasks: tuple[Task, ...]
    distributable: bool = False  # whether its tasks are worth sending to other machines
    publishes: bool = False  # such a stage always runs, and cannot be undone
    then: Callable[["Plan"], None] | None = None  # runs after its tasks, and may change those of later stages


class StepKeys(NamedTuple):
    """The hashes from which a region decides which steps to run again."""

    own: Mapping[str, str]  # by step: its code and settings
    sources: Mapping[str, str]  # by source
    files: str  # what a region's file holds, and the code that writes it


def _maps_image(maps: Mapping[str, Array], tables: Mapping[str, Array]) -> bytes:
    packed = spread(lambda values: pack_map(values)[0], maps.values())
    return numeric_image({**dict(zip(maps, packed, strict=True)), **tables})


@dataclass(frozen=True)
class Plan:
    recipe: SizedRecipe
    folder: Path
    stages: dict[str, Stage]  # in order
    table: StepTable
    layers: Mapping[str, Layer]
    keys: StepKeys
    tiers: Sequence[Tier] = ()  # of refinement
    discard_changes: bool = False  # whether edits and weather since the last bake may be dropped
    prepare: Callable[["Plan"], None] | None = None  # runs before the first stage, under the writer's lock
    replay: Callable[[Path, Manifest], Manifest] | None = None  # makes a world's changes again on the unpublished bake
    growing: Manifest | None = None  # the revision that the plan adds regions to
    land: KeptLand | None = None  # that revision's, as `current_land` gives it
    keeps_edges: bool = False  # whether regions store their edges, as they must if some may stay unbaked
    keeps_land: bool = False  # whether its landscape and trunk rivers are those of an earlier bake
    kept: Mapping[str, TaskRecord] = field(default_factory=dict)  # by stage: records that are not in the bake's cache

    @property
    def window(self) -> Window:
        return Window(0, 0, *self.recipe.size)

    @property
    def regions(self) -> list[Window]:
        """The regions that the plan bakes, in rows."""
        return [task.window for task in self.stages["regions"].tasks]

    @property
    def is_partial(self) -> bool:
        """Whether some of the world is left unbaked."""
        lattice, before = self.window.reduced(self.recipe.region_size), self.growing.regions if self.growing else ()
        return len(before) + len(self.regions) < lattice.width * lattice.depth

    @property
    def joins_streams(self) -> bool:
        """Whether the plan writes all streams into the world's network file."""
        return "streams" in self.stages and bool(self.stages["streams"].tasks)

    def key(self, stage: str) -> str:
        return self.stages[stage].key

    def record(self, stage: str) -> TaskRecord:
        """The record of a finished stage that has one task."""
        return self.kept.get(stage) or load_record(self.folder, self.key(stage))

    def records(self, stage: str) -> Iterator[TaskRecord]:
        return (load_record(self.folder, task.key) for task in self.stages[stage].tasks)

    def cache_maps(self, stem: str, maps: Mapping[str, Array], **tables: Array) -> StoredFile:
        """Write a file in the bake's cache, with `maps` compressed and `tables` as they are.

        It need not survive a power cut, since a later bake checks its hash before it reuses it.
        """
        return put(self.folder, f"{BAKE_CACHE}/{stem}", _maps_image(maps, tables), durable=False)

    def land_maps(self, stem: str, maps: Mapping[str, Array], **tables: Array) -> StoredFile:
        """The same in `land/`, for what the world itself keeps."""
        return put(self.folder, f"{LAND}/{stem}", _maps_image(maps, tables))

    def without_tasks(self) -> "Plan":
        """A copy to send to workers. They do not need the task lists, which grow with the world."""
        return replace(self, stages={name: replace(stage, tasks=()) for name, stage in self.stages.items()})
