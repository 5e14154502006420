"""A world's fluids: their definitions, their textures, and queries, which never start a simulation."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, FiniteFloat

from worldbake_api.caching import cached_json_reply, cached_reply, cached_responses
from worldbake_api.snapshots import Revision
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.fluids.catalogue import Variant
from worldbake_pipeline.fluids.queries import MAX_RAY_LENGTH, Body, Hit, Queries, Surface, Vector
from worldbake_pipeline.fluids.stored import is_active, world_catalogue
from worldbake_pipeline.fluids.textures import SIDE, world_atlas
from worldbake_pipeline.pictures.png import png

router = APIRouter(prefix="/v1/worlds/{world}/fluids", tags=["fluids"])

Coordinate = Annotated[FiniteFloat, Query(description="In blocks: the voxel n spans n to n + 1.", examples=[10.5])]
Triple = Annotated[str, Query(max_length=200, description="X,Y,Z in blocks.", examples=["10.5,46,12.5"])]


class AtlasLayout(BaseModel):
    side: int = Field(description="Pixels along a layer's edge. In atlas.png the layers lie one under another.")
    layers: int
    textures: dict[str, dict[str, dict[str, int]]] = Field(
        description="For each fluid, `still` and `flowing`: the first `layer`, and the number of `frames`."
    )


class WorldFluids(BaseModel):
    active: bool = Field(description="False in a static world, whose fluids never flow.")
    pending: int = Field(description="Cells in the journal. 0 at rest.")
    fingerprint: str = Field(description="A hash of the definitions, whatever their order.")
    definitions: dict[str, dict[str, Any]]
    blocks: dict[str, int] = Field(description="Each fluid's value in the `blocks` layer.")
    variants: list[Variant]
    placeable: list[str]
    atlas: AtlasLayout


class SurfaceReply(BaseModel):
    block: str | None = Field(description="Null where the cell is unknown.")
    block_state: str | None = Field(description="`block` with its properties.", examples=["chest[facing=east]"])
    surface: Surface | None


class CurrentReply(BaseModel):
    current: Vector


class DepthReply(BaseModel):
    depth: float


class BodyReply(BaseModel):
    body: Body | None = Field(description="Null for a box that is empty, not finite or over more than 64 cells.")


class RayReply(BaseModel):
    hit: Hit | None


def _parse_vector(name: str, text: str) -> Vector:
    try:
        x, y, z = map(float, text.split(","))
    except ValueError:
        raise InputError(f"{name}: expected three numbers, X,Y,Z (got {text})") from None
    return x, y, z


@router.get("", response_model=WorldFluids, responses=cached_responses())
def get_fluids(request: Request, snapshot: Revision) -> Response:
    """Get the fluids' definitions, variants and atlas layout."""
    manifest, atlas = snapshot.manifest, world_atlas(snapshot.folder, snapshot.manifest)
    catalogue = world_catalogue(manifest)
    fluids = WorldFluids(
        active=is_active(manifest),
        pending=manifest.journal.cells if manifest.journal else 0,
        fingerprint=catalogue.fingerprint,
        definitions={name: fluid.portable() for name, fluid in catalogue.fluids.items()},
        blocks={name: catalogue.palette.index(name) for name in catalogue.fluids},
        variants=list(catalogue.variants.values()),
        placeable=list(catalogue.placeable),
        atlas=AtlasLayout(side=SIDE, layers=len(atlas.layers), textures=atlas.places),
    )
    return cached_json_reply(request, snapshot, fluids)


@router.get("/atlas.png", response_class=Response, responses=cached_responses("image/png"))
def get_fluid_atlas(request: Request, snapshot: Revision) -> Response:
    """Get the fluids' texture atlas. It has every frame of every fluid: RGBA, 32 pixels wide, 32 rows to a layer."""
    frames = world_atlas(snapshot.folder, snapshot.manifest).layers.reshape(-1, SIDE, 4)  # one under another
    return cached_reply(request, snapshot, png(frames), "image/png")


@router.get("/surface", response_model=SurfaceReply, responses=cached_responses())
def get_fluid_surface(request: Request, snapshot: Revision, x: Coordinate, y: Coordinate, z: Coordinate) -> Response:
    """Get a cell's block, and how full of fluid it is."""
    queries = Queries(snapshot.world)
    reply = SurfaceReply(
        block=queries.block(x, y, z), block_state=queries.block_state(x, y, z), surface=queries.surface(x, y, z)
    )
    return cached_json_reply(request, snapshot, reply)


@router.get("/current", response_model=CurrentReply, responses=cached_responses())
def get_fluid_current(request: Request, snapshot: Revision, x: Coordinate, y: Coordinate, z: Coordinate) -> Response:
    """Get the direction of the flow, as a unit vector. Zeros where it is still or dry."""
    return cached_json_reply(request, snapshot, CurrentReply(current=Queries(snapshot.world).current(x, y, z)))


@router.get("/depth", response_model=DepthReply, responses=cached_responses())
def get_fluid_depth(request: Request, snapshot: Revision, x: Coordinate, y: Coordinate, z: Coordinate) -> Response:
    """Get the depth under a fluid's surface, in blocks. It looks up at most 64 cells, and is 0 outside any fluid."""
    return cached_json_reply(request, snapshot, DepthReply(depth=Queries(snapshot.world).depth(x, y, z)))


@router.get("/body", response_model=BodyReply, responses=cached_responses())
def get_body_immersion(request: Request, snapshot: Revision, low: Triple, high: Triple) -> Response:
    """Get the fluids in a box, and how they move it."""
    body = Queries(snapshot.world).body(_parse_vector("low", low), _parse_vector("high", high))
    return cached_json_reply(request, snapshot, BodyReply(body=body))


@router.get("/ray", response_model=RayReply, responses=cached_responses())
def cast_ray(
    request: Request,
    snapshot: Revision,
    origin: Triple,
    direction: Triple,
    distance: Annotated[FiniteFloat, Query(ge=0, le=MAX_RAY_LENGTH)] = 64,
    fluids: Annotated[bool, Query(description="Whether a fluid stops the ray.")] = False,
    plants: Annotated[bool, Query(description="Whether a small plant stops the ray.")] = False,
) -> Response:
    """Find the first solid or unknown cell on a ray."""
    start, heading = _parse_vector("origin", origin), _parse_vector("direction", direction)
    hit = Queries(snapshot.world).ray(start, heading, distance, fluids=fluids, plants=plants)
    return cached_json_reply(request, snapshot, RayReply(hit=hit))
