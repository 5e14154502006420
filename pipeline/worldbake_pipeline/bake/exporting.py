"""A recipe's exports, and what is done for them on the cores that the bake leaves idle.

During the first stages, one thread loads their code. Behind the last regions and until the bake is published, each
idle core makes parts of one export from the regions that are finished.
"""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.precompiling import export_kernels, parse_kernel_line
from worldbake_pipeline.bake.stages.publish import unsettled_manifest
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.manifest import Manifest, RegionFile
from worldbake_pipeline.store.format.manifest_files import lease_current
from worldbake_pipeline.store.reading.chunks import ChunkIndexes
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.store.task_records import is_stored, load_record

if TYPE_CHECKING:
    from worldbake_pipeline.export.head_start import HeadStart


def _unfinished(region: Window) -> RegionFile:
    """It stands for a region in a manifest, and cannot be read."""
    return RegionFile(x=region.x, z=region.z, file="regions/unfinished.h5", sha256="0" * 64)


class Exporter:
    """`cores` are those of this machine that the bake may use. The export's modules are slow to import."""

    def __init__(self, plan: Plan, cores: int) -> None:
        self._plan, self._cores, self._stopped = plan, cores, threading.Event()
        self._background, self._jobs = ThreadPoolExecutor(1, "worldbake-exporter"), list[Future[None]]()
        self._indexes, self._finished = ChunkIndexes(32), dict[Window, RegionFile]()
        self._head_start: HeadStart | None = None
        self._manifest: Manifest | None = None
        if plan.recipe.exports and cores > 1:
            self._jobs.append(self._background.submit(self._load))

    def _load(self) -> None:
        from worldbake_pipeline.export.head_start import head_start

        early = head_start(self._plan.recipe.exports)
        self._head_start = None if self._plan.replay else early  # a replay may change any land
        for kernel, signature in map(parse_kernel_line, export_kernels(self._plan.recipe.exports)):
            if not self._stopped.is_set():
                kernel.compile(signature)

    def _use_idle(self, cores: int) -> None:
        plan, early, before = self._plan, self._head_start, len(self._finished)
        if not early or self._stopped.is_set():
            return
        for task in () if early.is_full else plan.stages["regions"].tasks:
            if task.window not in self._finished and is_stored(plan.folder, task.key):
                stored = load_record(plan.folder, task.key).files["region"]
                self._finished[task.window] = RegionFile(**stored.model_dump())
        if len(self._finished) > before:
            regions = tuple(self._finished.get(region) or _unfinished(region) for region in plan.regions)
            self._manifest = self._manifest or unsettled_manifest(plan, regions)
            manifest = self._manifest.model_copy(update={"regions": regions})
            early.offer(World(plan.folder, manifest, None, self._indexes), list(self._finished.values()))
        early.use(cores)

    def follow(self, stage: str, tasks_left: int) -> None:
        """Hear of the bake's progress."""
        if self._jobs and stage == "regions" and tasks_left < self._cores:
            self._jobs.append(self._background.submit(self._use_idle, self._cores - max(tasks_left, 1)))

    def _stop(self) -> None:
        self._stopped.set()
        self._background.shutdown()

    def write(self) -> None:
        """Write the exports of the published world."""
        from worldbake_pipeline.export.recipe_exports import write_recipe_exports

        self._stop()
        for job in self._jobs:
            job.result()
        with World(self._plan.folder, *lease_current(self._plan.folder), self._indexes) as world:
            made = {early.settings.folder_name: early.parts(world)} if (early := self._head_start) else {}
            write_recipe_exports(world, self._plan.recipe.exports, made)

    def close(self) -> None:
        self._stop()
        if self._head_start:
            self._head_start.close()
        self._indexes.clear()
