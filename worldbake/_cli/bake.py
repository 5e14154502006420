"""`worldbake bake`."""

import sys
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from worldbake._cli.app import app, heavy_imports
from worldbake._cli.display import describe_world, print_rows, progress_bars

INTERRUPTED = 130

Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the recipe. Repeatable.")
]
DiscardChanges = Annotated[
    bool, typer.Option("--discard-changes", help="Drop edits and weather made since the last bake.")
]
KeepChanges = Annotated[
    bool, typer.Option("--keep-changes", help="Replay the world's edits and weather on the new bake.")
]
MovedEdits = Annotated[
    str | None,
    typer.Option(metavar="carry|leave", help="Where the ground has moved: move builds with it, or leave them."),
]


@app.command()
def bake(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="A preset's name, a TOML, YAML or JSON file, or an elevation file.")
    ] = "island",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The world's folder, or an s3:// URL. Default: worlds/NAME.")
    ] = None,
    assignments: Assignments = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Regions at once. Default: one for each core.")
    ] = None,
    runner: Annotated[str, typer.Option(metavar="local|prefect|dask", help="What runs the tasks.")] = "local",
    discard_changes: DiscardChanges = False,
    keep_changes: KeepChanges = False,
    moved_edits: MovedEdits = None,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="With --keep-changes: go on even if no file has some of the edits.")
    ] = False,
    draft: Annotated[bool, typer.Option("--draft", help="Only draw the coast, ranges and rivers, quickly.")] = False,
) -> None:
    """Bake a world. Baking into the same folder again resumes, or reuses what has not changed."""
    with heavy_imports():
        from worldbake import _baking
        from worldbake_pipeline.bake.loading.recipes import parse_assignment
        from worldbake_pipeline.bake.runner import Progress
        from worldbake_pipeline.edits.replay_report import describe_replay
        from worldbake_pipeline.store.format.preview_file import PREVIEW

    overrides, stages = dict(map(parse_assignment, assignments or ())), dict[str, Progress]()
    try:
        with progress_bars() as show:
            if draft:
                print(_baking.draft(recipe, out, overrides=overrides))
                return

            def follow(progress: Progress) -> None:
                stages[progress.stage] = progress
                show(progress.stage, progress.done, progress.total)

            world = _baking.bake(
                recipe,
                out,
                overrides=overrides,
                workers=workers,
                runner=runner,
                discard_changes=discard_changes,
                progress=follow,
                keep_changes=keep_changes,
                moved_edits=cast(Any, moved_edits),
                accept_loss=accept_loss,
            )
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept: run the same command to resume.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    times = {
        name: f"{stage.seconds:6.2f} s" + (f"  ({stage.reused} of {stage.total} reused)" if stage.reused else "")
        for name, stage in stages.items()
    }
    print_rows(times | {"total": f"{sum(stage.seconds for stage in stages.values()):6.2f} s"})
    print()
    rows = describe_world(world)
    if not stages["publish"].reused:
        rows.pop("warnings", None)  # the bake has just printed them
    print_rows(rows | {"world": str(world.path), "preview": str(world.path / PREVIEW)})
    if lines := describe_replay(world.manifest.replay):
        print("", *lines, sep="\n")
