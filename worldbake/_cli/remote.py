"""The commands that talk to a service: `submit`, `follow` and `cancel`. They send WORLDBAKE_TOKEN if it is set."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from worldbake._cli.app import app
from worldbake._cli.bake import AREAS, INTERRUPTED, Assignments, DiscardChanges, KeepChanges, KeepLand, MovedEdits
from worldbake._cli.display import print_rows, progress_bars
from worldbake_pipeline.base.errors import WorldbakeError

if TYPE_CHECKING:
    from worldbake._remote import ServiceClient

LOCAL = "http://127.0.0.1:8000"
Url = Annotated[str, typer.Option("--url", envvar="WORLDBAKE_URL", metavar="URL", help="The service's address.")]
JobId = Annotated[str, typer.Argument(metavar="ID", help="A job's id.", show_default=False)]


def _connect(url: str) -> "ServiceClient":
    from worldbake._remote import ServiceClient

    return ServiceClient(url)


def _follow(remote: "ServiceClient", job_id: str) -> None:
    try:
        with progress_bars() as show:
            for job in remote.follow(job_id):
                for stage in job["stages"]:
                    show(stage["stage"], stage["done"], stage["total"])
    except KeyboardInterrupt:
        print(f"The job goes on. To stop it: worldbake cancel {job_id}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if job["state"] != "completed":
        raise WorldbakeError(f"job {job_id} " + (f"failed: {job['error']}" if job["error"] else "was cancelled"))
    result = dict(job["result"] or {})
    replay = result.pop("replay", None)
    rows = {
        name: "\n".join(value) if name in ("assumptions", "warnings") else str(value) for name, value in result.items()
    }
    print_rows({"state": job["state"], "world": f"{remote.url}/v1/worlds/{job['world']}"} | rows)
    if replay:
        from worldbake_pipeline.edits.replay_report import describe_replay

        print("", *describe_replay(replay), sep="\n")


@app.command()
def submit(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="A preset, a recipe file or an elevation file. Files are uploaded.")
    ] = "island",
    world: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the recipe's name.")] = None,
    assignments: Assignments = None,
    area: Annotated[str | None, typer.Option(metavar=AREAS, help="Plan the whole world, and bake only this.")] = None,
    discard_changes: DiscardChanges = False,
    keep_changes: KeepChanges = False,
    moved_edits: MovedEdits = None,
    keep_land: KeepLand = None,
    detach: Annotated[bool, typer.Option("--detach", help="Print the job's id, and do not follow it.")] = False,
    url: Url = LOCAL,
) -> None:
    """Bake a world on a service, and follow the job."""
    from worldbake_pipeline.bake.loading.recipes import parse_assignment

    remote, overrides = _connect(url), dict(map(parse_assignment, assignments or ()))
    overrides |= {"area": area} if area else {}
    name = world or re.sub(r"[^A-Za-z0-9_-]+", "-", Path(recipe).stem).strip("-_") or "world"
    changes = {"discard_changes": discard_changes, "keep_changes": keep_changes, "moved_edits": moved_edits}
    options: dict[str, Any] = {key: value for key, value in changes.items() if value}
    options |= {} if keep_land is None else {"keep_land": keep_land}
    job_id = remote.submit(recipe, name, overrides, **options)["id"]
    print(job_id, flush=True)
    if not detach:
        _follow(remote, job_id)


@app.command()
def follow(job_id: JobId, url: Url = LOCAL) -> None:
    """Show a job's progress until it is over. The exit status is 0 if it completed."""
    _follow(_connect(url), job_id)


@app.command()
def cancel(job_id: JobId, url: Url = LOCAL) -> None:
    """Cancel a job. Its world keeps the revision that it has."""
    print("cancelling" if _connect(url).cancel(job_id)["cancelling"] else "cancelled")
