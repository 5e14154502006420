"""The writer lease on a prefix of an object store, which has no locks.

The lease is an object that its holder renews, and that another writer may take once it has expired. A holder can be
paused between any two requests, so checking the lease before a write is not enough. Instead each write that changes
the world is fenced: it is first recorded in the lease object, by a compare-and-swap that fails if the lease has a new
holder, and only then applied. A writer that takes over a lease applies the write that it finds there.
"""

import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import BaseModel, ConfigDict, PositiveFloat, TypeAdapter, ValidationError

from worldbake_pipeline.base.errors import InputError, UnavailableError, WorldbakeError
from worldbake_pipeline.store.files import bucket, s3_client
from worldbake_pipeline.store.files.object_path import ObjectPath
from worldbake_pipeline.store.files.paths import LEASE_SECONDS, WRITER_LEASE

RENEWALS = 4  # in each lease period

_held, _held_lock = dict[ObjectPath, "WriterLease"](), threading.Lock()
_probed = set[tuple[str, str]]()  # the endpoints and buckets that are known to honour conditional writes


class LeaseLost(UnavailableError):
    """The writer's lease expired and was taken. It must begin again."""


class _PendingWrite(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    name: str
    content: bytes
    replaces: str | None  # the target's ETag, so that the write applies only once, however late it is sent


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
        self._lock, self._ended = threading.RLock(), threading.Event()
        self._tag: str | None = None
        self._until = 0.0
        self._write: _PendingWrite | None = None  # recorded in the lease, and perhaps not yet applied
        self.records: dict[ObjectPath, bytes] = {}  # cached task records, which nobody else changes meanwhile

    def _renew(self) -> bool:
        record = _LeaseRecord(holder=self._holder, until=time.time() + self._seconds, write=self._write)
        content, path = record.model_dump_json().encode(), self._folder / WRITER_LEASE
        tag = bucket.compare_and_swap(path, content, self._tag)
        if not tag and (found := bucket.get(path)) and _parse_record(found).holder == self._holder:  # a reply was lost
            tag = bucket.compare_and_swap(path, content, found.tag)
        if tag:
            self._tag, self._until = tag, record.until
        return bool(tag)

    def _apply_write(self) -> bool:
        write = self._write
        applied = not write or bool(bucket.compare_and_swap(self._folder / write.name, write.content, write.replaces))
        self._write = None
        return applied

    def _probe_store(self) -> None:
        """Some stores ignore a write's condition, and would let two writers overwrite each other's revisions."""
        store, path = (s3_client.endpoint(), self._folder.bucket), self._folder / WRITER_LEASE
        record = _LeaseRecord(holder=self._holder, until=self._until, write=self._write)
        if store not in _probed and not bucket.honours_conditions(path, record.model_dump_json().encode()):
            if not self._write:
                bucket.delete(path)
            raise WorldbakeError(
                f"{self._folder}: the store ignores conditional writes (If-Match and If-None-Match), "
                "so two writers could overwrite each other's work. Use a store that honours them."
            )
        _probed.add(store)

    def take(self) -> bool:
        record = _parse_record(found := bucket.get(self._folder / WRITER_LEASE))
        self._tag, self._write = found.tag if found else None, record.write
        if record.until > time.time() or not self._renew():
            return False
        self._probe_store()
        self._apply_write()
        threading.Thread(target=self._keep_renewing, name="lease", daemon=True).start()
        return True

    def _keep_renewing(self) -> None:
        while not self._ended.wait(self._seconds / RENEWALS):
            with suppress(WorldbakeError):
                self.check(renew=True)

    def _lost(self) -> LeaseLost:
        self._ended.set()
        return LeaseLost(f"{self._folder}: this writer was away for over {self._seconds:g} s, and has lost its lease")

    def check(self, renew: bool = False) -> None:
        """Raise `LeaseLost` unless the lease is still ours. An expired one that nobody has taken is renewed."""
        with self._lock:
            due = renew or time.time() > self._until - self._seconds / 2
            if self._ended.is_set() or (due and not self._renew()):
                raise self._lost()

    def commit(self, path: ObjectPath, content: bytes, replaces: str | None) -> None:
        """Make a fenced write. If the store becomes unavailable meanwhile, the next writer may apply it."""
        with self._lock:
            name = path.key[len(self._folder.key) :].lstrip("/")
            self._write = _PendingWrite(name=name, content=content, replaces=replaces)
            try:
                self.check(renew=True)
                if not self._apply_write():
                    raise self._lost()
            except BaseException:
                self._ended.set()
                raise

    def release(self) -> None:
        """If this fails, the lease expires by itself."""
        with self._lock, suppress(WorldbakeError):
            try:
                self.check()
                bucket.delete(self._folder / WRITER_LEASE)
            finally:
                self._ended.set()


@contextmanager
def acquire_lease(folder: ObjectPath) -> Iterator[None]:
    """Raises BlockingIOError if another writer has the lease."""
    lease = WriterLease(folder)
    with _held_lock:
        if _held.setdefault(folder, lease) is not lease:
            raise BlockingIOError
    try:
        if not lease.take():
            raise BlockingIOError
        try:
            yield
        finally:
            lease.release()
    finally:
        del _held[folder]


def lease_covering(path: ObjectPath) -> WriterLease | None:
    """This process's lease on a prefix that contains the path."""
    return next(filter(None, map(_held.get, path.parents)), None)


def release_writer_leases() -> None:
    for lease in list(_held.values()):
        lease.release()
