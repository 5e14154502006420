"""The backend for a folder on a disk. A file is written under a temporary name, synced and renamed."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from worldbake_pipeline.base import open_files
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.syncing import sync_folder
from worldbake_pipeline.store.files.locks import delete_unless_leased, mark_in_use

TEMPORARY = ".partial"
TOKEN_GLOB = "[0-9a-f]" * 16  # the random part of our temporary names, so that no user's file is taken for one
REPAIR = "Run `worldbake repair` on the world's folder, which keeps its edits."
STREAM_BYTES = 1 << 20
Stamp = tuple[int, int, int]  # inode or ETag hash, modification time in nanoseconds, and size


class StorageCapabilities(NamedTuple):
    renames_folders: bool  # in one atomic step
    low_latency: bool  # a stamp or a reader lease is quick enough for an event loop


CAPABILITIES = StorageCapabilities(renames_folders=True, low_latency=True)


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


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync_folder(path.parent)


@contextmanager
def _replacing(path: Path, sync: bool = True) -> Iterator[BinaryIO]:
    temporary = path.with_name(f".{secrets.token_hex(8)}{TEMPORARY}")
    try:
        _make_folder(path.parent)
        try:
            with temporary.open("xb") as file:
                mark_in_use(file)
                yield file
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            open_files.replace_file(temporary, path)
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        if sync:
            sync_folder(path.parent)
    except OSError as error:
        raise StoreError(f"{path}: cannot be written: {error.strerror}") from None


def replace(path: Path, content: bytes) -> None:
    with _replacing(path) as file:
        file.write(content)


def replace_unsynced(path: Path, content: bytes) -> None:
    with _replacing(path, sync=False) as file:
        file.write(content)


def copy_in(path: Path, source: Path) -> None:
    with source.open("rb") as original, _replacing(path) as file:
        shutil.copyfileobj(original, file, STREAM_BYTES)


def create(path: Path, content: bytes) -> None:
    if exists(path):
        raise StoreError(f"{path}: another process has written this file")
    try:
        replace(path, content)
    except StoreError:
        with suppress(StoreError):
            remove(path)
        raise


def send(path: Path, content: bytes | Path) -> None:
    if isinstance(content, bytes):
        replace(path, content)
    else:
        open_files.replace_file(content, path)


def add_in_own_folder(path: Path, source: Path) -> bool:
    with suppress(OSError):
        return bool(open_files.retry_while_open(lambda: source.parent.rename(path.parent)))
    return False


def remove(*paths: Path) -> None:
    for path in paths:
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                open_files.retry_while_open(path.unlink)
        except OSError as error:
            raise StoreError(f"{path}: cannot be deleted: {error.strerror}") from None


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
        return open_files.retry_while_open(path.read_bytes)  # a writer may be replacing it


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


def stream(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(STREAM_BYTES):
            yield piece


def share(folder: Path, sources: list[Path]) -> list[Path]:
    return []


def fetch(path: Path, copy: Path) -> Path:
    return path


def resolve(path: Path) -> Path:
    return Path(os.path.realpath(path))


def free_space(folder: Path) -> float:
    return shutil.disk_usage(next(filter(exists, (folder, *folder.parents)))).free


def walk(folder: Path) -> Iterator[tuple[str, Stamp]]:
    for path in sorted(folder.rglob("*")):
        if not path.is_dir() and (stamp := stamp_of(path)):
            yield path.relative_to(folder).as_posix(), stamp


def prepare_folder(folder: Path, create: bool) -> None:
    try:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: is a file, not a folder")
        if create:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"{folder}: cannot be written: {error.strerror}") from None


def remove_temporaries(folder: Path, patterns: Iterable[str]) -> None:
    """Those that are being written stay, since a growth writes its regions without the writer's lock."""
    for path in [path for pattern in patterns for path in folder.glob(f"{pattern}/.{TOKEN_GLOB}{TEMPORARY}")]:
        with suppress(OSError):  # it has been renamed, or stays until the next writer
            delete_unless_leased(path)


def withdraw(folder: Path, marker: str, unlock: Callable[[], None]) -> None:
    """Rename the folder. If it is a link to a folder elsewhere, delete only the link."""
    if open_files.OPEN_FILES_BLOCK:
        unlock()  # the lock is an open file, which blocks the rename. Another writer's lock then blocks it too.
    if folder.is_symlink():
        folder.unlink()
    else:
        folder.rename(folder.with_name(f".deleted-{secrets.token_hex(8)}"))


def purge(folder: Path, unlock: Callable[[], None]) -> None:
    unlock()
    for withdrawn in folder.parent.glob(f".deleted-{TOKEN_GLOB}"):
        remove_folder(withdrawn)


def release_leases() -> None:
    """File locks die with their process."""


seekable, folder_exists, remove_folder = on_disk, exists, open_files.remove_folder
stamp_key = str  # `os.stat` is faster with text
