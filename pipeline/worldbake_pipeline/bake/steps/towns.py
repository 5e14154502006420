"""The step that puts towns into a region."""

from worldbake_pipeline.bake.steps.spec import Values
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.placed import NEARBY, near
from worldbake_pipeline.recipe.model import SizedRecipe


def towns(window: Window, values: Values, _: SizedRecipe) -> Values:
    """Each town's ground and its marks in `drawn`, and its buildings for the steps that paint them."""
    found = values["town_layouts"].near(window.grown(NEARBY)) if values["town_layouts"] else []
    height, drawn = (values[name].copy() if found else values[name] for name in ("height", "drawn"))
    for town in found:
        town.shape_ground(height, drawn, window)
    placed = [one for town in found for one in near(town.placed, window)]
    return {"height": height, "drawn": drawn, "placed": values["placed"] + placed}
