"""What is at a position: height, normal, splat weights, material, biome and water."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat
from pydantic.json_schema import SkipJsonSchema

from worldbake_api.caching import cached_json_reply, cached_responses
from worldbake_api.guard import READ_ONLY
from worldbake_api.snapshots import Revision, Snapshot
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.recipe.features.drawn import MATERIALS, Material
from worldbake_pipeline.store.reading.points import PointSampler

router = APIRouter(prefix="/v1/worlds/{world}", tags=["points"])

MAX_POINTS, MAX_TILES = 10_000, 256
WATER_KINDS = ("dry", "sea", "lake", "river", "other")
Coordinate = Annotated[FiniteFloat, Query(description="In cells. A cell's centre is a whole number.", examples=[10.5])]


class PointWater(BaseModel):
    kind: str = Field(description="sea, lake, river or other.", examples=["lake"])
    surface: float = Field(description="Metres.", examples=[12.5])
    depth: float = Field(description="Metres from the surface to `height`.", examples=[3.1])


class Point(BaseModel):
    x: float
    z: float
    height: float = Field(description="Metres, interpolated between the four nearest cells.", examples=[9.4])
    normal: tuple[float, float, float] = Field(examples=[[0.0, 1.0, 0.0]])
    splat: tuple[float, float, float, float] = Field(description="Grass, dirt, rock and snow. They sum to 1.")
    material: Material = Field(description="The strongest. Sand, mud and gravel cover their share of `splat`.")
    biome: str | None = Field(description="The nearest cell's; null in a world without biomes.", examples=["forest"])
    biome_name: SkipJsonSchema[str | None]  # the same as `biome`
    water: PointWater | None = Field(description="That of the nearest cell; null where it is dry.")


class Positions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(
        max_length=MAX_POINTS, description="[x, z] in cells.", examples=[[[10.5, 12], [14, 3.25]]]
    )


class PointList(BaseModel):
    revision: int
    points: list[Point]


def _query(snapshot: Snapshot, positions: list[tuple[float, float]]) -> list[Point]:
    width, depth = snapshot.manifest.size
    for x, z in positions:
        if not (-0.5 <= x <= width and -0.5 <= z <= depth):
            raise InputError(f"points: ({x:g}, {z:g}) is outside the world's {width} × {depth} cells")
    points = PointSampler(snapshot.world, *np.array(positions, np.float64).reshape(-1, 2).T)
    if len(points.groups) > MAX_TILES:
        raise InputError(f"points: they lie in {len(points.groups)} tiles, and a batch may span {MAX_TILES}")
    normals = points.bilinear("normal") / 127.5 - 1
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    splats, sediments = points.bilinear("splat") / 255, points.bilinear("splat2")[:, :3] / 255
    weights = np.hstack([splats * (1 - sediments.sum(axis=1, keepdims=True)), sediments])
    names = snapshot.manifest.biomes
    biomes = [names[index] for index in points.nearest("biome")] if names else [None] * len(positions)
    columns = (
        points.bilinear("height"),
        normals,
        splats,
        weights.argmax(axis=1),
        points.nearest("water_kind").clip(max=len(WATER_KINDS) - 1),
        points.nearest("water_surface"),
    )
    return [
        Point(
            x=x,
            z=z,
            height=height,
            normal=normal,
            splat=splat,
            material=MATERIALS[material],
            biome=biome,
            biome_name=biome,
            water=PointWater(kind=WATER_KINDS[kind], surface=surface, depth=max(surface - height, 0)) if kind else None,
        )
        for (x, z), biome, height, normal, splat, material, kind, surface in zip(
            positions, biomes, *(column.tolist() for column in columns), strict=True
        )
    ]


@router.get("/point", response_model=Point, responses=cached_responses())
def get_point(request: Request, snapshot: Revision, x: Coordinate, z: Coordinate) -> Response:
    """Get the ground and the water at a position."""
    return cached_json_reply(request, snapshot, _query(snapshot, [(x, z)])[0].model_dump())


@router.post("/points", openapi_extra=READ_ONLY)
def query_points(snapshot: Revision, body: Positions) -> PointList:
    """Get the ground and the water at many positions. This changes nothing, and is guarded as a read."""
    return PointList(revision=snapshot.manifest.revision, points=_query(snapshot, body.points))
