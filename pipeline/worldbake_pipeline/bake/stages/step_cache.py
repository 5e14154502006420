"""The step cache: the maps of costly steps, stored on disk for the next bake."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from worldbake_pipeline.bake.plan import Plan, region_key
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.bake.steps.spec import StepSpec, Values, chain_keys, hash_json
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.task_records import TaskRecord, is_stored, load_record, save_record


def cached_step_keys(plan: Plan) -> dict[str, str]:
    """The key of each cached step. It leaves out the halo, so a change to a later step's reach does not rerun it."""
    keys = chain_keys(plan.table, plan.keys.own, plan.keys.sources)
    cached = (step.name for step in plan.table if step.cached)
    return {name: f"{name}-{hash_json(keys[name], plan.recipe.region_size)}" for name in cached}


class CachingEvaluator(StepEvaluator):
    """An evaluator that reads `cached` steps from the step cache when it can, and otherwise stores them there."""

    def __init__(self, plan: Plan, region: Window, wanted: Collection[str], sources: Callable[[str], Any]) -> None:
        super().__init__(plan.table, wanted, plan.recipe, region, plan.window, sources)
        self._plan, self._folder, self._keys = plan, plan.folder, cached_step_keys(plan)

    def _read(self, key: str, window: Window) -> Values | None:
        """Read from the region's own file if its halo is wide enough, or else from its neighbours' files too."""
        if not is_stored(self._folder, region_key(key, self.region)):
            return None
        facts = load_record(self._folder, region_key(key, self.region)).facts
        side, parts = self.recipe.region_size, {self.region: window}
        if window.clipped(Window(*facts["window"])) != window:
            parts = {part.snapped(side): part for part in window.tiles(side)}
        maps: dict[str, Any] = {}
        for region, part in parts.items():
            if not is_stored(self._folder, region_key(key, region)):
                return None
            record = load_record(self._folder, region_key(key, region))
            for name, values in read_all(self._folder, record.files["maps"])[0].items():
                whole = maps.setdefault(name, np.empty((*window.shape, *values.shape[2:]), values.dtype))
                whole[part.within(window)] = values[part.within(Window(*record.facts["window"]))]
        return maps | facts["figures"]

    def compute(self, step: StepSpec) -> Values:
        if not step.cached:
            return super().compute(step)
        key, window = self._keys[step.name], self.windows[step.name]
        if (values := self._read(key, window)) is None:
            values, facts = super().compute(step), step.facts.split()
            maps = self._plan.cache_maps(step.name, {name: values[name] for name in step.outputs if name not in facts})
            metadata = {"window": window, "figures": {name: values[name] for name in facts}}
            save_record(self._folder, region_key(key, self.region), TaskRecord(files={"maps": maps}, facts=metadata))
        return values
