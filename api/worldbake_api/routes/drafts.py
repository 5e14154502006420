"""Trying a recipe before it is baked: its schema, its validation errors, and a draft of its world."""

import asyncio
import tempfile
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from worldbake_api.caching import binary_response
from worldbake_api.guard import READ_ONLY
from worldbake_api.routes.worlds import without_folders
from worldbake_api.snapshots import Settings
from worldbake_flows.jobs.admission import load_client_recipe
from worldbake_flows.jobs.errors import QueueFullError
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.bake.draft import draw_draft
from worldbake_pipeline.bake.limits import affordable_workers
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.recipe.model import Recipe, SizedRecipe

router = APIRouter(prefix="/v1", tags=["recipes"])

MAX_DRAFTS = 4  # one is drawn, and the others wait
POLL_SECONDS = 0.05


class RecipeRequest(BaseModel):
    """A recipe, as a bake takes it."""

    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"recipe": "island", "set": {"seed": 7, "size": 512}}]}
    )

    recipe: str | dict[str, Any] = Field("island", description="A preset's name, or a recipe's keys.")
    set: dict[str, Any] = Field({}, description="Keys, nested or dotted, that override the recipe's.")


class RecipeCheck(BaseModel):
    recipe: dict[str, Any] | None = Field(description="Every key, with the defaults filled in. Null if it is invalid.")
    faults: list[str] = Field(description="Validation errors.", examples=[["set: seeed: unknown key"]])


@router.get("/recipes/schema")
def get_recipe_schema() -> dict[str, Any]:
    """Get the JSON Schema of a recipe. It has each key's type, bounds, default and meaning."""
    return Recipe.model_json_schema()


@router.post("/recipes/check", openapi_extra=READ_ONLY)
def check_recipe(settings: Settings, body: RecipeRequest) -> RecipeCheck:
    """Validate a recipe, and fill in its defaults. This changes nothing, but is costly, so it needs the token."""
    try:
        recipe = load_client_recipe(settings, body.recipe, body.set)
    except InputError as error:
        # A key may hold half of a surrogate pair, which JSON allows and UTF-8 cannot encode.
        errors = settings.without_paths(str(error)).encode(errors="replace").decode()
        return RecipeCheck(recipe=None, faults=errors.splitlines())
    return RecipeCheck(recipe=without_folders(recipe.model_dump(mode="json")), faults=[])


class _DraftQueue:
    """Draws one draft at a time. The last is cached, since the viewer asks for it again each time it opens."""

    def __init__(self) -> None:
        self.waiting, self.lock = 0, asyncio.Lock()
        self._key, self._picture = "", b""

    def draw(self, settings: ServiceSettings, recipe: SizedRecipe) -> bytes:
        with tempfile.TemporaryDirectory(prefix="worldbake-draft-") as folder:
            plan = make_plan(recipe, Path(folder))
            if plan.key("publish") != self._key:
                affordable_workers(plan, settings.workers)  # refuses what memory cannot hold
                self._key, self._picture = plan.key("publish"), draw_draft(plan)
        return self._picture


@router.post("/drafts", response_class=Response, responses=binary_response("image/png"))
async def create_draft(request: Request, settings: Settings, body: RecipeRequest) -> Response:
    """Draw a draft of a recipe's coast, ranges, lakes and rivers. It is costly, so it needs the token."""
    recipe = await run_in_threadpool(load_client_recipe, settings, body.recipe, body.set)
    drafts = request.app.state.drafts = getattr(request.app.state, "drafts", None) or _DraftQueue()
    if drafts.waiting >= MAX_DRAFTS:
        raise QueueFullError(f"{MAX_DRAFTS} drafts are waiting already. Try again in a few seconds.")
    drafts.waiting += 1
    try:
        while drafts.lock.locked():
            if await request.is_disconnected():  # it gives up its place
                return Response(status_code=204)
            await asyncio.sleep(POLL_SECONDS)
        async with drafts.lock:
            picture = await run_in_threadpool(drafts.draw, settings, recipe)
    finally:
        drafts.waiting -= 1
    return Response(picture, headers={"cache-control": "no-store"}, media_type="image/png")
