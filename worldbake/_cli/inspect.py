"""The commands that only read a world: `info`, `check` and `preview`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from worldbake._cli.app import WorldFolder, app, heavy_imports, parse_window
from worldbake._cli.display import describe_world, print_rows, progress_bars
from worldbake_pipeline.base.errors import InputError


@app.command()
def info(folder: WorldFolder, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Describe a world."""
    from worldbake_pipeline.store.files import stored_size
    from worldbake_pipeline.store.format.manifest import named_files
    from worldbake_pipeline.store.reading.world import open_world

    world = open_world(folder)
    manifest = world.manifest
    size = sum(stored_size(folder, stored) for stored in named_files(manifest))
    if as_json:
        print(json.dumps(manifest.model_dump(mode="json") | {"bytes": size}, indent=2))
        return
    names = {"hack_exponent": "Hack exponent", "concavity": "concavity", "bifurcation_ratio": "bifurcation ratio"}
    figures = [f"{name} {world.summary[key]:.2f}" for key, name in names.items() if world.summary.get(key) is not None]
    rows = {"world": str(world.path), "revision": str(world.revision), "seed": str(world.recipe.get("seed"))}
    rows |= describe_world(world)
    rows["drainage"] = ", ".join(figures) or "too little to measure"
    rows["regions"] = f"{len(manifest.regions)} of {manifest.region_size}² cells, {size / 1e6:,.1f} MB"
    rows["layers"] = ", ".join(world.layers)
    print_rows(rows)


@app.command()
def check(folder: WorldFolder) -> None:
    """Verify a world's files, its water and its voxels, and say where any is wrong."""
    with heavy_imports():
        from worldbake_pipeline.check.world import check_world

    with progress_bars() as show:
        problems = check_world(folder, lambda done, total: show("regions", done, total))
    print("\n".join(problems) or f"{folder}: every file is whole, and every check passes.")
    raise typer.Exit(1 if problems else 0)


@app.command()
def preview(
    folder: WorldFolder,
    out: Annotated[Path, typer.Option(metavar="FILE.png", help="Where to write the picture.")],
    layer: Annotated[str, typer.Option(metavar="NAME", help="relief, or any layer of the world.")] = "relief",
    window: Annotated[str | None, typer.Option(metavar="X,Z,WIDTH,DEPTH", help="Cells to draw. Default: all.")] = None,
    pixels: Annotated[int, typer.Option(metavar="N", help="Halve the picture until no side is longer.")] = 4096,
) -> None:
    """Draw a world: shaded relief with water, or any layer."""
    from worldbake_pipeline.grids.window import Window
    from worldbake_pipeline.pictures.preview import render_png
    from worldbake_pipeline.store.files import replace
    from worldbake_pipeline.store.files.paths import parse_location
    from worldbake_pipeline.store.reading.world import open_world

    if out.suffix.lower() != ".png":
        raise InputError(f"--out {out}: the name must end in .png")
    with open_world(folder) as world:
        out = parse_location(out)
        replace(out, render_png(world, layer, Window(*parse_window(window)) if window else None, pixels))
    print(out)
