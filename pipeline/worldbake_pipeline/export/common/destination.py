"""An export to a folder. It appears atomically, and replaces only an export that nobody has changed."""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import xxhash

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.open_files import retry_while_open
from worldbake_pipeline.store.files import read
from worldbake_pipeline.store.writer import FILE_MANAGER_LITTER

SIDECAR = "worldbake-export.json"
# Unity and Godot keep an asset's identity and import settings in such a file beside it.
EDITOR_SUFFIXES = (".meta", ".import", ".uid")
# Godot's editor rewrites a project's settings, and fills its cache, merely by opening it.
GODOT_SETTINGS, GODOT_CACHE = "project.godot", ".godot/"
# An empty folder to write in, and a function of a file's name and hash that says if the previous export's is reused.
Destination = tuple[Path, Callable[[str, str], bool]]


def files_in(folder: Path) -> dict[str, Path]:
    found = (path for path in sorted(folder.rglob("*")) if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder).as_posix(): path for path in found if path.name not in FILE_MANAGER_LITTER}


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def read_sidecar(folder: Path) -> dict[str, Any] | None:
    """The sidecar of an export, or None if the folder is not one."""
    try:
        sidecar = json.loads(read(folder / SIDECAR))
    except (StoreError, ValueError, RecursionError):
        return None
    return sidecar if isinstance(sidecar, dict) and isinstance(sidecar.get("files"), dict) else None


def write_sidecar(folder: Path, facts: dict[str, Any], known: dict[str, str]) -> None:
    """Record each file's hash, so that a later export can detect changes such as play."""
    hashes = {name: known.get(name) or _hash(path) for name, path in files_in(folder).items()}
    hashes = dict(sorted((known | hashes).items()))
    (folder / SIDECAR).write_text(json.dumps(facts | {"files": hashes}, indent=1) + "\n", encoding="utf-8")


def _refuse_to_overwrite(out: Path, discard_changes: bool) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out}: is a file, not a folder")
    if out.is_mount() or Path.cwd().is_relative_to(out):
        raise InputError(f"{out}: is in use as the working folder or a mount point. Choose a new folder inside it.")
    if not {path.name for path in out.iterdir()} - FILE_MANAGER_LITTER:
        return
    if (sidecar := read_sidecar(out)) is None:
        raise InputError(f"{out}: holds files that no export made. Choose an empty or a new folder.")
    for name, path in () if discard_changes else files_in(out).items():
        if name in (SIDECAR, GODOT_SETTINGS) or name.startswith(GODOT_CACHE) or path.suffix in EDITOR_SUFFIXES:
            continue
        if name not in sidecar["files"] or not path.is_file() or sidecar["files"][name] != _hash(path):
            raise InputError(
                f"{out}: {name} was added or changed since the last export, and a new one would drop it. "
                "Choose another folder, or pass --discard-changes."
            )


def _keep_editor_files(old: Path, new: Path) -> None:
    for name, path in files_in(old).items():
        described = (new / name).with_suffix("") if path.suffix in EDITOR_SUFFIXES else None
        if (described and described.exists()) or (name == GODOT_SETTINGS and (new / name).exists()):
            shutil.copy2(path, new / name)


def _sync(folder: Path) -> None:
    for path in files_in(folder).values():
        if path.stat().st_nlink == 1:  # a file linked from the previous export is synced already
            with path.open("rb+") as file:
                os.fsync(file.fileno())


def _link_if_unchanged(earlier: Path, new: Path, digest: str) -> bool:
    """Link a file of the earlier export into the new one, if it has that hash. It keeps its time, for rsync."""
    with contextlib.suppress(OSError):
        if not earlier.is_symlink() and _hash(earlier) == digest:
            new.hardlink_to(earlier)
            return True
    return False


@contextlib.contextmanager
def staged_folder(out: Path, discard_changes: bool) -> Iterator[Destination]:
    """Yield a staging folder beside `out`, which replaces it if the block ends without an error."""
    stage = out.with_name(f".{out.name}.exporting") if out.name else out
    new, old = stage / "new", stage / "old"
    lock = filelock.FileLock(stage / "lock", blocking=False)
    try:
        _refuse_to_overwrite(out, discard_changes)
        made = [folder for folder in out.parents if not folder.exists()]
        stage.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        try:
            for leftover in (new, old):  # of an export that was killed
                shutil.rmtree(leftover, ignore_errors=True)
            new.mkdir()
            yield new, lambda name, digest: _link_if_unchanged(out / name, new / name, digest)
            _sync(new)
            _refuse_to_overwrite(out, discard_changes)
            if out.exists():
                _keep_editor_files(out, new)
                retry_while_open(lambda: out.rename(old))
            retry_while_open(lambda: new.rename(out))
        finally:
            if old.exists() and not out.exists():
                retry_while_open(lambda: old.rename(out))
            shutil.rmtree(stage, ignore_errors=True)
            lock.release()
            if os.name == "nt":  # Windows could not delete the lock file while it was open
                with contextlib.suppress(OSError):
                    (stage / "lock").unlink(missing_ok=True)
                    stage.rmdir()
            with contextlib.suppress(OSError):
                for folder in made:
                    folder.rmdir()
    except filelock.Timeout:
        raise StoreError(f"{out}: another export is writing this folder. Wait for it to finish.") from None
    except OSError as error:
        raise StoreError(f"{out}: cannot be written: {error.strerror or error}") from None
