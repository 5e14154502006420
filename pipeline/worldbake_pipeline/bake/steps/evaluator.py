"""Running the part of a table that some values need, each step over no more cells than the later ones read."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from worldbake_pipeline.bake.steps.spec import StepSpec, StepTable, Values, restrict_recipe
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe


class StepEvaluator:
    """The steps that lead to the `wanted` values of a region. Each runs when its result is first asked for.

    `sources` gives each value that no step writes; the source `region` is the region's own window. A value that is not
    wanted is dropped once its last reader has run, which halves a region's memory.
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
        self.recipe, self.region, self.whole, self.source = recipe, region, whole, sources
        # A name may be written again, so a reader is tied to the last step before it that wrote the name.
        self.writers: dict[str, StepSpec] = {}
        self.origins: dict[str, dict[str, StepSpec]] = {}
        for row in table:
            self.origins[row.name] = {name: self.writers[name] for name in row.inputs if name in self.writers}
            self.writers |= dict.fromkeys(row.outputs, row)
        # The halos are the reaches, added up from the last step back to the first.
        halos = {self.writers[name].name: 0 for name in wanted}
        self.windows: dict[str, Window] = {}
        for row in reversed(table):
            if row.name in halos:
                halo = halos[row.name] + row.cells(recipe)
                self.windows[row.name] = region.grown(halo).clipped(whole)
                for origin in self.origins[row.name].values():
                    halos[origin.name] = max(halos.get(origin.name, 0), halo)
        self.rows = tuple(row for row in table if row.name in halos)
        # By step and name: what it made, with the window that a map covers; and the halo of each reader still to come.
        self._made: dict[str, dict[str, tuple[Any, Window]]] = {}
        self._readers = defaultdict[tuple[str, str], dict[str, int]](dict)
        for name in wanted:
            self._readers[self.writers[name].name, name][""] = 0  # the caller, who may ask at any time
        for row in self.rows:
            for name, origin in self.origins[row.name].items():
                self._readers[origin.name, name][row.name] = halos[row.name] + row.cells(recipe)

    def made(self, row: StepSpec, name: str, window: Window | None = None) -> Any:
        """One of a step's values that is still to be read. A map is cut to the window, if there is one."""
        if row.name not in self._made:
            self._run(row)
        value, covered = self._made[row.name][name]
        return value[window.within(covered)] if window and isinstance(value, np.ndarray) else value

    def _input(self, row: StepSpec, name: str) -> Any:
        if not (origin := self.origins[row.name].get(name)):
            return self.region if name == "region" else self.source(name)
        value, readers = self.made(origin, name, self.windows[row.name]), self._readers[origin.name, name]
        if isinstance(value, np.ndarray):
            value = np.ascontiguousarray(value)  # as the kernels take them
            if readers[row.name] == max(readers.values()):  # so this copy serves the others too
                self._made[origin.name][name] = value, self.windows[row.name]
        return value

    def compute(self, row: StepSpec) -> Values:
        values = {name: self._input(row, name) for name in row.inputs}
        made = row.work(self.windows[row.name], values, restrict_recipe(self.recipe, row.uses))
        return {name: made[name] for name in row.outputs}

    def _run(self, row: StepSpec) -> None:
        self._made[row.name] = {name: (value, self.windows[row.name]) for name, value in self.compute(row).items()}
        for name, origin in self.origins[row.name].items():
            del self._readers[origin.name, name][row.name]
            if not self._readers[origin.name, name]:
                self._made.get(origin.name, {}).pop(name, None)

    def __getitem__(self, name: str) -> Any:
        """A wanted value as the last step left it. A map is cut to the region."""
        return self.made(self.writers[name], name, self.region)


def steps_between(table: StepTable, first: str, last: str) -> StepTable:
    """The steps from one to another, both included."""
    names = [row.name for row in table]
    return table[names.index(first) : names.index(last) + 1]
