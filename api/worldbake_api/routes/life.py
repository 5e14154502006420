"""The definitions of a world's blocks, biomes and species, and the positions of its trees and structures."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from worldbake_api.caching import cached_json_reply, cached_responses
from worldbake_api.snapshots import Revision
from worldbake_pipeline.recipe.life_definitions import Biome, Block, Species
from worldbake_pipeline.store.reading.life import block_table, world_life

router = APIRouter(prefix="/v1/worlds/{world}", tags=["life"])

MAX_WINDOW_SIDE = 1024
Corner = Annotated[int, Query(ge=0, le=2**31, description="The window's first cell.", examples=[0])]
Side = Annotated[
    int | None,
    Query(ge=1, le=MAX_WINDOW_SIDE, description=f"Cells. Unset: {MAX_WINDOW_SIDE}, or fewer at the world's edge."),
]


class NamedBlock(Block):
    name: str


class NamedBiome(Biome):
    name: str


class NamedSpecies(Species):
    name: str


class WorldLife(BaseModel):
    blocks: list[NamedBlock] = Field(description="Indexed by the values of the layer `blocks`.")
    biomes: list[NamedBiome] = Field(description="Indexed by the values of the layer `biome`.")
    species: list[NamedSpecies] = Field(description="Indexed by the values of the layer `plants`, less 1.")


class Instances(BaseModel):
    """One list for each attribute, all of the same length."""

    x: list[int] = Field(description="Cells.")
    y: list[float] = Field(description="The ground's height, in metres.")
    z: list[int] = Field(description="Cells.")
    species: list[int] = Field(description="An index into the world's `species`.")
    scale: list[float] = Field(description="Relative to its species' middle height.")
    rotation: list[float] = Field(description="Radians about the vertical.")


class StructureMarker(BaseModel):
    kind: str = Field(description="Such as loot, spawner, door, bed or villager.")
    x: int
    y: int
    z: int
    value: str = Field(description="Such as the loot's table, or the spawner's mob.")


class ListedStructure(BaseModel):
    model_config = ConfigDict(extra="allow")

    name: str
    x: int = Field(description="With `y` and `z`, its box's lowest north-west voxel.")
    y: int
    z: int
    size: tuple[int, int, int] = Field(description="Voxels along x, y and z, as it is placed.")
    turn: int = Field(description="Degrees, clockwise from above.")
    markers: list[StructureMarker]


def _sides(snapshot: Revision, x: int, z: int, width: int | None, depth: int | None) -> tuple[int, int]:
    east, south = snapshot.manifest.size
    return width or min(east - x, MAX_WINDOW_SIDE), depth or min(south - z, MAX_WINDOW_SIDE)


@router.get("/life", response_model=WorldLife, responses=cached_responses())
def get_life(request: Request, snapshot: Revision) -> Response:
    """Get the blocks, biomes and species that a world was baked with."""
    manifest, life = snapshot.manifest, world_life(snapshot.manifest)
    blocks = block_table(manifest).blocks
    tables: dict[str, list[tuple[str, BaseModel]]] = {
        "blocks": [(name, blocks[name]) for name in manifest.palette],
        "biomes": [(name, life.biomes[name]) for name in manifest.biomes],
        "species": [(name, life.species[name]) for name in manifest.species],
    }
    document = {key: [{"name": name} | entry.model_dump() for name, entry in rows] for key, rows in tables.items()}
    return cached_json_reply(request, snapshot, document)


@router.get("/instances", response_model=Instances, responses=cached_responses())
def get_instances(
    request: Request, snapshot: Revision, x: Corner = 0, z: Corner = 0, width: Side = None, depth: Side = None
) -> Response:
    """List the trees, bushes, cactus and boulders in a window."""
    found = snapshot.world.instances(x, z, *_sides(snapshot, x, z, width, depth))
    columns = {name: part.astype(float).round(4) if part.dtype.kind == "f" else part for name, part in found.items()}
    return cached_json_reply(request, snapshot, {name: part.tolist() for name, part in columns.items()})


@router.get("/structures", response_model=list[ListedStructure], responses=cached_responses())
def get_structures(
    request: Request, snapshot: Revision, x: Corner = 0, z: Corner = 0, width: Side = None, depth: Side = None
) -> Response:
    """List the structures that touch the baked part of a window."""
    return cached_json_reply(request, snapshot, snapshot.world.structures(x, z, *_sides(snapshot, x, z, width, depth)))
