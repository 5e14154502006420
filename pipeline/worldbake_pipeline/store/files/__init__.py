"""Files that are whole or absent, in a folder (`disk.py`) or in an object store (`objects.py`)."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, BinaryIO

from isal import isal_zlib
from pydantic import BaseModel, ConfigDict, Field, field_validator

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store.files import disk
from worldbake_pipeline.store.files.disk import REPAIR as REPAIR
from worldbake_pipeline.store.files.disk import TEMPORARY as TEMPORARY
from worldbake_pipeline.store.files.disk import Stamp as Stamp
from worldbake_pipeline.store.files.disk import hash_file as hash_file
from worldbake_pipeline.store.files.paths import ObjectPath, is_remote

MAX_TRUSTED = 65_536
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
        if any(path.anchor or ".." in path.parts for path in (PurePosixPath(name), PureWindowsPath(name))):
            raise ValueError("must be a path inside the world's folder")
        return name


def _backend(path: Path | str) -> Any:
    """The module that keeps a path's files."""
    if not isinstance(path, ObjectPath):
        return disk
    from worldbake_pipeline.store.files import objects  # only those who use a store wait for its library

    return objects


def replace(path: Path, content: bytes) -> None:
    """Put `content` at `path` in one step that survives a crash."""
    _backend(path).replace(path, content)


def create(path: Path, content: bytes) -> None:
    """As `replace`, for a file that must be new. After a `StoreError`, it has made no such file."""
    _backend(path).create(path, content)


def exists(path: Path) -> bool:
    return _backend(path).exists(path)


def stamp_of(path: Path | str) -> Stamp | None:
    """What tells one file from the next of its name. None if there is none."""
    return _backend(path).stamp_of(path)


def _require_stamp(path: Path) -> Stamp:
    if not (stamp := stamp_of(path)):
        raise disk.missing_file_error(path)
    return stamp


def size(path: Path) -> int:
    """0 for a file that has gone."""
    return stamp[2] if (stamp := stamp_of(path)) else 0


def stored_size(folder: Path, stored: StoredFile) -> int:
    return _require_stamp(folder / stored.file)[2]


def modified(path: Path) -> float:
    return _require_stamp(path)[1] / 1e9


def names(folder: Path, pattern: str) -> list[str]:
    """Those in a folder, which need not exist, that a regular expression matches whole."""
    return list(filter(re.compile(pattern).fullmatch, _backend(folder).names(folder)))


def sizes(folder: Path) -> dict[str, int]:
    """Of the files in a folder, by name."""
    return _backend(folder).sizes(folder)


def read(path: Path) -> bytes:
    return _backend(path).read(path)


def on_disk(path: Path) -> Path:
    """A file that never changes, or this machine's copy of it."""
    return _backend(path).on_disk(path)


def seekable(path: Path) -> Path | BinaryIO:
    """As `on_disk`, but where there is no copy, only the parts that are read are fetched."""
    return _backend(path).seekable(path)


def remove(path: Path) -> int:
    """Returns the bytes that this frees."""
    freed = size(path)
    _backend(path).remove(path)
    return freed


def remove_unless_open(path: Path) -> int:
    """As `remove`, for a file that can wait for the next pruning. On Windows one that a reader has open stays."""
    if is_remote(path):
        return remove(path)
    freed = size(path)
    disk.remove_unless_open(path)
    return freed - size(path)


def gzip_lines(lines: Iterable[bytes]) -> bytes:
    return isal_zlib.compress(b"".join(line + b"\n" for line in lines), 1, wbits=GZIP)


def read_lines(path: Path) -> list[bytes]:
    """Those of `zipped_lines`, whose checksum vouches for them."""
    try:
        return isal_zlib.decompress(read(path), wbits=GZIP).splitlines()
    except isal_zlib.error:  # type: ignore[misc]
        raise StoreError(f"{path}: the file is damaged. {REPAIR}") from None


def put(folder: Path, stem: str, content: bytes) -> StoredFile:
    """Store HDF5 bytes under a name that holds their hash, so that a name never means two things."""
    digest = hashlib.sha256(content).hexdigest()
    stored = StoredFile(file=f"{stem}-{digest[:16]}.h5", sha256=digest)
    replace(folder / stored.file, content)
    mark_verified(folder, stored)
    return stored


def verify(folder: Path, stored: StoredFile) -> None:
    """HDF5 can read a damaged index as zeros without a word, so no file is opened before this."""
    if _backend(path := folder / stored.file).digest(path) != stored.sha256:
        raise StoreError(f"{path}: the file is damaged (its SHA-256 is not the recorded one). {REPAIR}")


def _identity(folder: Path, stored: StoredFile) -> tuple[object, ...]:
    return stored.sha256, *_backend(folder).identity(folder / stored.file)


def _remember_verified(identity: tuple[object, ...]) -> None:
    if len(_verified) >= MAX_TRUSTED:
        _verified.clear()
    _verified.add(identity)


def mark_verified(folder: Path, stored: StoredFile) -> None:
    """Take a file for whole, since this process or one of its workers has just written or hashed it."""
    _remember_verified(_identity(folder, stored))


def verify_once(folder: Path, stored: StoredFile) -> tuple[object, ...]:
    """A file that nothing has touched since this process wrote or hashed it is not hashed again.

    Returns what tells this file from another of its name, or from itself after a change.
    """
    if (identity := _identity(folder, stored)) not in _verified:
        if not is_remote(folder):
            verify(folder, stored)
        elif _backend(folder).copy_digest(folder / stored.file) != stored.sha256:
            verify(folder, stored)
            identity = _identity(folder, stored)  # that of the new copy
        _remember_verified(identity)
    return identity
