"""`worldbake settle` and `worldbake edit`."""

import dataclasses
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from worldbake._cli.app import WorldFolder, app
from worldbake._cli.display import format_count
from worldbake_pipeline.base.errors import InputError

if TYPE_CHECKING:
    from worldbake_pipeline.edits.editor import Settlement

Ticks = Annotated[
    int | None, typer.Option(metavar="N", help="Stop after N ticks of 1/40 s, and save the journal for the next pass.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with the list of changed chunks.")]

POINT = r"\s*(-?\d{1,9})\s*,\s*(-?\d{1,9})\s*,\s*(-?\d{1,9})\s*"
BOX = re.compile(rf"{POINT}(?:\.\.{POINT})?")
# A name starts with a letter, so a colon before one follows a namespace, as in mymod:acid:3.
WITH_LEVEL = re.compile(r"(.*):([^:a-zA-Z]*)")


def _report(done: "Settlement", as_json: bool, unchanged: str) -> None:
    if as_json:
        print(json.dumps(dataclasses.asdict(done)))
        return
    if done.chunks:
        changed = f"{format_count(done.voxels, 'voxel')} changed in {format_count(len(done.chunks), 'chunk')}"
        print(f"{changed}; published revision {done.revision}.")
    if done.spilled or done.renewed:
        renewed = f"; {format_count(done.renewed, 'new source')}" if done.renewed else ""
        print(f"{format_count(done.spilled, 'dry column')} became wet{renewed}.")
    if done.repeats:
        print(f"Not at rest, and never will be: the fluids repeat a cycle. {done.pending:,} cells are in the journal.")
    elif not done.at_rest:
        print(
            f"Not at rest after {done.ticks:,} ticks: {done.pending:,} cells are pending. `worldbake settle` goes on."
        )
    elif not done.chunks:
        print(unchanged)


@app.command()
def settle(folder: WorldFolder, ticks: Ticks = None, as_json: AsJson = False) -> None:
    """Run a world's fluids to rest. A world that is at rest, or static, stays as it is."""
    from worldbake import fluids
    from worldbake_pipeline.fluids.stored import is_active
    from worldbake_pipeline.store.format.manifest_files import read_manifest

    unchanged = (
        "Already at rest." if is_active(read_manifest(folder)) else "This world is static: its fluids never flow."
    )
    _report(fluids.settle(folder, ticks=ticks), as_json, unchanged)


def _box(text: str, whole: str) -> dict[str, Any]:
    if not (found := BOX.fullmatch(text)):
        raise InputError(f"{whole}: expected X,Y,Z or X,Y,Z..X,Y,Z in whole numbers")
    first, last = found.groups()[:3], found.groups()[3:] if found[4] else found.groups()[:3]
    spans = [sorted(map(int, pair)) for pair in zip(first, last, strict=True)]
    return dict(zip("xyz", (low for low, _ in spans), strict=True)) | {"size": [high - low + 1 for low, high in spans]}


def _assignment(text: str) -> dict[str, Any]:
    place, _, value = text.partition("=")
    block, level = found.groups() if (found := WITH_LEVEL.fullmatch(value)) else (value, "")
    block, level = block.strip(), level.strip()
    if not block:
        raise InputError(f"{text}: expected X,Y,Z=BLOCK, such as 10,60,12=stone or 10,60,12=water:3")
    return _box(place, text) | {"block": block, "level": level or None}


@app.command()
def edit(
    folder: WorldFolder,
    assignments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[X,Y,Z[..X,Y,Z]=BLOCK[:LEVEL]]...",
            help="Set a voxel or a box. A fluid without a level is a source.",
            show_default=False,
        ),
    ] = None,
    remove_sources: Annotated[
        list[str] | None, typer.Option(metavar="X,Y,Z[..X,Y,Z]", help="Turn the sources there to air. Repeatable.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A JSON, TOML or YAML file with a list called edits.")
    ] = None,
    ticks: Ticks = None,
    watch: Annotated[
        str | None,
        typer.Option(metavar="ticks|sweeps", help="Step in this way, and give each step's changes in the JSON."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Edit a world's voxels, settle its fluids, and publish a revision.

    The file's edits come first, then the removals, then the arguments in order.
    """
    from worldbake import fluids
    from worldbake_pipeline.edits.boxes import read_edit_file, read_edits

    edits = read_edit_file(file) if file else []
    edits += read_edits(_box(text, text) | {"remove_sources": True} for text in remove_sources or ())
    edits += read_edits(map(_assignment, assignments or ()))
    if not edits:
        raise InputError("nothing to do: give an edit such as 10,60,12=water, --remove-sources or --file")
    stepping: Any = watch
    _report(fluids.edit(folder, edits, ticks=ticks, watch=stepping), as_json, "Nothing changed.")
