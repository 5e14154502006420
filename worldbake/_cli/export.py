"""`worldbake export`."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from worldbake._cli.app import WorldFolder, app, heavy_imports, parse_window
from worldbake._cli.bake import INTERRUPTED
from worldbake._cli.display import print_rows, progress_bars

if TYPE_CHECKING:
    from worldbake_pipeline.export.update.report import UpdateReport

MAX_LISTED = 20


def _listed(lines: list[str]) -> str:
    return "\n".join(lines[:MAX_LISTED] + [f"and {len(lines) - MAX_LISTED:,} more"] * (len(lines) > MAX_LISTED))


def _update_rows(out: Path, report: "UpdateReport") -> dict[str, str]:
    builds = [
        f"{build.low} to {build.high}: {build.built:,} built, {build.dug:,} dug"
        + (f"; conflicts with {build.conflicts:,} blocks of the new land" if build.conflicts else "")
        for build in report.builds
    ]
    skipped = [f"{chunk.at}: left alone, since {chunk.reason}" for chunk in report.unreadable]
    rows = {
        "export": str(out),
        "revision": f"{report.previous} to {report.revision}",
        report.unit: f"{report.changed:,} changed, {report.added:,} added, {report.removed:,} removed",
        "kept": _listed(builds),
        "unreadable": _listed(skipped),
        "game's own": f"{report.left_to_game:,} cells that it had generated stay" if report.left_to_game else "",
        "backup": str(out / report.backup) if report.backup else "",
        "dry run": "nothing was changed" if report.dry_run else "",
    }
    return {name: text for name, text in rows.items() if text}


@app.command()
def export(
    folder: WorldFolder,
    host: Annotated[
        str,
        typer.Option(
            "--format", metavar="FORMAT", help="luanti, minecraft, unity, unreal, godot, gltf, geotiff, hdf5 or tiles."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder or s3:// URL, or an earlier export.")],
    window: Annotated[
        str | None, typer.Option(metavar="X,Z,WIDTH,DEPTH", help="Cells to export. Default: all.")
    ] = None,
    mapping: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="luanti, minecraft: changes to the block mapping. luanti: or voxelibre, mineclonia."
        ),
    ] = None,
    endless: Annotated[
        bool, typer.Option("--endless", help="luanti, minecraft: let the game's own generator go on beyond the export.")
    ] = False,
    live: Annotated[
        str | None, typer.Option("--live", metavar="URL", help="luanti: generate the map from this service, in play.")
    ] = None,
    tile_size: Annotated[
        int | None, typer.Option(metavar="N", help="unity, unreal, godot: a tile's side. Default: chosen to fit.")
    ] = None,
    step: Annotated[
        int | None, typer.Option(metavar="N", help="gltf: cells to a vertex. Default: at most 1024 vertices a side.")
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="tiles: where they will be served, for their TileJSON.")
    ] = None,
    to_scale: Annotated[
        bool, typer.Option("--to-scale", help="tiles: for a web map to draw at their true size, with a MapLibre style.")
    ] = False,
    layers: Annotated[
        list[str] | None,
        typer.Option("--layers", metavar="A,B", help="engines, geotiff: more maps; `erosion` is six."),
    ] = None,
    max_error: Annotated[
        float | None,
        typer.Option(metavar="METRES", help="gltf, unreal: adaptive meshes, which miss no height by more than this."),
    ] = None,
    fit: Annotated[
        bool, typer.Option("--fit", help="unity, unreal: choose the tiles that need the least padding.")
    ] = False,
    revision: Annotated[
        int | None, typer.Option(metavar="N", help="An earlier revision to export. Default: the current one.")
    ] = None,
    discard_changes: Annotated[
        bool,
        typer.Option("--discard-changes", help="Replace a changed export, and back up the changed files."),
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="luanti, minecraft: merge into an earlier export, and keep every build.")
    ] = False,
    reset: Annotated[
        bool, typer.Option("--reset", help="With --update: also restore mined and felled wilderness.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="With --update: only report what it would do.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take the last update back, from its backup.")] = False,
) -> None:
    """Write a world as a game host imports it."""
    with heavy_imports():
        from worldbake import _exporting
        from worldbake_pipeline.export.common.sidecar import SIDECAR, read_sidecar

    reports: list[UpdateReport] = []
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the unfinished files are removed
    try:
        with progress_bars() as show:
            written = _exporting.export(
                folder,
                host,
                out,
                window=parse_window(window) if window else None,
                mapping=mapping,
                endless=endless,
                live=live,
                tile_size=tile_size,
                step=step,
                url=url,
                to_scale=to_scale,
                layers=",".join(layers or ()).replace(",", " ").split(),
                max_error=max_error,
                fit=fit,
                revision=revision,
                discard_changes=discard_changes,
                update=update,
                reset=reset,
                dry_run=dry_run,
                undo=undo,
                report=reports.append,
                progress=lambda done, total: show(host, done, total),
            )
    except KeyboardInterrupt:
        outcome = "No build is lost. Run it again to finish." if update or undo else "Nothing was written."
        print(f"Interrupted. {outcome}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if reports:
        print_rows(_update_rows(written, reports[0]))
        return
    exported = (read_sidecar(written) or {}).get("revision")
    print_rows({"export": str(written), "revision": str(exported), "settings": str(written / SIDECAR)})
