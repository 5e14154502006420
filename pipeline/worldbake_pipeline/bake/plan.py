"""A bake as data: a list of stages, each with any number of tasks. `bake/planning.py` makes one.

A task's key is a hash of all that determines its result. One whose key is stored is skipped, which is all there is
to resuming and to rebaking.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from worldbake_pipeline.bake.steps.spec import StepTable
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.format.layers import Layer
from worldbake_pipeline.store.writer import TaskRecord, load_record


class Task(NamedTuple):
    stage: str
    name: str  # for logs
    key: str
    window: Window | None = None  # its cells, if it works on part of the world


@dataclass(frozen=True)
class Stage:
    """Tasks that depend only on earlier stages, and so may run in any order."""

    work: Callable[["Plan", Task], TaskRecord]
    key: str  # the start of each of its tasks' keys
    tasks: tuple[Task, ...]
    distributable: bool = False  # whether its tasks are worth sending to other machines
    publishes: bool = False  # such a stage runs even if it is stored, and cannot be taken back


class StepKeys(NamedTuple):
    """Hashes for the steps of the regions' table."""

    own: Mapping[str, str]  # by step: its code and settings
    sources: Mapping[str, str]  # by source
    files: str  # what a region's file holds, and the code that writes it


@dataclass(frozen=True)
class Plan:
    recipe: SizedRecipe
    folder: Path
    stages: Mapping[str, Stage]  # in order
    table: StepTable
    layers: Mapping[str, Layer]
    keys: StepKeys
    discard_changes: bool = False  # whether the folder's log of later changes may be dropped

    @property
    def window(self) -> Window:
        return Window(0, 0, *self.recipe.size)

    def key(self, stage: str) -> str:
        return self.stages[stage].key

    def record(self, stage: str) -> TaskRecord:
        """What a finished stage of one task has left."""
        return load_record(self.folder, self.key(stage))

    def without_tasks(self) -> "Plan":
        """Without the lists of tasks, which a worker does not need and which grow with the world."""
        return replace(self, stages={name: replace(stage, tasks=()) for name, stage in self.stages.items()})
