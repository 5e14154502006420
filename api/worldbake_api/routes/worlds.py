"""Worlds, their palettes, layers and drawn features."""

from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from worldbake_api.caching import cached_json_reply, cached_responses
from worldbake_api.snapshots import Jobs, Revision, Settings, Snapshot, WorldName, Worlds
from worldbake_flows.jobs.errors import ConflictError, NotFoundError
from worldbake_flows.jobs.revision_numbers import last_deleted
from worldbake_flows.jobs.uploads import map_files
from worldbake_flows.jobs.worlds import delete_world
from worldbake_pipeline.base.errors import StoreError, WorldbakeError
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.pictures.pyramid import deepest_zoom, value_range
from worldbake_pipeline.pictures.tile_encoding import png_range
from worldbake_pipeline.store.format.layers import CHUNK, LAYERS, TILE
from worldbake_pipeline.store.history.edit_log import count_changes

router = APIRouter(prefix="/v1/worlds", tags=["worlds"])


class ListedWorld(BaseModel):
    name: str = Field(examples=["island"])
    revision: int | None = None
    size: tuple[int, int] | None = None
    cell_size: float | None = None
    first_revision: int | None = Field(None, description="Lower numbers were those of a deleted world of this name.")
    error: str | None = Field(None, description="Why the world cannot be read, if it cannot.")


class WorldList(BaseModel):
    worlds: list[ListedWorld]


class WorldInfo(BaseModel):
    name: str = Field(examples=["island"])
    revision: int = Field(examples=[3])
    fingerprint: str = Field(description="A hash of the revision's contents.")
    size: tuple[int, int] = Field(description="Cells: x and z.", examples=[[2048, 2048]])
    cell_size: float = Field(description="Metres.", examples=[1.0])
    region_size: int
    sea_level: int = Field(description="The y of the top block at the datum.", examples=[46])
    datum: float
    block_height: float
    voxel_height: int
    tile_size: int = TILE
    max_zoom: int = Field(description="The zoom at which a pixel is a cell.", examples=[3])
    chunk_size: int = CHUNK
    chunks: tuple[int, int, int] = Field(description="How many there are along x, y and z.", examples=[[64, 8, 64]])
    complete: bool = Field(description="Whether every region is baked.")
    baked: list[tuple[int, int, int, int]] = Field(description="The baked regions: x, z, width and depth.")
    backdrop: list[str] = Field(description="The layers whose tiles below `max_zoom` also show land that is not baked.")
    palette: list[str]
    layers: list[str]
    recipe: dict[str, Any]
    summary: dict[str, Any]
    georeference: Georeference | None
    changes: int = Field(description="Edits and spells since the bake. A rebake must keep or discard them.")
    keeps_land: bool = Field(description="Whether a rebake keeps its land, unless `keep_land` is false.")


class Spawn(BaseModel):
    x: int = Field(examples=[512])
    y: int = Field(description="The air above the ground.", examples=[61])
    z: int = Field(examples=[384])


class Palette(BaseModel):
    palette: list[str] = Field(examples=[["air", "bedrock", "stone", "water"]])


class LayerInfo(BaseModel):
    name: str = Field(examples=["height"])
    dtype: str = Field(examples=["float32"])
    channels: int
    voxels: bool = Field(description="Whether it is served as chunks, and not as tiles.")
    meaning: str
    png_range: tuple[float, float] | None = Field(description="The values at 0 and 65535 in a 16-bit PNG tile.")
    value_range: tuple[float, float] | None = Field(description="The minimum and maximum of a user's own layer.")


class LayerList(BaseModel):
    layers: list[LayerInfo]


def without_folders(recipe: Any) -> Any:
    """A recipe whose `file` keys hold only names, so that clients do not learn the server's paths."""

    def name(_: str, file: Any) -> Any:  # a Windows path splits at both separators, and a world may come from there
        return PureWindowsPath(file).name if isinstance(file, str) else without_folders(file)

    return map_files(recipe, name)


def describe_world(snapshot: Snapshot) -> WorldInfo:
    manifest, world = snapshot.manifest, snapshot.world
    derived = {
        "name": snapshot.name,
        "fingerprint": snapshot.fingerprint,
        "max_zoom": deepest_zoom(manifest.size),
        "chunks": snapshot.chunks,
        "complete": world.complete,
        "baked": world.baked,
        "backdrop": manifest.backdrop.layers if manifest.backdrop else (),
        "recipe": without_folders(manifest.recipe),
        "changes": count_changes(manifest.log),
        "keeps_land": manifest.keeps_land,
    }
    return WorldInfo.model_validate(dict(manifest) | derived)


@router.get("", response_model_exclude_none=True)
def list_worlds(worlds: Worlds, settings: Settings, job_store: Jobs) -> WorldList:
    """List the worlds. Those that were copied into the data folder are included."""
    listed = []
    for name in worlds.names():
        try:
            listed.append(ListedWorld.model_validate(dict(worlds.open(name).manifest) | {"name": name}))
            with suppress(WorldbakeError):  # worlds are served while the database is down
                listed[-1].first_revision = last_deleted(job_store, name) + 1
        except StoreError as error:
            listed.append(ListedWorld(name=name, error=settings.without_paths(str(error))))
        except NotFoundError:
            continue
    return WorldList(worlds=listed)


@router.get("/{world}", response_model=WorldInfo, responses=cached_responses())
def get_world(request: Request, snapshot: Revision) -> Response:
    """Get a world's size, scale, palette, recipe and summary."""
    return cached_json_reply(request, snapshot, describe_world(snapshot))


@router.get("/{world}/spawn", response_model=Spawn, responses=cached_responses())
def get_spawn(request: Request, snapshot: Revision) -> Response:
    """Get the voxel where players start. It is found anew in each revision, since an edit may have built over it."""
    x, y, z = snapshot.world.spawn
    return cached_json_reply(request, snapshot, Spawn(x=x, y=y, z=z))


@router.get("/{world}/palette", response_model=Palette, responses=cached_responses())
def get_palette(request: Request, snapshot: Revision) -> Response:
    """Get the blocks' names, in the order of their values."""
    return cached_json_reply(request, snapshot, {"palette": snapshot.manifest.palette})


@router.get("/{world}/layers", response_model=LayerList, responses=cached_responses())
def list_layers(request: Request, snapshot: Revision) -> Response:
    """List the layers, with their types and meanings."""
    layers = [
        LayerInfo(
            name=layer.name,
            dtype=layer.dtype,
            channels=layer.channels or 1,
            voxels=layer.voxels,
            meaning=layer.meaning,
            png_range=png_range(snapshot.world, layer.name),
            value_range=None if layer.name in LAYERS else value_range(snapshot.world, layer.name),
        )
        for layer in snapshot.manifest.stored_layers.values()
    ]
    return cached_json_reply(request, snapshot, LayerList(layers=layers))


@router.delete("/{world}", status_code=204, name="delete_world")
def remove_world(request: Request, worlds: Worlds, job_store: Jobs, world: WorldName) -> None:
    """Delete a world and all its revisions. This also deletes what an unfinished bake has left."""
    worlds.folder(world, published=False)
    if request.app.state.growth.is_growing(world):
        raise ConflictError(f"world: {world} is growing. Try again when that has finished.")
    delete_world(job_store, world, request.app.state.editors.lock_timeout(world), worlds.release)
