"""The backend for a prefix of an object store. It has the functions of `disk.py`."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store.files import bucket, disk, object_cache
from worldbake_pipeline.store.files.disk import Stamp, missing_file_error
from worldbake_pipeline.store.files.object_path import ObjectPath
from worldbake_pipeline.store.files.paths import BAKE_CACHE, INPUTS, WRITER_LEASE
from worldbake_pipeline.store.files.writer_lease import acquire_lease, lease_covering, release_writer_leases

if TYPE_CHECKING:
    from obstore import ObjectMeta

CAPABILITIES = disk.StorageCapabilities(renames_folders=False, low_latency=False)


def _is_immutable(path: ObjectPath) -> bool:
    """HDF5 files and kept inputs have content-addressed names."""
    return path.suffix == ".h5" or (path.parent.name == INPUTS and len(path.name) == 64)


def _is_record(path: ObjectPath) -> bool:
    """Whether it is a task record, which any worker may write and no revision depends on."""
    return path.parent.name == BAKE_CACHE and path.suffix == ".json"


def _check_lease(path: ObjectPath) -> None:
    if lease := lease_covering(path):
        lease.check()
        lease.records.pop(path, None)


def replace(path: ObjectPath, content: bytes) -> None:
    if (lease := lease_covering(path)) and not (_is_immutable(path) or _is_record(path)):
        lease.commit(path, content, meta["e_tag"] if (meta := bucket.head(path)) else None)
        return
    send(path, content)
    if _is_immutable(path):
        object_cache.add(path, [content])


def send(path: ObjectPath, content: bytes | Path) -> None:
    """Write without fencing by the lease: only for a file that is immutable, or that no revision depends on."""
    _check_lease(path)
    bucket.put(path, content)


def create(path: ObjectPath, content: bytes) -> None:
    if lease := lease_covering(path):
        lease.commit(path, content, None)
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
    """The client refuses a key with control characters, so no such object exists."""
    return _stamp(meta) if path.key.isprintable() and (meta := bucket.head(path)) else None


def _stamp(meta: "ObjectMeta") -> Stamp:
    tag = xxhash.xxh3_64_intdigest((meta["e_tag"] or "").encode())
    return tag, int(meta["last_modified"].timestamp() * 1e9), meta["size"]


def names(folder: ObjectPath) -> list[str]:
    return list(bucket.children(folder))


def sizes(folder: ObjectPath) -> dict[str, int]:
    return {name: meta["size"] for name, meta in bucket.children(folder).items() if meta}


def read(path: ObjectPath) -> bytes:
    if _is_immutable(path):
        return disk.read(on_disk(path))
    lease = lease_covering(path) if _is_record(path) else None
    records = lease.records if lease else {}  # cached, since later stages read every record many times
    if (content := records.get(path)) is None:
        if not (found := bucket.get(path)):
            raise missing_file_error(path)
        content = records[path] = found.content
    return content


def _fetch_into_cache(path: ObjectPath) -> Path:
    try:
        return object_cache.add(path, bucket.stream(path))
    except FileNotFoundError:
        object_cache.drop(path)
        raise missing_file_error(path) from None


def digest(path: ObjectPath) -> str:
    """The hash of what the store holds now. Any cached copy is replaced."""
    return disk.digest(_fetch_into_cache(path)) if _is_immutable(path) else hashlib.sha256(read(path)).hexdigest()


def identity(path: ObjectPath) -> tuple[object, ...]:
    return str(path), disk.stamp_of(object_cache.path_of(path)) if _is_immutable(path) else stamp_of(path)


def cached_digest(path: ObjectPath) -> str | None:
    """The hash of the cached copy, if there is one."""
    try:
        return disk.hash_file(object_cache.path_of(path))
    except OSError:
        return None


def on_disk(path: ObjectPath) -> Path:
    return copy if disk.exists(copy := object_cache.path_of(path)) else _fetch_into_cache(path)


def seekable(path: ObjectPath) -> Path | bucket.RangeReader:
    if disk.exists(copy := object_cache.path_of(path)):
        return copy
    if not (meta := bucket.head(path)):
        raise missing_file_error(path)
    return bucket.RangeReader(path, meta["size"])


def add_in_own_folder(path: ObjectPath, source: Path) -> bool:
    with suppress(BlockingIOError), acquire_lease(path.parent):
        if not exists(path):
            send(path, source)
            return True
    return False


def share(folder: ObjectPath, sources: list[Path]) -> list[ObjectPath]:
    prefix = folder / BAKE_CACHE / "inputs" / xxhash.xxh3_128_hexdigest("".join(map(disk.hash_file, sources)).encode())
    for source in sources:
        send(prefix / source.name, source)
    return [prefix / source.name for source in sources]


def fetch(path: ObjectPath, copy: Path) -> Path:
    if not copy.exists():
        object_cache.write(copy, bucket.stream(path))
    return copy


def resolve(path: ObjectPath) -> ObjectPath:
    return path


def free_space(folder: ObjectPath) -> float:
    return math.inf


def walk(folder: ObjectPath) -> Iterator[tuple[str, Stamp]]:
    return ((name, _stamp(meta)) for name, meta in bucket.descendants(folder) if name != WRITER_LEASE)


def folder_exists(folder: ObjectPath) -> bool:
    """A prefix exists while it has an object that is not hidden, as the writer lease is."""
    return folder.key.isprintable() and any(not name.startswith(".") for name in names(folder))


def prepare_folder(folder: ObjectPath, create: bool) -> None:
    """A prefix needs no creating."""


def remove_temporaries(folder: ObjectPath, patterns: Iterable[str]) -> None:
    """Objects are written without temporary names."""


def remove_folder(folder: ObjectPath) -> None:
    remove(*(folder / name for name, _ in walk(folder)))


def withdraw(folder: ObjectPath, marker: str, unlock: Callable[[], None]) -> None:
    remove(folder / marker)


def purge(folder: ObjectPath, unlock: Callable[[], None]) -> None:
    remove_folder(folder)


replace_unsynced = copy_in = send
stream, stamp_key, release_leases = bucket.stream, resolve, release_writer_leases
