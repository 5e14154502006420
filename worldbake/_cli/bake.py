"""`worldbake bake` and `worldbake grow`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from worldbake._cli.app import WorldFolder, app, heavy_imports
from worldbake._cli.display import describe_world, print_rows, progress_bars

if TYPE_CHECKING:
    from worldbake_pipeline.bake.runner import Progress
    from worldbake_pipeline.store.reading.world import World

INTERRUPTED = 130
AREAS = "X,Z,WIDTH,DEPTH|spawn|all"

Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the recipe. Repeatable.")
]
DiscardChanges = Annotated[
    bool, typer.Option("--discard-changes", help="Drop edits and weather made since the last bake.")
]
KeepChanges = Annotated[
    bool, typer.Option("--keep-changes", help="Replay the world's edits and weather on the new bake.")
]
KeepLand = Annotated[
    bool | None,
    typer.Option(
        "--keep-land/--new-land",
        help="Bake on the world's stored landscape and large rivers, or make them anew. Default: as the last bake did.",
        show_default=False,
    ),
]
MovedEdits = Annotated[
    str | None,
    typer.Option(metavar="carry|leave", help="Where the ground has moved: move builds with it, or leave them."),
]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Regions at once. Default: one for each core.")]


@contextmanager
def _following_stages() -> Iterator[tuple[dict[str, "Progress"], Callable[["Progress"], None]]]:
    """Yield each stage's latest progress, and the listener that records and shows it."""
    stages = dict[str, "Progress"]()
    try:
        with progress_bars() as show:

            def follow(progress: "Progress") -> None:
                stages[progress.stage] = progress
                show(progress.stage, progress.done, progress.total)

            yield stages, follow
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept: run the same command to resume.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None


def _print_result(stages: dict[str, "Progress"], world: "World") -> None:
    from worldbake_pipeline.store.format.preview_file import PREVIEW

    times = {
        name: f"{stage.seconds:6.2f} s" + (f"  ({stage.reused} of {stage.total} reused)" if stage.reused else "")
        for name, stage in stages.items()
    }
    print_rows(times | {"total": f"{sum(stage.seconds for stage in stages.values()):6.2f} s"})
    print()
    rows = describe_world(world)
    rows.pop("warnings", None)  # a bake has just printed them
    rows |= {"world": str(world.path), "preview": str(world.path / PREVIEW)}
    if "exports" in stages:
        from worldbake_pipeline.export.recipe_exports import EXPORTS

        names = (export.get("name") or export["format"] for export in world.recipe["exports"])
        rows["exported"] = "\n".join(str(world.path / EXPORTS / name) for name in names)
    print_rows(rows)


@app.command()
def bake(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="A preset's name, a TOML, YAML or JSON file, or an elevation file.")
    ] = "island",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The world's folder, or an s3:// URL. Default: worlds/NAME.")
    ] = None,
    assignments: Assignments = None,
    area: Annotated[
        str | None,
        typer.Option(metavar=AREAS, help="Plan the whole world, and bake only this part. `grow` bakes more."),
    ] = None,
    exports: Annotated[
        list[str] | None,
        typer.Option(
            "--export",
            metavar="FORMAT",
            help="Also export it to exports/FORMAT in its folder, in place of the recipe's exports. Repeatable.",
        ),
    ] = None,
    workers: Workers = None,
    runner: Annotated[str, typer.Option(metavar="local|prefect|dask", help="What runs the tasks.")] = "local",
    discard_changes: DiscardChanges = False,
    keep_changes: KeepChanges = False,
    moved_edits: MovedEdits = None,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="With --keep-changes: go on even if no file has some of the edits.")
    ] = False,
    keep_land: KeepLand = None,
    draft: Annotated[bool, typer.Option("--draft", help="Only draw the coast, ranges and rivers, quickly.")] = False,
) -> None:
    """Bake a world. Baking into the same folder again resumes, or reuses what has not changed."""
    with heavy_imports():
        from worldbake import _baking
        from worldbake_pipeline.bake.loading.recipes import parse_assignment
        from worldbake_pipeline.edits.replay_report import describe_replay
        from worldbake_pipeline.recipe.exports import FORMATS

    if draft and keep_land:
        raise typer.BadParameter("a draft draws new land, so it cannot go with --keep-land", param_hint="--draft")
    if draft and exports:
        raise typer.BadParameter("a draft is only a picture, so it cannot go with --export", param_hint="--draft")
    if unknown := [name for name in exports or () if name.lower() not in FORMATS]:
        raise typer.BadParameter(f"must be one of {', '.join(FORMATS)} (got {unknown[0]})", param_hint="--export")
    overrides = dict(map(parse_assignment, assignments or ())) | ({"exports": exports} if exports else {})
    with _following_stages() as (stages, follow):
        if draft:
            print(_baking.draft(recipe, out, overrides=overrides))
            return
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
            area=area,
            keep_land=keep_land,
        )
    _print_result(stages, world)
    if lines := describe_replay(world.manifest.replay):
        print("", *lines, sep="\n")


@app.command()
def grow(
    folder: WorldFolder,
    area: Annotated[str, typer.Option(metavar=AREAS, help="The cells to bake.", show_default=False)],
    workers: Workers = None,
) -> None:
    """Bake more of a partly baked world. It keeps its edits, and may be served meanwhile."""
    with heavy_imports():
        from worldbake import _growing

    with _following_stages() as (stages, follow):
        world = _growing.grow(folder, area, workers=workers, progress=follow)
    if stages:
        _print_result(stages, world)
    else:
        print("That area is baked already.")
