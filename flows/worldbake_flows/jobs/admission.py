"""Validates clients' recipes against the service's limits."""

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
from worldbake_pipeline.recipe.model import SizedRecipe

RecipeSource = str | dict[str, Any]
# The total size of the documents that a recipe names, counting repeats. They are parsed during the request.
MAX_DOCUMENT_BYTES = 2 * documents.MAX_BYTES


def _refuse_unknown_keys(source: RecipeSource, overrides: dict[str, Any]) -> None:
    """Load the recipe with every `file` unset, so that nothing is opened, and raise only its unknown keys."""
    from worldbake_pipeline.bake.loading.recipes import load_recipe

    try:
        load_recipe(*(map_files(part, lambda *_: None) for part in (source, overrides)))
    except InputError as error:
        if unknown := [line for line in str(error).splitlines() if re.search(": unknown (key|field)", line)]:
            raise InputError("\n".join(unknown)) from None


def _load(settings: ServiceSettings, source: RecipeSource, overrides: dict[str, Any]) -> SizedRecipe:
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
    return load_recipe(*located)


def _check_spring_positions(recipe: SizedRecipe) -> None:
    """Reject a spring outside the world now, not at the end of the bake. A crater is always inside."""
    crater = (0, 0) if recipe.geology.volcano and recipe.landscape.generated else None
    spring_centres(recipe.fluids.springs, Window(0, 0, *recipe.size), crater)


def load_client_recipe(settings: ServiceSettings, source: RecipeSource, overrides: dict[str, Any]) -> SizedRecipe:
    """Load a preset's name or a recipe's keys, with uploads as its files, and enforce the service's limits."""
    if isinstance(source, str) and source.lower() not in presets():
        raise InputError(f"recipe: there is no preset called {source[:80]}. The presets are: {', '.join(presets())}.")
    try:
        recipe = _load(settings, source, overrides)
        build_table(steps := installed_steps(recipe.steps))
    except InputError as error:
        raise InputError(re.sub(r"(?m)^--set:", "set:", str(error))) from None
    if math.prod(recipe.size) > settings.max_cells:
        raise InputError(f"size: {recipe.size[0]} × {recipe.size[1]} is over the limit of {settings.max_cells:,} cells")
    parts = estimate_cost(recipe, steps)
    if (total := sum(parts.values())) > settings.max_work:
        largest = " and ".join(sorted(parts, key=parts.__getitem__, reverse=True)[:2])
        raise InputError(
            f"recipe: its work is {total:,.0f}, over the limit of {settings.max_work:,.0f}. "
            f"The largest parts of it come from {largest}."
        )
    _check_spring_positions(recipe)
    return recipe
