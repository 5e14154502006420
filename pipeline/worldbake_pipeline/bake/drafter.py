"""Drafts of a recipe that keeps changing: a rough one at once, and the true one without repeating unchanged stages."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from pathlib import Path

from cachetools import LRUCache

from worldbake_pipeline.bake.draft import draft_tasks, draw_draft
from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.precompiling import precompile
from worldbake_pipeline.bake.runner import run_task
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.recipe.features import Road, Site
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.task_records import is_stored
from worldbake_pipeline.terrain.landscape.global_grid import grid_step

ROUGH_RESOLUTION = 128  # erosion runs from coarse grids to fine, so this one has the large forms of the true landscape
KEPT_LANDSCAPES, KEPT_PICTURES = 2, 8  # so that an undo is quick too
MAX_CACHE_BYTES = 256 << 20  # of one landscape's folder, which grows with each change


class _TemporaryCache:
    """A folder for stages' results. It is deleted with its last reference, so a draft may outlast its eviction."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="worldbake-draft-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.path.rglob("*.h5"))


def _without_roads(recipe: SizedRecipe) -> SizedRecipe:
    """Finding their way is the slowest work on finished land. Towns go too, since they have roads."""
    kept = (one for one in recipe.features if not isinstance(one, Road))
    features = tuple(one.model_copy(update={"town": False}) if isinstance(one, Site) else one for one in kept)
    return recipe.model_copy(update={"features": features, "towns": recipe.towns.model_copy(update={"enabled": False})})


def _coarsened(recipe: SizedRecipe) -> SizedRecipe:
    landscape = recipe.landscape.model_copy(update={"resolution": ROUGH_RESOLUTION})
    return max(recipe, recipe.model_copy(update={"landscape": landscape}), key=grid_step)


class Drafter:
    """Threads may share it. It takes a bake's plan, and ignores its folder."""

    def __init__(self) -> None:
        self._caches = LRUCache[str, _TemporaryCache](KEPT_LANDSCAPES)  # by the landscape's key
        self._pictures = LRUCache[str, bytes](KEPT_PICTURES)
        self._lock = threading.Lock()

    def _known(self, plan: Plan) -> tuple[bytes | None, _TemporaryCache | None]:
        with self._lock:
            return self._pictures.get(plan.key("publish")), self._caches.get(plan.key("landscape"))

    def draw(self, plan: Plan, is_wanted: Callable[[], bool] = lambda: True) -> bytes | None:
        """The true draft, or None if `is_wanted` is false before one of its stages."""
        picture, cache = self._known(plan)
        if picture:
            return picture
        if not cache or cache.size() > MAX_CACHE_BYTES:
            with self._lock:
                cache = self._caches[plan.key("landscape")] = _TemporaryCache()
        precompile()
        unrefined = make_plan(plan.recipe, cache.path, refined=False)
        for task in draft_tasks(unrefined):
            if not is_wanted():
                return None
            run_task(unrefined, task)
        picture = draw_draft(unrefined)
        with self._lock:
            self._pictures[plan.key("publish")] = picture
        return picture

    def draw_rough(self, plan: Plan) -> bytes | None:
        """A draft with no roads: of the true landscape if that is made already, and otherwise of a coarse one.

        None if there is no quick way. Errors are left to the true draft, since a coarse grid has some of its own.
        """
        picture, cache = self._known(plan)
        if picture:
            return picture
        recipe = _without_roads(plan.recipe)
        if not (cache and is_stored(cache.path, plan.key("rivers"))):
            if not recipe.landscape.generated:  # reading a file takes as long for any grid
                return None
            recipe, cache = _coarsened(recipe), _TemporaryCache()
        try:
            return draw_draft(make_plan(recipe, cache.path, refined=False))
        except InputError:
            return None

    def close(self) -> None:
        with self._lock:
            self._caches.clear()
