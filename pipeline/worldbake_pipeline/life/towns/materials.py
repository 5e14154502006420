"""What a town is built of: its style, and each building's choice from it."""

import math
from collections.abc import Mapping
from random import Random

from worldbake_pipeline.life.biomes import DEGREES, LOG_MOISTURE
from worldbake_pipeline.life.structures.blueprint import Blueprint
from worldbake_pipeline.recipe.life_definitions import Biome
from worldbake_pipeline.recipe.town_definitions import Prop, TownStyle, with_blocks

Materials = Mapping[str, str]  # by the names that a block's text may have in braces


def choose_style(styles: Mapping[str, TownStyle], biomes: Mapping[str, Biome], biome: str, in_mountains: bool) -> str:
    """The style that lists a biome, or else the biome nearest to it in climate."""

    def unlike(other: str) -> float:
        one, two = biomes[biome], biomes[other]
        warmth, damp = (one.temperature - two.temperature) / DEGREES, math.log(one.moisture / two.moisture)
        return (other != biome) + math.hypot(warmth, damp / LOG_MOISTURE)

    def rank(name: str) -> tuple[bool, float, bool]:
        style = styles[name]
        nearest = min((unlike(other) for other in style.biomes if other in biomes), default=math.inf)
        return style.mountain and not in_mountains, nearest, not style.mountain

    return min(styles, key=rank)


def choose_materials(style: TownStyle, random: Random) -> Materials:
    return with_blocks({role: random.choice(options) for role, options in style.materials})


def build_prop(prop: Prop, materials: Materials) -> Blueprint:
    """It faces south."""
    texts = ["", "air", *(text.format_map(materials) for text in prop.legend.values())]
    return Blueprint.from_cells(prop.cells, texts)
