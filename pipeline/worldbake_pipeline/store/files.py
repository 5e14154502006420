"""Files that are whole or absent: written under a temporary name, synced, renamed, never changed."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

from isal import isal_zlib
from pydantic import BaseModel, ConfigDict, Field, field_validator

from worldbake_pipeline.base.errors import StoreError

TEMPORARY = ".partial"
REPAIR = "Run `worldbake repair` on the world's folder, which keeps its edits."
MOST_TRUSTED = 65_536
GZIP = 31  # as zlib's `wbits`
Stamp = tuple[int, int, int]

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


def _sync_folder(path: Path) -> None:
    if os.name == "posix":
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(exist_ok=True)
        _sync_folder(path.parent)


def replace(path: Path, content: bytes) -> None:
    """Put `content` at `path` in one step that survives a crash."""
    temporary = path.with_name(f".{secrets.token_hex(8)}{TEMPORARY}")
    try:
        _make_folder(path.parent)
        try:
            with temporary.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        _sync_folder(path.parent)
    except OSError as error:
        raise StoreError(f"{path}: cannot be written: {error.strerror}") from None


def create(path: Path, content: bytes) -> None:
    """As `replace`, for a file that must be new. If it fails, there is no such file."""
    if exists(path):
        raise StoreError(f"{path}: another process has written this file")
    try:
        replace(path, content)
    except StoreError:
        with suppress(StoreError):
            remove(path)
        raise


def exists(path: Path | str) -> bool:
    return os.access(path, os.F_OK)


def stamp_of(path: Path | str) -> Stamp | None:
    """What tells one file from the next of its name. None if there is none."""
    try:
        status = os.stat(path)  # noqa: PTH116 (this is on every chunk's path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def size(path: Path) -> int:
    """0 for a file that has gone."""
    return stamp[2] if (stamp := stamp_of(path)) else 0


def modified(path: Path) -> float:
    with _naming(path):
        return path.stat().st_mtime


def names(folder: Path, pattern: str) -> list[str]:
    """Those in a folder, which need not exist, that a regular expression matches whole."""
    with _naming(folder), suppress(FileNotFoundError, NotADirectoryError):
        return list(filter(re.compile(pattern).fullmatch, os.listdir(folder)))  # noqa: PTH208 (no paths are needed)
    return []


def read(path: Path) -> bytes:
    with _naming(path):
        return path.read_bytes()


def remove(path: Path) -> int:
    """Returns the bytes that this frees."""
    freed = size(path)
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
    except OSError as error:
        raise StoreError(f"{path}: cannot be deleted: {error.strerror}") from None
    return freed


def zipped_lines(lines: Iterable[bytes]) -> bytes:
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


def verify_once(folder: Path, stored: StoredFile) -> tuple[object, ...]:
    """A file that nothing has touched since this process wrote or hashed it is not hashed again.

    Returns what tells this file from another of its name, or from itself after a change.
    """
    if (identity := _identity(folder, stored)) not in _whole:
        verify(folder, stored)
        _trust(identity)
    return identity
