"""Reader leases in an object store: an object beside the manifest shows that a process is reading that revision."""

import atexit
import secrets
import threading
import time
import weakref
from contextlib import suppress

from worldbake_pipeline.base.errors import UnavailableError, WorldbakeError
from worldbake_pipeline.store.files import bucket, objects
from worldbake_pipeline.store.files.object_path import ObjectPath

LINGER_SECONDS = 2.0  # after the last reader, so that a burst of requests writes one lease
RENEW_SECONDS, VALID_SECONDS = 60, 600  # a killed process's lease expires after `VALID_SECONDS`

_leases, _lock = dict[ObjectPath, "_LeaseObject"](), threading.RLock()


def _folder(manifest: ObjectPath) -> ObjectPath:
    return manifest.parent / "readers"


class _LeaseObject:
    def __init__(self, manifest: ObjectPath) -> None:
        self.manifest, self.path = manifest, _folder(manifest) / f"{manifest.stem}-{secrets.token_hex(8)}"
        self.readers, self.used = weakref.WeakSet[object](), time.monotonic()
        self._acquired = False
        self._writing = threading.Lock()

    def acquire(self) -> bool:
        """Write the lease, then check that the manifest still exists."""
        with self._writing:
            if not self._acquired:
                try:
                    bucket.put(self.path, b"reading")
                except UnavailableError:
                    raise
                except WorldbakeError:  # read-only credentials
                    pass
                self._acquired = bool(bucket.head(self.manifest))
            return self._acquired

    def release_if_idle(self, idle: float) -> bool:
        """Delete the lease if it has had no reader for `idle` seconds. Returns whether it did."""
        with _lock:
            if self.readers or time.monotonic() - self.used < idle:
                return False
            if _leases.get(self.manifest) is self:
                del _leases[self.manifest]
        with suppress(WorldbakeError):
            bucket.delete(self.path)
        return True

    def renew_until_idle(self) -> None:
        renewed = time.monotonic()
        while not self.release_if_idle(LINGER_SECONDS):
            if time.monotonic() - renewed > RENEW_SECONDS:
                renewed = time.monotonic()
                with suppress(WorldbakeError):
                    bucket.put(self.path, b"reading")
            time.sleep(LINGER_SECONDS)


class ObjectReaderLease:
    """One reader's share of its process's lease, until it is garbage-collected."""

    def __init__(self, manifest: ObjectPath) -> None:
        with _lock:
            if not (lease := _leases.get(manifest)):
                lease = _leases[manifest] = _LeaseObject(manifest)
                threading.Thread(target=lease.renew_until_idle, name="lease", daemon=True).start()
            lease.readers.add(self)
            lease.used = time.monotonic()
        self.taken = lease.acquire()


@atexit.register
def _release_all() -> None:
    for lease in list(_leases.values()):
        lease.readers.clear()
        lease.release_if_idle(0)


def _is_leased(manifest: ObjectPath) -> bool:
    leases = {name: meta["last_modified"].timestamp() for name, meta in bucket.descendants(_folder(manifest))}
    expired = {name for name, written in leases.items() if written < time.time() - VALID_SECONDS}
    bucket.delete(*(_folder(manifest) / name for name in expired))
    return any(name.startswith(f"{manifest.stem}-") for name in leases.keys() - expired)


def delete_unless_leased(manifest: ObjectPath) -> bool:
    if own := _leases.get(manifest):
        own.release_if_idle(0)
    if _is_leased(manifest):
        return False
    content = objects.read(manifest)
    objects.remove(manifest)
    if leased := _is_leased(manifest):  # a reader arrived between the check and the deletion
        objects.replace(manifest, content)
    return not leased
