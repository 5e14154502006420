"""Growing a partly baked world.

New regions are baked without the writer's lock, so edits go on meanwhile. The lock is taken only to join them to the
world and publish them. Whatever another writer has undone by then is simply done again.
"""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import tenacity
from pydantic import ValidationError

from worldbake_pipeline.bake.areas import area_window, regions_for
from worldbake_pipeline.bake.inputs import recipe_with_kept_inputs
from worldbake_pipeline.bake.limits import affordable_workers, check_disk
from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.planning import assign_regions, make_plan
from worldbake_pipeline.bake.precompiling import precompile
from worldbake_pipeline.bake.provenance import changed_steps
from worldbake_pipeline.bake.runner import Progress, ProgressListener, run_locally
from worldbake_pipeline.bake.stages import joining
from worldbake_pipeline.bake.stages.land import current_land
from worldbake_pipeline.bake.stages.rivers import load_trunks
from worldbake_pipeline.bake.steps.spec import hash_json
from worldbake_pipeline.bake.steps.user_step import Step
from worldbake_pipeline.base.bundled import optional_blocks
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.validation import to_input_error
from worldbake_pipeline.fluids.baking import recipe_catalogue
from worldbake_pipeline.recipe.life import STORED
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.recipe.places import Area
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history.compaction import compact_current
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.writer import WorldBusy, open_for_writing

Lock = Callable[[], AbstractContextManager[object]]
LOCK_WAIT_SECONDS = 600


def wait_for_lock(folder: Path) -> AbstractContextManager[object]:
    """Wait for the writer's lock, where other writers fail at once: the regions are baked already."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(WorldBusy),
        wait=tenacity.wait_random(0.01, 0.1),
        stop=tenacity.stop_after_delay(LOCK_WAIT_SECONDS),
        reraise=True,
    )
    stack = ExitStack()
    retrying(lambda: stack.enter_context(open_for_writing(folder, create=False)))
    return stack


def _kept_blocks(manifest: Manifest, keys: dict[str, Any]) -> dict[str, Any]:
    """Sections of a world's recipe under which its ids keep their meaning. Blocks that are newer than it follow them.

    A name that its palette has, and that it did not define, stays plain ground even if a newer block has that name.
    """
    life, voxels = keys["life"], keys["voxels"]
    plain = {
        name: block.model_dump(mode="json") | {"fallback": "stone"}
        for name, block in block_table(manifest).blocks.items()
        if name in optional_blocks() and name not in life["blocks"] and block.kind != "fluid"
    }
    return {"life": life | {"blocks": life["blocks"] | plain}, "voxels": voxels | {"palette": manifest.palette}}


class Grower:
    """Grows one world, and keeps its plan between growths. `steps` are those that were given to `bake`."""

    def __init__(self, folder: Path, steps: Iterable[Step] = ()) -> None:
        self.folder, self._steps = folder.absolute(), list(steps)
        self._inputs, self._planning = ExitStack(), threading.Lock()
        self._plans: dict[str, Plan] = {}

    def _new_plan(self, manifest: Manifest) -> Plan:
        assert manifest.provenance
        keys = self._inputs.enter_context(recipe_with_kept_inputs(self.folder, manifest))
        try:
            recipe = SizedRecipe.model_validate(keys | _kept_blocks(manifest, keys) | {"exports": []}, context=STORED)
        except ValidationError as error:
            raise to_input_error(error, f"{self.folder}: its recipe", SizedRecipe) from None
        plan = make_plan(recipe, self.folder, steps=self._steps, growing=manifest)
        if absent := [name for name in manifest.provenance.steps if name not in plan.keys.own]:
            raise InputError(
                f"{self.folder}: it was baked with the Python step {absent[0]}, "
                "which `worldbake.grow(world, area, steps=[...])` takes"
            )
        for change in changed_steps(manifest.provenance, plan):
            raise InputError(
                f"{self.folder}: {change} since it was baked, so new regions would not fit the others. "
                "Grow it with the steps as they were, or bake it again."
            )
        palette = recipe_catalogue(recipe).palette
        if palette[: len(manifest.palette)] != manifest.palette or not plan.layers.keys() >= {*manifest.layers}:
            raise InputError(f"{self.folder}: new regions would not have the same blocks and layers. Bake it again.")
        precompile()
        return plan

    def _base_plan(self, manifest: Manifest) -> Plan:
        """The plan for a revision, without regions. It is made again only after a rebake, a restore or an upgrade."""
        land = current_land(manifest)
        identity = hash_json(
            manifest.ground, manifest.recipe, land.model_dump(exclude={"streams", "edges", "pieces", "pieces_key"})
        )
        with self._planning:
            if identity not in self._plans:
                self._plans = {identity: self._new_plan(manifest)}
            plan = self._plans[identity]
        return replace(plan, stages=dict(plan.stages), growing=manifest, land=land)

    def _plan(self, manifest: Manifest, areas: Sequence[Area]) -> Plan | None:
        """The plan that bakes what a revision lacks of some areas, but does not publish. None if it lacks nothing."""
        windows, baked = [area_window(area, manifest.window, manifest.spawn) for area in areas], Coverage.of(manifest)
        if all(map(baked.covers, windows)):
            return None
        plan = self._base_plan(manifest)
        regions = regions_for(plan.recipe, windows, plan.record("rivers").facts["crater"])
        assign_regions(plan, [region for region in regions if not baked.has(region.x, region.z)])
        return plan

    def warm(self) -> None:
        """Load ahead of time what every growth needs."""
        if not Coverage.of(manifest := read_manifest(self.folder)).complete:
            load_trunks(self._base_plan(manifest))

    def grow(
        self,
        areas: Sequence[Area],
        workers: int | None = None,
        listener: ProgressListener | None = None,
        lock: Lock | None = None,
    ) -> Manifest:
        """Bake the regions that the areas touch, and return the current revision. Its last stage is `publish`."""
        if not (plan := self._plan(manifest := read_manifest(self.folder), areas)):
            return manifest
        workers = affordable_workers(plan, workers)
        check_disk(plan, "area")
        with suppress(StoreError):  # another writer may clear up files that no revision names yet
            run_locally(plan, workers, listener)
        with lock() if lock else wait_for_lock(self.folder):
            if plan := self._plan(compact_current(self.folder), areas):
                run_locally(plan, workers, None)
                notify, start = listener or (lambda _: None), time.perf_counter()
                notify(Progress("publish", 0, 1, 0, 0.0))
                joining.publish_growth(plan)
                notify(Progress("publish", 1, 1, 0, time.perf_counter() - start))
            return read_manifest(self.folder)

    def close(self) -> None:
        self._inputs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
