"""`worldbake repair` and `worldbake prune`."""

from typing import Annotated

import typer

from worldbake._cli.app import WorldFolder, app
from worldbake._cli.display import format_count, progress_bars


@app.command()
def repair(
    folder: WorldFolder,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Go on even if no file has some of the edits any more.")
    ] = False,
) -> None:
    """Repair a world whose files are damaged or missing, and keep its edits."""
    from worldbake import _baking

    with progress_bars() as show:
        done = _baking.repair(folder, accept_loss=accept_loss, progress=lambda at: show(at.stage, at.done, at.total))
    print("\n".join(done) or f"{folder}: every file is whole.")


@app.command()
def prune(
    folder: WorldFolder,
    keep: Annotated[int, typer.Option(metavar="N", min=1, help="The latest revisions to keep.")] = 1,
    keep_days: Annotated[float, typer.Option(metavar="DAYS", min=0, help="Also keep any that is younger.")] = 0,
) -> None:
    """Drop a world's old revisions, and the files that only they need. Its log keeps every edit."""
    from worldbake_pipeline.edits.passes import lock_world
    from worldbake_pipeline.store.history import pruning
    from worldbake_pipeline.store.history.compaction import compact_if_possible

    with lock_world(folder):
        compact_if_possible(folder)
        pruned = pruning.prune(folder, keep, keep_days * 86_400)
    print(f"Dropped {format_count(len(pruned.revisions), 'revision')}, and freed {pruned.bytes / 1e6:,.1f} MB.")
