"""What follows a change to a published world. It needs the writer's lock, and its failure undoes nothing."""

from pathlib import Path

from worldbake_pipeline.store import files
from worldbake_pipeline.store.folding import STALE_PREVIEW, aftermath
from worldbake_pipeline.store.pruning import prune, warn_of_long_history
from worldbake_pipeline.store.world import open_world


def draw_preview(folder: Path) -> None:
    from worldbake_pipeline.pictures.preview import PREVIEW, PREVIEW_SIDE, render_png  # slow to import

    with aftermath(folder, "drawing the preview"), open_world(folder) as world:
        files.replace(folder / PREVIEW, render_png(world, longest=PREVIEW_SIDE))
        files.remove(folder / STALE_PREVIEW)


def tidy(folder: Path, keep_revisions: int | None = None) -> None:
    """Draw the preview if edits have changed the maps, prune if asked to, and warn if history outgrows the world."""
    if files.exists(folder / STALE_PREVIEW):
        draw_preview(folder)
    with aftermath(folder, "pruning"):
        if keep_revisions:
            prune(folder, keep_revisions)
        warn_of_long_history(folder)
