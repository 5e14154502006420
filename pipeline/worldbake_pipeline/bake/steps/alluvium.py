"""The step that lays the rivers' sand and gravel."""

from worldbake_pipeline.bake.steps.spec import Values
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.surface.sediments import with_alluvium


def lay_alluvium(_: Window, values: Values, __: SizedRecipe) -> Values:
    return {"soil": with_alluvium(values["soil"], values["alluvium"])}
