"""Uploads: the only files that a request may name. Each has its own folder, so that readers find no sidecars."""

import os
import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from worldbake_flows.settings import NAME_PATTERN, ServiceSettings
from worldbake_pipeline.base import documents
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.recipe.structures import SCHEMATIC_SUFFIXES
from worldbake_pipeline.store import files

COPY_SECONDS = 7 * 86_400  # since its last use


def upload_path(settings: ServiceSettings, name: str) -> Path:
    return settings.uploads / name / name


def local_copy(settings: ServiceSettings, path: Path) -> Path | None:
    """The local path of an upload or a download, or None if it is missing. Copies unused for a week are deleted."""
    if not (stamp := files.stamp_of(path)):
        return None
    home = settings.state / "copies" / f"{stamp[0]:016x}"
    with suppress(FileNotFoundError):
        os.utime(home)
    for old in settings.state.glob("copies/*"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > COPY_SECONDS:
                shutil.rmtree(old)
    return files.fetch(path, home / f"{path.name}.copy" / path.name)


def map_files(document: Any, change: Callable[[str, Any], Any], prefix: str = "") -> Any:
    """A copy with `change(key, value)` for the value of every key called `file`, nested or dotted, in any case."""
    if isinstance(document, list | tuple):
        return [map_files(part, change, prefix) for part in document]
    if not isinstance(document, dict):
        return document
    changed = {}
    for key, value in document.items():
        if value is None or key.lower().rpartition(".")[2].strip() != "file":
            changed[key] = map_files(value, change, f"{prefix}{key}.")
        elif isinstance(value, list):
            changed[key] = [change(prefix + key, part) for part in value]
        else:
            changed[key] = change(prefix + key, value)
    return changed


def named_files(document: Any) -> list[Any]:
    names: list[Any] = []
    map_files(document, lambda _, name: names.append(name))
    return names


def with_uploads(settings: ServiceSettings, document: Any, origin: str) -> Any:
    """A client's document, with each upload's name turned into its path. Anything else under `file` is refused."""

    def locate(key: str, name: Any) -> str:
        if not (isinstance(name, str) and re.fullmatch(NAME_PATTERN, name)):
            raise InputError(f"{origin}: {key}: must be the name of an upload, and never a path or a URL")
        if not (path := local_copy(settings, upload_path(settings, name))):
            raise InputError(f"{origin}: {key}: there is no upload called {name}. PUT it to /v1/uploads/{name} first.")
        return str(path)

    return map_files(documents.normalize_document(document, origin), locate)


def check_name(name: str) -> None:
    from worldbake_pipeline.elevation import readers, water_masks  # slow to import

    suffixes = tuple(
        dict.fromkeys((*readers.SUFFIXES, *water_masks.OUTLINES, *SCHEMATIC_SUFFIXES, *documents.SUFFIXES))
    )
    if not name.lower().endswith(suffixes):
        raise InputError(f"{name}: an upload's name must end in one of {', '.join(suffixes)}")


def check_content(settings: ServiceSettings, path: Path) -> None:
    """Refuse a file that could lead a reader to another, or that holds more than the service's limits."""
    from worldbake_pipeline.bake.loading.untrusted_files import check_untrusted_file  # slow to import

    try:
        check_untrusted_file(path, settings.max_cells, settings.max_upload_bytes)
        if path.suffix.lower() in documents.SUFFIXES and named_files(documents.read(path)):
            raise InputError(f"{path}: has a key called `file`, and an upload cannot name another file")
    except InputError as error:
        raise InputError(str(error).replace(str(path), path.name)) from None
