"""A world's drawn features as GeoJSON."""

from fastapi import APIRouter, Request, Response

from worldbake_api.caching import cached_json_reply, cached_responses
from worldbake_api.routes.waters import GEOJSON
from worldbake_api.snapshots import Revision
from worldbake_pipeline.terrain.sketch.geojson import to_feature_collection

router = APIRouter(prefix="/v1/worlds/{world}", tags=["worlds"])


@router.get("/features", response_class=Response, responses=cached_responses(GEOJSON))
def get_features(request: Request, snapshot: Revision) -> Response:
    """The drawn features, in cells, as a recipe can read them back. `built` has a site's level and a road's line."""
    manifest = snapshot.manifest
    collection = to_feature_collection(manifest.recipe.get("features", ()), manifest.surveys)
    return cached_json_reply(request, snapshot, collection | {"numberMatched": len(collection["features"])}, GEOJSON)
