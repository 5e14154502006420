"""Drafts of a recipe that keeps changing: a rough one at once, and the true one without repeating unchanged stages."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from worldbake_pipeline.bake.draft import draft_tasks, draw_draft, paint_draft
from worldbake_pipeline.bake.keeping.choice import land_to_keep
from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.precompiling import precompile
from worldbake_pipeline.bake.runner import run_task
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.recipe.features.built import Road, Site
from worldbake_pipeline.recipe.features.drawn import DrawnFeature, Landform
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.task_records import is_stored
from worldbake_pipeline.terrain.landscape.global_grid import grid_step
from worldbake_pipeline.terrain.reshaping.extent import reach_of
from worldbake_pipeline.terrain.sketch.geometry import box_around

ROUGH_RESOLUTION = 128  # erosion runs from coarse grids to fine, so this one has the large forms of the true landscape
KEPT_LANDSCAPES, KEPT_PICTURES = 2, 8  # so that an undo is quick too
EARTHWORKS_REACH = 96  # cells from the edge of a site, a mound or a zone
MAX_CACHE_BYTES = 256 << 20  # of one landscape's folder, which grows with each change


class _TemporaryCache:
    """A folder for stages' results. It is deleted with its last reference, so a draft may outlast its eviction."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="worldbake-draft-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        self.last: tuple[SizedRecipe, Array] | None = None  # the last true draft that was painted on it

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.path.rglob("*.h5"))


def _without_roads(recipe: SizedRecipe) -> SizedRecipe:
    """Finding their way is the slowest work on finished land. Towns go too, since they have roads."""
    kept = (one for one in recipe.features if not isinstance(one, Road))
    features = tuple(one.model_copy(update={"town": False}) if isinstance(one, Site) else one for one in kept)
    return recipe.model_copy(update={"features": features, "towns": recipe.towns.model_copy(update={"enabled": False})})


def _coarsened(recipe: SizedRecipe) -> SizedRecipe:
    """Local landforms are left out, since they take as long on any grid."""
    landscape = recipe.landscape.model_copy(update={"resolution": ROUGH_RESOLUTION})
    features = tuple(one for one in recipe.drawn(DrawnFeature) if not one.reshapes)
    return max(recipe, recipe.model_copy(update={"landscape": landscape, "features": features}), key=grid_step)


def _changed_area(before: SizedRecipe, after: SizedRecipe) -> Window | None:
    """Roughly the cells in which the drafts of two recipes with one landscape differ, if any do."""
    whole = Window(0, 0, *after.size)
    if before.model_copy(update={"features": after.features}) != after:
        return whole
    old, new = ({one.model_dump_json(): one for one in recipe.drawn(DrawnFeature)} for recipe in (before, after))

    def box(one: DrawnFeature) -> Window:
        reach = reach_of(one, after.cell_size) if isinstance(one, Landform) else EARTHWORKS_REACH
        return box_around(np.array(one.points), reach + (getattr(one, "radius", 0) or 0)) if one.points else whole

    boxes = [box(old.get(key) or new[key]) for key in old.keys() ^ new.keys()]
    return enclosing(boxes).clipped(whole) if boxes else None


def _repainted(plan: Plan, before: SizedRecipe, picture: Array) -> Array:
    """The `picture` of an earlier recipe, with the part that has changed since painted anew."""
    if area := _changed_area(_without_roads(before), plan.recipe):
        picture, part = picture.copy(), area.reduced(grid_step(plan.recipe))
        picture[part.within(Window.from_shape(picture.shape[:2]))] = paint_draft(plan, part)
    return picture


def _stored_land(folder: Path | None, recipe: SizedRecipe) -> Manifest | None:
    """A world's revision, if it has stored its land and a bake of the recipe could keep that."""
    with suppress(InputError, StoreError):  # the bake reports these
        if folder and (world := land_to_keep(folder, recipe, True)) and (world.landscape or world.land):
            return world
    return None


class DraftOrder:
    """A recipe to draft, on the land of the world in the folder `land_of` where that is possible."""

    def __init__(self, recipe: SizedRecipe, land_of: Path | None = None) -> None:
        self.folder, self.world = land_of or Path(), _stored_land(land_of, recipe)
        self.plan = self.plan_in(self.folder, recipe)  # for its keys only: no task of it is run
        self.land_key = f"kept {self.plan.key('rivers')}" if self.world else self.plan.key("landscape")

    def plan_in(self, folder: Path, recipe: SizedRecipe) -> Plan:
        return make_plan(recipe, folder, refined=False, land_of=self.world)

    def new_cache(self) -> _TemporaryCache:
        cache, land = _TemporaryCache(), self.world and (self.world.landscape or self.world.land)
        for stored in land.files if land else ():
            files.replace(cache.path / stored.file, files.read(self.folder / stored.file))
        return cache


class Drafter:
    """Threads may share it."""

    def __init__(self) -> None:
        self._caches = LRUCache[str, _TemporaryCache](KEPT_LANDSCAPES)
        self._pictures = LRUCache[str, bytes](KEPT_PICTURES)
        self._lock = threading.Lock()

    def _known(self, order: DraftOrder) -> tuple[bytes | None, _TemporaryCache | None]:
        with self._lock:
            return self._pictures.get(order.plan.key("publish")), self._caches.get(order.land_key)

    def _new_cache(self, order: DraftOrder) -> _TemporaryCache:
        cache = order.new_cache()
        with self._lock:
            self._caches[order.land_key] = cache
        return cache

    def draw(self, order: DraftOrder, is_wanted: Callable[[], bool] = lambda: True) -> bytes | None:
        """The true draft, or None if `is_wanted` is false before one of its stages."""
        picture, cache = self._known(order)
        if picture:
            return picture
        if not cache or cache.size() > MAX_CACHE_BYTES:
            cache = self._new_cache(order)
        precompile()
        plan = order.plan_in(cache.path, order.plan.recipe)
        for task in draft_tasks(plan):
            if not is_wanted():
                return None
            run_task(plan, task)
        cache.last = plan.recipe, (painted := paint_draft(plan))
        picture = png(painted)
        with self._lock:
            self._pictures[order.plan.key("publish")] = picture
        return picture

    def draw_rough(self, order: DraftOrder) -> bytes | None:
        """A draft with no new roads: of the true landscape if that is made already, and otherwise of a coarse one.

        None if there is no quick way. Errors are left to the true draft, since a coarse grid has some of its own.
        """
        picture, cache = self._known(order)
        if picture:
            return picture
        recipe = _without_roads(order.plan.recipe)
        if order.world:
            cache = cache or self._new_cache(order)
        elif not (cache and is_stored(cache.path, order.plan.key("rivers"))):
            if not recipe.landscape.generated:  # reading a file takes as long for any grid
                return None
            recipe, cache = _coarsened(recipe), _TemporaryCache()
        try:
            plan = order.plan_in(cache.path, recipe)
            return png(_repainted(plan, *cache.last)) if cache.last else draw_draft(plan)
        except InputError:
            return None

    def close(self) -> None:
        with self._lock:
            self._caches.clear()
