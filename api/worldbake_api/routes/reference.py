"""/docs: Swagger UI, from the files of the package fastapi-offline, so that the page contacts no other host."""

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

ASSETS = StaticFiles(packages=[("fastapi_offline", "static")])


@router.get("/docs")
def get_reference() -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="worldbake API",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="viewer/icon.svg",
        swagger_ui_parameters={"validatorUrl": None, "tagsSorter": "alpha"},
    )


@router.get("/docs/{name}")
async def get_reference_asset(request: Request, name: str) -> Response:
    return await ASSETS.get_response(name, request.scope)
