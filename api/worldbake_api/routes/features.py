"""A world's drawn features as GeoJSON."""

from fastapi import APIRouter, Request, Response

from worldbake_api.caching import cached_json_reply, cached_responses
from worldbake_api.schemas.geojson import COLLECTIONS, GEOJSON, GeoJsonResponse
from worldbake_api.snapshots import Revision
from worldbake_pipeline.terrain.sketch.geojson import to_feature_collection

router = APIRouter(prefix="/v1/worlds/{world}", tags=["worlds"])


@router.get(
    "/features", response_class=GeoJsonResponse, response_model=COLLECTIONS["features"], responses=cached_responses()
)
def get_features(request: Request, snapshot: Revision) -> Response:
    """Get the drawn features as GeoJSON. Positions are in cells, and a recipe can read the reply back."""
    manifest = snapshot.manifest
    collection = to_feature_collection(manifest.recipe.get("features", ()), manifest.surveys)
    return cached_json_reply(request, snapshot, collection | {"numberMatched": len(collection["features"])}, GEOJSON)
