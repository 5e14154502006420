"""An export to a folder. It appears atomically, and deletes only files that are as the last export wrote them."""

import contextlib
import ctypes
import itertools
import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.open_files import replace_file, retry_while_open
from worldbake_pipeline.export.common import host_files
from worldbake_pipeline.export.common.sidecar import (
    SIDECAR,
    checksum,
    file_names,
    files_in,
    read_sidecar,
    refuse_changes,
)
from worldbake_pipeline.store import files
from worldbake_pipeline.store.inventory import FILE_MANAGER_LITTER

MANY_FILES = 2000  # beyond it, syncing their whole file system once is faster than syncing each
SYNCS_AT_ONCE = 8  # a file system commits those together
# An empty folder to write in, and a function of a file's name and hash that says if the previous export's is reused.
Destination = tuple[Path, Callable[[str, str], bool]]


def _recorded_hashes(folder: Path) -> dict[str, str]:
    return sidecar["files"] if (sidecar := read_sidecar(folder)) else {}


def changed_files(folder: Path) -> set[str]:
    """The files that were added to an export or changed since it was written."""
    hashes = _recorded_hashes(folder)
    return {
        name
        for name, path in files_in(folder).items()
        if name not in hashes or path.is_symlink() or not path.is_file() or hashes[name] != checksum(path)
    } - {SIDECAR}


def _refuse_location(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file, not a folder")
    if out.is_mount() or Path.cwd().is_relative_to(out):
        raise InputError(f"{out}: is in use as the working folder or a mount point. Choose a new folder inside it.")


def _check_contents(out: Path, discard_changes: bool) -> set[str]:
    """Raise unless the folder may be replaced. Returns its `changed_files`."""
    if not out.exists():
        return set()
    if {path.name for path in out.iterdir()} - FILE_MANAGER_LITTER and read_sidecar(out) is None:
        raise InputError(f"{out}: holds files that no export made. Choose an empty or a new folder.")
    if busy := host_files.file_open_in_a_game(out):
        raise InputError(f"{out}: a running game has {busy.name} open. Stop the game, or export to another folder.")
    changed = changed_files(out)
    if not discard_changes:
        refuse_changes(out, changed)
    return changed


def _carry_over(old: Path, out: Path, changed: set[str]) -> None:
    """Empty the replaced export `old`, whose `changed_files` are given. After an interruption, it can be run again.

    Its unchanged files are deleted, and added ones move to `out`. Changed ones, and those that are in the way of the
    new export's, move to a numbered backup beside it.
    """
    ours, written = _recorded_hashes(old), _recorded_hashes(out)
    our_folders = {name[:end] for name in ours for end, letter in enumerate(name) if letter == "/"}
    backups = (out.with_name(f"{out.name}.~{number}~") for number in itertools.count(1))
    backup = next(path for path in backups if not os.path.lexists(path))

    def back_up(path: Path, name: str) -> None:
        if not backup.exists():
            backup.mkdir()
            shutil.copymode(old, backup)
            logging.getLogger("worldbake").warning("warning: the changed files that were replaced are in %s", backup)
        (backup / name).parent.mkdir(parents=True, exist_ok=True)
        retry_while_open(lambda: path.rename(backup / name))

    def keep(path: Path, name: str) -> None:
        target = out / name
        if name == host_files.LUANTI_SETTINGS and name in written and path.is_file():
            files.replace(target, host_files.merge_luanti_settings(path.read_bytes(), target.read_bytes()))
            shutil.copymode(path, target)
        in_the_way = os.path.lexists(target) or host_files.is_of_map(name, ours) or host_files.is_of_map(name, written)
        blocked = any(os.path.lexists(parent) and not parent.is_dir() for parent in target.parents)
        if blocked or (in_the_way and not (host_files.is_editors(name) and path.is_file() and not target.is_dir())):
            back_up(path, name)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, target)

    def empty(folder: Path, prefix: str) -> None:
        if (out / prefix).is_dir():
            shutil.copymode(folder, out / prefix)  # which may keep the players' accounts private
        for path in sorted(folder.iterdir()):
            name = prefix + path.name
            if path.is_dir() and not path.is_symlink():
                if name in our_folders or (out / name).is_dir() or name in host_files.MINECRAFT_DATA:
                    empty(path, f"{name}/")
                    path.rmdir()
                else:
                    keep(path, name)
            elif name in ours and name not in changed:
                retry_while_open(path.unlink)
            elif name != SIDECAR:
                keep(path, name)

    try:
        empty(old, "")
        (old / SIDECAR).unlink(missing_ok=True)
        old.rmdir()
    except OSError as error:
        raise StoreError(
            f"{out}: is written, but files of the earlier export are still in {old}: {error.strerror}. "
            "The next export moves them back."
        ) from None


def _sync_file_system(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(code := ctypes.get_errno(), os.strerror(code))
    finally:
        os.close(descriptor)


def sync_file(path: Path) -> None:
    """A writer may call it early for a large file, so that the disk works while it goes on."""
    if path.stat().st_nlink == 1:  # a file linked from the previous export is synced already
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    if sys.platform == "linux" and next(itertools.islice(file_names(folder), MANY_FILES, None), None):
        return _sync_file_system(folder)
    with ThreadPoolExecutor(SYNCS_AT_ONCE) as threads:
        list(threads.map(sync_file, files_in(folder).values()))


def _link_if_unchanged(earlier: Path, new: Path, digest: str) -> bool:
    """Link a file of the earlier export into the new one, if it has that hash. It keeps its time, for rsync."""
    with contextlib.suppress(OSError):
        if not earlier.is_symlink() and checksum(earlier) == digest:
            new.parent.mkdir(parents=True, exist_ok=True)
            new.hardlink_to(earlier)
            return True
    return False


def _finish_swap(old: Path, out: Path, changed: set[str] | None) -> None:
    """Put the earlier export back if no new one has taken its place, and otherwise carry its files over."""
    if not old.exists():
        return
    if out.exists():
        _carry_over(old, out, changed_files(old) if changed is None else changed)
    else:
        retry_while_open(lambda: old.rename(out))


@contextlib.contextmanager
def locked_stage(stage: Path) -> Iterator[None]:
    """Hold a staging folder. Afterwards its subfolder `new` is deleted, and so is the folder itself if it is empty."""
    made = [folder for folder in stage.parents if not folder.exists()]
    stage.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(stage / "lock", blocking=False)
    lock.acquire()
    try:
        yield
    finally:
        shutil.rmtree(stage / "new", ignore_errors=True)
        if os.name == "nt":  # Windows cannot delete the lock file while it is open
            lock.release()
        with contextlib.suppress(OSError):
            (stage / "lock").unlink(missing_ok=True)
        lock.release()
        with contextlib.suppress(OSError):
            for folder in (stage, *made):
                folder.rmdir()


@contextlib.contextmanager
def staged_folder(out: Path, discard_changes: bool) -> Iterator[Destination]:
    """Yield a staging folder beside `out`, which replaces it if the block ends without an error."""
    try:
        _refuse_location(out)
        stage = out.with_name(f".{out.name}.exporting")
        new, old = stage / "new", stage / "old"
        with locked_stage(stage):
            _finish_swap(old, out, None)  # of an export that was killed
            _check_contents(out, discard_changes)
            shutil.rmtree(new, ignore_errors=True)
            new.mkdir()
            replaces = out.exists()
            yield new, lambda name, digest: replaces and _link_if_unchanged(out / name, new / name, digest)
            _sync(new)
            changed = _check_contents(out, discard_changes)
            try:
                if out.exists():
                    retry_while_open(lambda: out.rename(old))
                retry_while_open(lambda: new.rename(out))
            finally:
                _finish_swap(old, out, changed)
    except filelock.Timeout:
        raise StoreError(f"{out}: another export is writing this folder. Wait for it to finish.") from None
    except OSError as error:
        raise StoreError(f"{out}: cannot be written: {error.strerror or error}") from None
