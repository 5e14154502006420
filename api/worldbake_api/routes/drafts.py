"""Trying a recipe before it is baked: its schema, its validation errors, and a draft of its world."""

import asyncio
import threading
from collections import Counter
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
from worldbake_flows.settings import NAME_PATTERN, ServiceSettings
from worldbake_pipeline.bake.drafter import Drafter, DraftOrder
from worldbake_pipeline.bake.limits import affordable_workers
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.recipe.features.drawn import Landform
from worldbake_pipeline.recipe.model import Recipe
from worldbake_pipeline.terrain.reshaping.extent import reach_of

router = APIRouter(prefix="/v1", tags=["recipes"])

MAX_DRAFTS = 4  # of each kind: one is drawn, and the others wait
POLL_SECONDS = 0.02


class RecipeRequest(BaseModel):
    """A recipe, as a bake takes it."""

    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"recipe": "island", "set": {"seed": 7, "size": 512}}]}
    )

    recipe: str | dict[str, Any] = Field("island", description="A preset's name, or a recipe's keys.")
    set: dict[str, Any] = Field({}, description="Keys, nested or dotted, that override the recipe's.")


class DraftRequest(RecipeRequest):
    rough: bool = Field(False, description="Answer quickly: with no new roads, and on a coarse grid for new land.")
    land_of: str | None = Field(
        None, pattern=NAME_PATTERN, description="A world whose stored land to draw on, if a bake could keep it."
    )


class RecipeCheck(BaseModel):
    recipe: dict[str, Any] | None = Field(description="Every key, with the defaults filled in. Null if it is invalid.")
    faults: list[str] = Field(description="Validation errors.", examples=[["set: seeed: unknown key"]])
    reaches: list[float | None] = Field(
        [], description="For each of its `features` that is a local landform, the cells beyond which nothing changes."
    )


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
    reaches = [
        reach_of(feature, recipe.cell_size) if isinstance(feature, Landform) and feature.local else None
        for feature in recipe.features
    ]
    return RecipeCheck(recipe=without_folders(recipe.model_dump(mode="json")), faults=[], reaches=reaches)


class _DraftQueue:
    """Draws one true draft at a time, and beside it one rough draft, which so never waits for a true one."""

    def __init__(self) -> None:
        self.drafter = Drafter()
        self._locks, self._waiting = {rough: asyncio.Lock() for rough in (False, True)}, Counter[bool]()

    def _draw(self, settings: ServiceSettings, body: DraftRequest, abandoned: threading.Event) -> bytes | None:
        recipe = load_client_recipe(settings, body.recipe, body.set)
        order = DraftOrder(recipe, settings.worlds / body.land_of if body.land_of else None)
        affordable_workers(order.plan, settings.workers)  # refuses what memory cannot hold
        if body.rough:
            return self.drafter.draw_rough(order)
        return self.drafter.draw(order, lambda: not abandoned.is_set())

    async def get(self, request: Request, settings: ServiceSettings, body: DraftRequest) -> bytes | None:
        """A client that leaves gives up its place, or stops its draft at the end of a stage."""
        if self._waiting[body.rough] >= MAX_DRAFTS:
            raise QueueFullError(f"{MAX_DRAFTS} drafts are waiting already. Try again in a few seconds.")
        lock, abandoned = self._locks[body.rough], threading.Event()
        self._waiting[body.rough] += 1
        try:
            while lock.locked():
                if await request.is_disconnected():
                    return None
                await asyncio.sleep(POLL_SECONDS)
            async with lock:
                drawing = asyncio.ensure_future(run_in_threadpool(self._draw, settings, body, abandoned))
                while not (await asyncio.wait([drawing], timeout=POLL_SECONDS))[0]:
                    if await request.is_disconnected():
                        abandoned.set()
                return drawing.result()
        finally:
            self._waiting[body.rough] -= 1


@router.post(
    "/drafts",
    response_class=Response,
    responses=binary_response("image/png") | {204: {"description": "This recipe has no rough draft."}},
)
async def create_draft(request: Request, settings: Settings, body: DraftRequest) -> Response:
    """Draw a draft of a recipe's coast, ranges, lakes and rivers. It is costly, so it needs the token."""
    drafts = request.app.state.drafts = request.app.state.drafts or _DraftQueue()
    if not (picture := await drafts.get(request, settings, body)):
        return Response(status_code=204)
    return Response(picture, headers={"cache-control": "no-store"}, media_type="image/png")
