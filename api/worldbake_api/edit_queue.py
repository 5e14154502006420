"""Edits wait in a queue for each world, and those that wait together become one commit.

A world that is being edited has a thread, which keeps the chunks in use. It takes the writer's lock only for each
commit, so jobs and the command line get their turns. When the edits stop it folds the world, and ends.
"""

import logging
import math
import re
import threading
import time
from collections import deque
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from worldbake_api.snapshots import FileStamps, OpenWorlds, revision_stamps, stamps_unchanged
from worldbake_flows.jobs import revision_numbers
from worldbake_flows.jobs.errors import QueueFullError
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.jobs.worlds import LOCK_POLL_SECONDS, LOCK_TIMEOUT_SECONDS, world_busy_error
from worldbake_flows.settings import NAME_PATTERN
from worldbake_pipeline.bake.maintenance import run_maintenance
from worldbake_pipeline.base.errors import InputError, UnavailableError, WorldbakeError
from worldbake_pipeline.edits.boxes import Edit
from worldbake_pipeline.edits.editor import Editor, Settlement
from worldbake_pipeline.fluids.frames import Watch
from worldbake_pipeline.store.files.paths import is_remote
from worldbake_pipeline.store.format.commits import pending_numbers
from worldbake_pipeline.store.format.manifest import require_world, reserve_numbers
from worldbake_pipeline.store.history.compaction import compact, needs_compaction, prepare_for_commits, publish_commit
from worldbake_pipeline.store.writer import WorldBusy, clear_leftovers, writer_lock

IDLE_SECONDS = 3.0  # without an edit, after which a world is folded
MAX_WAITING, MAX_TOGETHER = 4096, 256  # requests
LONGEST_COMMIT = 0.25  # seconds after which no more requests join one
GATHER_SECONDS = 0.002  # before each commit of a busy world: more requests join it, and other writers can get in
RETRY_SECONDS = 30.0  # after a fold has failed

logger = logging.getLogger("worldbake.api")


@dataclass
class QueuedEdit:
    edits: list[Edit]
    ticks: float
    most_updates: float
    watch: Watch | None
    answer: Future[Settlement] = field(default_factory=Future)
    arrived: float = field(default_factory=time.monotonic)


class _WorldQueue:
    """One world's queue, and all that its thread keeps."""

    def __init__(self, job_store: JobStore, worlds: OpenWorlds, folder: Path) -> None:
        self._job_store, self._worlds, self._folder = job_store, worlds, folder
        self.waiting = deque[QueuedEdit]()
        self._editor: Editor | None = None
        self._standing: FileStamps = ()
        self._next_fold = 0.0

    def drop_editor(self) -> None:
        if self._editor:
            self._editor.close()
        self._editor = None

    def _current_editor(self) -> Editor:
        """Another writer may have had a turn since the last commit."""
        folder, name = self._folder, self._folder.name
        if not (self._editor and stamps_unchanged(self._standing)):
            self.drop_editor()
            require_world(folder)
            clear_leftovers(folder)
            reserve_numbers(folder, revision_numbers.last_used(self._job_store, name))
            self._editor = Editor(folder, prepare_for_commits(folder))
            self._standing = revision_stamps(folder, self._editor.manifest)
        return self._editor

    def _commit(self, orders: list[QueuedEdit]) -> list[tuple[QueuedEdit, Settlement]]:
        """Make some of the orders, from the first, one commit. The rest go back to the queue."""
        editor, made, deadline = self._current_editor(), list[QueuedEdit](), time.monotonic() + LONGEST_COMMIT
        for place, order in enumerate(orders):
            if place and time.monotonic() > deadline:
                self.waiting.extendleft(reversed(orders[place:]))
                del orders[place:]
                break
            try:
                editor.run(order.edits, order.ticks, most_updates=order.most_updates, watch=order.watch)
                made.append(order)
            except InputError as error:
                order.answer.set_exception(error)
        done, manifest = editor.commit(publish_commit), editor.manifest
        self._standing = revision_stamps(self._folder, manifest)
        revision_numbers.claim(self._job_store, self._folder.name, manifest.revision, manifest.fingerprint())
        return list(zip(made, done, strict=True))

    def _commit_or_fail(self, orders: list[QueuedEdit]) -> list[tuple[QueuedEdit, Settlement]]:
        """If they fail together, each is tried alone: one that meets a damaged file must not take the others along."""
        try:
            return self._commit(orders)
        except Exception as error:
            self.drop_editor()
            left = [order for order in orders if not order.answer.done()]
            if len(left) == 1 or isinstance(error, UnavailableError):
                for order in left:
                    order.answer.set_exception(error)
                return []
        return [answer for order in left for answer in self._commit_or_fail([order])]

    def serve(self) -> int:
        """Answer the requests that are waiting, or see that the world is another's. Returns how many it took."""
        with ExitStack() as turn:
            try:
                turn.enter_context(writer_lock(self._folder))
            except WorldbakeError as error:
                patience = LOCK_TIMEOUT_SECONDS if (busy := isinstance(error, WorldBusy)) else 0
                while self.waiting and time.monotonic() - self.waiting[0].arrived >= patience:
                    self.waiting.popleft().answer.set_exception(world_busy_error(self._folder.name) if busy else error)
                time.sleep(LOCK_POLL_SECONDS)
                return 0
            orders = [self.waiting.popleft() for _ in range(min(len(self.waiting), MAX_TOGETHER))]
            answers = self._commit_or_fail(orders)
        for order, done in answers:  # only now, so that a client who has its answer finds the lock free
            order.answer.set_result(done)
        return len(orders)

    def fold_if_heavy(self) -> None:
        if self._editor and needs_compaction(self._editor.manifest) and time.monotonic() >= self._next_fold:
            self.fold()

    def fold(self) -> bool:
        """False if another writer has the world. A failure loses nothing, since the commits stay."""
        try:
            with writer_lock(self._folder):
                editor = self._current_editor()
                editor.move_to(compact(self._folder, editor.manifest))
                self._standing = revision_stamps(self._folder, editor.manifest)
                run_maintenance(self._folder, self._job_store.settings.keep_revisions)
        except WorldBusy:
            return False
        except Exception as error:
            self.drop_editor()
            self._next_fold = time.monotonic() + RETRY_SECONDS
            if is_remote(self._folder) or self._folder.exists():
                known = isinstance(error, WorldbakeError)
                logger.error("The edits stand, but they could not be folded: %s", error, exc_info=not known)
        self._worlds.sweep()
        return True


class EditQueues:
    """The queues of all the worlds."""

    def __init__(self, job_store: JobStore, worlds: OpenWorlds) -> None:
        self._job_store, self._worlds = job_store, worlds
        self._queues: dict[str, tuple[_WorldQueue, threading.Thread, threading.Condition]] = {}
        self._lock, self._stopping = threading.Lock(), False

    def _queue(self, folder: Path) -> tuple[_WorldQueue, threading.Condition]:
        """The caller holds `_lock`."""
        if folder.name not in self._queues:
            queue, arrival = _WorldQueue(self._job_store, self._worlds, folder), threading.Condition(self._lock)
            thread = threading.Thread(target=self._work, args=(folder.name, queue, arrival), name="edits", daemon=True)
            self._queues[folder.name] = queue, thread, arrival
            thread.start()
        queue, _, arrival = self._queues[folder.name]
        return queue, arrival

    def _work(self, name: str, queue: _WorldQueue, arrival: threading.Condition) -> None:
        while True:
            with arrival:
                arrival.wait_for(lambda: queue.waiting or self._stopping, IDLE_SECONDS)
            if queue.waiting:
                crowded = queue.serve() > 1 or queue.waiting
                queue.fold_if_heavy()
                if crowded:
                    time.sleep(GATHER_SECONDS)
            elif queue.fold() or self._stopping:
                with arrival:
                    if not queue.waiting:
                        del self._queues[name]
                        break
        queue.drop_editor()

    def submit(
        self, name: str, edits: list[Edit], ticks: float, most_updates: float, watch: Watch | None
    ) -> Future[Settlement]:
        """The answer comes once the edits are on disk. They are made even if nobody waits for it any more."""
        can_queue = re.fullmatch(NAME_PATTERN, name)  # a world that was copied in may have a name that jobs refuse
        folder, order = (
            self._worlds.folder(name),
            QueuedEdit(edits, ticks, most_updates if can_queue else math.inf, watch),
        )
        order.answer.set_running_or_notify_cancel()
        with self._lock:
            queue, arrival = self._queue(folder)
            if len(queue.waiting) >= MAX_WAITING:
                raise QueueFullError(f"world: {MAX_WAITING:,} requests are waiting to edit {name}. Try again soon.")
            queue.waiting.append(order)
            arrival.notify()
        return order.answer

    def resume(self) -> None:
        """Fold, in due course, the worlds that a crash has left unfolded."""
        found = list[str]()
        with suppress(WorldbakeError):
            found = self._worlds.names()
        for name in found:
            with suppress(WorldbakeError):
                if pending_numbers(folder := self._worlds.folder(name)):
                    with self._lock:
                        self._queue(folder)

    def close(self) -> None:
        """Answer all that wait, and fold."""
        with self._lock:
            self._stopping, queues = True, list(self._queues.values())
            for _, _, arrival in queues:
                arrival.notify()
        for _, thread, _ in queues:
            thread.join()
