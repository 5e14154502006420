"""Atomic file operations. Each goes to the path's backend: a folder (`disk.py`) or an object store (`objects.py`)."""

import hashlib
import importlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, BinaryIO

from isal import isal_zlib
from pydantic import BaseModel, ConfigDict, Field, field_validator

from worldbake_pipeline.base import open_files
from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store.files import disk
from worldbake_pipeline.store.files.disk import REPAIR as REPAIR
from worldbake_pipeline.store.files.disk import TEMPORARY as TEMPORARY
from worldbake_pipeline.store.files.disk import Stamp as Stamp
from worldbake_pipeline.store.files.disk import hash_file as hash_file
from worldbake_pipeline.store.files.object_path import ObjectPath

MAX_VERIFIED = 65_536
PLAIN_PATH = re.compile(r"([\w-]+/)*[\w-]+(\.\w+)?", re.ASCII)
GZIP = 31  # as zlib's `wbits`

_verified: set[tuple[object, ...]] = set()


class StoredFile(BaseModel):
    """A file in a world's folder, and the hash of its bytes."""

    model_config = ConfigDict(frozen=True, extra="allow")

    file: str
    sha256: str = Field(pattern="^[0-9a-f]{64}$")

    @field_validator("file")
    @classmethod
    def _inside(cls, name: str) -> str:
        if PLAIN_PATH.fullmatch(name):  # parsing thousands of paths would be most of the time to open a large world
            return name
        if any(path.anchor or ".." in path.parts for path in (PurePosixPath(name), PureWindowsPath(name))):
            raise ValueError("must be a path inside the world's folder")
        return name


def _backend(path: Path | str) -> Any:
    # Imported on use, since its client is slow to import. An import statement would add a global that this function
    # names, and so change the fingerprint of every step that stores a file.
    return importlib.import_module(f"{__name__}.objects") if isinstance(path, ObjectPath) else disk


def replace(path: Path, content: bytes) -> None:
    """Write a file atomically and durably."""
    _backend(path).replace(path, content)


def replace_unsynced(path: Path, content: bytes) -> None:
    """Write a file without waiting for the disk. After a power cut it may be its earlier self, or empty."""
    _backend(path).replace_unsynced(path, content)


def copy_in(path: Path, source: Path) -> None:
    """Copy a local file of any size to an immutable one, atomically and durably."""
    _backend(path).copy_in(path, source)


def create(path: Path, content: bytes) -> None:
    """As `replace`, but the file must be new. A `StoreError` means that this call left no file."""
    _backend(path).create(path, content)


def exists(path: Path) -> bool:
    return _backend(path).exists(path)


def stamp_of(path: Path | str) -> Stamp | None:
    """The file's stamp, which changes whenever it is replaced. None if there is no file."""
    return _backend(path).stamp_of(path)


def _require_stamp(path: Path) -> Stamp:
    if not (stamp := stamp_of(path)):
        raise disk.missing_file_error(path)
    return stamp


def size(path: Path) -> int:
    """In bytes; 0 for a missing file."""
    return stamp[2] if (stamp := stamp_of(path)) else 0


def stored_size(folder: Path, stored: StoredFile) -> int:
    return _require_stamp(folder / stored.file)[2]


def modified(path: Path) -> float:
    return _require_stamp(path)[1] / 1e9


def names(folder: Path, pattern: str) -> list[str]:
    """The names in a folder that fully match a regular expression. A missing folder has none."""
    return list(filter(re.compile(pattern).fullmatch, _backend(folder).names(folder)))


def sizes(folder: Path) -> dict[str, int]:
    """The size of each file in a folder, by name."""
    return _backend(folder).sizes(folder)


def read(path: Path) -> bytes:
    return _backend(path).read(path)


def on_disk(path: Path) -> Path:
    """The local path of an immutable file. An object is fetched into the object cache."""
    return _backend(path).on_disk(path)


def seekable(path: Path) -> Path | BinaryIO:
    """As `on_disk`, but an uncached object is read by range requests."""
    return _backend(path).seekable(path)


def remove(path: Path) -> int:
    """Delete a file, and return the bytes freed."""
    freed = size(path)
    _backend(path).remove(path)
    return freed


def remove_unless_open(path: Path) -> int:
    """As `remove`, but on Windows an open file is left for the next pruning."""
    if isinstance(path, ObjectPath) or not open_files.OPEN_FILES_BLOCK:
        return remove(path)
    freed = size(path)
    try:
        path.unlink()
    except OSError:
        return 0
    return freed


def remove_all(folder: Path, names: Iterable[str]) -> None:
    _backend(folder).remove(*(folder / name for name in names))


def stream(path: Path) -> Iterator[bytes]:
    """Read a large file in pieces. Raises FileNotFoundError if it is missing."""
    return _backend(path).stream(path)


def send(path: Path, content: bytes | Path) -> None:
    """Write a file that no revision depends on. A local file given as `content` may be moved."""
    _backend(path).send(path, content)


def add_in_own_folder(path: Path, source: Path) -> bool:
    """As `send`, for a new file that is alone in its folder, as `source` is. False if it exists or is being added."""
    return _backend(path).add_in_own_folder(path, source)


def share(folder: Path, sources: list[Path]) -> list[Path]:
    """Copy local files to where a world's workers can read them. Workers that share its disk need no copies."""
    return _backend(folder).share(folder, sources)


def fetch(path: Path, copy: Path) -> Path:
    """The local path of a file: its own, or `copy`, to which an object is downloaded once."""
    return _backend(path).fetch(path, copy)


def stamp_key(path: Path) -> Path | str:
    """The form of a path for which `stamp_of` is fastest."""
    return _backend(path).stamp_key(path)


def resolve(path: Path) -> Path:
    """The absolute path, with no links in it."""
    return _backend(path).resolve(path)


def capabilities(path: Path) -> disk.StorageCapabilities:
    return _backend(path).CAPABILITIES


def free_space(folder: Path) -> float:
    """The bytes that a folder, which need not exist, can still take. An object store reports no limit."""
    return _backend(folder).free_space(folder)


def walk(folder: Path) -> Iterator[tuple[str, Stamp]]:
    """The relative path and the stamp of every file under a folder."""
    return _backend(folder).walk(folder)


def folder_exists(folder: Path) -> bool:
    return _backend(folder).folder_exists(folder)


def prepare_folder(folder: Path, create: bool) -> None:
    """Refuse a path that is a file, and with `create` make the folder."""
    _backend(folder).prepare_folder(folder, create)


def remove_temporaries(folder: Path, patterns: Iterable[str]) -> None:
    """Delete what interrupted writes left in the subfolders that match some glob patterns."""
    _backend(folder).remove_temporaries(folder, patterns)


def remove_folder(folder: Path) -> None:
    """Delete a folder's files. On a disk, those that cannot be deleted stay, with no error."""
    _backend(folder).remove_folder(folder)


def withdraw(folder: Path, marker: str, unlock: Callable[[], None]) -> None:
    """Atomically hide a locked folder from readers, who look for the file `marker`. Call `purge` afterwards."""
    _backend(folder).withdraw(folder, marker, unlock)


def purge(folder: Path, unlock: Callable[[], None]) -> None:
    """Delete a withdrawn folder's files. Like `withdraw`, this calls `unlock` if the lock is in its way."""
    _backend(folder).purge(folder, unlock)


def release_leases(root: Path) -> None:
    """Release the writer leases of a process that is about to exit abruptly."""
    _backend(root).release_leases()


def gzip_lines(lines: Iterable[bytes]) -> bytes:
    return isal_zlib.compress(b"".join(line + b"\n" for line in lines), 1, wbits=GZIP)


def read_lines(path: Path) -> list[bytes]:
    """Read a file of `gzip_lines`. Its checksum detects damage."""
    try:
        return isal_zlib.decompress(read(path), wbits=GZIP).splitlines()
    except isal_zlib.error:  # type: ignore[misc]
        raise StoreError(f"{path}: the file is damaged. {REPAIR}") from None


def put(folder: Path, stem: str, content: bytes, durable: bool = True) -> StoredFile:
    """Store HDF5 bytes under a content-addressed name, which makes the file immutable."""
    digest = hashlib.sha256(content).hexdigest()
    stored = StoredFile(file=f"{stem}-{digest[:16]}.h5", sha256=digest)
    (replace if durable else replace_unsynced)(folder / stored.file, content)
    mark_verified(folder, stored)
    return stored


def verify(folder: Path, stored: StoredFile) -> None:
    """Check a file's hash. Do so before opening it: HDF5 can silently read a damaged index as zeros."""
    if _backend(path := folder / stored.file).digest(path) != stored.sha256:
        raise StoreError(f"{path}: the file is damaged (its SHA-256 is not the recorded one). {REPAIR}")


def _identity(folder: Path, stored: StoredFile) -> tuple[object, ...]:
    return stored.sha256, *_backend(folder).identity(folder / stored.file)


def _remember_verified(identity: tuple[object, ...]) -> None:
    if len(_verified) >= MAX_VERIFIED:
        _verified.clear()
    _verified.add(identity)


def mark_verified(folder: Path, stored: StoredFile) -> None:
    """Record a file as intact, because this process or one of its workers has just written or hashed it."""
    _remember_verified(_identity(folder, stored))


def verify_once(folder: Path, stored: StoredFile) -> tuple[object, ...]:
    """As `verify`, but skip a file that is unchanged since this process wrote or hashed it.

    Returns the file's identity, which changes when it is modified or replaced.
    """
    if (identity := _identity(folder, stored)) not in _verified:
        if not isinstance(folder, ObjectPath):
            verify(folder, stored)
        elif _backend(folder).cached_digest(folder / stored.file) != stored.sha256:
            verify(folder, stored)
            identity = _identity(folder, stored)  # that of the new copy
        _remember_verified(identity)
    return identity
