"""Locks: a writer's on a folder, and a reader's that keeps a revision from being pruned.

A reader holds a shared lock on the revision's manifest, which dies with its process. Windows needs
no lock, since it deletes no file that is open. For an object store, see `turns.py` and `marks.py`.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from worldbake_pipeline.store.files.paths import ObjectPath

if sys.platform != "win32":
    import fcntl


def _lock(descriptor: int, alone: bool) -> bool:
    """False if another lock is in the way. A folder that has no locks cannot have a writer either."""
    try:
        if sys.platform != "win32":
            fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Raises BlockingIOError if another has it, and FileNotFoundError if it has gone."""
    if sys.platform == "win32":
        yield
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not _lock(descriptor, alone=True) or not os.path.samestat(os.fstat(descriptor), folder.stat()):
            raise BlockingIOError
        yield
    finally:
        os.close(descriptor)


class ReaderLease:
    """A reader's claim on a manifest, until it is closed or collected."""

    _descriptor: int | None = None
    _reader: object = None

    def __init__(self, manifest: Path) -> None:
        self.taken = False
        if isinstance(manifest, ObjectPath):
            from worldbake_pipeline.store.files.reader_leases import ObjectReaderLease

            self._reader = reader = ObjectReaderLease(manifest)
            self.taken = reader.taken
            return
        with suppress(OSError):
            self._descriptor = os.open(manifest, os.O_RDONLY)
            self.taken = _lock(self._descriptor, alone=False) and manifest.exists()

    def close(self) -> None:
        descriptor, self._descriptor, self._reader = self._descriptor, None, None
        if descriptor is not None:
            os.close(descriptor)

    __del__ = close


def delete_unless_leased(manifest: Path) -> bool:
    """Returns whether it is gone."""
    if isinstance(manifest, ObjectPath):
        from worldbake_pipeline.store.files import reader_leases

        return reader_leases.delete_unless_leased(manifest)
    if sys.platform == "win32":
        with suppress(PermissionError):
            manifest.unlink()
    else:
        with manifest.open("r+b" if os.access(manifest, os.W_OK) else "rb") as file:  # NFS asks for write access
            if _lock(file.fileno(), alone=True):
                manifest.unlink()
    return not manifest.exists()
