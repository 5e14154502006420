"""Voxels in the 16 × 512 × 16 column layout."""

from fastapi import APIRouter, Request, Response

from worldbake_api.caching import cached_reply, cached_responses
from worldbake_api.routes.chunks import BINARY, Index
from worldbake_api.snapshots import Revision, Settings
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_pipeline.export.formats.columns import SIDE, encode_column
from worldbake_pipeline.recipe.exports import MappingSettings

router = APIRouter(tags=["chunks"])


@router.get("/v1/worlds/{world}/columns/{cx}/{cz}", response_class=Response, responses=cached_responses(BINARY))
def get_column(request: Request, snapshot: Revision, settings: Settings, cx: Index, cz: Index) -> Response:
    """Get a column of 16 × 512 × 16 voxels. It starts at the cell (16·cx, 16·cz).

    131,072 block ids, at index (x·512 + y)·16 + z, then as many water_meta bytes. Still water has a water_meta of 0.
    """
    columns = snapshot.manifest.window.reduced(SIDE)
    if not (0 <= cx < columns.width and 0 <= cz < columns.depth):
        raise NotFoundError(f"column: ({cx}, {cz}) is outside the world's {columns.width} × {columns.depth}")
    file = settings.data / "mappings" / "columns.toml"
    changes = MappingSettings(file=file) if file.exists() else None
    return cached_reply(request, snapshot, encode_column(snapshot.world, cx, cz, changes), BINARY)
