"""Which recipes the service takes from its clients."""

import re
from typing import Any

from worldbake_flows.settings import ServiceSettings
from worldbake_flows.uploads import with_uploads
from worldbake_pipeline.base.bundled import presets
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.recipe.model import SizedRecipe


def work(recipe: SizedRecipe) -> float:
    """Cells, weighted by the settings that multiply the time that each takes."""
    steps = recipe.thermal.iterations + recipe.weather.spells * recipe.weather.steps
    weight = 1 + 2 * recipe.droplets.density + steps / 20 + recipe.voxels.height / 1024 + len(recipe.landscape.base) / 4
    weight += (
        bool(recipe.landscape.carving and not recipe.landscape.generated) * recipe.landscape.stream_power.iterations / 6
    )
    return recipe.size[0] * recipe.size[1] * (weight + len(recipe.steps))


def client_recipe(settings: ServiceSettings, source: str | dict[str, Any], overrides: dict[str, Any]) -> SizedRecipe:
    """A recipe that came over HTTP: a preset's name or keys, whose files are uploads, within the service's limits."""
    from worldbake_pipeline.loading.recipes import load_recipe
    from worldbake_pipeline.steps.placing import installed_steps, with_steps

    if isinstance(source, str) and source.lower() not in presets():
        raise InputError(f"recipe: there is no preset called {source[:80]}. The presets are: {', '.join(presets())}.")
    try:
        recipe = load_recipe(with_uploads(settings, source, "recipe"), with_uploads(settings, overrides, "set"))
        with_steps(installed_steps(recipe.steps))
    except InputError as error:
        raise InputError(re.sub(r"(?m)^--set:", "set:", str(error))) from None
    if recipe.size[0] * recipe.size[1] > settings.max_cells:
        raise InputError(f"size: {recipe.size[0]} × {recipe.size[1]} is over the limit of {settings.max_cells:,} cells")
    if work(recipe) > settings.max_work:
        raise InputError(
            f"recipe: its work is {work(recipe):,.0f}, over the limit of {settings.max_work:,.0f}. "
            "Lower size, droplets.density or thermal.iterations."
        )
    return recipe
