"""A size-limited local cache of immutable objects, for HDF5 to read. The oldest copies are evicted first."""

import os
import secrets
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs
import xxhash
from pydantic import ByteSize, TypeAdapter, ValidationError

from worldbake_pipeline.base.errors import InputError, WorldbakeError
from worldbake_pipeline.base.open_files import replace_file
from worldbake_pipeline.store.files import s3_client
from worldbake_pipeline.store.files.disk import TEMPORARY
from worldbake_pipeline.store.files.object_path import ObjectPath

GRACE_SECONDS = 10  # a younger copy is never evicted, so that the process that fetched it can open it
EVICTION_RUNS = 16  # for each cache's worth of bytes added

_added_bytes, _lock = dict[Path, int](), threading.Lock()  # by this process, since its last eviction run


def _folder() -> Path:
    return Path(os.environ.get("WORLDBAKE_COPIES") or platformdirs.user_cache_path("worldbake") / "copies")


def _limit() -> int:
    try:
        return TypeAdapter(ByteSize).validate_python(os.environ.get("WORLDBAKE_COPIES_BYTES") or "8GB")
    except ValidationError:
        raise InputError("WORLDBAKE_COPIES_BYTES: must be a size, such as 500MB or 20GB") from None


def path_of(path: ObjectPath) -> Path:
    return _folder() / f"{xxhash.xxh3_128_hexdigest(f'{s3_client.endpoint()} {path}'.encode())}.copy"


def _evict(folder: Path, budget: int) -> None:
    found = []
    for path in (*folder.glob("*.copy"), *folder.glob(f"*.copy.*{TEMPORARY}")):
        with suppress(FileNotFoundError):
            found.append(((status := path.stat()).st_mtime, status.st_size, path))
    for written, size, path in sorted(found, reverse=True):
        if (budget := budget - size) < 0 and written < time.time() - GRACE_SECONDS:
            with suppress(OSError):
                path.unlink()


def write(copy: Path, parts: Iterable[bytes]) -> None:
    """Write a copy atomically, without syncing: one that a crash truncates fails its hash, and is fetched again."""
    temporary = copy.with_name(f"{copy.name}.{secrets.token_hex(8)}{TEMPORARY}")
    try:
        copy.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            file.writelines(parts)
        replace_file(temporary, copy)
    except OSError as error:
        if error.errno is None:  # raised by the store's client
            raise
        raise WorldbakeError(f"{copy.parent}: cannot hold a copy from the store: {error.strerror}") from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def add(path: ObjectPath, parts: Iterable[bytes]) -> Path:
    write(copy := path_of(path), parts)
    with _lock:
        limit = _limit()
        _added_bytes[copy.parent] = _added_bytes.get(copy.parent, limit) + copy.stat().st_size
        if _added_bytes[copy.parent] > limit // EVICTION_RUNS:
            _added_bytes[copy.parent] = 0
            _evict(copy.parent, limit)
    return copy


def drop(path: ObjectPath) -> None:
    with suppress(OSError):
        path_of(path).unlink()
