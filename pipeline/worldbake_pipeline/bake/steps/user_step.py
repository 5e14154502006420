"""A user's own step, and checking what it returns."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from worldbake_pipeline.bake.steps.spec import StepSpec, Values, value_name
from worldbake_pipeline.bake.steps.user_inputs import INPUT_KEYS, StepWindow, derived_maps, step_window
from worldbake_pipeline.bake.steps.user_surface import (
    PLANT_READS,
    PLANTINGS,
    SPLAT_READS,
    SPLAT_WRITES,
    SPLATS,
    changed_cells,
    repainted,
    replanted,
)
from worldbake_pipeline.bake.steps.user_voxels import PLACED, PLACED_ORDER, PLANTED, VOXELS_KEY, placed_runs
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.user_fingerprint import user_fingerprint
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import STEP_NAME, SizedRecipe
from worldbake_pipeline.store.format.layers import Layer

MAX_REACH = 256


@dataclass(frozen=True)
class Step:
    """A step of your own, which a bake runs on each region.

    `function(window, maps)` gets the layers in `reads` as read-only arrays that cover the window, and returns a
    dictionary with an array over the same window for each of `writes`: a new `Layer`, or the name of one that it
    rewrites, such as `height`, `splat` or `plants`. The window also has the world's `cell_size`, `seed`, `biomes` and
    `species`. To read "zone:NAME" gives each cell's share in a zone, from 0 to 1.

    If `writes` has "voxels", that entry is a list of `Voxels` to place; `ground_top` and `water_top` may then help,
    which are the y of each column's top block and top water, or −1. `reach` is how many cells away a value can affect
    the result. `after` names the step to follow; unset, it follows all that make maps. Change `version` when the result
    changes for a reason that the function's code and constants do not show, such as a database that it queries.
    """

    name: str
    function: Callable[[StepWindow, Mapping[str, Array]], Mapping[str, Any]]
    _: KW_ONLY
    reads: Sequence[str] = ()
    writes: Sequence[Layer | str] = ()
    reach: int = 0
    version: str = ""
    after: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(STEP_NAME, self.name):
            raise InputError(f"step: name: must be 1 to 64 letters, digits, dots, dashes or _ (got {self.name!r:.60})")
        if not callable(self.function):
            raise step_error(self, f"function: must be a function of a window and its maps (got {self.function!r:.60})")
        for field, kind, words in (("reads", str, "layers' names"), ("writes", Layer | str, "Layers or their names")):
            given = getattr(self, field)
            listed = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
            if not all(isinstance(entry, kind) for entry in listed):
                raise step_error(self, f"{field}: must be a list of {words} (got {given!r:.60})")
            object.__setattr__(self, field, listed)
        if not self.writes:
            raise step_error(self, "writes: must name at least one layer, or voxels")
        if not isinstance(self.reach, int | np.integer) or not 0 <= self.reach <= MAX_REACH:
            raise step_error(self, f"reach: must be a whole number from 0 to {MAX_REACH} (got {self.reach!r:.60})")


def step_error(step: Step, cause: str) -> InputError:
    return InputError(f"step {step.name}: {cause}")


def places_voxels(step: Step) -> bool:
    return VOXELS_KEY in step.writes


def _check_output(step: Step, layer: Layer, results: Mapping[str, Any], window: Window) -> Array:
    if layer.name not in results:
        raise step_error(step, f"returned no {layer.name}")
    values, shape = results[layer.name], (*window.shape, *layer.channel_shape)
    if not isinstance(values, np.ndarray):
        raise step_error(step, f"{layer.name}: must be a numpy array (got {type(values).__name__})")
    if values.shape != shape:
        raise step_error(step, f"{layer.name}: must have the window's shape, {shape} (got {values.shape})")
    if values.dtype != layer.dtype:
        raise step_error(
            step, f'{layer.name}: must be {layer.dtype} (got {values.dtype}). Use .astype("{layer.dtype}").'
        )
    if layer.name == "height" and not np.isfinite(values).all():
        raise step_error(step, "height: must be finite, and has NaN or an infinity")
    return np.array(values, order="C")  # a copy, since the function may use its array again


def _consequences(step: Step, written: Values, values: Values, recipe: SizedRecipe) -> Values:
    """The table's values that change with the materials and the plants that a step has written."""
    following = repainted(written, values) if written.keys() & SPLATS else {}
    if "plants" in written:
        following["plants"] = replanted(written["plants"], values, recipe.life.species.values())
    if changes := [changed_cells({**written, **following}[name], values[name]) for name in written.keys() & PLANTINGS]:
        following[PLANTED + step.name] = np.any(changes, axis=0)
    return following


def _run(step: Step, layers: Sequence[Layer], window: Window, values: Values, recipe: SizedRecipe) -> Values:
    try:
        given = {**values, **derived_maps(step.reads, window, values, recipe)}
    except InputError as error:
        raise step_error(step, str(error)) from None
    maps = {name: given[value_name(name) if value_name(name) in given else name].view() for name in step.reads}
    for view in maps.values():
        view.flags.writeable = False
    try:
        results = step.function(step_window(window, recipe), maps)
    except MemoryError:
        raise
    except Exception as error:
        unread = isinstance(error, KeyError) and " Is it among the step's `reads`?"
        place = f"x={window.x}, z={window.z}"
        raise step_error(
            step, f"failed on the window from {place}: {type(error).__name__}: {error}{unread or ''}"
        ) from error
    if not isinstance(results, Mapping):
        raise step_error(
            step, f"must return a dictionary of arrays by their layers' names (got {type(results).__name__})"
        )
    declared = [layer.name for layer in layers] + [VOXELS_KEY] * places_voxels(step)
    if extra := [name for name in results if name not in declared]:
        raise step_error(step, f"returned {extra[0]}, which is not among its `writes`")
    checked: dict[str, Any] = {value_name(layer.name): _check_output(step, layer, results, window) for layer in layers}
    try:
        checked |= _consequences(step, checked, values, recipe)
    except InputError as error:
        raise step_error(step, str(error)) from None
    if places_voxels(step):
        if VOXELS_KEY not in results:
            raise step_error(step, f"returned no {VOXELS_KEY}. For none, return an empty list.")
        try:
            runs = placed_runs(results[VOXELS_KEY], window, values["palette"], recipe.fluids.definitions)
        except InputError as error:
            raise step_error(step, f"{VOXELS_KEY}: {error}") from None
        checked[PLACED + step.name] = runs
    return checked


def to_step_spec(step: Step, reads: Sequence[str], layers: Sequence[Layer]) -> StepSpec:
    """Wrap a user's step for the table. It reads some of the table's values, and writes `layers`."""
    work, writes = functools.partial(_run, step, tuple(layers)), " ".join(value_name(layer.name) for layer in layers)
    version = f"{user_fingerprint(step.function)} {step.version}"
    names, reads = {layer.name for layer in layers}, list(reads)
    if names & {*SPLATS}:
        reads, writes = [*reads, *SPLAT_READS.split()], " ".join(dict.fromkeys(f"{writes} {SPLAT_WRITES}".split()))
    if planted := [name for name in PLANTINGS if name in names]:
        reads, writes = [*reads, *planted, *PLANT_READS.split() * ("plants" in names)], f"{writes} {PLANTED}{step.name}"
    spec = StepSpec(
        step.name, work, " ".join(dict.fromkeys(reads)), writes, INPUT_KEYS, int(step.reach), version=version
    )
    if not places_voxels(step):
        return spec
    runs = PLACED + step.name
    spec = replace(
        spec, reads=f"{spec.reads} palette", writes=f"{writes} {runs}", uses=f"{spec.uses} fluids.definitions"
    )
    return replace(spec, paints=runs, paint_order=PLACED_ORDER)
