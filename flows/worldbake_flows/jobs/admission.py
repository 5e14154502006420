"""Validates clients' recipes against the service's limits."""

import functools
import math
import re
from pathlib import Path
from typing import Any

from worldbake_flows.jobs.cost import estimate_cost
from worldbake_flows.jobs.uploads import map_files, named_files, with_uploads
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.bake.steps.plugins import build_table, installed_steps
from worldbake_pipeline.base import documents
from worldbake_pipeline.base.bundled import presets
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.fluids.springs import spring_centres
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features import GEOJSON
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.cost import validation_cost

RecipeSource = str | dict[str, Any]
# The total size of the documents that a recipe names, counting repeats. They are parsed during the request.
MAX_DOCUMENT_BYTES = 2 * documents.MAX_BYTES
MAX_FEATURE_FILE_BYTES, MAX_FEATURE_FILE_VALUES = 16 << 20, 500_000  # the same for its files of features
MAX_VALIDATION_COST = 2e6  # a sketch is validated during the request too, so this is far below `max_work`


def _refuse_unknown_keys(source: RecipeSource, overrides: dict[str, Any]) -> None:
    """Load the recipe with every `file` unset, so that nothing is opened, and raise only its unknown keys."""
    from worldbake_pipeline.bake.loading.recipes import load_recipe

    def stop(_: SizedRecipe) -> None:
        raise InputError("Its keys are all known, so its geometry is not needed.")

    try:
        load_recipe(map_files(source, lambda *_: None), map_files(overrides, lambda *_: None), admit=stop)
    except InputError as error:
        if unknown := [line for line in str(error).splitlines() if re.search(": unknown (key|field)", line)]:
            raise InputError("\n".join(unknown)) from None


def _check_feature_files(located: Any) -> None:
    """Count the JSON values in a recipe's files of features, without parsing them."""
    size = values = 0

    def count(key: str, name: str) -> None:
        nonlocal size, values
        if key.lower().strip().startswith("features") and name.lower().endswith(GEOJSON):
            raw = documents.read_start(Path(name), max(MAX_FEATURE_FILE_BYTES - size, 0))  # more is refused later
            size, values = size + len(raw), values + raw.count(b",") + raw.count(b"[")

    map_files(located, count)
    if values > MAX_FEATURE_FILE_VALUES:
        raise InputError(
            f"features: their files hold more than the limit of {MAX_FEATURE_FILE_VALUES:,} values. "
            "Simplify the lines, or send them with `worldbake submit`, which does so."
        )


def _check_cost(settings: ServiceSettings, recipe: SizedRecipe) -> None:
    if math.prod(recipe.size) > settings.max_cells:
        raise InputError(f"size: {recipe.size[0]} × {recipe.size[1]} is over the limit of {settings.max_cells:,} cells")
    parts = estimate_cost(recipe, installed_steps(recipe.steps))
    if (total := sum(parts.values())) > settings.max_work:
        largest = " and ".join(sorted(parts, key=parts.__getitem__, reverse=True)[:2])
        raise InputError(
            f"recipe: its work is {total:,.0f}, over the limit of {settings.max_work:,.0f}. "
            f"The largest parts of it come from {largest}."
        )


def _admit_sketch(settings: ServiceSettings, stored: bool, recipe: SizedRecipe) -> None:
    """Refuse a costly sketch by estimates, before any geometry is made."""
    _check_cost(settings, recipe)
    if not stored and (cost := validation_cost(recipe)) > MAX_VALIDATION_COST:
        raise InputError(
            f"features: the work of checking them is {cost:,.0f}, over the limit of {MAX_VALIDATION_COST:,.0f}. "
            "Too many of their sides overlap: draw simpler outlines, or fewer in one place."
        )


def _load(settings: ServiceSettings, source: RecipeSource, overrides: dict[str, Any], stored: bool) -> SizedRecipe:
    from worldbake_pipeline.bake.loading.recipes import load_recipe

    source, overrides = documents.normalize_document(source, "recipe"), documents.normalize_document(overrides, "set")
    try:
        located = with_uploads(settings, source, "recipe"), with_uploads(settings, overrides, "set")
    except InputError:
        _refuse_unknown_keys(source, overrides)  # reported first, since no upload would fix them
        raise
    paths = [Path(name) for name in named_files(located) if name.lower().endswith(documents.SUFFIXES)]
    if sum(path.stat().st_size for path in paths) > MAX_DOCUMENT_BYTES:
        raise InputError(f"recipe: the documents that it names are over the limit of {MAX_DOCUMENT_BYTES:,} bytes")
    if not stored:
        _check_feature_files(located)
    return load_recipe(*located, stored=stored, admit=functools.partial(_admit_sketch, settings, stored))


def _check_spring_positions(recipe: SizedRecipe) -> None:
    """Reject a spring outside the world now, not at the end of the bake. A crater is always inside."""
    crater = (0, 0) if recipe.geology.volcano and recipe.landscape.generated else None
    spring_centres(recipe.fluids.springs, Window(0, 0, *recipe.size), crater)


def load_client_recipe(
    settings: ServiceSettings, source: RecipeSource, overrides: dict[str, Any], stored: bool = False
) -> SizedRecipe:
    """Load a preset's name or a recipe's keys, with uploads as its files, and enforce the service's limits.

    `stored` is for a job that has been accepted, perhaps by an earlier release.
    """
    if isinstance(source, str) and source.lower() not in presets():
        raise InputError(f"recipe: there is no preset called {source[:80]}. The presets are: {', '.join(presets())}.")
    try:
        recipe = _load(settings, source, overrides, stored)
        build_table(installed_steps(recipe.steps))
    except InputError as error:
        raise InputError(re.sub(r"(?m)^--set:", "set:", str(error))) from None
    if not recipe.features:  # otherwise `_admit_sketch` has done so
        _check_cost(settings, recipe)
    _check_spring_positions(recipe)
    return recipe
