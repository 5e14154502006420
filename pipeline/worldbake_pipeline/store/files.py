"""Files that are whole or absent: written under a temporary name, synced, renamed, never changed."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath

from pydantic import BaseModel, ConfigDict, Field, field_validator

from worldbake_pipeline.base.errors import StoreError

TEMPORARY = ".partial"
REPAIR = "Bake the same recipe into this folder again to repair it."
MOST_TRUSTED = 65_536

_whole: set[tuple[object, ...]] = set()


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


def replace(path: Path, content: bytes) -> None:
    """Put `content` at `path` in one step that survives a crash."""
    temporary = path.with_name(f".{secrets.token_hex(8)}{TEMPORARY}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
        if os.name == "posix":
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        raise StoreError(f"{path}: cannot be written: {error.strerror}") from None


def put(folder: Path, stem: str, content: bytes) -> StoredFile:
    """Store HDF5 bytes under a name that holds their hash, so that a name never means two things."""
    digest = hashlib.sha256(content).hexdigest()
    stored = StoredFile(file=f"{stem}-{digest[:16]}.h5", sha256=digest)
    replace(folder / stored.file, content)
    _trust(_identity(folder, stored))
    return stored


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _naming(path: Path) -> Iterator[Path]:
    try:
        yield path
    except FileNotFoundError:
        raise StoreError(f"{path}: the file is missing. {REPAIR}") from None
    except OSError as error:
        raise StoreError(f"{path}: cannot be read: {error.strerror}") from None


def stored_size(folder: Path, stored: StoredFile) -> int:
    with _naming(folder / stored.file) as path:
        return path.stat().st_size


def verify(folder: Path, stored: StoredFile) -> None:
    """HDF5 can read a damaged index as zeros without a word, so no file is opened before this."""
    with _naming(folder / stored.file) as path:
        digest = hash_file(path)
    if digest != stored.sha256:
        raise StoreError(f"{path}: the file is damaged (its SHA-256 is not the recorded one). {REPAIR}")


def _identity(folder: Path, stored: StoredFile) -> tuple[object, ...]:
    with _naming(folder / stored.file) as path:
        status = path.stat()
    return stored.sha256, status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _trust(identity: tuple[object, ...]) -> None:
    if len(_whole) >= MOST_TRUSTED:
        _whole.clear()
    _whole.add(identity)


def verify_once(folder: Path, stored: StoredFile) -> None:
    """A file that nothing has touched since this process wrote or hashed it is not hashed again."""
    if (identity := _identity(folder, stored)) not in _whole:
        verify(folder, stored)
        _trust(identity)
