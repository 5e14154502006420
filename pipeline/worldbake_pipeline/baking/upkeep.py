"""What follows a change to a published world. It needs the writer's lock, and its failure undoes nothing."""

import json
from pathlib import Path

from worldbake_pipeline.base.errors import StoreError, UnavailableError
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store import files
from worldbake_pipeline.store.folding import STALE_PREVIEW, aftermath
from worldbake_pipeline.store.pruning import prune, warn_of_long_history
from worldbake_pipeline.store.world import open_world


def draw_preview(folder: Path) -> None:
    from worldbake_pipeline.pictures.preview import PREVIEW, PREVIEW_SIDE, render_png  # slow to import

    with aftermath(folder, "drawing the preview"), open_world(folder) as world:
        files.replace(folder / PREVIEW, render_png(world, longest=PREVIEW_SIDE))
        files.remove(folder / STALE_PREVIEW)


def _retouch_preview(folder: Path) -> None:
    """Draw only the part that is stale, so that an edit costs no more in a larger world."""
    from worldbake_pipeline.pictures.preview import PREVIEW, retouched

    try:
        with open_world(folder) as world:
            changed = Window(*json.loads(files.read(folder / STALE_PREVIEW)))
            files.replace(folder / PREVIEW, retouched(world, files.read(folder / PREVIEW), changed))
        files.remove(folder / STALE_PREVIEW)
    except (StoreError, UnavailableError, OSError, SyntaxError, ValueError):
        # The earlier picture is missing or damaged. Pillow calls some damage a SyntaxError.
        draw_preview(folder)


def tidy(folder: Path, keep_revisions: int | None = None) -> None:
    """Draw the preview if edits have changed the maps, prune if asked to, and warn if history outgrows the world."""
    if files.exists(folder / STALE_PREVIEW):
        _retouch_preview(folder)
    with aftermath(folder, "pruning"):
        if keep_revisions:
            prune(folder, keep_revisions)
        warn_of_long_history(folder)
