"""Validates clients' recipes against the service's limits."""

import functools
import math
import re
from pathlib import Path
from typing import Any

from worldbake_flows.jobs.cost import PLANNED, cost_per_cell, estimate_cost
from worldbake_flows.jobs.growth_limits import count_cells, recipe_for_estimates
from worldbake_flows.jobs.uploads import map_files, named_files, with_uploads
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.bake.areas import area_window, areas_of_bake, regions_for
from worldbake_pipeline.bake.steps.plugins import build_table, installed_steps
from worldbake_pipeline.base import documents
from worldbake_pipeline.base.bundled import presets
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.fluids.springs import spring_centres
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.drawn import GEOJSON
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.format.manifest import Manifest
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


def _stand_in_crater(recipe: SizedRecipe) -> tuple[int, int] | None:
    """A volcano's place is not known before the bake, but it is always inside the world."""
    return (0, 0) if recipe.geology.volcano and recipe.landscape.generated else None


def _cells_to_bake(recipe: SizedRecipe, folder: Path | None) -> int:
    whole = Window(0, 0, *recipe.size)
    areas = areas_of_bake(recipe, folder, None) if folder else [area_window(recipe.area or "all", whole, None)]
    return count_cells([whole] if whole in areas else regions_for(recipe, areas, _stand_in_crater(recipe)))


def _check_work(settings: ServiceSettings, key: str, parts: dict[str, float]) -> None:
    if (total := sum(parts.values())) > settings.max_work:
        largest = " and ".join(sorted(parts, key=parts.__getitem__, reverse=True)[:2])
        raise InputError(
            f"{key}: its work is {total:,.0f}, over the limit of {settings.max_work:,.0f}. "
            f"The largest parts of it come from {largest}."
        )


def _check_cost(settings: ServiceSettings, folder: Path | None, recipe: SizedRecipe) -> None:
    """What counts is what is baked: the recipe's area, and the land that the world in `folder` has already."""
    cells, limit = _cells_to_bake(recipe, folder), f"over the limit of {settings.max_cells:,} cells"
    if cells > settings.max_cells and cells == math.prod(recipe.size):
        raise InputError(f"size: {recipe.size[0]} × {recipe.size[1]} is {limit}. Set area to bake a part of it.")
    if cells > settings.max_cells:
        raise InputError(f"area: its regions, with any that the world has already, have {cells:,}, which is {limit}")
    _check_work(settings, "recipe", estimate_cost(recipe, installed_steps(recipe.steps), cells))


def check_growth_cost(settings: ServiceSettings, manifest: Manifest, cells: int) -> None:
    recipe = recipe_for_estimates(manifest)
    weights = cost_per_cell(recipe, installed_steps(recipe.steps))
    _check_work(settings, "area", {key: cells * weight for key, weight in weights.items() if key not in PLANNED})


def _admit_sketch(settings: ServiceSettings, stored: bool, folder: Path | None, recipe: SizedRecipe) -> None:
    """Refuse a costly sketch by estimates, before any geometry is made."""
    _check_cost(settings, folder, recipe)
    if not stored and (cost := validation_cost(recipe)) > MAX_VALIDATION_COST:
        raise InputError(
            f"features: the work of checking them is {cost:,.0f}, over the limit of {MAX_VALIDATION_COST:,.0f}. "
            "Too many of their sides overlap: draw simpler outlines, or fewer in one place."
        )


def _load(
    settings: ServiceSettings, source: RecipeSource, overrides: dict[str, Any], stored: bool, folder: Path | None
) -> SizedRecipe:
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
    return load_recipe(*located, stored=stored, admit=functools.partial(_admit_sketch, settings, stored, folder))


def load_client_recipe(
    settings: ServiceSettings,
    source: RecipeSource,
    overrides: dict[str, Any],
    stored: bool = False,
    folder: Path | None = None,
) -> SizedRecipe:
    """Load a preset's name or a recipe's keys, with uploads as its files, and enforce the service's limits.

    `stored` is for a job that has been accepted, perhaps by an earlier release. `folder` is the world's.
    """
    if isinstance(source, str) and source.lower() not in presets():
        raise InputError(f"recipe: there is no preset called {source[:80]}. The presets are: {', '.join(presets())}.")
    try:
        recipe = _load(settings, source, overrides, stored, folder)
        build_table(installed_steps(recipe.steps))
    except InputError as error:
        raise InputError(re.sub(r"(?m)^--set:", "set:", str(error))) from None
    if not recipe.features:  # otherwise `_admit_sketch` has done so
        _check_cost(settings, folder, recipe)
    spring_centres(recipe.fluids.springs, Window(0, 0, *recipe.size), _stand_in_crater(recipe))  # rejects one outside
    return recipe
