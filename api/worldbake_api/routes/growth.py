"""Growing a partly baked world within the request. `kinds/grow.py` is the job for large areas."""

from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field

from worldbake_api.snapshots import WorldName
from worldbake_pipeline.grids.window import Window

router = APIRouter(prefix="/v1/worlds/{world}", tags=["worlds"])

Corner = Annotated[int, Field(ge=-(2**31), le=2**31, strict=True)]
Side = Annotated[int, Field(ge=1, le=2**31, strict=True)]


class AreaToGrow(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"area": [0, 0, 1024, 1024]}]})

    area: tuple[Corner, Corner, Side, Side] = Field(
        description="Cells: x, z, width and depth. It may cross the world's edge."
    )


class GrownLand(BaseModel):
    revision: int = Field(description="A revision in which all of the area is baked.", examples=[4])
    fingerprint: str
    grown: list[tuple[int, int, int, int]] = Field(
        description="The regions that were not baked when the request arrived: x, z, width and depth."
    )


@router.post("/grow")
async def grow_world(request: Request, world: WorldName, body: AreaToGrow) -> GrownLand:
    """Bake the regions that an area touches, and answer once they are published.

    Edits and reads go on meanwhile. Requests share the regions that they have in common, and baked land costs nothing.
    """
    snapshot, regions = await request.app.state.growth.grow(world, Window(*body.area))
    return GrownLand(revision=snapshot.manifest.revision, fingerprint=snapshot.fingerprint, grown=regions)
