"""The files of a folder. Each is written under a temporary name, synced and renamed, and so is whole or absent."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from worldbake_pipeline.base import open_files
from worldbake_pipeline.base.errors import StoreError

TEMPORARY = ".partial"
REPAIR = "Run `worldbake repair` on the world's folder, which keeps its edits."
Stamp = tuple[int, int, int]  # which file it is, when it was written in nanoseconds, and its size


@contextmanager
def _read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise missing_file_error(path) from None
    except OSError as error:
        raise StoreError(f"{path}: cannot be read: {error.strerror}") from None


def missing_file_error(path: Path) -> StoreError:
    return StoreError(f"{path}: the file is missing. {REPAIR}")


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
    temporary = path.with_name(f".{secrets.token_hex(8)}{TEMPORARY}")
    try:
        _make_folder(path.parent)
        try:
            with temporary.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            open_files.replace_file(temporary, path)
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        _sync_folder(path.parent)
    except OSError as error:
        raise StoreError(f"{path}: cannot be written: {error.strerror}") from None


def create(path: Path, content: bytes) -> None:
    if exists(path):
        raise StoreError(f"{path}: another process has written this file")
    try:
        replace(path, content)
    except StoreError:
        with suppress(StoreError):
            remove(path)
        raise


def remove(path: Path) -> None:
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            open_files.retry_while_open(path.unlink)
    except OSError as error:
        raise StoreError(f"{path}: cannot be deleted: {error.strerror}") from None


def remove_unless_open(path: Path) -> None:
    if open_files.OPEN_FILES_BLOCK:
        with suppress(OSError):
            path.unlink()
    else:
        remove(path)


def exists(path: Path) -> bool:
    return os.access(path, os.F_OK)


def stamp_of(path: Path | str) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (this is on every chunk's path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def names(folder: Path) -> list[str]:
    with _read_errors(folder), suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(folder)  # noqa: PTH208 (no paths are needed)
    return []


def sizes(folder: Path) -> dict[str, int]:
    return {name: stamp[2] for name in names(folder) if (stamp := stamp_of(f"{folder}/{name}"))}


def read(path: Path) -> bytes:
    with _read_errors(path):
        return open_files.retry_while_open(path.read_bytes)  # it is open to the one who is replacing it


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(path: Path) -> str:
    with _read_errors(path):
        return hash_file(path)


def identity(path: Path) -> tuple[object, ...]:
    with _read_errors(path):
        status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def on_disk(path: Path) -> Path:
    return path


def seekable(path: Path) -> Path | BinaryIO:
    return path
