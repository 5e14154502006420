"""The files under a prefix of an object store. `disk.py` has the same functions for a folder."""

import hashlib
from pathlib import Path

import xxhash

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store.files import bucket, disk, object_cache
from worldbake_pipeline.store.files.disk import Stamp, missing_file_error
from worldbake_pipeline.store.files.paths import BAKE_CACHE, ObjectPath
from worldbake_pipeline.store.files.writer_lease import lease_covering


def _is_immutable(path: ObjectPath) -> bool:
    """Its name holds its hash."""
    return path.suffix == ".h5"


def _is_record(path: ObjectPath) -> bool:
    """Of a finished task. Any worker may write it, and no revision depends on it."""
    return path.parent.name == BAKE_CACHE and path.suffix == ".json"


def _check_lease(path: ObjectPath) -> None:
    if turn := lease_covering(path):
        turn.check()
        turn.known.pop(path, None)


def replace(path: ObjectPath, content: bytes) -> None:
    if (turn := lease_covering(path)) and not (_is_immutable(path) or _is_record(path)):
        turn.commit(path, content, meta["e_tag"] if (meta := bucket.head(path)) else None)
        return
    send(path, content)
    if _is_immutable(path):
        object_cache.add(path, [content])


def send(path: ObjectPath, content: bytes | Path) -> None:
    """For a file that no revision depends on, or whose name holds its hash."""
    _check_lease(path)
    bucket.put(path, content)


def create(path: ObjectPath, content: bytes) -> None:
    if turn := lease_covering(path):
        turn.commit(path, content, None)
    elif not bucket.compare_and_swap(path, content, None):
        raise StoreError(f"{path}: another process has written this file")


def remove(*paths: ObjectPath) -> None:
    for path in paths:
        _check_lease(path)
        object_cache.drop(path)
    bucket.delete(*paths)


def exists(path: ObjectPath) -> bool:
    return bool(bucket.head(path))


def stamp_of(path: ObjectPath) -> Stamp | None:
    if not (meta := bucket.head(path)):
        return None
    tag = xxhash.xxh3_64_intdigest((meta["e_tag"] or "").encode())
    return tag, int(meta["last_modified"].timestamp() * 1e9), meta["size"]


def names(folder: ObjectPath) -> list[str]:
    return list(bucket.children(folder))


def sizes(folder: ObjectPath) -> dict[str, int]:
    return {name: meta["size"] for name, meta in bucket.children(folder).items() if meta}


def read(path: ObjectPath) -> bytes:
    if _is_immutable(path):
        return disk.read(on_disk(path))
    known = (
        turn.known if _is_record(path) and (turn := lease_covering(path)) else {}
    )  # later stages read them all, often
    if (content := known.get(path)) is None:
        if not (found := bucket.get(path)):
            raise missing_file_error(path)
        content = known[path] = found.content
    return content


def _fetch(path: ObjectPath) -> Path:
    try:
        return object_cache.add(path, bucket.stream(path))
    except FileNotFoundError:
        object_cache.drop(path)
        raise missing_file_error(path) from None


def digest(path: ObjectPath) -> str:
    """Of what the store holds now, which takes the place of any copy."""
    return disk.digest(_fetch(path)) if _is_immutable(path) else hashlib.sha256(read(path)).hexdigest()


def identity(path: ObjectPath) -> tuple[object, ...]:
    return str(path), disk.stamp_of(object_cache.path_of(path)) if _is_immutable(path) else stamp_of(path)


def copy_digest(path: ObjectPath) -> str | None:
    """Of this machine's copy, if it has one."""
    try:
        return disk.hash_file(object_cache.path_of(path))
    except OSError:
        return None


def on_disk(path: ObjectPath) -> Path:
    return copy if disk.exists(copy := object_cache.path_of(path)) else _fetch(path)


def seekable(path: ObjectPath) -> Path | bucket.RangeReader:
    if disk.exists(copy := object_cache.path_of(path)):
        return copy
    if not (meta := bucket.head(path)):
        raise missing_file_error(path)
    return bucket.RangeReader(path, meta["size"])
