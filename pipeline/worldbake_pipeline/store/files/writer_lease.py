"""The one writer of a prefix in an object store, which has no locks.

A turn is an object that its holder renews, and that another may take once it has run out. A holder can be paused
between any two requests, so looking at the turn before a write would not do. Each write that decides what the world is
goes first into the turn's own object, by a swap that fails if the turn has changed hands, and from there to its place.
Whoever takes a turn over finishes the write that it finds there.
"""

import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import BaseModel, ConfigDict, PositiveFloat, TypeAdapter, ValidationError

from worldbake_pipeline.base.errors import InputError, UnavailableError, WorldbakeError
from worldbake_pipeline.store.files import bucket
from worldbake_pipeline.store.files.paths import LEASE_SECONDS, WRITER_LEASE, ObjectPath

RENEWALS = 4  # in the time of one lease

_held, _holding = dict[ObjectPath, "WriterLease"](), threading.Lock()


class LeaseLost(UnavailableError):
    """The writer was away for too long, and must begin again."""


class _PendingWrite(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    name: str
    content: bytes
    replaces: str | None  # the tag of what is there, so that the write lands once, however late it is sent


class _LeaseRecord(BaseModel):
    holder: str = ""
    until: float = 0
    write: _PendingWrite | None = None


def _lease_seconds() -> float:
    try:
        return TypeAdapter(PositiveFloat).validate_python(os.environ.get("WORLDBAKE_LEASE_SECONDS") or LEASE_SECONDS)
    except ValidationError:
        raise InputError("WORLDBAKE_LEASE_SECONDS: must be a number above 0") from None


def _parse_record(found: bucket.Fetched | None) -> _LeaseRecord:
    with suppress(ValidationError):
        return _LeaseRecord.model_validate_json(found.content if found else b"")
    return _LeaseRecord()


class WriterLease:
    def __init__(self, folder: ObjectPath) -> None:
        self._folder, self._seconds, self._holder = folder, _lease_seconds(), secrets.token_hex(16)
        self._lock, self._over = threading.RLock(), threading.Event()
        self._tag: str | None = None
        self._until = 0.0
        self._write: _PendingWrite | None = None  # one that is decided, and may not have landed
        self.known: dict[ObjectPath, bytes] = {}  # files that nobody else changes while the turn lasts

    def _renew(self) -> bool:
        note = _LeaseRecord(holder=self._holder, until=time.time() + self._seconds, write=self._write)
        content, path = note.model_dump_json().encode(), self._folder / WRITER_LEASE
        tag = bucket.compare_and_swap(path, content, self._tag)
        if not tag and (found := bucket.get(path)) and _parse_record(found).holder == self._holder:  # one landed unseen
            tag = bucket.compare_and_swap(path, content, found.tag)
        if tag:
            self._tag, self._until = tag, note.until
        return bool(tag)

    def _finish(self) -> bool:
        write = self._write
        landed = not write or bool(bucket.compare_and_swap(self._folder / write.name, write.content, write.replaces))
        self._write = None
        return landed

    def take(self) -> bool:
        note = _parse_record(found := bucket.get(self._folder / WRITER_LEASE))
        self._tag, self._write = found.tag if found else None, note.write
        if note.until > time.time() or not self._renew():
            return False
        self._finish()
        threading.Thread(target=self._keep, name="turn", daemon=True).start()
        return True

    def _keep(self) -> None:
        while not self._over.wait(self._seconds / RENEWALS):
            with suppress(WorldbakeError):
                self.check(renew=True)

    def _lost(self) -> LeaseLost:
        self._over.set()
        return LeaseLost(f"{self._folder}: this writer was away for over {self._seconds:g} s, and has lost its turn")

    def check(self, renew: bool = False) -> None:
        """A turn that has run out, and that nobody has taken, goes on."""
        with self._lock:
            due = renew or time.time() > self._until - self._seconds / 2
            if self._over.is_set() or (due and not self._renew()):
                raise self._lost()

    def commit(self, path: ObjectPath, content: bytes, replaces: str | None) -> None:
        """Write a file, unless the turn is lost. If the store goes away meanwhile, the next writer may finish it."""
        with self._lock:
            self._write = _PendingWrite(
                name=path.key[len(self._folder.key) :].lstrip("/"), content=content, replaces=replaces
            )
            try:
                self.check(renew=True)
                if not self._finish():
                    raise self._lost()
            except BaseException:
                self._over.set()
                raise

    def release(self) -> None:
        """If that fails, it runs out by itself."""
        with self._lock, suppress(WorldbakeError):
            try:
                self.check()
                bucket.delete(self._folder / WRITER_LEASE)
            finally:
                self._over.set()


@contextmanager
def acquire_lease(folder: ObjectPath) -> Iterator[None]:
    """Raises BlockingIOError if another has it."""
    turn = WriterLease(folder)
    with _holding:
        if _held.setdefault(folder, turn) is not turn:
            raise BlockingIOError
    try:
        if not turn.take():
            raise BlockingIOError
        try:
            yield
        finally:
            turn.release()
    finally:
        del _held[folder]


def lease_covering(path: ObjectPath) -> WriterLease | None:
    """This process's turn at a prefix that the path is under."""
    return next(filter(None, map(_held.get, path.parents)), None)


def release_writer_leases() -> None:
    """For a process that is about to end in the middle of its work."""
    for turn in list(_held.values()):
        turn.release()
