"""Keeping a cache folder bounded, while other processes use it."""

import time
from contextlib import suppress
from pathlib import Path

DAY = 24 * 3600


def evict(folder: Path, max_days: float, max_bytes: float) -> None:
    """Delete the files that have not been used for `max_days`, and the least recently used beyond `max_bytes`.

    What was used in the last day always stays, so that running programs do not evict each other's files.
    """
    files, now, total = list[tuple[float, int, Path]](), time.time(), 0
    for path in folder.iterdir():
        with suppress(OSError):  # another process has deleted it
            status = path.stat()
            files.append((now - max(status.st_atime, status.st_mtime), status.st_size, path))
    for age, size, path in sorted(files):
        total += size
        if age > max_days * DAY or (total > max_bytes and age > DAY):
            with suppress(OSError):
                path.unlink()
