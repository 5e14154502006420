"""Parts of an export, made from a bake's finished regions before it is published.

They stay in memory, so a bake that fails leaves nothing of them. One is thrown away if a later stage, such as `settle`,
changes any land that it was made from.
"""

import sys
import threading
from collections.abc import Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.export.common.context import EarlyWork
from worldbake_pipeline.export.writing import MAX_WORKERS, export_window, writer_module
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.exports import Exports, ExportSettings
from worldbake_pipeline.store.format.layers import CHUNK, TILE
from worldbake_pipeline.store.format.manifest import RegionFile
from worldbake_pipeline.store.history.diff import changes_between
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.world import World

MAX_PARTS = 128  # of about 1 MB each, or 2 MB on rough land


class HeadStart:
    """One thread offers it land, and then takes its parts."""

    def __init__(self, settings: ExportSettings) -> None:
        self.settings, self._worlds, self._lock = settings, list[World](), threading.Lock()
        self._pool, self._threads = ThreadPoolExecutor(MAX_WORKERS, "worldbake-export"), list[Future[None]]()
        self._waiting: dict[Hashable, tuple[Window, EarlyWork]] = {}
        self._begun: dict[Hashable, Window] = {}  # the cells that each reads
        self._made: dict[Hashable, Any] = {}
        self._finished: Sequence[RegionFile] = ()

    @property
    def is_full(self) -> bool:
        return len(self._begun) + len(self._waiting) >= MAX_PARTS

    def offer(self, world: World, finished: Sequence[RegionFile]) -> None:
        """`world` lists every region of the bake, but only the `finished` ones can be read. It is closed with this."""
        self._worlds.append(world)
        manifest, self._finished = world.manifest, finished
        ready = Coverage(((file.x, file.z) for file in finished), manifest.region_size, manifest.window)
        with suppress(WorldbakeError):  # the export itself will report it
            window = export_window(manifest, self.settings)
            work: EarlyWork = writer_module(self.settings.format).early_work(world, window, self.settings)
            baked = Coverage.of(manifest)
            parts = [(part, cells) for part, cells in work.parts.items() if all(map(ready.covers, baked.parts(cells)))]
            with self._lock:
                parts = [(part, cells) for part, cells in parts if part not in self._begun]
                self._waiting = {part: (cells, work) for part, cells in parts[: MAX_PARTS - len(self._begun)]}

    def use(self, cores: int) -> None:
        """Have this many threads make the parts that wait."""
        for _ in range(min(cores, len(self._waiting)) - sum(not thread.done() for thread in self._threads)):
            self._threads.append(self._pool.submit(self._make_parts))

    def _make_parts(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    return
                part, (self._begun[part], work) = self._waiting.popitem()
            with suppress(WorldbakeError):
                self._made[part] = work.make(part)

    def parts(self, published: World) -> dict[Hashable, Any]:
        """Stop, and hand over the parts that the published revision would give too."""
        self.close()
        for thread in self._threads:
            thread.result()
        if not self._made:
            return {}
        made, self._made, manifest = self._made, {}, published.manifest
        earlier = manifest.copy_with(None, regions=tuple(self._finished))
        if not (changes := changes_between(published.path, earlier, manifest, sys.maxsize)):
            return {}
        changed = {Window(x, z, 1, 1).scaled(CHUNK) for x, _, z in changes.chunks}
        changed |= {Window(x, z, 1, 1).scaled(TILE) for tiles in changes.tiles.values() for x, z in tiles}
        return {part: made[part] for part in made if not any(map(self._begun[part].overlaps, changed))}

    def close(self) -> None:
        with self._lock:
            self._waiting.clear()
        self._pool.shutdown()
        for world in self._worlds:
            world.close()


def head_start(exports: Exports) -> HeadStart | None:
    """For the first of some exports that can have one. It imports the writers of all."""
    able = [settings for settings in exports if hasattr(writer_module(settings.format), "early_work")]
    return next((HeadStart(settings) for settings in able if not (settings.update or settings.live)), None)
