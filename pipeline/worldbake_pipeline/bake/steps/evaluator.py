"""Lazy evaluation of a step table: only the steps that are needed run, each over the smallest window that serves."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from worldbake_pipeline.bake.steps.spec import StepSpec, StepTable, Values, restrict_recipe
from worldbake_pipeline.grids.bands import maps_in_bands
from worldbake_pipeline.grids.halos import HaloStep, trace_footprints
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe


class StepEvaluator:
    """Computes the `wanted` values of a region. Each step runs when its result is first asked for.

    `sources` gives each value that no step writes; the source `region` is the region's own window. A value that is not
    wanted is freed once its last reader has run, which halves a region's memory.
    """

    def __init__(
        self,
        table: StepTable,
        wanted: Collection[str],
        recipe: SizedRecipe,
        region: Window,
        whole: Window,
        sources: Callable[[str], Any],
    ) -> None:
        self.recipe, self.region, self.source = recipe, region, sources
        # A value may be overwritten, so each input comes from the last earlier step that wrote it.
        self.writers: dict[str, StepSpec] = {}
        self.producers: dict[str, dict[str, StepSpec]] = {}
        for step in table:
            self.producers[step.name] = {name: self.writers[name] for name in step.inputs if name in self.writers}
            self.writers |= dict.fromkeys(step.outputs, step)
        index = {step.name: number for number, step in enumerate(table)}
        halo_steps = [
            HaloStep(
                [index[producer.name] for producer in self.producers[step.name].values()],
                functools.partial(Window.grown, cells=step.reach_for(recipe)),
            )
            for step in table
        ]
        footprints = trace_footprints(halo_steps, (index[self.writers[name].name] for name in wanted), region)
        self.steps = tuple(table[number] for number in footprints)
        self.windows = {table[number].name: needed.clipped(whole) for number, (needed, _) in footprints.items()}
        # By step and value name: each result with the window that it covers, and the readers that have yet to run,
        # with the unclipped width of their windows.
        self._results: dict[str, dict[str, tuple[Any, Window]]] = {}
        self._readers = defaultdict[tuple[str, str], dict[str, int]](dict)
        for name in wanted:
            self._readers[self.writers[name].name, name][""] = region.width  # the caller, who may ask at any time
        for step, (needed, _) in zip(self.steps, footprints.values(), strict=True):
            for name, producer in self.producers[step.name].items():
                self._readers[producer.name, name][step.name] = needed.width

    def output(self, step: StepSpec, name: str, window: Window | None = None) -> Any:
        """One of a step's outputs, which must not have been freed yet. A map is cropped to `window`, if given."""
        if step.name not in self._results:
            self._run(step)
        value, covered = self._results[step.name][name]
        return value[window.within(covered)] if window and isinstance(value, np.ndarray) else value

    def _input(self, step: StepSpec, name: str) -> Any:
        if not (producer := self.producers[step.name].get(name)):
            return self.region if name == "region" else self.source(name)
        value, readers = self.output(producer, name, self.windows[step.name]), self._readers[producer.name, name]
        if isinstance(value, np.ndarray):
            value = np.ascontiguousarray(value)  # kernels need contiguous arrays
            if readers[step.name] == max(readers.values()):  # the widest reader's copy serves the others too
                self._results[producer.name][name] = value, self.windows[step.name]
        return value

    def compute(self, step: StepSpec) -> Values:
        values = {name: self._input(step, name) for name in step.inputs}
        window, recipe = self.windows[step.name], restrict_recipe(self.recipe, step.uses)

        maps = [name for name in self.producers[step.name] if isinstance(values[name], np.ndarray)]

        def run(band: Window, given: Values) -> list[Any]:
            results = step.run(band, given, recipe)
            return [results[name] for name in step.outputs]

        def run_rows(rows: slice) -> list[Any]:
            return run(window.rows(rows), values | {name: values[name][rows] for name in maps})

        results = (
            maps_in_bands(run_rows, window.shape, step.reach_for(self.recipe)) if step.banded else run(window, values)
        )
        return dict(zip(step.outputs, results, strict=True))

    def _run(self, step: StepSpec) -> None:
        window = self.windows[step.name]
        self._results[step.name] = {name: (value, window) for name, value in self.compute(step).items()}
        for name, producer in self.producers[step.name].items():
            del self._readers[producer.name, name][step.name]
            if not self._readers[producer.name, name]:
                self._results.get(producer.name, {}).pop(name, None)

    def __getitem__(self, name: str) -> Any:
        """The final state of a wanted value. A map is cropped to the region."""
        return self.output(self.writers[name], name, self.region)


def steps_between(table: StepTable, first: str, last: str) -> StepTable:
    """The steps from `first` to `last`, inclusive."""
    names = [step.name for step in table]
    return table[names.index(first) : names.index(last) + 1]
