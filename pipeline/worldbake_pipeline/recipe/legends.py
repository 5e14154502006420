"""The `legend` of a painted map, which says what each of its colours stands for."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from worldbake_pipeline.recipe.fluid_definitions import Name, Share

TRANSPARENT = "transparent"
MAX_COLOURS = 64


def parse_colour(name: str) -> tuple[int, ...]:
    """Red, green and blue from 0 to 255, for any colour of CSS."""
    from PIL import ImageColor

    try:
        return ImageColor.getrgb(name[:64].strip())[:3]
    except ValueError:
        raise ValueError(f'{name:.40} is not a colour, such as "#3c8c32", green or {TRANSPARENT}') from None


def _check_colours(legend: Any) -> Any:
    if not isinstance(legend, dict):
        return legend
    if not 0 < len(legend) <= MAX_COLOURS:
        raise ValueError(f"must have from 1 to {MAX_COLOURS} colours")
    colours = [parse_colour(str(name)) for name in legend if name != TRANSPARENT]
    if len(set(colours)) < len(colours):
        raise ValueError("has one colour twice")
    if not colours:
        raise ValueError("needs a colour that is not transparent")
    return legend


Legend = Annotated[
    dict[str, Annotated[Share | Name, Field(union_mode="left_to_right")]], BeforeValidator(_check_colours)
]
