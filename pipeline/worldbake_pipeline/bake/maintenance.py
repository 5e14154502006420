"""Upkeep after a revision is published. It needs the writer's lock, and a failure leaves the revision in place."""

from contextlib import suppress
from pathlib import Path

from worldbake_pipeline.base.errors import StoreError, UnavailableError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.preview_file import PREVIEW, is_stale, save_preview, stale_window
from worldbake_pipeline.store.history.compaction import log_failure
from worldbake_pipeline.store.history.pruning import prune, warn_of_long_history
from worldbake_pipeline.store.reading.world import open_world


def draw_preview(folder: Path) -> None:
    """Draw the whole preview."""
    from worldbake_pipeline.pictures.preview import PREVIEW_SIDE, render_png  # slow to import

    with log_failure(folder, "drawing the preview"), open_world(folder) as world:
        save_preview(folder, render_png(world, longest=PREVIEW_SIDE))


def _update_preview(folder: Path) -> None:
    """Redraw only the stale part, so that the cost of an edit does not grow with the world."""
    from worldbake_pipeline.pictures.preview import update_preview

    # The earlier picture may be missing or damaged. Pillow calls some damage a SyntaxError.
    with suppress(StoreError, UnavailableError, OSError, SyntaxError, ValueError):
        if changed := stale_window(folder):
            with open_world(folder) as world:
                save_preview(folder, update_preview(world, files.read(folder / PREVIEW), changed))
            return
    draw_preview(folder)


def run_maintenance(folder: Path, keep_revisions: int | None = None) -> None:
    """Draw the preview if it is stale, prune if asked to, and warn if history outgrows the world."""
    if is_stale(folder):
        _update_preview(folder)
    with log_failure(folder, "pruning"):
        if keep_revisions:
            prune(folder, keep_revisions)
        warn_of_long_history(folder)
