"""The sidecar's record of the files that an export wrote, by which later changes such as play are found."""

import hashlib
import json
import operator
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.export.common.host_files import is_editors
from worldbake_pipeline.store.files import read
from worldbake_pipeline.store.inventory import FILE_MANAGER_LITTER

SIDECAR = "worldbake-export.json"


def file_names(folder: Path | str, prefix: str = "") -> Iterator[str]:
    """The relative names of the files and links below a folder, in order. A tree of tiles has too many for pathlib."""
    with suppress(FileNotFoundError, PermissionError), os.scandir(folder) as listing:
        for entry in sorted(listing, key=operator.attrgetter("name")):
            if entry.is_dir(follow_symlinks=False):
                yield from file_names(entry.path, f"{prefix}{entry.name}/")
            elif entry.name not in FILE_MANAGER_LITTER:
                yield prefix + entry.name


def files_in(folder: Path) -> dict[str, Path]:
    return {name: folder / name for name in file_names(folder)}


def checksum(path: Path) -> str:
    """A file's XXH3, as the sidecar records it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def read_sidecar(folder: Path) -> dict[str, Any] | None:
    """The sidecar of an export, or None if the folder is not one."""
    try:
        sidecar = json.loads(read(folder / SIDECAR))
    except (StoreError, ValueError, RecursionError):
        return None
    return sidecar if isinstance(sidecar, dict) and isinstance(sidecar.get("files"), dict) else None


def sidecar_bytes(facts: dict[str, Any], hashes: dict[str, str]) -> bytes:
    facts = {name: value for name, value in facts.items() if name != "files"}
    return (json.dumps(facts | {"files": dict(sorted(hashes.items()))}, indent=1) + "\n").encode()


def write_sidecar(folder: Path, facts: dict[str, Any], known: dict[str, str]) -> None:
    hashes = {name: known.get(name) or checksum(folder / name) for name in file_names(folder)}
    (folder / SIDECAR).write_bytes(sidecar_bytes(facts, known | hashes))


def refuse_changes(out: Path, changed: Iterable[str]) -> None:
    """Raise if a game or a person has added or changed any of these files."""
    if name := min((name for name in changed if not is_editors(name)), default=None):
        raise InputError(
            f"{out}: {name} was added or changed since the last export, as in a world that has been played. "
            "`--update`, or `update = true` in a recipe's export, merges into a Luanti or Minecraft world. "
            "To keep it as it is, export to another place, or move it away first. `worldbake export --discard-changes` "
            "puts in a new map, without what was built in the old. Added files stay, and changed ones go to a backup."
        )
