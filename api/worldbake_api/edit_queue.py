"""Edits wait in a queue for each world, and those that wait together become one commit.

A world that is being edited has a thread, which caches the chunks in use. It takes the writer's lock only for each
commit, so jobs and the command line can write in between. When the edits stop, it compacts the world and exits.
"""

import logging
import math
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import tenacity

from worldbake_api.idempotency import Idempotency, ReceiptStore
from worldbake_api.snapshots import FileStamps, OpenWorlds, revision_stamps, stamps_unchanged
from worldbake_flows.jobs import revision_numbers
from worldbake_flows.jobs.errors import ConflictError, QueueFullError
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.jobs.worlds import LOCK_POLL_SECONDS, LOCK_TIMEOUT_SECONDS, world_busy_error
from worldbake_flows.settings import NAME_PATTERN
from worldbake_pipeline.bake.maintenance import run_maintenance
from worldbake_pipeline.base.errors import InputError, UnavailableError, WorldbakeError
from worldbake_pipeline.edits.boxes import Edit
from worldbake_pipeline.edits.editor import Editor, Settlement
from worldbake_pipeline.fluids.frames import Watch
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.commits import Receipt, pending_numbers
from worldbake_pipeline.store.format.manifest_files import read_manifest, require_world
from worldbake_pipeline.store.history.compaction import compact, needs_compaction, prepare_for_commits, publish_commit
from worldbake_pipeline.store.history.publishing import reserve_numbers
from worldbake_pipeline.store.writer import WorldBusy, clear_leftovers, writer_lock

IDLE_SECONDS = 3.0  # without an edit, after which a world is compacted
MAX_WAITING, MAX_BATCH = 4096, 256  # requests
MAX_COMMIT_SECONDS = 0.25  # after this long, no more requests join a commit
GATHER_SECONDS = 0.002  # before each commit of a busy world: more requests join it, and other writers can get in
RETRY_SECONDS = 30.0  # after a compaction has failed
OWN_WORK_SECONDS = 30.0  # the wait for the lock while this API grows or compacts the world, maybe on a busy machine

logger = logging.getLogger("worldbake.api")


@dataclass
class QueuedEdit:
    edits: list[Edit]
    ticks: float
    max_updates: float
    watch: Watch | None
    idempotency: Idempotency | None
    answer: Future[Settlement] = field(default_factory=Future)
    arrived: float = field(default_factory=time.monotonic)


class _WorldQueue:
    """One world's queue, and the state of its thread."""

    def __init__(
        self, job_store: JobStore, worlds: OpenWorlds, folder: Path, is_growing: Callable[[str], bool]
    ) -> None:
        self._job_store, self._worlds, self._folder, self._is_growing = job_store, worlds, folder, is_growing
        self.waiting = deque[QueuedEdit]()
        self._editor: Editor | None = None
        self._stamps: FileStamps = ()
        self._next_compaction, self.is_compacting = 0.0, False
        self._receipts, self._receipts_imported = ReceiptStore(job_store.database, folder), False
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(WorldBusy),
            wait=tenacity.wait_fixed(LOCK_POLL_SECONDS),
            after=lambda _: self._time_out_waiting(),
            stop=lambda _: not self.waiting,
        )

    def drop_editor(self) -> None:
        if self._editor:
            self._editor.close()
        self._editor, self._receipts_imported = None, False

    def _current_editor(self) -> Editor:
        """The cached editor, or a new one if another writer has changed the world."""
        folder, name = self._folder, self._folder.name
        if not (self._editor and stamps_unchanged(self._stamps)):
            self.drop_editor()
            require_world(folder)
            clear_leftovers(folder)
            reserve_numbers(folder, revision_numbers.last_used(self._job_store, name))
            self._editor = Editor(folder, prepare_for_commits(folder))
            self._stamps = revision_stamps(folder, self._editor.manifest)
        return self._editor

    def _find_receipts(self, editor: Editor, batch: list[QueuedEdit]) -> dict[str, Receipt]:
        keys = [request.idempotency.key for request in batch if request.idempotency]
        if keys and not self._receipts_imported:
            self._receipts.import_saved()
            self._receipts_imported = True
        return self._receipts.find(editor.manifest, keys, imported=True)

    def _publish(self, editor: Editor, applied: list[QueuedEdit]) -> list[tuple[QueuedEdit, Settlement]]:
        """Publish the editor's passes, with their requests' receipts."""
        (commit, done), manifest = editor.prepare_commit(), editor.manifest
        answers = list(zip(applied, done, strict=True))
        receipts = {keyed.key: keyed.receipt(one) for request, one in answers if (keyed := request.idempotency)}
        if commit:
            manifest = publish_commit(self._folder, manifest, commit.model_copy(update={"receipts": receipts}))
            number, name = commit.revision, self._folder.name
            revision_numbers.record(self._job_store, name, number, commit.fingerprint, previous=number - 1)
        elif receipts:  # they changed nothing, and must not do so when they are repeated
            self._receipts.add(receipts)
        editor.move_to(manifest)
        self._stamps = revision_stamps(self._folder, manifest)
        return answers

    def _commit(self, batch: list[QueuedEdit]) -> list[tuple[QueuedEdit, Settlement]]:
        """Commit as many of the requests as time allows, and no key twice. The rest go back to the queue."""
        editor, applied, deadline = self._current_editor(), list[QueuedEdit](), time.monotonic() + MAX_COMMIT_SECONDS
        receipts, keys, repeated = self._find_receipts(editor, batch), set[str](), []
        for position, request in enumerate(batch):
            keyed = request.idempotency
            if (position and time.monotonic() > deadline) or (keyed and keyed.key in keys):
                self.waiting.extendleft(reversed(batch[position:]))
                del batch[position:]
                break
            try:
                if keyed and keyed.key in receipts:
                    repeated.append((request, keyed.first_reply(receipts[keyed.key])))
                    continue
                editor.run(request.edits, request.ticks, max_updates=request.max_updates, watch=request.watch)
                applied.append(request)
                keys.update([keyed.key] if keyed else ())
            except (InputError, ConflictError) as error:
                request.answer.set_exception(error)
        return repeated + self._publish(editor, applied)

    def _commit_or_fail(self, batch: list[QueuedEdit]) -> list[tuple[QueuedEdit, Settlement]]:
        """If a batch fails, retry each request alone, so that one that meets a damaged file fails only itself."""
        try:
            return self._commit(batch)
        except Exception as error:
            self.drop_editor()
            left = [request for request in batch if not request.answer.done()]
            if len(left) == 1 or isinstance(error, UnavailableError):
                for request in left:
                    request.answer.set_exception(error)
                return []
        return [answer for request in left for answer in self._commit_or_fail([request])]

    def _time_out_waiting(self) -> None:
        """Refuse the requests that have waited too long for the lock. A repeated one gets its first reply."""
        timeout = OWN_WORK_SECONDS if self._is_growing(self._folder.name) else LOCK_TIMEOUT_SECONDS
        while self.waiting and time.monotonic() - self.waiting[0].arrived >= timeout:
            request = self.waiting.popleft()
            try:
                keyed = request.idempotency
                if not (keyed and (found := self._receipts.find(read_manifest(self._folder), [keyed.key]))):
                    raise world_busy_error(self._folder.name)
                request.answer.set_result(keyed.first_reply(found[keyed.key]))
            except Exception as error:
                request.answer.set_exception(error)

    def serve(self) -> int:
        """Commit a batch of requests, and return its size. One that waits too long for the lock fails."""
        with ExitStack() as lock:
            try:
                self._retrying(lambda: lock.enter_context(writer_lock(self._folder)))
            except tenacity.RetryError:  # every request has timed out
                return 0
            except WorldbakeError as error:
                while self.waiting:
                    self.waiting.popleft().answer.set_exception(error)
                return 0
            batch = [self.waiting.popleft() for _ in range(min(len(self.waiting), MAX_BATCH))]
            answers = self._commit_or_fail(batch)
        for request, done in answers:  # only now, so that a client who has its answer finds the lock free
            request.answer.set_result(done)
        return len(batch)

    def compact_if_needed(self) -> None:
        if self._editor and needs_compaction(self._editor.manifest) and time.monotonic() >= self._next_compaction:
            self.compact()

    def compact(self) -> bool:
        """False if another writer has the world. A failure loses nothing, since the commits stay."""
        try:
            self.is_compacting = True
            with writer_lock(self._folder):
                editor = self._current_editor()
                editor.move_to(compact(self._folder, editor.manifest))
                self._stamps = revision_stamps(self._folder, editor.manifest)
                run_maintenance(self._folder, self._job_store.settings.keep_revisions)
                self._receipts.import_saved()
        except WorldBusy:
            return False
        except Exception as error:
            self.drop_editor()
            self._next_compaction = time.monotonic() + RETRY_SECONDS
            deleted = False
            with suppress(WorldbakeError):
                deleted = not files.folder_exists(self._folder)
            if not deleted:
                self._worlds.release()  # a cached revision would hide the damage
                known = isinstance(error, WorldbakeError)
                logger.error("The edits are saved, but they could not be compacted: %s", error, exc_info=not known)
        finally:
            self.is_compacting = False
        self._worlds.sweep()
        return True


class EditQueues:
    """The queues of all the worlds."""

    def __init__(self, job_store: JobStore, worlds: OpenWorlds, is_growing: Callable[[str], bool]) -> None:
        self._job_store, self._worlds, self._is_growing = job_store, worlds, is_growing
        self._queues: dict[str, tuple[_WorldQueue, threading.Thread, threading.Condition]] = {}
        self._lock, self._stopping = threading.Lock(), False

    def _queue(self, folder: Path) -> tuple[_WorldQueue, threading.Condition]:
        """The caller holds `_lock`."""
        if folder.name not in self._queues:
            queue = _WorldQueue(self._job_store, self._worlds, folder, self._is_growing)
            arrival = threading.Condition(self._lock)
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
                busy = queue.serve() > 1 or queue.waiting
                queue.compact_if_needed()
                if busy:
                    time.sleep(GATHER_SECONDS)
            elif queue.compact() or self._stopping:
                with arrival:
                    if not queue.waiting:
                        del self._queues[name]
                        break
        queue.drop_editor()

    def submit(
        self,
        name: str,
        edits: list[Edit],
        ticks: float,
        max_updates: float,
        watch: Watch | None,
        idempotency: Idempotency | None = None,
    ) -> Future[Settlement]:
        """Queue edits. The future resolves once they are on disk. They apply even if the caller stops waiting."""
        can_queue = re.fullmatch(NAME_PATTERN, name)  # a world that was copied in may have a name that jobs refuse
        folder = self._worlds.folder(name)
        request = QueuedEdit(edits, ticks, max_updates if can_queue else math.inf, watch, idempotency)
        request.answer.set_running_or_notify_cancel()
        with self._lock:
            queue, arrival = self._queue(folder)
            if len(queue.waiting) >= MAX_WAITING:
                raise QueueFullError(f"world: {MAX_WAITING:,} requests are waiting to edit {name}. Try again soon.")
            queue.waiting.append(request)
            arrival.notify()
        return request.answer

    def lock_timeout(self, name: str) -> float:
        """The seconds that a request should wait for a world's lock. It outwaits this API's own upkeep."""
        entry = self._queues.get(name)
        is_own = (entry and entry[0].is_compacting) or self._is_growing(name)
        return OWN_WORK_SECONDS if is_own else LOCK_TIMEOUT_SECONDS

    def resume(self) -> None:
        """Schedule a compaction of each world that a crash has left with pending commits."""
        with suppress(WorldbakeError):
            for name in self._worlds.names():
                with suppress(WorldbakeError):
                    if pending_numbers(folder := self._worlds.folder(name)):
                        with self._lock:
                            self._queue(folder)

    def close(self) -> None:
        """Finish the waiting requests, and compact."""
        with self._lock:
            self._stopping, queues = True, list(self._queues.values())
            for _, _, arrival in queues:
                arrival.notify()
        for _, thread, _ in queues:
            thread.join()
