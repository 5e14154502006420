"""A world's preview, and the flag file that exists while the preview is out of date."""

import json
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import BAKE_CACHE

PREVIEW = "preview.png"
STALE = f"{BAKE_CACHE}/preview-is-stale"  # it holds the window to draw, or nothing for the whole world
_WINDOW = TypeAdapter(Window)


def mark_stale(folder: Path, changed: Window | None = None) -> None:
    """Call before publishing. Without a window, the whole preview is stale."""
    if changed and is_stale(folder):
        changed = enclosing([changed, earlier]) if (earlier := stale_window(folder)) else None
    files.replace(folder / STALE, json.dumps(changed).encode() if changed else b"")


def is_stale(folder: Path) -> bool:
    return files.exists(folder / STALE)


def stale_window(folder: Path) -> Window | None:
    """The part of a stale preview to draw, or None for all of it."""
    try:
        return _WINDOW.validate_json(files.read(folder / STALE))
    except (StoreError, ValidationError):
        return None


def save_preview(folder: Path, picture: bytes) -> None:
    files.replace(folder / PREVIEW, picture)
    files.remove(folder / STALE)
