"""The context passed to each format's `write`: the world, the window, an empty folder and a thread pool."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import xxhash

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.exports import ExportOptions
from worldbake_pipeline.store.reading.world import World

Part = TypeVar("Part")
Result = TypeVar("Result")
ProgressCallback = Callable[[int, int], None]  # parts done, and parts in all
SidecarFields = dict[str, Any]  # what a host's module adds to the sidecar


class EarlyWork(NamedTuple):
    """What a writer's `early_work` returns: parts that depend only on the land near them, and write no file."""

    parts: dict[Any, Window]  # each with all the cells that it reads
    make: Callable[[Any], Any]


@dataclass
class Export:
    world: World
    window: Window
    settings: ExportOptions
    folder: Path
    workers: int
    listener: ProgressCallback
    # Carries over the earlier export's file if it has this name and hash, and returns whether it did.
    has: Callable[[str, str], bool] = lambda name, digest: False
    hashes: dict[str, str] = field(default_factory=dict)  # of the files that were `put`
    made: dict[Hashable, Any] = field(default_factory=dict)  # the results of `EarlyWork`, by their parts
    origin: tuple[int, int, int] | None = None  # in an update: where the earlier export put the voxel (0, 0, 0)
    _done: int = 0
    _total: int = 0
    _expected: int = 0

    def expect(self, parts: int) -> None:
        """Add the parts of a later `each` to the total now, so that progress never moves backwards."""
        self._expected += parts

    def each(self, work: Callable[[Part], Result], parts: Sequence[Part], ahead: int = 1) -> Iterator[Result]:
        """Map `work` over `parts` on threads, in order. Each runs `ahead` parts ahead, which bounds the memory.

        Where results are small, a few more keep the others from waiting behind a slow part.
        """
        self._total += len(parts)
        total = max(self._total, self._expected)
        self.listener(self._done, total)
        pending: deque[Future[Result]] = deque()
        pool = ThreadPoolExecutor(self.workers, "worldbake-export")
        try:
            for index in range(len(parts)):
                for part in parts[index + len(pending) : index + ahead * self.workers + 1]:
                    pending.append(pool.submit(work, part))
                yield pending.popleft().result()
                self._done += 1
                self.listener(self._done, total)
        finally:
            pool.shutdown(cancel_futures=True)

    def path(self, name: str) -> Path:
        """The path of a file in the export. Its parent folders are created."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def put(self, name: str, content: bytes) -> None:
        """Write a file, unless the earlier export has an identical one."""
        digest = self.hashes[name] = xxhash.xxh3_64_hexdigest(content)
        if not self.has(name, digest):
            try:
                (self.folder / name).write_bytes(content)
            except FileNotFoundError:  # the first file of its folder
                self.path(name).write_bytes(content)
