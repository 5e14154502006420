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

from worldbake_api.snapshots import OpenWorlds, Standing, standing_of, stands
from worldbake_flows.jobs import revision_numbers
from worldbake_flows.jobs.errors import QueueFullError
from worldbake_flows.jobs.store import Ledger
from worldbake_flows.jobs.worlds import PATIENCE_SECONDS, PAUSE_SECONDS, being_written
from worldbake_flows.settings import NAME_PATTERN
from worldbake_pipeline.bake.maintenance import tidy
from worldbake_pipeline.base.errors import InputError, UnavailableError, WorldbakeError
from worldbake_pipeline.edits.boxes import Edit
from worldbake_pipeline.edits.editor import Editor, Settlement
from worldbake_pipeline.fluids.frames import Watch
from worldbake_pipeline.store.files.paths import is_remote
from worldbake_pipeline.store.format.commits import pending_numbers
from worldbake_pipeline.store.format.manifest import require_world, reserve_numbers
from worldbake_pipeline.store.history.compaction import fold, is_heavy, publish_commit, ready_for_commits
from worldbake_pipeline.store.writer import WorldBusy, clear_leftovers, holding

IDLE_SECONDS = 3.0  # without an edit, after which a world is folded
MOST_WAITING, MOST_TOGETHER = 4096, 256  # requests
LONGEST_COMMIT = 0.25  # seconds after which no more requests join one
GATHER_SECONDS = 0.002  # before each commit of a busy world: more requests join it, and other writers can get in
RETRY_SECONDS = 30.0  # after a fold has failed

logger = logging.getLogger("worldbake.api")


@dataclass
class Order:
    edits: list[Edit]
    ticks: float
    most_updates: float
    watch: Watch | None
    answer: Future[Settlement] = field(default_factory=Future)
    arrived: float = field(default_factory=time.monotonic)


class _WorldQueue:
    """One world's queue, and all that its thread keeps."""

    def __init__(self, ledger: Ledger, worlds: OpenWorlds, folder: Path) -> None:
        self._ledger, self._worlds, self._folder = ledger, worlds, folder
        self.waiting = deque[Order]()
        self._editor: Editor | None = None
        self._standing: Standing = ()
        self._next_fold = 0.0

    def drop_editor(self) -> None:
        if self._editor:
            self._editor.close()
        self._editor = None

    def _current_editor(self) -> Editor:
        """Another writer may have had a turn since the last commit."""
        folder, name = self._folder, self._folder.name
        if not (self._editor and stands(self._standing)):
            self.drop_editor()
            require_world(folder)
            clear_leftovers(folder)
            reserve_numbers(folder, revision_numbers.last_used(self._ledger, name))
            self._editor = Editor(folder, ready_for_commits(folder))
            self._standing = standing_of(folder, self._editor.manifest)
        return self._editor

    def _commit(self, orders: list[Order]) -> list[tuple[Order, Settlement]]:
        """Make some of the orders, from the first, one commit. The rest go back to the queue."""
        editor, made, deadline = self._current_editor(), list[Order](), time.monotonic() + LONGEST_COMMIT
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
        self._standing = standing_of(self._folder, manifest)
        revision_numbers.claim(self._ledger, self._folder.name, manifest.revision, manifest.fingerprint())
        return list(zip(made, done, strict=True))

    def _commit_or_fail(self, orders: list[Order]) -> list[tuple[Order, Settlement]]:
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
                turn.enter_context(holding(self._folder))
            except WorldbakeError as error:
                patience = PATIENCE_SECONDS if (busy := isinstance(error, WorldBusy)) else 0
                while self.waiting and time.monotonic() - self.waiting[0].arrived >= patience:
                    self.waiting.popleft().answer.set_exception(being_written(self._folder.name) if busy else error)
                time.sleep(PAUSE_SECONDS)
                return 0
            orders = [self.waiting.popleft() for _ in range(min(len(self.waiting), MOST_TOGETHER))]
            answers = self._commit_or_fail(orders)
        for order, done in answers:  # only now, so that a client who has its answer finds the lock free
            order.answer.set_result(done)
        return len(orders)

    def fold_if_heavy(self) -> None:
        if self._editor and is_heavy(self._editor.manifest) and time.monotonic() >= self._next_fold:
            self.fold()

    def fold(self) -> bool:
        """False if another writer has the world. A failure loses nothing, since the commits stay."""
        try:
            with holding(self._folder):
                editor = self._current_editor()
                editor.move_to(fold(self._folder, editor.manifest))
                self._standing = standing_of(self._folder, editor.manifest)
                tidy(self._folder, self._ledger.settings.keep_revisions)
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


class Editors:
    """The queues of all the worlds."""

    def __init__(self, ledger: Ledger, worlds: OpenWorlds) -> None:
        self._ledger, self._worlds = ledger, worlds
        self._queues: dict[str, tuple[_WorldQueue, threading.Thread, threading.Condition]] = {}
        self._lock, self._stopping = threading.Lock(), False

    def _queue(self, folder: Path) -> tuple[_WorldQueue, threading.Condition]:
        """The caller holds `_lock`."""
        if folder.name not in self._queues:
            queue, arrival = _WorldQueue(self._ledger, self._worlds, folder), threading.Condition(self._lock)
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
        folder, order = self._worlds.folder(name), Order(edits, ticks, most_updates if can_queue else math.inf, watch)
        order.answer.set_running_or_notify_cancel()
        with self._lock:
            queue, arrival = self._queue(folder)
            if len(queue.waiting) >= MOST_WAITING:
                raise QueueFullError(f"world: {MOST_WAITING:,} requests are waiting to edit {name}. Try again soon.")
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
