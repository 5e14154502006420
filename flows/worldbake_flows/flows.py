"""The public flows. Every run becomes a job of the service that the WORLDBAKE_* variables configure."""

from typing import Any, Literal

from prefect import Flow, flow

from worldbake_flows.jobs.attempts import run_as_job
from worldbake_flows.kinds.bake import Runner
from worldbake_flows.settings import Name
from worldbake_pipeline.edits.moved_ground import MovedEdits
from worldbake_pipeline.recipe.exports import Format
from worldbake_pipeline.recipe.places import Area


@flow(persist_result=False)
def bake(
    world: Name,
    recipe: str | dict[str, Any] = "island",
    set: dict[str, Any] | None = None,
    discard_changes: bool = False,
    keep_changes: bool = False,
    runner: Runner = "local",
    moved_edits: MovedEdits | None = None,
    area: Area | None = None,
    keep_land: bool | None = None,
) -> dict[str, Any]:
    """Bake a world, or bake it again. Readers get the old revision until the new one is whole.

    Args:
        world: The world's name.
        recipe: A preset's name, or a recipe's keys. Each `file` in it is an upload's name.
        set: Keys, nested or dotted, that override the recipe's.
        discard_changes: Drop the edits and weather made since the last bake.
        keep_changes: Replay the world's edits and weather on the new bake.
        runner: With dask, the regions are baked on the cluster at DASK_SCHEDULER_ADDRESS.
        moved_edits: Where the ground has moved under edits: carry the builds with it, or leave them. Unset: fail.
        area: Plan the whole world, and bake only these cells: x, z, width and depth; or spawn, or all.
        keep_land: Bake on the world's stored landscape and large rivers, or not. Unset: as its last bake did.
    """
    changes = {"discard_changes": discard_changes, "keep_changes": keep_changes, "moved_edits": moved_edits}
    return run_as_job(
        "bake", world=world, recipe=recipe, set=set, runner=runner, area=area, keep_land=keep_land, **changes
    )


@flow(persist_result=False)
def grow(world: Name, area: Area, max_regions: int | None = None) -> dict[str, Any]:
    """Bake more of a partly baked world. It keeps its edits, and can be read and edited meanwhile.

    Args:
        world: The world's name.
        area: Cells: x, z, width and depth; or all, or spawn.
        max_regions: Bake at most this many, nearest to the spawn first.
    """
    return run_as_job("grow", world=world, area=area, max_regions=max_regions)


@flow(persist_result=False)
def settle(world: Name, ticks: int | None = None, search: bool = True) -> dict[str, Any]:
    """Continue a world's fluid simulation from its journal.

    Args:
        world: The world's name.
        ticks: Stop after this many ticks, and save the journal.
        search: If there is no journal, read the whole world for cells that are not at rest.
    """
    return run_as_job("settle", world=world, ticks=ticks, search=search)


@flow(persist_result=False)
def weather(
    world: Name, sky: Literal["rain", "sun"] | None = None, steps: int = 8, amount: float | None = None
) -> dict[str, Any]:
    """Run a spell of rain or sun on a world, and publish it as a new revision.

    Args:
        world: The world's name.
        sky: Unset: the opposite of the last spell's.
        steps: How long it lasts.
        amount: Water added or taken in a step. Unset: the recipe's, at a seeded strength.
    """
    return run_as_job("weather", world=world, sky=sky, steps=steps, amount=amount)


@flow(persist_result=False)
def export(
    world: Name,
    format: Format,
    window: tuple[int, int, int, int] | None = None,
    mapping: str | dict[str, Any] | None = None,
    endless: bool | None = None,
    tile_size: int | None = None,
    step: int | None = None,
    url: str | None = None,
    revision: int | None = None,
    to_scale: bool | None = None,
    layers: list[str] | None = None,
    max_error: float | None = None,
    fit: bool | None = None,
    live: str | None = None,
) -> dict[str, Any]:
    """Export a world as a ZIP file, which the service then offers at the result's `download`.

    Args:
        world: The world's name.
        format: The host or file format.
        window: Cells: x, z, width and depth. Unset: all.
        mapping: For luanti and minecraft: changes to the block mapping.
        endless: For luanti and minecraft: whether the game's own generator goes on beyond the export.
        tile_size: For unity, unreal and godot: a tile's side.
        step: For gltf: cells per vertex.
        url: For tiles: where they will be served.
        revision: Unset: the current one.
        to_scale: For tiles: whether a web map draws the world at its true size.
        layers: For unity, unreal, godot and gltf: more maps to write as pictures.
        max_error: For gltf and unreal: metres by which adaptive meshes may miss a height.
        fit: For unity and unreal: whether to choose the tiles that need the least padding.
        live: For luanti: the URL of the service that its mod generates from.
    """
    options: dict[str, Any]
    options = {"window": window, "mapping": mapping, "endless": endless, "tile_size": tile_size, "step": step}
    options |= {"to_scale": to_scale, "layers": layers, "max_error": max_error, "fit": fit, "live": live}
    return run_as_job("export", world=world, format=format, url=url, revision=revision, **options)


FLOWS: dict[str, Flow[..., dict[str, Any]]] = {public.name: public for public in (bake, grow, settle, weather, export)}
