"""Readers' holds in an object store: an object beside the manifest says that a process is reading that revision."""

import atexit
import secrets
import threading
import time
import weakref
from contextlib import suppress

from worldbake_pipeline.base.errors import UnavailableError, WorldbakeError
from worldbake_pipeline.store.files import bucket, objects
from worldbake_pipeline.store.files.paths import ObjectPath

LINGER_SECONDS = 2.0  # after its last reader, so that a run of requests writes one mark
RENEW_SECONDS, VALID_SECONDS = 60, 600  # the mark of a process that was killed counts for that long

_leases, _lock = dict[ObjectPath, "_LeaseObject"](), threading.RLock()


def _folder(manifest: ObjectPath) -> ObjectPath:
    return manifest.parent / "readers"


class _LeaseObject:
    def __init__(self, manifest: ObjectPath) -> None:
        self.manifest, self.path = manifest, _folder(manifest) / f"{manifest.stem}-{secrets.token_hex(8)}"
        self.readers, self.used = weakref.WeakSet[object](), time.monotonic()
        self._stands = False
        self._writing = threading.Lock()

    def stands(self) -> bool:
        """Whether the manifest was still there once the mark was."""
        with self._writing:
            if not self._stands:
                try:
                    bucket.put(self.path, b"reading")
                except UnavailableError:
                    raise
                except WorldbakeError:  # keys that can only read
                    pass
                self._stands = bool(bucket.head(self.manifest))
            return self._stands

    def lift(self, idle: float) -> bool:
        """If it has had no reader for so many seconds."""
        with _lock:
            if self.readers or time.monotonic() - self.used < idle:
                return False
            if _leases.get(self.manifest) is self:
                del _leases[self.manifest]
        with suppress(WorldbakeError):
            bucket.delete(self.path)
        return True

    def keep(self) -> None:
        renewed = time.monotonic()
        while not self.lift(LINGER_SECONDS):
            if time.monotonic() - renewed > RENEW_SECONDS:
                renewed = time.monotonic()
                with suppress(WorldbakeError):
                    bucket.put(self.path, b"reading")
            time.sleep(LINGER_SECONDS)


class ObjectReaderLease:
    """It holds a revision until it is collected."""

    def __init__(self, manifest: ObjectPath) -> None:
        with _lock:
            if not (mark := _leases.get(manifest)):
                mark = _leases[manifest] = _LeaseObject(manifest)
                threading.Thread(target=mark.keep, name="mark", daemon=True).start()
            mark.readers.add(self)
            mark.used = time.monotonic()
        self.taken = mark.stands()


@atexit.register
def _release_all() -> None:
    for mark in list(_leases.values()):
        mark.readers.clear()
        mark.lift(0)


def _is_leased(manifest: ObjectPath) -> bool:
    marks = {name: meta["last_modified"].timestamp() for name, meta in bucket.descendants(_folder(manifest))}
    spent = {name for name, written in marks.items() if written < time.time() - VALID_SECONDS}
    bucket.delete(*(_folder(manifest) / name for name in spent))
    return any(name.startswith(f"{manifest.stem}-") for name in marks.keys() - spent)


def delete_unless_leased(manifest: ObjectPath) -> bool:
    if own := _leases.get(manifest):
        own.lift(0)
    if _is_leased(manifest):
        return False
    content = objects.read(manifest)
    objects.remove(manifest)
    if held := _is_leased(manifest):  # a reader came between the two
        objects.replace(manifest, content)
    return not held
