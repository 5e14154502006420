"""`worldbake repair` and `worldbake prune`."""

import sys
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
    from worldbake import _repairing

    with progress_bars() as show:
        done = _repairing.repair(folder, accept_loss=accept_loss, progress=lambda at: show(at.stage, at.done, at.total))
    print("\n".join(done) or f"{folder}: every file is whole.")


@app.command()
def prune(
    folder: WorldFolder,
    keep: Annotated[int | None, typer.Option(metavar="N", min=1, help="The latest revisions to keep.")] = None,
    keep_days: Annotated[float | None, typer.Option(metavar="DAYS", min=0, help="Keep any that is younger.")] = None,
) -> None:
    """Drop a world's old revisions, and the files that only they need. Its log keeps every edit.

    With neither option it drops no revision, and deletes only what interrupted work has left.
    """
    from worldbake_pipeline.edits.passes import lock_world
    from worldbake_pipeline.store.history import pruning
    from worldbake_pipeline.store.history.compaction import compact_if_possible

    keeps_all = keep is None and keep_days is None
    with lock_world(folder):
        compact_if_possible(folder)
        pruned = pruning.prune(folder, sys.maxsize if keeps_all else keep or 1, (keep_days or 0) * 86_400)
    print(f"Dropped {format_count(len(pruned.revisions), 'revision')}, and freed {pruned.bytes / 1e6:,.1f} MB.")
    if keeps_all:
        print("To drop revisions, say which stay: --keep N, --keep-days DAYS, or both.")
