"""A world's preview, and the flag file that exists while the preview is out of date."""

import json
from pathlib import Path

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import BAKE_CACHE

PREVIEW = "preview.png"
STALE = f"{BAKE_CACHE}/preview-is-stale"  # it holds the window to draw, or nothing for the whole world


def mark_stale(folder: Path, changed: Window | None = None) -> None:
    """Call before publishing. The whole preview is stale if no window is given, or if it was stale already."""
    files.replace(folder / STALE, json.dumps(changed).encode() if changed and not is_stale(folder) else b"")


def is_stale(folder: Path) -> bool:
    return files.exists(folder / STALE)


def stale_window(folder: Path) -> Window | None:
    """The part of a stale preview to draw, or None for all of it."""
    flag = files.read(folder / STALE)
    return Window(*json.loads(flag)) if flag else None


def save_preview(folder: Path, picture: bytes) -> None:
    files.replace(folder / PREVIEW, picture)
    files.remove(folder / STALE)
